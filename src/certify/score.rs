//! Scoring a profile from the verdicts of its scenarios.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Profile;
use crate::{
    report::{VerdictKind, results::Case},
    subject::owner_of_capability,
};

/// From best to worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    /// Every scenario passed.
    Success,
    /// None failed, but some have no verdict.
    Partial,
    Failure,
}

impl std::fmt::Display for Grade {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The result of a profile's core, or of one capability.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Score {
    pub result: Grade,
    /// How many scenarios got each verdict.
    pub counts: BTreeMap<VerdictKind, usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ProfileResult {
    pub name: Profile,
    /// The worst result of the core and of all that is claimed beyond it.
    pub result: Grade,
    /// What the result does not mean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    pub core: Score,
    /// The capabilities that the implementation claims.
    pub capabilities: BTreeMap<String, Score>,
    /// The capabilities that it does not claim. They lower no result.
    pub unsupported_capabilities: BTreeSet<String>,
    pub scenarios: Vec<ScenarioResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScenarioResult {
    pub id: String,
    /// The capabilities that it needs. With none, it is of the core.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requires: Vec<String>,
    pub verdict: VerdictKind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Each run, if it failed and was run again more slowly.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<AttemptResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AttemptResult {
    pub time_scale: Option<u32>,
    pub verdict: VerdictKind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

impl ScenarioResult {
    pub fn new(Case { planned, last, earlier }: Case<'_>) -> Self {
        let tagged = |kind| {
            planned.tags.iter().filter_map(move |tag| tag.strip_prefix(kind)).map(str::to_owned)
        };
        // A second attempt that got no verdict leaves the failure standing.
        let decisive = earlier
            .first()
            .filter(|_| !matches!(last.verdict, VerdictKind::Inconclusive | VerdictKind::Failed))
            .unwrap_or(last);
        let attempts = earlier.iter().chain(Some(last).filter(|_| !earlier.is_empty()));
        Self {
            id: tagged("id:").collect(),
            requires: tagged("requires:").collect::<BTreeSet<_>>().into_iter().collect(),
            verdict: decisive.verdict,
            // A pass may have a remark, such as that it needed the allowance.
            reason: if decisive.verdict == VerdictKind::Passed {
                decisive.details.trim()
            } else {
                &decisive.headline
            }
            .to_owned(),
            attempts: attempts
                .map(|it| AttemptResult {
                    time_scale: it.time_scale,
                    verdict: if it.is_pass() { VerdictKind::Passed } else { it.verdict },
                    reason: if it.is_pass() { String::new() } else { it.headline.clone() },
                })
                .collect(),
        }
    }
}

impl Score {
    fn of<'a>(scenarios: impl Iterator<Item = &'a ScenarioResult>) -> Self {
        let mut counts = BTreeMap::new();
        scenarios.for_each(|scenario| *counts.entry(scenario.verdict).or_default() += 1);
        let result = match counts.keys().collect::<Vec<_>>()[..] {
            [VerdictKind::Passed] => Grade::Success,
            _ if counts.contains_key(&VerdictKind::Failed) => Grade::Failure,
            _ => Grade::Partial,
        };
        Self { result, counts }
    }
}

impl ProfileResult {
    pub fn new(
        name: Profile,
        scenarios: Vec<ScenarioResult>,
        is_claimed: impl Fn(&str) -> bool,
    ) -> Self {
        // A scenario may also need another role's capability, for which this profile gives no
        // credit.
        let own = scenarios
            .iter()
            .flat_map(|it| &it.requires)
            .filter(|it| owner_of_capability(it).is_some_and(|role| name.roles().contains(&role)));
        let (claimed, unsupported_capabilities): (BTreeSet<_>, _) =
            own.cloned().partition(|it| is_claimed(it));
        let due = || {
            scenarios
                .iter()
                .filter(|it| it.requires.iter().all(|capability| is_claimed(capability)))
        };
        let capabilities: BTreeMap<_, _> = claimed
            .into_iter()
            .map(|capability| {
                (
                    capability.clone(),
                    Score::of(due().filter(|it| it.requires.contains(&capability))),
                )
            })
            .collect();
        let result = capabilities
            .values()
            .fold(Score::of(due()).result, |worst, score| worst.max(score.result));
        let core = Score::of(due().filter(|it| it.requires.is_empty()));
        let notice = name.notice().map(str::to_owned);
        Self { name, result, notice, core, capabilities, unsupported_capabilities, scenarios }
    }
}

#[cfg(test)]
mod tests {
    use super::{Grade::*, *};

    fn scored(verdicts: &[(&str, VerdictKind)]) -> ProfileResult {
        let scenarios = verdicts.iter().map(|(requires, verdict)| ScenarioResult {
            id: String::new(),
            requires: requires.split_whitespace().map(str::to_owned).collect(),
            verdict: *verdict,
            reason: String::new(),
            attempts: Vec::new(),
        });
        ProfileResult::new(Profile::NodeScaling, scenarios.collect(), |capability| {
            capability != "gpus"
        })
    }

    #[test]
    fn only_passes_make_a_success() {
        let with = |verdict| scored(&[("", VerdictKind::Passed), ("", verdict)]).result;
        assert_eq!((with(VerdictKind::Passed), with(VerdictKind::Failed)), (Success, Failure));
        for verdict in [
            VerdictKind::Skipped,
            VerdictKind::Unsupported,
            VerdictKind::Error,
            VerdictKind::Invalid,
            VerdictKind::NotRun,
        ] {
            assert_eq!(with(verdict), Partial);
        }
        assert_eq!(scored(&[]).result, Partial);
    }

    #[test]
    fn what_is_not_claimed_lowers_nothing_and_what_is_must_pass() {
        let profile = scored(&[
            ("", VerdictKind::Passed),
            ("gpus backoff", VerdictKind::Unsupported),
            ("backoff", VerdictKind::Passed),
        ]);
        assert_eq!((profile.result, profile.capabilities["backoff"].result), (Success, Success));
        assert_eq!(profile.unsupported_capabilities, ["gpus".to_owned()].into());

        let profile = scored(&[("", VerdictKind::Passed), ("backoff", VerdictKind::Failed)]);
        assert_eq!((profile.result, profile.core.result), (Failure, Success));
        // No scenario has shown this claim.
        assert_eq!(
            scored(&[("", VerdictKind::Passed), ("gpus backoff", VerdictKind::Unsupported)]).result,
            Partial
        );
    }

    #[test]
    fn a_pass_after_a_failure_is_inconclusive_and_an_error_leaves_the_failure() {
        let planned = r#"{"feature":"","scenario":"","name":"","file":"","line":1,"tags":[],"steps":[],"shard":1}"#;
        let planned = &serde_json::from_str(planned).unwrap();
        let attempt = |verdict| crate::report::results::Attempt { verdict, ..Default::default() };
        let after = |verdict| {
            ScenarioResult::new(Case {
                planned,
                last: &attempt(verdict).after(&[attempt(VerdictKind::Failed)]),
                earlier: &[attempt(VerdictKind::Failed)],
            })
        };
        assert_eq!(
            [VerdictKind::Passed, VerdictKind::Error].map(|verdict| after(verdict).verdict),
            [VerdictKind::Inconclusive, VerdictKind::Failed]
        );
        let attempts =
            after(VerdictKind::Passed).attempts.into_iter().map(|attempt| attempt.verdict);
        assert_eq!(Vec::from_iter(attempts), [VerdictKind::Failed, VerdictKind::Passed]);
        assert_eq!(
            scored(&[("", VerdictKind::Passed), ("", VerdictKind::Inconclusive)]).result,
            Partial
        );
    }

    #[test]
    fn another_roles_capability_is_not_credited() {
        let profile = scored(&[("", VerdictKind::Passed), ("custom-metrics", VerdictKind::Failed)]);
        assert!(profile.capabilities.is_empty() && profile.result == Failure);
    }
}
