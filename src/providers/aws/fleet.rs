//! Launching instances, moving them through their states and ending them, so that each group has
//! its desired size.

use std::time::Duration;

use super::{
    group::{Cause, Group, GroupConfig, Transition},
    instance::{Instance, node_name},
};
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
/// How long Auto Scaling takes to find that an instance's server has failed.
const HEALTH_CHECK_TIME: Duration = Duration::from_secs(60);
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

    /// Returns the next instance's number. One whose node's name a real node has is skipped, since
    /// real nodes on EC2 have names of the same form.
    fn issue(&mut self) -> u32 {
        loop {
            self.last += 1;
            if !self.foreign.has_node(&node_name(self.last)) {
                return self.last;
            }
        }
    }
}

/// A change to a node, to be made once the account's lock is released.
enum NodeChange {
    Joins {
        instance: Instance,
        group: Box<GroupConfig>,
    },
    /// The server of the node with this name has failed.
    Dies(String),
    /// The server of the node with this name has been taken away.
    Vanishes(String),
    /// The instance's termination is complete.
    Leaves {
        instance: Instance,
        group: String,
    },
}

impl Simulator for Fleet {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), SimulatorError> {
        let (mut changes, account) = (Vec::new(), self.account.state.clone());
        account.lock().resize(alarm);
        for group in account.lock().groups.values_mut() {
            let before: Vec<_> = group.instances.iter().map(|instance| instance.state).collect();
            changes.extend(check_servers(group, alarm));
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
                NodeChange::Joins { instance, group } => {
                    let config = NodeConfig {
                        name: &instance.node,
                        group: Some(&group.name),
                        provider_id: &instance.provider_id(),
                        hardware: &instance.hardware,
                        launch: instance.launch,
                        labels: &group.labels,
                        annotations: Labels::new(),
                        taints: &group.taints,
                    };
                    self.kubelets.register(config).await?;
                }
                NodeChange::Dies(node) => self.kubelets.set_powered(&node, false).await?,
                NodeChange::Vanishes(node) => self.kubelets.remove(&node).await?,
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
    group.scale_in(alarm.now());
    let missing = group.live().count()..group.config.desired as usize;
    if !missing.is_empty() && group.retry_at.is_some_and(|moment| !alarm.is_due(moment)) {
        return;
    }
    group.retry_at = None;
    for _ in missing {
        if launch == Launch::Fails || group.capacity == Some(0) {
            return fail_launch(group, alarm);
        }
        group.capacity = group.capacity.map(|left| left - 1);
        let (GroupConfig { mix, hardware, .. }, live) =
            (&group.config, Vec::from_iter(group.live()));
        let hardware = mix.next_hardware(hardware, &live);
        let instance = Instance {
            is_spot: mix.launches_spot(&live),
            version: group.version,
            is_protected: group.protects_new,
            ..Instance::new(id_allocator.issue(), hardware, launch, alarm.now())
        };
        let description = format!("Launching a new EC2 instance: {}", instance.id);
        group.log(Some(&instance.id), description, Cause::Size, "PreInService");
        group.instances.push(instance);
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

/// Acts on the servers that have failed or been taken back. Returns the changes to their nodes.
fn check_servers(group: &mut Group, alarm: &mut Alarm) -> Vec<NodeChange> {
    let doomed = group.instances.iter().filter(|it| it.fails_at.or(it.reclaimed_at).is_some());
    let mut changes = Vec::new();
    for instance in Vec::from_iter(doomed.cloned()) {
        let Instance { id, state, .. } = &instance;
        if instance.reclaimed_at.is_some_and(|moment| alarm.is_due(moment)) {
            changes.extend(group.lose_server(id, Cause::Interruption).map(NodeChange::Vanishes));
        } else if let Some(failed) = instance.fails_at.filter(|moment| alarm.is_due(*moment)) {
            changes.extend(instance.has_joined.then(|| NodeChange::Dies(instance.node.clone())));
            let can_end = !state.is_ending() && !group.held.contains(state);
            if can_end && alarm.is_due(failed + HEALTH_CHECK_TIME) {
                group.terminate(id, Cause::HealthCheck);
            }
        }
    }
    changes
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
    let is_stuck = instance.has_failed(alarm.now()) && !instance.state.is_ending();
    if is_stuck || group.held.contains(&instance.state) {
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
            group.instance_mut(&instance.id)?.has_joined = true;
            return Some(NodeChange::Joins { instance, group: Box::new(group.config.clone()) });
        }
        (Terminating, Some(_)) if alarm.is_due(since + HOOK_TRANSITION_TIME) => {
            group.enter(&instance.id, TerminatingWait)
        }
        (Terminating, None) | (TerminatingProceed, _)
            if group.is_deletable && alarm.is_due(since + TERMINATION_TIME) =>
        {
            return Some(NodeChange::Leaves { instance, group: group.config.name.clone() });
        }
        _ => {}
    }
    None
}
