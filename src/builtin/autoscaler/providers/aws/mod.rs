//! The provider for AWS, where each auto scaling group is a node group.

mod client;
mod replies;
mod templates;

use std::collections::HashMap;

pub use self::client::AwsError;
use self::{
    client::{Client, Query},
    replies::{Activity, AutoScalingGroup, Tag},
    templates::Templates,
};
use super::ProviderError;
use crate::{
    builtin::{
        Environment, Fault, Faults, Log,
        autoscaler::{
            Settings,
            group::{Group, Instance, InstanceState, Overrides},
            settings::Range,
        },
        describe,
    },
    k8s::names::tag,
    time::Clock,
    wire::aws::{ClientConfig, Service::AutoScaling},
};

/// The id prefix of a placeholder for an instance that AWS could not launch. The planner removes a
/// placeholder like any other instance.
const PLACEHOLDER: &str = "i-placeholder";
/// The page size of `DescribeAutoScalingGroups`, and so the most names sent in one request.
const MAX_GROUPS: usize = 100;

pub struct Aws {
    client: Client,
    /// One query for each tag filter given in `--node-group-auto-discovery`.
    discoveries: Vec<Query>,
    /// The groups named by `--nodes`, with the bounds given there.
    named: Vec<(String, Range)>,
    templates: Templates,
    clock: Clock,
    log: Log,
    faults: Faults,
    /// The failed launches of each group, keyed by group name.
    failures: HashMap<String, FailedLaunches>,
}

/// The ids of the scaling activities in which one group failed to launch an instance.
#[derive(Default)]
struct FailedLaunches {
    /// The most recent failure seen.
    latest: Option<String>,
    /// The most recent failure at the time of the last resize, which says nothing about that
    /// resize.
    outdated: Option<String>,
}

