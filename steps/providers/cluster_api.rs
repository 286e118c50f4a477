//! Steps for the groups of Cluster API, and for their Machines.

use kube::api::DynamicObject;

use crate::{
    k8s::cluster_api::{ClusterApiExt, Kind, Version},
    providers::{
        GroupTable,
        cluster_api::{ClusterApi, PROVIDER},
    },
    record::View,
    steps::{
        Definition, Step,
        args::Args,
        definition::BuildResult,
        group_tables::create,
        groups::{label, scaled_group},
    },
    world::{Requirement, StepError},
};

const PHASES: [&str; 5] = ["Provisioning", "Provisioned", "Running", "Deleting", "Failed"];

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "(a )?Cluster API node groups?",
            "Cluster API node groups:",
            "The table may also have `kind`, which is `MachineDeployment`, `MachineSet` or \
             `MachinePool`, and `version`, which is `v1beta2` or `v1beta1`. See \
             [Cluster API](cluster-api.md)",
            |args| create(args, GroupTable { provider: Some(PROVIDER), platform: None }),
        )
        .with_table(),
        Definition::action(
            "new Cluster API machines of {text} report {text} until they have a server",
            r#"new Cluster API machines of "a" report "No host is free" until they have a server"#,
            "They stay in phase `Provisioning` meanwhile, and then join as usual",
            |args| {
                let (group, message) = (args.group(), args.needle()?);
                args.needs.require(Requirement::Provider(PROVIDER));
                Step::new(async move |world| {
                    if world.groups().require(&group)? != PROVIDER {
                        return Err(StepError::Invalid(not_ours(&group)));
                    }
                    world
                        .testbed
                        .providers
                        .downcast::<ClusterApi>()
                        .report_obstacle(&group, &message);
                    Ok(())
                })
            },
        ),
        Definition::action(
            "the Cluster API machines? of {text} (is|are) patched with",
            r#"the Cluster API machines of "a" are patched with:"#,
            "A merge patch on each that the group has now",
            patch_machines,
        )
        .with_doc_string(),
        Definition::state(
            "node group {text} (has|have) {count} Cluster API machines? in phase {word}",
            r#"node group "a" has 1 Cluster API machine in phase Provisioning"#,
            "Or `Provisioned`, `Running`, `Deleting`. Only a Machine of `v1beta1` can be `Failed`",
            in_phase,
        ),
    ]
}

fn not_ours(group: &str) -> String {
    format!("\"{group}\" is no group of Cluster API; make it with `{}`", PROVIDER.table_step)
}

/// The Machines of a group. A group of another provider is an error, since it would have none.
pub(super) fn machines<'a>(view: &'a View, name: &str) -> Result<Vec<&'a DynamicObject>, String> {
    let group = view.group(name)?;
    if group.provider != PROVIDER.name {
        return Err(not_ours(name));
    }
    let is_own = |machine: &&DynamicObject| {
        group.machines().any(|own| Some(&own.name) == machine.metadata.name.as_ref())
    };
    Ok(view.objects_of(&Kind::Machine.group_kind()).filter(is_own).collect())
}

fn in_phase(args: &mut Args<'_>) -> BuildResult {
    let (group, count) = (scaled_group(args), args.count()?);
    let word = args.word();
    let Some(phase) = PHASES.into_iter().find(|phase| *phase == word) else {
        return Err(
            args.error(format!("\"{word}\" is no phase; write one of {}", PHASES.join(", ")))
        );
    };
    args.needs.require(Requirement::Provider(PROVIDER));
    args.counted(&label(&group), count, &format!("machines in phase {phase}"), move |view| {
        let own = machines(view, &group)?;
        // A count of 0 would hold however many of these Machines had failed.
        if phase == "Failed" && own.iter().any(|it| it.shape() == Version::V1Beta2) {
            return Err("a Machine of v1beta2 is never in phase Failed; use v1beta1".to_owned());
        }
        Ok(own.iter().filter(|it| it.phase() == Some(phase)).count())
    })
}

fn patch_machines(args: &mut Args<'_>) -> BuildResult {
    let (group, patch) = (args.group(), args.patch(&Kind::Machine.group_kind().to_string())?);
    args.needs.require(Requirement::Provider(PROVIDER));
    Step::new(async move |world| {
        world.groups().require(&group)?;
        let own = machines(world.view(), &group).map_err(StepError::Invalid)?;
        let targets: Vec<_> = own.iter().map(|machine| machine.target()).collect();
        if targets.is_empty() {
            return Err(StepError::missing(format!("node group \"{group}\" has no Machines")));
        }
        world.objects().patch_each(targets, &patch).await
    })
}
