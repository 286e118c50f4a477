//! Auto Scaling's calls that only read.

use std::cmp::Reverse;

use serde_json::json;

use super::{Group, Outcome, Request, is_listed, named_group};
use crate::providers::aws::{account::Account, group::Blueprint, protocol::Filter};

/// The most names or ids that a request may list.
pub(super) const MAX_NAMES: usize = 50;
const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 100;

/// Answers DescribeAutoScalingGroups. A request for a page of more than 50 may list that many
/// names.
pub fn groups(account: &mut Account, request: &Request) -> Outcome {
    let size = request.page_size(DEFAULT_PAGE_SIZE, 1..=MAX_PAGE_SIZE)?;
    let names = request.list_of_at_most("AutoScalingGroupNames", size.max(MAX_NAMES))?;
    let filters = request
        .filters(|name| name.starts_with("tag:") || ["tag-key", "tag-value"].contains(&name))?;
    let passes = |group: &Group, filter: &Filter<'_>| {
        group.config.tags.iter().any(|(key, value)| match filter.name.strip_prefix("tag:") {
            Some(wanted) => key == wanted && filter.values.contains(&value.as_str()),
            None => {
                filter.values.contains(&if filter.name == "tag-key" { key } else { value }.as_str())
            }
        })
    };
    let groups = account.groups.values().filter(|group| {
        is_listed(&names, &group.config.name) && filters.iter().all(|filter| passes(group, filter))
    });
    let omits_instances = request.optional("IncludeInstances")? == Some(false);
    let described = groups.map(Group::describe).map(|mut document| {
        if omits_instances {
            document["Instances"].take();
        }
        document
    });
    request.page("AutoScalingGroups", size, described)
}

pub fn instances(account: &mut Account, request: &Request) -> Outcome {
    let ids = request.list_of_at_most("InstanceIds", MAX_NAMES)?;
    let all = account
        .groups
        .values()
        .flat_map(|group| group.instances.iter().map(move |instance| (group, instance)));
    let described =
        all.filter(|(_, instance)| is_listed(&ids, &instance.id)).map(|(group, instance)| {
            let mut document = group.describe_instance(instance);
            document["AutoScalingGroupName"] = json!(group.config.name);
            // Only this call spells the health status in capitals.
            document["HealthStatus"] = json!(instance.health().to_uppercase());
            document
        });
    request.page(
        "AutoScalingInstances",
        request.page_size(DEFAULT_PAGE_SIZE, 1..=DEFAULT_PAGE_SIZE)?,
        described,
    )
}

pub fn launch_configurations(account: &mut Account, request: &Request) -> Outcome {
    let names = request.list_of_at_most("LaunchConfigurationNames", MAX_NAMES)?;
    let groups = account.groups.values().filter(|group| {
        group.config.blueprint == Blueprint::Configuration
            && is_listed(&names, &group.configuration_name())
    });
    let size = request.page_size(DEFAULT_PAGE_SIZE, 1..=MAX_PAGE_SIZE)?;
    request.page("LaunchConfigurations", size, groups.map(Group::describe_configuration))
}

pub fn activities(account: &mut Account, request: &Request) -> Outcome {
    request.filters(|_| false)?;
    let ids = request.list_of_at_most("ActivityIds", MAX_NAMES)?;
    let groups = match request.text("AutoScalingGroupName") {
        Some(_) => vec![&*named_group(account, request)?],
        None => account.groups.values().collect(),
    };
    let mut all: Vec<_> = groups
        .into_iter()
        .flat_map(|group| group.activities.iter().map(move |activity| (group, activity)))
        .collect();
    all.retain(|(group, activity)| is_listed(&ids, &group.activity_id(activity)));
    all.sort_by_key(|(_, activity)| Reverse((activity.started, activity.number)));
    let size = request.page_size(MAX_PAGE_SIZE, 1..=MAX_PAGE_SIZE)?;
    request.page(
        "Activities",
        size,
        all.into_iter().map(|(group, activity)| group.describe_activity(activity)),
    )
}

pub fn tags(account: &mut Account, request: &Request) -> Outcome {
    let field = |filter: &str| match filter {
        "auto-scaling-group" => Some("ResourceId"),
        "key" => Some("Key"),
        "value" => Some("Value"),
        _ => None,
    };
    let filters = request.filters(|name| field(name).is_some())?;
    let tags = account.groups.values().flat_map(Group::describe_tags).filter(|tag| {
        let passes = |filter: &Filter<'_>| {
            filter
                .values
                .iter()
                .any(|value| field(filter.name).is_some_and(|field| tag[field] == *value))
        };
        filters.iter().all(passes)
    });
    request.page("Tags", request.page_size(DEFAULT_PAGE_SIZE, 1..=MAX_PAGE_SIZE)?, tags)
}

pub fn hooks(account: &mut Account, request: &Request) -> Outcome {
    let (group, names) =
        (named_group(account, request)?, request.list_of_at_most("LifecycleHookNames", MAX_NAMES)?);
    let hooks = group.hooks.iter().filter(|hook| is_listed(&names, hook.name()));
    Ok(json!({"LifecycleHooks": hooks.map(|hook| group.describe_hook(*hook)).collect::<Vec<_>>()}))
}