impl Aws {
    pub fn new(
        env: &Environment,
        settings: &Settings,
        config: Option<ClientConfig>,
    ) -> Result<Self, ProviderError> {
        let config = config.ok_or(ProviderError::Configuration(
            "the aws provider needs AWS_ENDPOINT_URL, AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        ))?;
        let tags = settings.node_group_auto_discovery.iter().filter_map(|spec| spec.tags());
        let discoveries: Vec<_> = tags.map(discovery).collect();
        if discoveries.is_empty() && settings.nodes.is_empty() {
            return Err(ProviderError::Configuration(
                "the aws provider needs --node-group-auto-discovery=asg:tag=KEY or --nodes=MIN:MAX:NAME",
            ));
        }
        Ok(Self {
            client: Client::new(env, config)?,
            discoveries,
            named: settings.nodes.clone(),
            templates: Templates::default(),
            clock: env.actor.clock().clone(),
            log: env.log.clone(),
            faults: env.faults.clone(),
            failures: HashMap::new(),
        })
    }

    pub async fn groups(&mut self) -> Result<Vec<Group>, ProviderError> {
        let names: Vec<_> = self.named.iter().map(|(name, _)| name.clone()).collect();
        let mut all = self.describe(&names).await?;
        for query in self.discoveries.clone() {
            all.extend(self.client.all(query).await?);
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all.dedup_by(|a, b| a.name == b.name);
        for name in names.iter().filter(|name| all.iter().all(|group| group.name != **name)) {
            self.log.error(format_args!("There is no auto scaling group {name}; check --nodes"));
        }
        for error in self.templates.refresh(&mut self.client, &all, self.clock.now()).await {
            self.log.error(format_args!("Failed to read an instance type: {}", describe(&error)));
        }

        let mut groups = Vec::new();
        for described in all {
            let (name, mut instances) = (&described.name, instances(&described));
            match self.failed_launches(&described).await {
                Ok(failed) => instances.extend(failed),
                Err(error) => self.log.error(format_args!(
                    "{name}: its failed launches are unknown: {}",
                    describe(&error)
                )),
            }
            let advertised = self.templates.of(&described, &self.faults);
            if let Err(why) = &advertised {
                self.log.error(format_args!("{name} cannot grow from zero: {why}"));
                if self.faults.has(Fault::BadTemplateEndsLoop) {
                    return Err(ProviderError::Configuration("a group has no template"));
                }
            }
            // AWS refuses a size beyond its own bounds, so ours can only narrow them.
            let within = |size: u32| size.max(described.min_size).min(described.max_size);
            let own = self.named.iter().find(|(named, _)| named == name).map(|(_, range)| range);
            groups.push(Group {
                id: name.clone(),
                min: within(own.map_or(0, |range| range.min)),
                max: within(own.map_or(u32::MAX, |range| range.max)),
                target: described.desired_capacity,
                instances,
                advertised: advertised.ok(),
                equipment: Default::default(),
                overrides: self.overrides(&described),
            });
        }
        Ok(groups)
    }

    pub async fn set_size(&mut self, group: &str, size: u32) -> Result<(), ProviderError> {
        self.log.info(0, format!("Setting asg {group} size to {size}"));
        let query =
            Query::new(AutoScaling, "SetDesiredCapacity").with("AutoScalingGroupName", group);
        self.client.call(&query.with("DesiredCapacity", size).with("HonorCooldown", false)).await?;
        let failures = self.failures.entry(group.to_owned()).or_default();
        failures.outdated = failures.latest.clone();
        Ok(())
    }

    pub async fn remove(&mut self, group: &str, instances: &[&str]) -> Result<(), ProviderError> {
        let (placeholders, real): (Vec<&str>, Vec<&str>) =
            instances.iter().partition(|id| id.starts_with(PLACEHOLDER));
        if !placeholders.is_empty() {
            // Read the group again: if a launch has succeeded since the scan, lowering the size too
            // far would make AWS terminate an instance of its own choice.
            let now = self.describe(&[group.to_owned()]).await?.pop();
            let now = now.ok_or_else(|| ProviderError::Gone(group.to_owned()))?;
            let mut unlaunched = missing(&now).len().min(placeholders.len());
            if self.faults.has(Fault::StalePlaceholdersRemoved) {
                unlaunched = placeholders.len();
            }
            self.set_size(group, now.desired_capacity.saturating_sub(unlaunched as u32)).await?;
        }
        for instance in real {
            self.log.info(4, format!("Terminating EC2 instance: {instance}"));
            let query = Query::new(AutoScaling, "TerminateInstanceInAutoScalingGroup")
                .with("InstanceId", instance);
            self.client.call(&query.with("ShouldDecrementDesiredCapacity", true)).await?;
        }
        if self.faults.has(Fault::RefreshAfterEachRemoval) {
            self.groups().await?;
        }
        Ok(())
    }

    /// Fetches the auto scaling groups with these names.
    async fn describe(&mut self, names: &[String]) -> Result<Vec<AutoScalingGroup>, AwsError> {
        let mut groups = Vec::new();
        let most =
            if self.faults.has(Fault::GroupNamesNotBatched) { usize::MAX } else { MAX_GROUPS };
        for batch in names.chunks(most) {
            groups.extend(
                self.client.all(all_groups().with_list("AutoScalingGroupNames", batch)).await?,
            );
        }
        Ok(groups)
    }

    fn overrides(&self, group: &AutoScalingGroup) -> Overrides {
        let mut overrides = Overrides::default();
        for Tag { key, value } in &group.tags.member {
            if let Some(Err(why)) =
                key.strip_prefix(tag::OPTIONS).map(|name| overrides.set(name, value))
            {
                self.log
                    .error(format_args!("{}: ignoring its tag {key}={value}: {why}", group.name));
            }
        }
        overrides
    }

    /// Returns a failed placeholder for each instance that the group lacks, if the group's latest
    /// launch failed after the last resize.
    async fn failed_launches(
        &mut self,
        group: &AutoScalingGroup,
    ) -> Result<Vec<Instance>, AwsError> {
        if missing(group).is_empty() || self.faults.has(Fault::FailedLaunchesUnread) {
            return Ok(Vec::new());
        }
        let query = Query::new(AutoScaling, "DescribeScalingActivities")
            .with("AutoScalingGroupName", &group.name);
        let newest_first = self.client.page::<Activity>(&query).await?.items.member;
        let launch =
            newest_first.into_iter().find(|activity| activity.description.starts_with("Launching"));
        let failures = self.failures.entry(group.name.clone()).or_default();
        let is_new_failure = |launch: &Activity| {
            launch.status_code == "Failed"
                && failures.outdated.as_ref() != Some(&launch.activity_id)
        };
        let Some(failure) = launch.filter(is_new_failure) else { return Ok(Vec::new()) };
        failures.latest = Some(failure.activity_id);
        let state = InstanceState::Failed(failure.status_message);
        let placeholder =
            |n| Instance::new(format!("{PLACEHOLDER}-{}-{n}", group.name), None, state.clone());
        Ok(missing(group).map(placeholder).collect())
    }
}

fn all_groups() -> Query {
    Query::new(AutoScaling, "DescribeAutoScalingGroups").with("MaxRecords", MAX_GROUPS)
}

/// The query for the groups that have all of `tags`, which is written `KEY[=VALUE],…`.
fn discovery(tags: &str) -> Query {
    tags.split(',').zip(1..).fold(all_groups(), |query, (tag, number)| {
        let (name, value) = tag
            .split_once('=')
            .map_or(("tag-key".to_owned(), tag), |(key, value)| (format!("tag:{key}"), value));
        let filter = AutoScaling.item("Filters", number);
        query.with(&format!("{filter}.Name"), name).with_list(&format!("{filter}.Values"), &[value])
    })
}

/// The indices, below the desired capacity, of the slots that no live instance fills.
fn missing(group: &AutoScalingGroup) -> std::ops::Range<usize> {
    instances(group).iter().filter(|instance| instance.state == InstanceState::Live).count()
        ..group.desired_capacity as usize
}

fn instances(group: &AutoScalingGroup) -> Vec<Instance> {
    let instances = group.instances.member.iter().map(|instance| {
        let provider_id = format!("aws:///{}/{}", instance.availability_zone, instance.instance_id);
        let is_ending = instance.lifecycle_state.starts_with("Terminat");
        let state = if is_ending { InstanceState::Deleting } else { InstanceState::Live };
        Instance::new(instance.instance_id.clone(), Some(provider_id), state)
    });
    instances.collect()
}
