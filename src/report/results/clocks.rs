//! Which clocks a run's scenarios ran on, and why.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Results;

/// The scenarios that ran on one clock for one reason.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClockUse {
    clock: ClockKind,
    scenarios: usize,
    /// Why they could not have the stepped clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    because: Option<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
enum ClockKind {
    Stepped,
    Scaled,
}

impl Results {
    /// The clocks of the scenarios that ran, the stepped one first.
    pub fn clocks(&self) -> Vec<ClockUse> {
        let mut counts = BTreeMap::<_, usize>::new();
        for case in self.cases().filter(|case| case.last.scenario_seconds.is_some()) {
            let clock = case.last.time_scale.map_or(ClockKind::Stepped, |_| ClockKind::Scaled);
            *counts.entry((clock, case.last.scaled_because.clone())).or_default() += 1;
        }
        let uses = counts.into_iter();
        uses.map(|((clock, because), scenarios)| ClockUse { clock, scenarios, because }).collect()
    }
}

impl fmt::Display for ClockUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.scenarios == 1 { "" } else { "s" };
        write!(f, "The clock was ")?;
        self.clock.serialize(&mut *f)?;
        write!(f, " in {} scenario{plural}", self.scenarios)?;
        self.because.iter().try_for_each(|because| write!(f, ", because {because}"))
    }
}
