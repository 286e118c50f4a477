//! Steps for what the Machine API and Cluster API have in common: groups that are objects with
//! annotations, and Machines that are marked for deletion.

use serde_json::json;

use super::{cluster_api::machines, machine_api::machine_set};
use crate::{
    k8s::{cluster_api, names::annotation, node::is_label_key, object::Object},
    providers::{GroupTable, cluster_api::ClusterApi, machine_api},
    steps::{
        Definition, Step,
        args::Args,
        definition::BuildResult,
        group_tables::create_requiring,
        groups::{label, scaled_group},
    },
    world::{Requirement, StepError},
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "(a )?node groups? made of Machines",
            "node groups made of Machines:",
            "MachineDeployments with `--provider cluster-api`, and MachineSets of the Machine API \
             with any other provider",
            |args| create_requiring(args, GroupTable::default(), Requirement::Machines),
        )
        .with_table(),
        Definition::action(
            "node group {text} is annotated with {text}",
            r#"node group "a" is annotated with "autoscaling-options-scaledownunneededtime=1m""#,
            "For a group made of Machines. A key with no `/` gets the group's API group in front. \
             As in kubectl, `KEY-` removes the annotation",
            annotate,
        ),
        Definition::state(
            "node group {text} (has|have) {count} machines? marked for deletion",
            r#"node group "a" has 0 machines marked for deletion"#,
            "Its Machines that have their API's `delete-machine` annotation",
            marked,
        ),
    ]
}

fn annotate(args: &mut Args<'_>) -> BuildResult {
    let (group, text) = (args.group(), args.text());
    let (key, value) = match (text.split_once('='), text.strip_suffix('-')) {
        (Some((key, value)), _) if is_label_key(key) => (key.to_owned(), Some(value.to_owned())),
        (None, Some(key)) if is_label_key(key) => (key.to_owned(), None),
        _ => {
            return Err(args.error(format!("\"{text}\" is no annotation; write KEY=VALUE or KEY-")));
        }
    };
    args.needs.require(Requirement::Machines);
    Step::new(async move |world| {
        let provider = world.groups().require(&group)?;
        let target = match provider {
            _ if provider == machine_api::PROVIDER => Some(machine_api::target(&group)),
            _ if provider.has_machines() => {
                world.testbed.providers.downcast::<ClusterApi>().target(&group)
            }
            _ => None,
        };
        let target = target.ok_or_else(|| {
            StepError::Invalid(format!(
                "\"{group}\" is {}, and has no annotations",
                provider.a_group
            ))
        })?;
        let key = if key.contains('/') {
            key.clone()
        } else {
            format!("{}/{key}", target.resource.group)
        };
        let patch = json!({"metadata": {"annotations": {key: value}}});
        world.objects().patch_each(vec![target], &patch).await
    })
}

fn marked(args: &mut Args<'_>) -> BuildResult {
    let (group, count) = (scaled_group(args), args.count()?);
    args.needs.require(Requirement::Machines);
    args.counted(&label(&group), count, "machines marked for deletion", move |view| {
        if view.group(&group)?.provider == machine_api::PROVIDER.name {
            let own = view.machines_of(machine_set(view, &group)?);
            let keys = annotation::DELETE_MACHINE;
            return Ok(own
                .filter(|it| keys.iter().any(|key| it.annotation(key).is_some()))
                .count());
        }
        let key = cluster_api::annotation::DELETE_MACHINE;
        Ok(machines(view, &group)?.iter().filter(|it| it.annotation(key).is_some()).count())
    })
}
