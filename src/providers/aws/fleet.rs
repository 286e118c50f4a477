//! Launching instances, moving them through their states and ending them, so that each group has
//! its desired size.

use std::time::Duration;

use super::group::{Cause, Group, GroupConfig, Instance, Transition};
use crate::{
    k8s::object::Labels,
    providers::aws::account::{Account, SharedAccount},
    record::ForeignObjects,
    sim::{
        Launch, Simulator, SimulatorError,
        kubelet::{Kubelets, NodeConfig},
    },
    time::Alarm,
    wire::aws::Lifecycle,
};

/// How long an instance takes to shut down.
const TERMINATION_TIME: Duration = Duration::from_secs(45);
/// The time in `Pending:Proceed` after a launch hook, or in `Terminating` before a termination
/// hook.
const HOOK_TRANSITION_TIME: Duration = Duration::from_secs(5);
/// The wait before a failed launch is tried again.
const RETRY_TIME: Duration = Duration::from_secs(60);

/// The simulator that gives each group of an account its instances, and their nodes.
pub struct Fleet {
    pub account: SharedAccount,
    pub kubelets: Kubelets,
}

/// Numbers the instances of an account.
#[derive(Default)]
pub struct IdAllocator {
    last: u32,
    foreign: ForeignObjects,
}

impl IdAllocator {
    /// Makes an allocator that skips the names of an existing cluster's own nodes.
    pub fn avoiding(foreign: ForeignObjects) -> Self {
        Self { last: 0, foreign }
    }

    /// Returns the next instance's id and its node's name. A name that a real node has is skipped,
    /// since real nodes on EC2 have names of the same form.
    fn issue(&mut self) -> (String, String) {
        loop {
            self.last += 1;
            let [_, a, b, c] = self.last.to_be_bytes();
            let node = format!("ip-10-{a}-{b}-{c}.ec2.internal");
            if !self.foreign.has_node(&node) {
                return (format!("i-{:017x}", self.last), node);
            }
        }
    }
}

/// A node to register or remove, once the account's lock is released.
enum NodeChange {
    Joins { instance: Instance, provider_id: String, group: Box<GroupConfig> },
    Leaves { instance: Instance, group: String },
}

impl Simulator for Fleet {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), SimulatorError> {
        let (mut changes, account) = (Vec::new(), self.account.state.clone());
        account.lock().resize(alarm);
        for group in account.lock().groups.values_mut() {
            let before: Vec<_> = group.instances.iter().map(|instance| instance.state).collect();
            changes.extend(
                group
                    .instances
                    .clone()
                    .into_iter()
                    .filter_map(|instance| advance_instance(group, instance, alarm)),
            );
            // A new state has a timer of its own, and an abandoned instance needs a successor.
            if group.instances.iter().map(|instance| instance.state).ne(before) {
                self.account.waker.wake();
            }
            group.publish();
        }
        for change in changes {
            match change {
                NodeChange::Joins { instance, provider_id, group } => {
                    let config = NodeConfig {
                        name: &instance.node,
                        group: Some(&group.name),
                        provider_id: &provider_id,
                        hardware: &group.hardware,
                        launch: instance.launch,
                        labels: &group.labels,
                        annotations: Labels::new(),
                        taints: &group.taints,
                    };
                    self.kubelets.register(config).await?;
                }
                NodeChange::Leaves { instance, group } => {
                    if instance.has_joined {
                        self.kubelets.remove(&instance.node).await?;
                    }
                    self.account.change_group(&group, |group| group.forget(&instance.id));
                }
            }
        }
        Ok(())
    }
}

impl Account {
    fn resize(&mut self, alarm: &mut Alarm) {
        for (name, group) in &mut self.groups {
            resize(group, self.launches.of(name), &mut self.id_allocator, alarm);
        }
    }

    /// Applies the `next_capacity` of each named group that was waiting for this call. Instances
    /// launch at once, so that the caller's next call finds them.
    pub(super) fn apply_next_capacity(&mut self, action: &str, groups: &[String]) {
        for (name, group) in self.groups.iter_mut().filter(|(name, _)| groups.contains(name)) {
            if let Some((_, capacity)) = group.next_capacity.take_if(|(call, _)| *call == action) {
                (group.capacity, group.retry_at) = (capacity, None);
                resize(
                    group,
                    self.launches.of(name),
                    &mut self.id_allocator,
                    &mut Alarm::new(&self.clock),
                );
            }
        }
    }
}

