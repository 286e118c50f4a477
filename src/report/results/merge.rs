//! Putting the results of shards together.

use std::{collections::BTreeMap, path::PathBuf};

use super::{Attempt, End, Plan, Results};
use crate::{suite::Shard, text::Problem};

/// The scenarios of a shard that is missing have not run. `first` is one of the `parts`.
pub fn merge(
    (first_path, first): &(PathBuf, Results),
    parts: &[(PathBuf, Results)],
) -> Result<Results, Problem> {
    let mut shards = BTreeMap::new();
    for (path, part) in parts {
        let problem = |message| Problem { file: path.display().to_string(), line: None, message };
        if let Some(what) = difference(&first.plan, &part.plan) {
            let first = first_path.display();
            return Err(problem(format!(
                "it is of another run than {first}: they differ in {what}; give every shard the same"
            )));
        }
        if let Some((other, _)) = shards.insert(part.plan.shard.index, (path, part)) {
            return Err(problem(format!(
                "it is shard {}, and so is {}; leave one out",
                part.plan.shard,
                other.display()
            )));
        }
    }
    let (mut merged, mut end) = (Results::new(first.plan.clone()), End::default());
    let shard = |index| Shard { index, ..first.plan.shard };
    for index in 1..=first.plan.shard.count {
        match shards.get(&index).map(|(_, part)| &part.end) {
            None => end.troubles.push(format!("the results of shard {} are missing", shard(index))),
            Some(None) => {
                end.troubles.push(format!("shard {} was killed, or is still running", shard(index)))
            }
            Some(Some(own)) => {
                end.wall_seconds = end.wall_seconds.max(own.wall_seconds);
                end.troubles.extend(own.troubles.iter().cloned());
            }
        }
    }
    for (place, planned) in merged.plan.scenarios.iter_mut().enumerate() {
        merged.attempts[place] = match shards.get(&planned.shard) {
            Some((_, part)) => part.attempts[place].clone(),
            None => vec![Attempt::not_run(&format!("shard {} is missing", shard(planned.shard)))],
        };
        planned.shard = Shard::WHOLE.index;
    }
    merged.plan.shard = Shard::WHOLE;
    Ok(Results { end: Some(end), ..merged })
}

/// Their checkouts may be in different folders.
fn difference(a: &Plan, b: &Plan) -> Option<&'static str> {
    fn essence(plan: &Plan) -> impl Iterator<Item = impl PartialEq> {
        plan.scenarios.iter().map(|it| (&it.feature, &it.name, &it.tags, &it.steps, it.shard))
    }
    let differences = [
        (a.run_id != b.run_id, "their --run-id"),
        (a.plimsoll != b.plimsoll, "the version of Plimsoll"),
        (a.shard.count != b.shard.count, "the number of shards"),
        (a.implementation != b.implementation, "their subject"),
        (a.command != b.command || a.options != b.options, "their options"),
        (!essence(a).eq(essence(b)), "their scenarios"),
    ];
    differences.into_iter().find(|(differs, _)| *differs).map(|(_, what)| what)
}
