//! The expanders, which choose among the node groups that could help the pending pods.

use std::collections::BTreeMap;

use rand::RngExt;
use regex::RegexSet;

use super::{Planner, Round, scale_up::ExpansionOption};
use crate::builtin::{
    Fault,
    autoscaler::{settings::Expander, watches::PRIORITIES_NAME},
    events::Notice,
};

/// Scores that differ by no more than this are a tie, which allows for floating-point rounding.
const SCORE_TOLERANCE: f64 = 1e-9;

impl Planner {
    /// Picks one option. Each expander in turn keeps the options that it scores highest, and the
    /// first of those that remain wins.
    pub(super) fn choose<'a>(
        &mut self,
        round: &mut Round<'_>,
        mut options: Vec<ExpansionOption<'a>>,
    ) -> Option<ExpansionOption<'a>> {
        for expander in self.settings.expander.clone() {
            let priorities = (expander == Expander::Priority && !options.is_empty())
                .then(|| self.priorities(round))
                .flatten();
            if self.faults.has(Fault::NoPrioritiesNoOptions)
                && (expander == Expander::Priority && priorities.is_none())
            {
                return None;
            }
            let score = |option: &ExpansionOption<'_>| match expander {
                Expander::LeastWaste => -option.estimate.waste,
                Expander::LeastNodes => -(option.estimate.nodes as f64),
                Expander::MostPods => option.estimate.pods.len() as f64,
                Expander::Random => self.rng.random(),
                Expander::Priority => {
                    let rank =
                        priorities.as_ref().and_then(|all| all.of(&option.groups[0].group.id));
                    rank.map_or(f64::MIN, f64::from)
                }
            };
            let scores: Vec<f64> = options.iter().map(score).collect();
            let best = scores.iter().copied().fold(f64::MIN, f64::max);
            let kept = options
                .into_iter()
                .zip(scores)
                .filter(|(_, score)| best - score <= SCORE_TOLERANCE);
            options = kept.map(|(option, _)| option).collect();
        }
        options.into_iter().next()
    }

    /// Parses the priority expander's ConfigMap. If it is missing or invalid, this warns and
    /// returns `None`, and no group is preferred.
    fn priorities(&self, round: &mut Round<'_>) -> Option<Priorities> {
        let text =
            round.snapshot.priorities.as_deref().ok_or("it or its key `priorities` is missing");
        let read = text.map_err(str::to_owned).and_then(Priorities::parse);
        let complain = |why: &String| {
            let message = format!(
                "Ignoring ConfigMap {PRIORITIES_NAME}: {why}; write lines such as `10: [\"regex\"]`"
            );
            self.log.warn(&message);
            round.announce(Notice::warning("PriorityConfigMapInvalid", message));
        };
        read.inspect_err(complain).ok()
    }
}

/// The priority expander's configuration: patterns of group ids, keyed by priority.
struct Priorities(BTreeMap<i32, RegexSet>);

impl Priorities {
    fn parse(text: &str) -> Result<Self, String> {
        let first_line = |error: &dyn std::error::Error| {
            error.to_string().lines().next().unwrap_or_default().to_owned()
        };
        let written: BTreeMap<i32, Vec<String>> =
            serde_saphyr::from_str(text).map_err(|e| first_line(&e))?;
        let compile = |(priority, patterns): (i32, Vec<String>)| {
            let set = RegexSet::new(patterns);
            Ok((
                priority,
                set.map_err(|_| format!("priority {priority} has a bad regular expression"))?,
            ))
        };
        written.into_iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    /// The highest priority that has a pattern which matches the group's id.
    fn of(&self, group: &str) -> Option<i32> {
        self.0
            .iter()
            .rev()
            .find(|(_, patterns)| patterns.is_match(group))
            .map(|(priority, _)| *priority)
    }
}
