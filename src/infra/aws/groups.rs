//! The state of the account's auto scaling groups.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Taint;

use crate::{
    api::object::Labels,
    clock::{Clock, Moment},
    infra::{Hardware, Launch},
    record::{AwsGroup, Change, Record},
};

#[derive(Clone, Debug)]
pub struct GroupConfig {
    pub name: String,
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    pub tags: Labels,
    pub hardware: Hardware,
    /// What the instances' kubelets are started with.
    pub labels: Labels,
    pub taints: Vec<Taint>,
}

pub struct Group {
    pub config: GroupConfig,
    pub created: Timestamp,
    pub instances: Vec<Instance>,
    /// Newest last.
    pub activities: Vec<Activity>,
    /// After a failed launch, AWS waits before it tries again.
    pub retry_at: Moment,
    /// What was last recorded, and how many activities there were then.
    published: Option<(AwsGroup, usize)>,
}

#[derive(Clone)]
pub struct Instance {
    pub id: String,
    pub node: String,
    pub launch: Launch,
    pub launched: Moment,
    pub state: Lifecycle,
    pub has_joined: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifecycle {
    Pending,
    InService,
    Terminating { since: Moment },
}

impl Instance {
    pub fn is_terminating(&self) -> bool {
        matches!(self.state, Lifecycle::Terminating { .. })
    }
}

#[derive(Clone)]
pub struct Activity {
    pub number: usize,
    pub description: String,
    pub started: Timestamp,
    pub failure: Option<&'static str>,
}

impl Group {
    pub fn provider_id(&self, instance: &Instance) -> String {
        format!("aws:///{}/{}", self.config.hardware.aws_zone(), instance.id)
    }

    pub fn log(
        &mut self,
        description: String,
        failure: Option<&'static str>,
        started: Timestamp,
    ) -> Activity {
        let activity = Activity { number: self.activities.len(), description, started, failure };
        self.activities.push(activity.clone());
        activity
    }

    pub fn terminate(&mut self, id: &str, clock: &Clock, record: &Record) -> Activity {
        for instance in self.instances.iter_mut().filter(|instance| instance.id == id) {
            instance.state = Lifecycle::Terminating { since: clock.now() };
        }
        record.push(Change::InstanceTerminated {
            group: self.config.name.clone(),
            instance: id.to_owned(),
        });
        self.log(format!("Terminating EC2 instance: {id}"), None, clock.timestamp())
    }
}

pub struct Account {
    pub clock: Clock,
    pub record: Record,
    pub groups: BTreeMap<String, Group>,
    pub instances_launched: u32,
}

impl Account {
    pub fn new(clock: &Clock, record: &Record) -> Self {
        Self {
            clock: clock.clone(),
            record: record.clone(),
            groups: BTreeMap::new(),
            instances_launched: 0,
        }
    }

    pub fn create(&mut self, config: GroupConfig) {
        let group = Group {
            config,
            created: self.clock.timestamp(),
            instances: Vec::new(),
            activities: Vec::new(),
            retry_at: Moment::ZERO,
            published: None,
        };
        self.groups.insert(group.config.name.clone(), group);
    }

    pub fn set_bounds(&mut self, name: &str, min: u32, max: u32) {
        if let Some(Group { config, .. }) = self.groups.get_mut(name) {
            (config.min, config.max, config.desired) = (min, max, config.desired.max(min).min(max));
        }
    }

    /// Records the groups that have changed, and returns whether any had.
    pub fn publish(&mut self) -> bool {
        let mut changed = false;
        for group in self.groups.values_mut() {
            let provider_ids =
                group.instances.iter().map(|instance| group.provider_id(instance)).collect();
            let now = AwsGroup {
                name: group.config.name.clone(),
                desired: group.config.desired,
                provider_ids,
            };
            let now = Some((now, group.activities.len()));
            if let Some((state, _)) = now.as_ref().filter(|_| group.published != now) {
                self.record.push(Change::AwsGroup(state.clone()));
                (group.published, changed) = (now, true);
            }
        }
        changed
    }
}
