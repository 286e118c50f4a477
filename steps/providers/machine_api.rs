//! Steps for MachineSets, and for the phases, annotations and errors of their Machines.

use std::collections::HashMap;

use crate::{
    judge::{Count, Happening, Sighting},
    k8s::{
        crds::machine::{Machine, MachineSet, Phase},
        object::Object,
    },
    providers::{GroupTable, machine_api},
    record::{Change, View},
    sim::Platform,
    steps::{
        Definition,
        args::Args,
        definition::BuildResult,
        facts::Name,
        group_tables::create,
        groups::{label, scaled_group},
    },
    world::{Requirement, StepError, World},
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "(a )?machine sets? on {AWS|bare metal}",
            "machine sets on AWS:",
            "MachineSets whose nodes get AWS's labels, the zone id too. Or `on bare metal`: \
             their Machines claim hosts, and the first nodes get hosts of their own, named \
             `GROUP-host-0` and so on",
            |args| {
                let platform =
                    if args.word() == "AWS" { Platform::Aws } else { Platform::BareMetal };
                create(
                    args,
                    GroupTable { provider: Some(machine_api::PROVIDER), platform: Some(platform) },
                )
            },
        )
        .with_table(),
        Definition::state(
            "node group {text} (has|have) {count} machines? in phase {word}",
            r#"node group "a" has 1 machine in phase Provisioning"#,
            "Or `Provisioned`, `Running`, `Deleting`, `Failed`",
            in_phase,
        ),
        Definition::state(
            "node group {text} (has|have) {count} machines? with the annotation {text}",
            r#"node group "a" has 1 machine with the annotation "key""#,
            "By the annotation's key",
            annotated,
        ),
        Definition::state(
            "node group {text} (has|have) {count} machines? with the error {text}",
            r#"node group "a" has 1 machine with the error "No available BareMetalHost""#,
            "Its error message contains the text",
            |args| {
                let (name, count, text) = (scaled_group(args), args.count()?, args.needle()?);
                args.note_counted(Name::MachineError(text.clone()), count);
                let which = format!("with the error \"{text}\"");
                count_machines(args, name, count, &which, move |machine| {
                    machine.error_message().is_some_and(|message| message.contains(&text))
                })
            },
        ),
        Definition::happening(
            "a machine of {text} has gone through the phases? {words}",
            r#"a machine of "a" has gone through the phases Provisioning, Provisioned, Running"#,
            "In this order. The group's first machines do not count",
            through_phases,
        ),
    ]
}

/// Finds a group's MachineSet. A group of another provider is an error, since a count of its
/// Machines would always be 0.
pub(super) fn machine_set<'a>(view: &'a View, group: &str) -> Result<&'a MachineSet, String> {
    view.group(group)?;
    view.machine_set(group)
        .ok_or_else(|| format!("\"{group}\" is no MachineSet, and so has no Machines"))
}

fn in_phase(args: &mut Args<'_>) -> BuildResult {
    let (name, count, word) = (scaled_group(args), args.count()?, args.word());
    let phase: Phase = args.variant(word)?;
    count_machines(args, name, count, &format!("in phase {phase:?}"), move |machine| {
        machine.phase() == Some(phase)
    })
}

fn annotated(args: &mut Args<'_>) -> BuildResult {
    let (name, count, key) = (scaled_group(args), args.count()?, args.needle()?);
    if key.contains(['=', ':']) {
        return Err(args.error("name the annotation by its key alone, without its value"));
    }
    args.note_counted(Name::MachineAnnotation(key.clone()), count);
    let which = format!("with the annotation \"{key}\"");
    count_machines(args, name, count, &which, move |machine| machine.annotation(&key).is_some())
}

fn count_machines(
    args: &mut Args<'_>,
    group: String,
    count: Count,
    which: &str,
    is_counted: impl Fn(&Machine) -> bool + Clone + Send + Sync + 'static,
) -> BuildResult {
    args.needs.require(Requirement::Provider(machine_api::PROVIDER));
    args.counted(&label(&group), count, &format!("machines {which}"), move |view| {
        Ok(view
            .machines_of(machine_set(view, &group)?)
            .filter(|machine| is_counted(machine))
            .count())
    })
}

fn through_phases(args: &mut Args<'_>) -> BuildResult {
    let (group, listed) = (scaled_group(args), args.word().to_owned());
    let wanted: Vec<Phase> =
        listed.split(',').map(|word| args.variant(word.trim())).collect::<Result<_, _>>()?;
    args.needs.require(Requirement::Provider(machine_api::PROVIDER));
    args.happening(Count::AtLeast(1), async move |world: &mut World| {
        world.groups().require(&group)?;
        machine_set(world.view(), &group).map_err(StepError::Invalid)?;
        let what = format!("new machines of \"{group}\" that went through {listed}");
        let (group, wanted, first) =
            (group.clone(), wanted.clone(), world.groups().first_machines());
        let mut paths = HashMap::<String, Vec<Phase>>::new();
        Ok(Happening::new(what, move |change, _| {
            let Change::Machine(update) = change else { return None };
            let machine = Some(&update.object)
                .filter(|m| m.machine_set_name() == Some(&group) && !first.contains(m.name()))?;
            let path = paths.entry(machine.id().to_owned()).or_default();
            let phase = machine.phase().filter(|phase| path.last() != Some(phase))?;
            path.push(phase);
            Some(Sighting::of_path(
                &wanted,
                path,
                format!("Machine {} went through {path:?}", machine.name()),
            ))
        }))
    })
}
