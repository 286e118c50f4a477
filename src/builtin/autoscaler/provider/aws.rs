//! Auto scaling groups as node groups.

use std::{collections::HashMap, error::Error};

use super::{
    NodeNames, ProviderError, advertised,
    aws_client::{AutoScalingGroup, Client, Parameters},
};
use crate::{
    api::{
        names::{label, tag},
        node::parse_taints,
        object::Labels,
        quantity::Resources,
    },
    builtin::{
        Environment, Log,
        autoscaler::{
            Settings,
            snapshot::{Group, Instance, InstanceState, Machinery},
        },
    },
};

/// Stands for an instance that AWS could not launch, so that it can be removed like any other.
const PLACEHOLDER: &str = "i-placeholder";

pub struct Aws {
    client: Client,
    filters: Parameters,
    log: Log,
    /// By group.
    known: HashMap<String, Known>,
}

#[derive(Default)]
struct Known {
    desired: u32,
    latest_failure: Option<String>,
    /// A failure from before our last request says nothing of that request.
    outdated_failure: Option<String>,
}

impl Aws {
    pub fn new(
        env: &Environment,
        settings: &Settings,
        endpoint: Option<String>,
    ) -> Result<Self, ProviderError> {
        let endpoint = endpoint
            .ok_or(ProviderError::Configuration("the aws provider needs AWS_ENDPOINT_URL"))?;
        let tags = settings
            .node_group_auto_discovery
            .as_deref()
            .and_then(|spec| spec.strip_prefix("asg:tag="));
        let tags = tags.ok_or(ProviderError::Configuration(
            "the aws provider needs --node-group-auto-discovery=asg:tag=KEY",
        ))?;
        Ok(Self {
            client: Client::new(endpoint)?,
            filters: filters(tags),
            log: env.log.clone(),
            known: HashMap::new(),
        })
    }

    pub async fn groups(&mut self, nodes: &NodeNames<'_>) -> Result<Vec<Group>, ProviderError> {
        let mut groups = Vec::new();
        for described in self.client.groups(&self.filters).await? {
            let mut instances = instances(&described, nodes);
            let live =
                instances.iter().filter(|instance| instance.state == InstanceState::Live).count();
            instances.extend(self.failed_launches(&described, live).await?);
            let AutoScalingGroup {
                name,
                min_size: min,
                max_size: max,
                desired_capacity: target,
                ..
            } = &described;
            match template(&described) {
                Ok(advertised) => groups.push(Group {
                    id: name.clone(),
                    min: *min,
                    max: *max,
                    target: *target,
                    instances,
                    advertised,
                }),
                Err(error) => self.log.error(format!("Ignoring {name}: {error}")),
            }
        }
        Ok(groups)
    }

    async fn failed_launches(
        &mut self,
        group: &AutoScalingGroup,
        live: usize,
    ) -> Result<Vec<Instance>, ProviderError> {
        let known = self.known.entry(group.name.clone()).or_default();
        known.desired = group.desired_capacity;
        let missing = live..group.desired_capacity as usize;
        let activity = if missing.is_empty() {
            None
        } else {
            self.client.latest_activity(&group.name).await?
        };
        let is_news = |id: &String| known.outdated_failure.as_ref() != Some(id);
        let Some(failure) =
            activity.filter(|a| a.status_code == "Failed" && is_news(&a.activity_id))
        else {
            return Ok(Vec::new());
        };
        known.latest_failure = Some(failure.activity_id);
        let state = InstanceState::Failed(failure.status_message);
        Ok(missing
            .map(|n| Instance {
                id: format!("{PLACEHOLDER}-{}-{n}", group.name),
                node: None,
                state: state.clone(),
            })
            .collect())
    }

    pub async fn set_size(&mut self, group: &str, size: u32) -> Result<(), ProviderError> {
        self.log.info(0, format!("Setting asg {group} size to {size}"));
        self.client.set_desired_capacity(group, size).await?;
        let known = self.known.entry(group.to_owned()).or_default();
        (known.desired, known.outdated_failure) = (size, known.latest_failure.clone());
        Ok(())
    }

    pub async fn remove(&mut self, group: &str, instances: &[String]) -> Result<(), ProviderError> {
        let (placeholders, real): (Vec<_>, Vec<_>) =
            instances.iter().partition(|id| id.starts_with(PLACEHOLDER));
        if !placeholders.is_empty() {
            let desired =
                self.known.get(group).ok_or_else(|| ProviderError::Gone(group.to_owned()))?.desired;
            self.set_size(group, desired.saturating_sub(placeholders.len() as u32)).await?;
        }
        for instance in real {
            self.log.info(4, format!("Terminating EC2 instance: {instance}"));
            self.client.terminate(instance).await?;
        }
        Ok(())
    }
}

fn filters(tags: &str) -> Parameters {
    let filters = tags.split(',').zip(1..).flat_map(|(tag, index)| {
        let (name, value) = tag
            .split_once('=')
            .map_or(("tag-key".to_owned(), tag), |(key, value)| (format!("tag:{key}"), value));
        [
            (format!("Filters.member.{index}.Name"), name),
            (format!("Filters.member.{index}.Values.member.1"), value.to_owned()),
        ]
    });
    filters.collect()
}

fn instances(group: &AutoScalingGroup, nodes: &NodeNames<'_>) -> Vec<Instance> {
    let instances = group.instances.member.iter().map(|instance| {
        let provider_id = format!("aws:///{}/{}", instance.availability_zone, instance.instance_id);
        Instance {
            id: instance.instance_id.clone(),
            node: nodes.get(provider_id.as_str()).map(|name| (*name).to_owned()),
            state: if instance.lifecycle_state.starts_with("Terminat") {
                InstanceState::Deleting
            } else {
                InstanceState::Live
            },
        }
    });
    instances.collect()
}

fn template(group: &AutoScalingGroup) -> Result<Option<Machinery>, Box<dyn Error + Send + Sync>> {
    let (mut capacity, mut labels, mut taints) = (Resources::default(), Labels::new(), Vec::new());
    labels.extend(
        group.availability_zones.member.first().map(|zone| (label::ZONE.to_owned(), zone.clone())),
    );
    for tag in &group.tags.member {
        if let Some(name) = tag.key.strip_prefix(tag::TEMPLATE_RESOURCE) {
            capacity.set(name, tag.value.parse()?);
        } else if let Some(key) = tag.key.strip_prefix(tag::TEMPLATE_LABEL) {
            labels.insert(key.to_owned(), tag.value.clone());
        } else if let Some(key) = tag.key.strip_prefix(tag::TEMPLATE_TAINT) {
            taints.extend(parse_taints(&format!("{key}={}", tag.value))?);
        }
    }
    Ok(advertised(capacity, labels, taints))
}
