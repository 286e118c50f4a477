//! Steps that check the current and past replica counts of any object with `spec.replicas`.

use super::{
    Definition,
    args::{Args, number},
    definition::BuildResult,
    facts::{Fact, TestedComponent},
};
use crate::{
    input::manifest::ObjectRef,
    judge::{Happening, Reading, Sighting, State},
    k8s::{client::Target, kinds::GroupKind},
    time::{Moment, duration::short, timeouts::SHORTEST_HOLD},
    world::{StepError, World},
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::state(
            "{object} (has|have) {count} replicas?",
            r#"deployment "web" has 4 replicas"#,
            "The desired number. Any kind with `spec.replicas`",
            count,
        ),
        Definition::state(
            "the replicas of {object} have been {[0-9][0-9, ]*?}(,? and {so on})?",
            r#"the replicas of deployment "web" have been 1, 3, 5"#,
            "Every number since it was made, and no other, unless `and so on` follows",
            history,
        ),
        Definition::absence(
            "{object} never has {more|fewer} than {number} replicas?",
            r#"deployment "web" never has more than 5 replicas"#,
            "Or `fewer`",
            |args| {
                let (object, side, limit) = (args.object(), args.word(), u64::from(args.number()?));
                let what = format!("times with {side} than {limit} replicas");
                let is_ceiling = side == "more";
                if !is_ceiling && limit == 0 {
                    return Err(
                        args.error("`never fewer than 0` is always true; ask for what you mean")
                    );
                }
                never(args, object, what, move |counts| {
                    counts.last().is_some_and(|(_, count)| {
                        if is_ceiling { *count > limit } else { *count < limit }
                    })
                })
            },
        ),
        Definition::absence(
            "the replicas of {object} never change twice in {duration}",
            r#"the replicas of deployment "web" never change twice in 2 minutes"#,
            "It gets no allowance on the scaled clock, so ask for less than an HPA's period",
            |args| {
                let (object, time) = (args.object(), args.duration()?);
                if time < SHORTEST_HOLD {
                    return Err(
                        args.error("nothing changes twice in less than a second; ask for longer")
                    );
                }
                let what = format!("changes less than {} after another", short(time));
                // The first entry is the initial count, not a change, so two changes take three
                // entries.
                never(
                    args,
                    object,
                    what,
                    move |counts| matches!(counts, [_, .., (first, _), (second, _)] if *second - *first < time),
                )
            },
        ),
    ]
}

fn count(args: &mut Args<'_>) -> BuildResult {
    let (object, count) = (args.object(), args.count()?);
    args.prepared_state(async move |world: &mut World| {
        let Target { resource, key } = world.objects().locate_workload(&object).await?;
        Ok(State::new(
            format!("{} \"{}\": replicas {count}", resource.kind, key.name),
            move |view| {
                let actual = view.replicas.now(&GroupKind::from(&resource), &key)?;
                Ok(Reading {
                    holds: count.admits(actual as usize),
                    seen: format!("replicas {actual}"),
                })
            },
        ))
    })
}

fn history(args: &mut Args<'_>) -> BuildResult {
    let object = args.object();
    let wanted: Result<Vec<_>, _> =
        args.word().split(',').map(|word| number(word.trim()).map(u64::from)).collect();
    let wanted = wanted.map_err(|message| args.error(message))?;
    let more = if args.optional(Args::word).is_some() { " and so on" } else { "" };
    if wanted.len() == 1 && !more.is_empty() {
        return Err(args.error("any history is the first number `and so on`; add the next number"));
    }
    args.prepared_state(async move |world: &mut World| {
        let (Target { resource, key }, wanted) =
            (world.objects().locate_workload(&object).await?, wanted.clone());
        Ok(State::new(
            format!("{} \"{}\": replicas {wanted:?}{more}", resource.kind, key.name),
            move |view| {
                let actual: Vec<_> = view
                    .replicas
                    .ever(&GroupKind::from(&resource), &key)?
                    .iter()
                    .map(|(_, count)| *count)
                    .collect();
                let holds =
                    if more.is_empty() { actual == wanted } else { actual.starts_with(&wanted) };
                Ok(Reading { holds, seen: format!("replicas {actual:?}") })
            },
        ))
    })
}

/// Builds an absence over an object's replica counts. At each new count, `is_wrong` gets all counts
/// so far, with their times, and judges the latest.
fn never(
    args: &mut Args<'_>,
    object: ObjectRef,
    what: String,
    is_wrong: impl Fn(&[(Moment, u64)]) -> bool + Copy + Send + Sync + 'static,
) -> BuildResult {
    args.facts.push(Fact::Expects(TestedComponent::Hpa));
    args.absence(async move |world: &mut World| {
        let Target { resource, key } = world.objects().locate_workload(&object).await?;
        world
            .view()
            .replicas
            .ever(&GroupKind::from(&resource), &key)
            .map_err(StepError::missing)?;
        let mut judged = None;
        Ok(Happening::new(format!("{} \"{}\": {what}", resource.kind, key.name), move |_, view| {
            let counts = view.replicas.ever(&GroupKind::from(&resource), &key).ok()?;
            let latest = *counts.last()?;
            let is_new = judged.replace(latest) != Some(latest);
            (is_new && is_wrong(counts)).then(|| Sighting::Match(format!("replicas {}", latest.1)))
        }))
    })
}
