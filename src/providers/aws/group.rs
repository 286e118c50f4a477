//! One auto scaling group, and what can be asked of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Taint;
use serde_json::json;

use super::{instance::Instance, mix::Mix, scale_in::TerminationPolicy};
use crate::{
    k8s::{names::tag, object::Labels},
    providers::Provider,
    record::{Change, GroupFact, GroupMachine, Record, Source},
    sim::Hardware,
    time::{Clock, Moment},
    wire::aws::Lifecycle,
};

/// The settings of an auto scaling group.
#[derive(Clone, Debug, Default)]
pub struct GroupConfig {
    pub name: String,
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    pub tags: Labels,
    pub blueprint: Blueprint,
    /// The hardware of the group's first instance, which its template describes.
    pub hardware: Hardware,
    pub mix: Mix,
    pub termination_policies: Vec<TerminationPolicy>,
    /// The labels and the taints that the instances' kubelets are started with.
    pub labels: Labels,
    pub taints: Vec<Taint>,
}

/// How a group says which instances it launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Blueprint {
    /// A launch template.
    #[default]
    Template,
    /// A launch configuration.
    Configuration,
    /// A mixed instances policy that names its types.
    #[serde(rename = "mixed types")]
    MixedTypes,
    /// A mixed instances policy that names only CPUs, memory and GPUs.
    Requirements,
}

/// The lifecycle transition at which a hook holds an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    Launch,
    Termination,
}

/// A lifecycle hook of a group.
#[derive(Clone, Copy)]
pub struct Hook {
    pub transition: Transition,
    pub timeout: Duration,
    /// Whether the default result is ABANDON, so that a timeout terminates a new instance.
    pub abandons: bool,
}

/// An auto scaling group, with its instances and its history.
pub struct Group {
    pub config: GroupConfig,
    /// The group's position in the account, from 1. The ids of its resources are made from it.
    pub number: usize,
    pub created: Timestamp,
    pub instances: Vec<Instance>,
    /// The group's scaling activities, newest last.
    pub activities: Vec<Activity>,
    pub hooks: Vec<Hook>,
    /// The current version of the launch template or configuration, from 1.
    pub version: u32,
    /// Whether new instances are protected from scale-in.
    pub protects_new: bool,
    /// Whether a terminated instance goes. If not, it stays in its last state, with its node.
    pub is_deletable: bool,
    /// The states that no instance may leave.
    pub held: BTreeSet<Lifecycle>,
    /// How many more instances can be launched, if there is a limit.
    pub capacity: Option<u32>,
    /// The name of an API call, and the `capacity` that takes effect right after the next
    /// successful such call for this group.
    pub next_capacity: Option<(&'static str, Option<u32>)>,
    /// When to try again, if the last launch failed.
    pub retry_at: Option<Moment>,
    /// When the latest activity began, which is when the cooldown starts.
    pub last_activity: Option<Moment>,
    /// The lowest minimum and highest maximum that the group has had. A client may not have heard
    /// of later, tighter bounds.
    widest: (u32, u32),
    /// Who is changing the group at the moment.
    pub(super) source: Source,
    pub(super) clock: Clock,
    record: Record,
    provider: Provider,
    /// The desired size and the instances, as the record last got them.
    published: Option<(u32, Vec<GroupMachine>)>,
}

/// A scaling activity, as DescribeScalingActivities lists it.
#[derive(Clone)]
pub struct Activity {
    pub number: usize,
    /// The id of the instance concerned. `None` for a launch that failed.
    pub instance: Option<String>,
    pub description: String,
    pub cause: Cause,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub status: &'static str,
    pub message: Option<String>,
}

/// Why a scaling activity began.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The desired and the actual size differed.
    Size,
    /// A client asked for the instance to be terminated.
    Request,
    HealthCheck,
    /// EC2 took a spot instance back.
    Interruption,
    /// The launch hook ended with ABANDON.
    Abandoned,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum GroupError {
    #[error("New SetDesiredCapacity value {0} is above max value {1} for the AutoScalingGroup.")]
    AboveMax(i64, u32),
    #[error("New SetDesiredCapacity value {0} is below min value {1} for the AutoScalingGroup.")]
    BelowMin(i64, u32),
    #[error(
        "Currently, desiredSize equals minSize ({0}). Terminating instance without replacement \
         will violate group's min size constraint."
    )]
    AtMin(u32),
}

