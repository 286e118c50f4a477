//! Choosing among the groups that could help.

use std::collections::BTreeMap;

use rand::RngExt;
use regex::RegexSet;

use super::{Planner, Round, scale_up::Offer};
use crate::builtin::{
    Fault,
    autoscaler::{settings::Expander, watches::PRIORITIES_NAME},
    events::Notice,
};

/// Sums of shares that differ by less are equal but for rounding.
const TIE: f64 = 1e-9;

impl Planner {
    /// Each expander keeps the offers that it likes best. Of those that are left, the first wins.
    pub(super) fn choose<'a>(
        &mut self,
        round: &mut Round<'_>,
        mut offers: Vec<Offer<'a>>,
    ) -> Option<Offer<'a>> {
        for expander in self.settings.expander.clone() {
            let priorities = (expander == Expander::Priority && !offers.is_empty())
                .then(|| self.priorities(round))
                .flatten();
            if self.faults.has(Fault::NoPrioritiesNoOptions)
                && (expander == Expander::Priority && priorities.is_none())
            {
                return None;
            }
            let score = |offer: &Offer<'_>| match expander {
                Expander::LeastWaste => -offer.estimate.waste,
                Expander::LeastNodes => -(offer.estimate.nodes as f64),
                Expander::MostPods => offer.estimate.pods.len() as f64,
                Expander::Random => self.dice.random(),
                Expander::Priority => {
                    let rank =
                        priorities.as_ref().and_then(|all| all.of(&offer.groups[0].group.id));
                    rank.map_or(f64::MIN, f64::from)
                }
            };
            let scores: Vec<f64> = offers.iter().map(score).collect();
            let best = scores.iter().copied().fold(f64::MIN, f64::max);
            let kept = offers.into_iter().zip(scores).filter(|(_, score)| best - score <= TIE);
            offers = kept.map(|(offer, _)| offer).collect();
        }
        offers.into_iter().next()
    }

    /// Without a usable configuration, no group is preferred.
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

    fn of(&self, group: &str) -> Option<i32> {
        self.0
            .iter()
            .rev()
            .find(|(_, patterns)| patterns.is_match(group))
            .map(|(priority, _)| *priority)
    }
}
