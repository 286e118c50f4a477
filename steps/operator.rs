//! Steps that start the operator, and set the OpenShift platform that it sees.

use super::{Definition, Step};
use crate::{input::spelling::near_miss, providers::Provider, record::Role, world::Requirement};

/// OpenShift's platform types. An operator treats any other spelling as an unknown platform.
const PLATFORMS: [&str; 12] = [
    "AWS",
    "Azure",
    "BareMetal",
    "External",
    "GCP",
    "IBMCloud",
    "KubeVirt",
    "None",
    "Nutanix",
    "OpenStack",
    "PowerVS",
    "VSphere",
];

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "the operator is running",
            "the operator is running",
            "With no ClusterAutoscaler. Applying one of its objects starts it too",
            |args| {
                args.needs.require(Requirement::Role(Role::Operator));
                args.needs.require(Requirement::Provider(Provider::of_operator()));
                Step::waiting(async |world| world.operator.ensure_running(&mut world.driver).await)
            },
        ),
        Definition::action(
            "the operator is running with its webhooks",
            "the operator is running with its webhooks",
            "The API server asks its admission webhooks. Without this step it does not, as \
             when they are down",
            |args| {
                args.needs.require(Requirement::Role(Role::Operator));
                args.needs.require(Requirement::Provider(Provider::of_operator()));
                args.needs.require(Requirement::Webhooks);
                Step::waiting(async |world| {
                    world.operator.start_with_webhooks(&mut world.driver).await
                })
            },
        ),
        Definition::action(
            "the cluster's platform is {text}",
            r#"the cluster's platform is "Azure""#,
            "What the Infrastructure object tells the operator. It must come before the \
             operator starts",
            |args| {
                let name = args.needle()?;
                if let Some(meant) = near_miss(&name, PLATFORMS) {
                    return Err(args.error(format!(
                        "OpenShift has no platform \"{name}\"; write \"{meant}\""
                    )));
                }
                Step::new(async move |world| world.operator.name_platform(&name).await)
            },
        ),
    ]
}
