//! Launching and terminating instances, so that each group has its desired size.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::groups::{Account, GroupConfig, Instance, Lifecycle};
use crate::{
    api::object::Labels,
    clock::Alarm,
    infra::{
        InfraError, Launch, Launches, Simulator,
        kubelet::{Kubelets, NodeConfig},
    },
};

const TERMINATION_TIME: Duration = Duration::from_secs(45);
const RETRY_TIME: Duration = Duration::from_secs(60);
const NO_CAPACITY: &str = "We currently do not have sufficient capacity in the Availability \
    Zone you requested. Launching EC2 instance failed.";

pub struct Fleet {
    pub account: Arc<Mutex<Account>>,
    pub kubelets: Kubelets,
    pub launches: Launches,
}

enum NodeChange {
    Joins { instance: Instance, provider_id: String, group: Box<GroupConfig> },
    Leaves { id: String, node: String },
}

impl Simulator for Fleet {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), InfraError> {
        let changes = {
            let account = &mut *self.account.lock();
            resize(account, &self.launches, alarm);
            account.publish();
            age(account, alarm)
        };
        for change in changes {
            match change {
                NodeChange::Joins { instance, provider_id, group } => {
                    let config = NodeConfig {
                        name: &instance.node,
                        provider_id: &provider_id,
                        hardware: &group.hardware,
                        launch: instance.launch,
                        labels: &group.labels,
                        annotations: Labels::new(),
                        taints: &group.taints,
                    };
                    self.kubelets.register(config).await?;
                }
                NodeChange::Leaves { id, node } => {
                    self.kubelets.remove(&node).await?;
                    let mut account = self.account.lock();
                    account
                        .groups
                        .values_mut()
                        .for_each(|group| group.instances.retain(|i| i.id != id));
                    account.publish();
                }
            }
        }
        Ok(())
    }
}

fn resize(account: &mut Account, launches: &Launches, alarm: &mut Alarm) {
    let Account { groups, clock, record, instances_launched } = account;
    for group in groups.values_mut() {
        let live: Vec<_> =
            group.instances.iter().filter(|i| !i.is_terminating()).map(|i| i.id.clone()).collect();
        let desired = group.config.desired as usize;
        // Oldest first, as AWS's default policy does among like instances.
        for id in live.iter().take(live.len().saturating_sub(desired)) {
            group.terminate(id, clock, record);
        }
        if live.len() >= desired || !alarm.is_due(group.retry_at) {
            continue;
        }
        let launch = launches.of(&group.config.name);
        if launch == Launch::Fails {
            group.log(
                "Launching a new EC2 instance".to_owned(),
                Some(NO_CAPACITY),
                clock.timestamp(),
            );
            group.retry_at = alarm.now() + RETRY_TIME;
            alarm.is_due(group.retry_at);
            continue;
        }
        for _ in live.len()..desired {
            *instances_launched += 1;
            let id = format!("i-{instances_launched:017x}");
            let [_, a, b, c] = instances_launched.to_be_bytes();
            let node = format!(
                "ip-10-{a}-{b}-{c}.{}.compute.internal",
                group.config.hardware.aws_region()
            );
            group.log(format!("Launching a new EC2 instance: {id}"), None, clock.timestamp());
            group.instances.push(Instance {
                id,
                node,
                launch,
                launched: alarm.now(),
                state: Lifecycle::Pending,
                has_joined: false,
            });
        }
    }
}

fn age(account: &mut Account, alarm: &mut Alarm) -> Vec<NodeChange> {
    let mut changes = Vec::new();
    for group in account.groups.values_mut() {
        let mut joining = Vec::new();
        for instance in &mut group.instances {
            if let Lifecycle::Terminating { since } = instance.state {
                if alarm.is_due(since + TERMINATION_TIME) {
                    changes.push(NodeChange::Leaves {
                        id: instance.id.clone(),
                        node: instance.node.clone(),
                    });
                }
                continue;
            }
            if alarm.is_due(instance.launched + instance.launch.time_to_instance()) {
                instance.state = Lifecycle::InService;
            }
            let joins_after = instance.launch.time_to_join().filter(|_| !instance.has_joined);
            if joins_after.is_some_and(|time| alarm.is_due(instance.launched + time)) {
                instance.has_joined = true;
                joining.push(instance.clone());
            }
        }
        changes.extend(joining.into_iter().map(|instance| NodeChange::Joins {
            provider_id: group.provider_id(&instance),
            group: Box::new(group.config.clone()),
            instance,
        }));
    }
    changes
}
