//! Putting the results of shards together.

use std::{collections::BTreeMap, path::PathBuf};

use super::{Attempt, End, Plan, Results};
use crate::{input::text::FileError, suite::Shard};

/// Merges the shards' results into one run's. The scenarios of a missing shard count as not run.
/// `first_part` is one of the `parts`.
pub fn merge(
    first_part @ (_, first): &(PathBuf, Results),
    parts: &[(PathBuf, Results)],
) -> Result<Results, FileError> {
    let mut shards = BTreeMap::new();
    for (path, part) in parts {
        let problem = |message| FileError { file: path.display().to_string(), line: None, message };
        // A part with no subject digest matches any other, so each part is also compared with one
        // that has a digest.
        let digested = parts.iter().find(|(_, other)| other.plan.subject_digest.is_some());
        for (other_path, other) in [Some(first_part), digested].into_iter().flatten() {
            if let Some(what) = difference(&other.plan, &part.plan) {
                let other = other_path.display();
                return Err(problem(format!(
                    "it is of another run than {other}: they differ in {what}; give every shard the same"
                )));
            }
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

/// Names the first difference that shows two plans to be of different runs. Feature paths are
/// ignored, since the shards' checkouts may be in different folders.
fn difference(a: &Plan, b: &Plan) -> Option<&'static str> {
    fn essence(plan: &Plan) -> impl Iterator<Item = impl PartialEq> {
        plan.scenarios.iter().map(|it| (&it.feature, &it.name, &it.tags, &it.steps, it.shard))
    }
    let digests = a.subject_digest.as_ref().zip(b.subject_digest.as_ref());
    // If both plans have a subject digest, the path of the subject file does not matter.
    let options = |plan: &Plan| {
        let mut options = plan.options.clone();
        let subject = options.iter().position(|word| word == "--subject");
        if let Some(path) = digests.and(subject).and_then(|place| options.get_mut(place + 1)) {
            path.clear();
        }
        options
    };
    let differences = [
        (a.run_id != b.run_id, "their --run-id"),
        (a.plimsoll != b.plimsoll, "the version of Plimsoll"),
        (a.shard.count != b.shard.count, "the number of shards"),
        (a.implementation != b.implementation, "their subject"),
        (digests.is_some_and(|(a, b)| a != b), "their subject's file, manifests or programs"),
        (a.command != b.command || options(a) != options(b), "their options"),
        (!essence(a).eq(essence(b)), "their scenarios"),
    ];
    differences.into_iter().find(|(differs, _)| *differs).map(|(_, what)| what)
}
