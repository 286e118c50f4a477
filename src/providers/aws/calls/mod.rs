//! The calls that the mock answers.

mod change;
mod describe;
mod documents;
mod ec2;
#[cfg(test)]
mod tests;

use super::{
    group::Group,
    protocol::{ErrorResponse, Outcome, Request},
};
use crate::{
    providers::aws::account::Account,
    wire::aws::{
        Service,
        Service::{AutoScaling, Ec2},
    },
};

/// One API action of the mock, with its handler.
pub struct Call {
    pub name: &'static str,
    /// Whether a request can be about particular groups.
    pub names_groups: bool,
    service: Service,
    answer: fn(&mut Account, &Request) -> Outcome,
}

const fn call(
    service: Service,
    name: &'static str,
    answer: fn(&mut Account, &Request) -> Outcome,
) -> Call {
    Call { name, names_groups: true, service, answer }
}

impl Call {
    /// Marks the call as one whose requests cannot name a group.
    const fn of_no_group(self) -> Self {
        Self { names_groups: false, ..self }
    }
}

pub const CALLS: [Call; 15] = [
    call(AutoScaling, "CompleteLifecycleAction", change::complete_lifecycle_action),
    call(AutoScaling, "DescribeAutoScalingGroups", describe::groups),
    call(AutoScaling, "DescribeAutoScalingInstances", describe::instances),
    call(AutoScaling, "DescribeLaunchConfigurations", describe::launch_configurations),
    call(AutoScaling, "DescribeLifecycleHooks", describe::hooks),
    call(AutoScaling, "DescribeScalingActivities", describe::activities),
    call(AutoScaling, "DescribeTags", describe::tags).of_no_group(),
    call(AutoScaling, "RecordLifecycleActionHeartbeat", change::record_heartbeat),
    call(AutoScaling, "SetDesiredCapacity", change::set_desired_capacity),
    call(AutoScaling, "SetInstanceProtection", change::set_instance_protection),
    call(AutoScaling, "TerminateInstanceInAutoScalingGroup", change::terminate_instance),
    call(Ec2, "DescribeImages", ec2::images).of_no_group(),
    call(Ec2, "DescribeInstanceTypes", ec2::instance_types).of_no_group(),
    call(Ec2, "DescribeLaunchTemplateVersions", ec2::launch_template_versions),
    call(Ec2, "GetInstanceTypesFromInstanceRequirements", ec2::types_for_requirements)
        .of_no_group(),
];

/// Runs the handler of the request's action, unless an outage or `DryRun` stops it.
pub fn perform(account: &mut Account, request: &Request) -> Outcome {
    let (action, version) =
        (request.action(), request.text("Version").unwrap_or("NO_VERSION_SPECIFIED"));
    if action.is_empty() {
        return Err(ErrorResponse::new(
            "MissingAction",
            "The request must contain the parameter Action",
        ));
    }
    let call = CALLS.iter().find(|call| call.name == action && call.service.version() == version);
    let unknown = || {
        ErrorResponse::new(
            "InvalidAction",
            format!("Could not find operation {action} for version {version}"),
        )
    };
    let call = call.ok_or_else(unknown)?;
    for group in groups_named(account, request).into_iter().map(Some).chain([None]) {
        if let Some(outage) = account.outages.get_mut(&(call.name, group)) {
            outage.admit(call.service, account.clock.now())?;
        }
    }
    if call.service == Ec2 && request.optional("DryRun")? == Some(true) {
        return Err(ErrorResponse::new(
            "DryRunOperation",
            "Request would have succeeded, but DryRun flag is set.",
        ));
    }
    (call.answer)(account, request)
}

/// The groups that a request names, or whose instances (past ones too), template or configuration
/// it names.
pub fn groups_named(account: &Account, request: &Request) -> Vec<String> {
    let lists = ["AutoScalingGroupNames", "InstanceIds", "LaunchConfigurationNames"];
    let single = ["AutoScalingGroupName", "InstanceId", "LaunchTemplateName", "LaunchTemplateId"];
    let mut named: Vec<_> = lists.iter().flat_map(|list| request.list(list)).collect();
    named.extend(single.iter().filter_map(|name| request.text(name)));
    let is_named = |group: &&Group| {
        let own = [
            group.config.name.clone(),
            group.configuration_name(),
            group.template_name(),
            group.template_id(),
        ];
        let mut own = own
            .iter()
            .chain(group.activities.iter().filter_map(|activity| activity.instance.as_ref()));
        own.any(|name| named.contains(&name.as_str()))
    };
    account.groups.values().filter(is_named).map(|group| group.config.name.clone()).collect()
}

fn named_group<'a>(
    account: &'a mut Account,
    request: &Request,
) -> Result<&'a mut Group, ErrorResponse> {
    let name: String = request.required("AutoScalingGroupName")?;
    let missing = || {
        ErrorResponse::invalid(format!(
            "AutoScalingGroup name not found - AutoScalingGroup '{name}' not found"
        ))
    };
    account.groups.get_mut(&name).ok_or_else(missing)
}

/// Whether a request's `list` selects `name`. An empty list selects everything.
fn is_listed(list: &[&str], name: &str) -> bool {
    list.is_empty() || list.contains(&name)
}
