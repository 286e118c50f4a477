//! Auto scaling groups as node groups.

use std::collections::HashMap;

use super::{
    ProviderError, advertised,
    aws_client::{AutoScalingGroup, Client, Parameters, Tag},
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
            fit::Machinery,
            group::{Group, Instance, InstanceState, Overrides},
        },
        describe,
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

    pub async fn groups(&mut self) -> Result<Vec<Group>, ProviderError> {
        let mut groups = Vec::new();
        for described in self.client.groups(&self.filters).await? {
            let (name, mut instances) = (&described.name, instances(&described));
            let live = instances.iter().filter(|i| i.state == InstanceState::Live).count();
            match self.failed_launches(&described, live).await {
                Ok(failed) => instances.extend(failed),
                Err(error) => self.log.error(format_args!(
                    "{name}: its failed launches are unknown: {}",
                    describe(&error)
                )),
            }
            let advertised = template(&described).unwrap_or_else(|error| {
                self.log.error(format_args!("{name} cannot grow from zero: {error}"));
                None
            });
            groups.push(Group {
                id: name.clone(),
                min: described.min_size,
                max: described.max_size,
                target: described.desired_capacity,
                instances,
                advertised,
                overrides: self.overrides(&described),
            });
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
        let placeholder =
            |n| Instance::new(format!("{PLACEHOLDER}-{}-{n}", group.name), None, state.clone());
        Ok(missing.map(placeholder).collect())
    }

    pub async fn set_size(&mut self, group: &str, size: u32) -> Result<(), ProviderError> {
        self.log.info(0, format!("Setting asg {group} size to {size}"));
        self.client.set_desired_capacity(group, size).await?;
        let known = self.known.entry(group.to_owned()).or_default();
        (known.desired, known.outdated_failure) = (size, known.latest_failure.clone());
        Ok(())
    }

    pub async fn remove(&mut self, group: &str, instances: &[&str]) -> Result<(), ProviderError> {
        let (placeholders, real): (Vec<&str>, Vec<&str>) =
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

fn instances(group: &AutoScalingGroup) -> Vec<Instance> {
    let instances = group.instances.member.iter().map(|instance| {
        let provider_id = format!("aws:///{}/{}", instance.availability_zone, instance.instance_id);
        let is_ending = instance.lifecycle_state.starts_with("Terminat");
        let state = if is_ending { InstanceState::Deleting } else { InstanceState::Live };
        Instance::new(instance.instance_id.clone(), Some(provider_id), state)
    });
    instances.collect()
}

fn template(group: &AutoScalingGroup) -> Result<Option<Machinery>, String> {
    let (mut capacity, mut labels, mut taints) = (Resources::default(), Labels::new(), Vec::new());
    labels.extend(
        group.availability_zones.member.first().map(|zone| (label::ZONE.to_owned(), zone.clone())),
    );
    for Tag { key, value } in &group.tags.member {
        let malformed = |why: &dyn std::error::Error| format!("its tag {key}: {why}");
        if let Some(name) = key.strip_prefix(tag::TEMPLATE_RESOURCE) {
            capacity.set(name, value.parse().map_err(|error| malformed(&error))?);
        } else if let Some(key) = key.strip_prefix(tag::TEMPLATE_LABEL) {
            labels.insert(key.to_owned(), value.clone());
        } else if let Some(key) = key.strip_prefix(tag::TEMPLATE_TAINT) {
            taints.extend(
                parse_taints(&format!("{key}={value}")).map_err(|error| malformed(&error))?,
            );
        }
    }
    Ok(advertised(capacity, labels, taints))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_tag_is_named_with_its_cure() {
        let key = format!("{}memory", tag::TEMPLATE_RESOURCE);
        let xml = format!(
            "<member><AutoScalingGroupName>a</AutoScalingGroupName><MinSize>0</MinSize>\
             <MaxSize>1</MaxSize><DesiredCapacity>0</DesiredCapacity><AvailabilityZones/><Instances/>\
             <Tags><member><Key>{key}</Key><Value>16GB</Value></member></Tags></member>"
        );
        let error = template(&quick_xml::de::from_str(&xml).unwrap()).unwrap_err();
        assert!(error.contains(&key) && error.contains("write it like"), "{error}");
    }
}
