//! Remembering the sketches that made the subject behave in a new way, to vary them later.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rand::RngExt;

use super::{generate::Generator, sketch::Sketch};
use crate::{
    record::Timeline,
    session::{Outcome, Verdict},
};

/// A sketch with more traits than this is varied no further, or it would grow without end.
const MOST_TRAITS: usize = 6;

#[derive(Default)]
pub struct Corpus {
    /// Each pair of behaviours that some scenario has shown together.
    seen: HashSet<(String, String)>,
    /// The sketches that were the first to show one, keyed by their numbers.
    sketches: BTreeMap<usize, Sketch>,
}

impl Corpus {
    pub fn note(&mut self, number: usize, sketch: &Sketch, outcome: &Outcome) {
        let (shown, known) = (behaviours(&outcome.timeline), self.seen.len());
        self.seen.extend(shown.iter().flat_map(|a| shown.iter().map(|b| (a.clone(), b.clone()))));
        let has_passed = matches!(outcome.verdict, Verdict::Passed);
        if has_passed && self.seen.len() > known && sketch.notable().len() < MOST_TRAITS {
            self.sketches.insert(number, sketch.clone());
        }
    }

    /// The sketch that the scenario with this number varies. Each has a lot of its own, so one
    /// sketch more or fewer in the corpus changes few of the draws.
    pub fn parent(&self, number: usize, generator: &Generator) -> Option<&Sketch> {
        let lot = |own: usize| generator.rng(number, own).random::<u64>();
        self.sketches.iter().max_by_key(|(own, _)| lot(**own)).map(|(_, sketch)| sketch)
    }
}

/// What shows from outside, with no names or times: the states that machines went through, the
/// reasons of warnings, and how the groups' sizes went up and down.
fn behaviours(timeline: &Timeline) -> BTreeSet<String> {
    let paths = timeline.states.iter().map(|lane| {
        lane.values.iter().map(|(_, state)| state.as_str()).collect::<Vec<_>>().join(" ")
    });
    let warnings = timeline.events.iter().filter(|it| it.is_warning).map(|it| it.reason.clone());
    let courses = timeline.counts.iter().filter(|lane| lane.label.ends_with("size")).map(|lane| {
        let mut turns: Vec<_> =
            lane.values.windows(2).map(|it| if it[1].1 > it[0].1 { '+' } else { '-' }).collect();
        turns.dedup();
        turns.into_iter().take(4).collect()
    });
    paths.chain(warnings).chain(courses).collect()
}