/// Terminates or launches instances until the group has its desired size, or a launch fails.
fn resize(group: &mut Group, launch: Launch, id_allocator: &mut IdAllocator, alarm: &mut Alarm) {
    let live: Vec<_> = group.live().map(|instance| instance.id.clone()).collect();
    let desired = group.config.desired as usize;
    // The oldest instances go first, as under AWS's default policy among like instances.
    for id in live.iter().take(live.len().saturating_sub(desired)) {
        group.terminate(id, Cause::Size);
    }
    if live.len() < desired && group.retry_at.is_some_and(|moment| !alarm.is_due(moment)) {
        return;
    }
    group.retry_at = None;
    for _ in live.len()..desired {
        if launch == Launch::Fails || group.capacity == Some(0) {
            return fail_launch(group, alarm);
        }
        group.capacity = group.capacity.map(|left| left - 1);
        let (id, node) = id_allocator.issue();
        group.log(
            Some(&id),
            format!("Launching a new EC2 instance: {id}"),
            Cause::Size,
            "PreInService",
        );
        let (now, state) = (alarm.now(), Lifecycle::Pending);
        group.instances.push(Instance {
            id,
            node,
            launch,
            launched: now,
            state,
            since: now,
            has_joined: false,
        });
    }
}

fn fail_launch(group: &mut Group, alarm: &mut Alarm) {
    let hardware = &group.config.hardware;
    let reason = format!(
        "We currently do not have sufficient {} capacity in the Availability Zone you requested \
         ({}). Launching EC2 instance failed.",
        hardware.aws_instance_type(),
        hardware.aws_zone()
    );
    let description = format!("Launching a new EC2 instance.  Status Reason: {reason}");
    let activity = group.log(None, description, Cause::Size, "Failed");
    (activity.ended, activity.message) = (Some(activity.started), Some(reason));
    alarm.is_due(*group.retry_at.insert(alarm.now() + RETRY_TIME));
}

/// Moves one instance to its next state, if that is due. Returns any change to its node.
fn advance_instance(
    group: &mut Group,
    instance: Instance,
    alarm: &mut Alarm,
) -> Option<NodeChange> {
    use Lifecycle::{
        InService, Pending, PendingProceed, PendingWait, Terminating, TerminatingProceed,
        TerminatingWait,
    };
    if group.held.contains(&instance.state) {
        return None;
    }
    let hook = group.hook(if instance.state.is_ending() {
        Transition::Termination
    } else {
        Transition::Launch
    });
    let since = instance.since;
    match (instance.state, hook) {
        (Pending, _)
            if instance.launch != Launch::Stalls
                && alarm.is_due(since + instance.launch.time_to_instance()) =>
        {
            group.enter(&instance.id, if hook.is_some() { PendingWait } else { InService });
        }
        (PendingWait | TerminatingWait, Some(hook)) if alarm.is_due(since + hook.timeout) => {
            group.complete_action(&instance.id, hook.abandons);
        }
        (PendingProceed, _) if alarm.is_due(since + HOOK_TRANSITION_TIME) => {
            group.enter(&instance.id, InService)
        }
        (InService, _)
            if !instance.has_joined
                && alarm.is_due(instance.launched + instance.launch.time_to_join()?) =>
        {
            group.instances.iter_mut().find(|own| own.id == instance.id)?.has_joined = true;
            let provider_id = group.provider_id(&instance);
            return Some(NodeChange::Joins {
                instance,
                provider_id,
                group: Box::new(group.config.clone()),
            });
        }
        (Terminating, Some(_)) if alarm.is_due(since + HOOK_TRANSITION_TIME) => {
            group.enter(&instance.id, TerminatingWait)
        }
        (Terminating, None) | (TerminatingProceed, _) if alarm.is_due(since + TERMINATION_TIME) => {
            return Some(NodeChange::Leaves { instance, group: group.config.name.clone() });
        }
        _ => {}
    }
    None
}
