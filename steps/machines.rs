//! Machines: their phases and their deletion.

use std::collections::HashMap;

use super::{
    Definition,
    args::Args,
    definition::Built,
    facts::Name,
    groups::{label, scaled_group},
    step::Prepare,
};
use crate::{
    k8s::{
        crds::machine::{Machine, Phase},
        object::Object,
    },
    record::{Change, Group, View},
    subject::Provider,
    world::{
        StepError, World,
        judge::{Count, Happening, Sighting},
    },
};

pub fn definitions() -> Vec<Definition> {
    vec![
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
        Definition::happening(
            "{count} machines? of {text} (has|have) been deleted",
            r#"1 machine of "a" has been deleted"#,
            "From the request on. In an auto scaling group, an instance was terminated",
            |args| {
                let (count, group) = (args.count()?, scaled_group(args));
                args.happening(count, deletions(group))
            },
        ),
        Definition::absence(
            "no machines? of {text} (has|have) been deleted",
            r#"no machine of "a" has been deleted"#,
            "No Machine was deleted, and no instance terminated",
            |args| {
                let group = scaled_group(args);
                args.absence(deletions(group))
            },
        ),
    ]
}

fn no_machines(group: &str) -> String {
    format!("\"{group}\" is an auto scaling group, which has no Machines")
}

fn in_phase(args: &mut Args<'_>) -> Built {
    let (name, count, word) = (scaled_group(args), args.count()?, args.word());
    let phase: Phase = args.variant(word)?;
    count_machines(args, name, count, &format!("in phase {phase:?}"), move |machine| {
        machine.phase() == Some(phase)
    })
}

fn annotated(args: &mut Args<'_>) -> Built {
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
) -> Built {
    args.needs.providers.insert(Provider::MachineApi);
    args.counted(&label(&group), count, &format!("machines {which}"), move |view| {
        match view.group(&group)? {
            Group::Machines(set) => {
                Ok(view.machines_of(set).filter(|machine| is_counted(machine)).count())
            }
            Group::Aws(_) => Err(no_machines(&group)),
        }
    })
}

fn through_phases(args: &mut Args<'_>) -> Built {
    let (group, listed) = (scaled_group(args), args.word().to_owned());
    let wanted: Vec<Phase> =
        listed.split(',').map(|word| args.variant(word.trim())).collect::<Result<_, _>>()?;
    args.needs.providers.insert(Provider::MachineApi);
    args.happening(Count::AtLeast(1), async move |world: &mut World| {
        if let Group::Aws(_) = world.require_group(&group)? {
            return Err(StepError::Invalid(no_machines(&group)));
        }
        let what = format!("new machines of \"{group}\" that went through {listed}");
        let (group, wanted, first) =
            (group.clone(), wanted.clone(), world.first_machines().clone());
        let mut paths = HashMap::<String, Vec<Phase>>::new();
        Ok(Happening::new(what, move |change, _| {
            let Change::Machine(update) = change else { return None };
            let machine = Some(&update.object)
                .filter(|m| m.set_name() == Some(&group) && !first.contains(m.id()))?;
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

/// A Machine counts as deleted from the request on; an auto scaling group's instance from its termination.
fn deletions(group: String) -> impl Prepare<Happening> {
    async move |world: &mut World| {
        world.require_group(&group)?;
        let name = group.clone();
        Ok(Happening::new(format!("machines of \"{group}\" deleted"), move |change, _: &View| {
            match change {
                Change::Machine(update) if update.object.set_name() == Some(&name) => {
                    let before = update.before.as_ref().filter(|before| !before.is_deleting())?;
                    let phase = before
                        .phase()
                        .map(|phase| format!(" in phase {phase:?}"))
                        .unwrap_or_default();
                    (update.deleted || update.object.is_deleting()).then(|| {
                        Sighting::Match(format!("Machine {} was deleted{phase}", before.name()))
                    })
                }
                Change::InstanceTerminated { group, instance } if *group == name => {
                    Some(Sighting::Match(format!("instance {instance} was terminated")))
                }
                _ => None,
            }
        }))
    }
}