impl Hook {
    pub fn name(self) -> &'static str {
        match self.transition {
            Transition::Launch => "launch",
            Transition::Termination => "termination",
        }
    }

    pub fn waiting_state(self) -> Lifecycle {
        match self.transition {
            Transition::Launch => Lifecycle::PendingWait,
            Transition::Termination => Lifecycle::TerminatingWait,
        }
    }
}

impl Group {
    pub fn new(
        config: GroupConfig,
        number: usize,
        provider: Provider,
        clock: &Clock,
        record: &Record,
    ) -> Self {
        Self {
            widest: (config.min, config.max),
            config,
            number,
            created: clock.timestamp(),
            instances: Vec::new(),
            activities: Vec::new(),
            hooks: Vec::new(),
            version: 1,
            protects_new: false,
            is_deletable: true,
            held: BTreeSet::new(),
            capacity: None,
            next_capacity: None,
            retry_at: None,
            last_activity: None,
            source: Source::Harness,
            clock: clock.clone(),
            record: record.clone(),
            provider,
            published: None,
        }
    }

    /// The instances that count towards the group's size, oldest first.
    pub fn live(&self) -> impl Iterator<Item = &Instance> {
        self.instances.iter().filter(|instance| !instance.state.is_ending())
    }

    pub(super) fn live_mut(&mut self) -> impl Iterator<Item = &mut Instance> {
        self.instances.iter_mut().filter(|instance| !instance.state.is_ending())
    }

    pub(super) fn instance_mut(&mut self, id: &str) -> Option<&mut Instance> {
        self.instances.iter_mut().find(|instance| instance.id == id)
    }

    pub fn hook(&self, transition: Transition) -> Option<Hook> {
        self.hooks.iter().copied().find(|hook| hook.transition == transition)
    }

    pub fn set_desired(&mut self, desired: i64) -> Result<(), GroupError> {
        // A table can put a group beyond its bounds, and it may then move towards them.
        let from = self.config.desired;
        let allowed = |(min, max): (u32, u32)| i64::from(min.min(from))..=max.max(from).into();
        let GroupConfig { min, max, .. } = self.config;
        if !allowed(self.widest).contains(&desired) {
            self.report(vec![GroupFact::RefusedSize { from, to: desired, bounds: (min, max) }]);
        }
        self.config.desired = match u32::try_from(desired) {
            Ok(size) if allowed((min, max)).contains(&desired) => size,
            _ if desired > max.into() => return Err(GroupError::AboveMax(desired, max)),
            _ => return Err(GroupError::BelowMin(desired, min)),
        };
        self.retry_at = None;
        Ok(())
    }

    /// Sets the minimum and maximum size. As in AWS, the desired size moves into the new bounds.
    pub fn set_bounds(&mut self, min: u32, max: u32) {
        self.widest = (self.widest.0.min(min), self.widest.1.max(max));
        let config = &mut self.config;
        (config.min, config.max, config.desired) = (min, max, config.desired.max(min).min(max));
    }

    pub fn terminate_and_shrink(&mut self, id: &str) -> Result<Activity, GroupError> {
        self.set_desired(i64::from(self.config.desired) - 1)
            .map_err(|_| GroupError::AtMin(self.config.min))?;
        Ok(self.terminate(id, Cause::Request))
    }

    pub fn terminate(&mut self, id: &str, cause: Cause) -> Activity {
        self.end_activity(id, "Cancelled");
        self.enter(id, Lifecycle::Terminating);
        if let (Cause::HealthCheck | Cause::Interruption, Some(it)) = (cause, self.instance_mut(id))
        {
            it.is_unhealthy = true;
        }
        // What AWS does of its own accord is not held against the subject.
        if matches!(cause, Cause::Size | Cause::Request) {
            let instance = self.instances.iter().find(|instance| instance.id == id);
            self.report(vec![GroupFact::Removal {
                description: format!("instance {id} was terminated"),
                provider_id: instance.map(Instance::provider_id),
                drains: false,
            }]);
        }
        self.log(Some(id), format!("Terminating EC2 instance: {id}"), cause, "InProgress").clone()
    }

