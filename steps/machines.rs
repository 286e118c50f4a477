//! Steps that make a group's machines fail, or keep them from going, on any provider.

use super::{Definition, InputError, Step, args::Args, definition::BuildResult};
use crate::{
    providers::{TooFew, Victims},
    sim::Launch,
    subject::FixedTimer,
    world::{Requirement, StepError},
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "{number} ({new} )?machines? of {text} fails?",
            r#"1 machine of "a" fails"#,
            "The oldest that have not failed lose their servers, whether they launch, boot or \
             run. With `1 new machine`, only those whose node has not joined. A \
             [Machine](bare-metal.md#machines-on-any-platform) stays, as `Failed`; an \
             [instance](aws.md#failures) is replaced",
            fail,
        ),
        Definition::action(
            "new nodes of {text} fail after {duration}",
            r#"new nodes of "a" fail after 3 minutes"#,
            "They get a server and a provider id, and lose the server so long after their \
             launch, before they join",
            |args| {
                let (group, time) = (args.group(), args.duration()?);
                args.needs.require(Requirement::FixedTimer(FixedTimer::AwsRefresh));
                Step::new(async move |world| {
                    world.groups().set_launch(&group, Launch::FailsAfter(time))
                })
            },
        ),
        Definition::action(
            "(the )?machines of {text} {cannot be deleted|can be deleted again}",
            r#"machines of "a" cannot be deleted"#,
            "A request to remove one is accepted, but its server and its node stay. Undone by \
             `… can be deleted again`",
            |args| {
                let (group, is_deletable) = (args.group(), args.word() != "cannot be deleted");
                args.needs.require(Requirement::FixedTimer(FixedTimer::AwsRefresh));
                Step::new(async move |world| {
                    let provider = world.groups().require(&group)?;
                    world.testbed.providers.get(provider).set_deletable(&group, is_deletable);
                    Ok(())
                })
            },
        ),
    ]
}

fn fail(args: &mut Args<'_>) -> BuildResult {
    let victims = Victims { count: how_many(args)?, are_new: args.optional(Args::word).is_some() };
    let group = args.group();
    args.needs.require(Requirement::FixedTimer(FixedTimer::AwsRefresh));
    let sort =
        if victims.are_new { "new machines that can fail" } else { "machines that can fail" };
    Step::new(async move |world| {
        let provider = world.groups().require(&group)?;
        let failed = world.testbed.providers.get(provider).fail_machines(&group, victims);
        failed.map_err(|error| too_few(&group, sort, &error))
    })
}

/// Takes the number of machines that a step acts on.
pub fn how_many(args: &mut Args<'_>) -> Result<usize, InputError> {
    match args.number()? {
        0 => Err(args.error("with 0 this step would do nothing; name at least 1")),
        count => Ok(count as usize),
    }
}

/// The failure of a step that asks for more machines of some `sort` than the group has.
pub fn too_few(group: &str, sort: &str, TooFew { found }: &TooFew) -> StepError {
    StepError::missing(format!("node group \"{group}\" has {found} {sort}"))
}