    /// Ends the wait of an instance that a hook holds.
    pub fn complete_action(&mut self, id: &str, abandons: bool) {
        match self
            .instances
            .iter()
            .find(|instance| instance.id == id)
            .map(|instance| instance.state)
        {
            Some(Lifecycle::PendingWait) if abandons => _ = self.terminate(id, Cause::Abandoned),
            Some(Lifecycle::PendingWait) => self.enter(id, Lifecycle::PendingProceed),
            Some(Lifecycle::TerminatingWait) => self.enter(id, Lifecycle::TerminatingProceed),
            _ => {}
        }
    }

    /// Puts an instance in `state`, and restarts its timer.
    pub fn enter(&mut self, id: &str, state: Lifecycle) {
        for instance in self.instances.iter_mut().filter(|instance| instance.id == id) {
            (instance.state, instance.since) = (state, self.clock.now());
        }
        if state == Lifecycle::InService {
            self.end_activity(id, "Successful");
        }
    }

    /// Removes an instance whose termination is complete.
    pub fn forget(&mut self, id: &str) {
        self.instances.retain(|instance| instance.id != id);
        self.end_activity(id, "Successful");
    }

    /// Adds a scaling activity that starts now.
    pub fn log(
        &mut self,
        instance: Option<&str>,
        description: String,
        cause: Cause,
        status: &'static str,
    ) -> &mut Activity {
        self.last_activity = Some(self.clock.now());
        self.activities.push_mut(Activity {
            number: self.activities.len(),
            instance: instance.map(str::to_owned),
            description,
            cause,
            started: self.clock.timestamp(),
            ended: None,
            status,
            message: None,
        })
    }

    fn end_activity(&mut self, id: &str, status: &'static str) {
        let latest =
            self.activities.iter_mut().rfind(|activity| activity.instance.as_deref() == Some(id));
        if let Some(activity) = latest.filter(|activity| activity.ended.is_none()) {
            (activity.status, activity.ended) = (status, Some(self.clock.timestamp()));
        }
    }

    /// Records what has changed in the group since the last call.
    pub fn publish(&mut self) {
        let (name, size) = (&self.config.name, self.config.desired);
        let summary = |instance: &Instance| GroupMachine {
            name: instance.id.clone(),
            group_id: name.clone(),
            label: format!("{} of {name}", instance.id),
            provider_id: Some(instance.provider_id()),
            state: Some(instance.state.to_string()),
        };
        let machines: Vec<_> = self.instances.iter().map(summary).collect();
        let (old_size, old_machines) = self.published.take().unzip();
        let mut old: BTreeMap<_, _> =
            old_machines.iter().flatten().map(|it| (&it.name, it)).collect();

        let provider = self.provider.0.name;
        let resize = GroupFact::Size { size, id: name.clone(), provider, is_addressable: true };
        let mut facts = Vec::from_iter((old_size != Some(size)).then_some(resize));
        if old_size.is_none() {
            facts.push(GroupFact::options_among(&self.config.tags, tag::OPTIONS));
        }
        let changed = machines.iter().filter(|machine| old.remove(&machine.name) != Some(machine));
        facts.extend(changed.cloned().map(GroupFact::Machine));
        facts.extend(old.into_keys().cloned().map(GroupFact::MachineGone));
        if !facts.is_empty() {
            let instances: Vec<_> =
                machines.iter().map(|it| (&it.provider_id, &it.state)).collect();
            let object = json!({"name": name, "desired": size, "instances": instances});
            self.record.push(Change::CloudObject { kind: "AutoScalingGroup", object });
            // Steps count launches by the entries of the record.
            facts.into_iter().for_each(|fact| self.report(vec![fact]));
        }
        self.published = Some((size, machines));
    }

    pub(super) fn report(&self, facts: Vec<GroupFact>) {
        self.record
            .push_from(&self.source, Change::Group { name: self.config.name.clone(), facts });
    }
}
