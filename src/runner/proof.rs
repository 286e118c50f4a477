//! Judging a scenario that was run with the fault that it should catch.

use regex::Regex;

use crate::{
    judge::{CheckId, Failure, FailureKind, RunRule},
    session::{Outcome, Verdict},
    subject::Fault,
};

/// Turns the outcome into a pass if the scenario caught the fault, and a pass into a failure. Only
/// a failed assertion or invariant that shows the symptom counts, not a crash or a failed set-up.
pub fn judge(outcome: Outcome, fault: Fault, symptom: Option<&Regex>) -> Outcome {
    let showing = symptom.map(|symptom| format!(", showing /{symptom}/")).unwrap_or_default();
    let expected = format!("that an assertion fails with the fault {fault}{showing}");
    let verdict = match outcome.verdict {
        Verdict::Failed(failure)
            if matches!(failure.kind(), FailureKind::Assertion | FailureKind::Invariant)
                && symptom.is_none_or(|s| s.is_match(&failure.seen)) =>
        {
            return Outcome {
                verdict: Verdict::Passed,
                step: None,
                caught: Some(failure.seen),
                ..outcome
            };
        }
        Verdict::Failed(failure) => Verdict::Failed(Box::new(Failure { expected, ..*failure })),
        Verdict::Passed => Verdict::Failed(Box::new(Failure::new(
            CheckId::Run(RunRule::CatchesFault),
            expected,
            "the scenario passed",
        ))),
        no_verdict => no_verdict,
    };
    Outcome { verdict, ..outcome }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::StepCheck;

    #[test]
    fn only_an_assertion_with_the_symptom_is_a_catch() {
        let catches = |verdict| {
            let judged =
                judge(Outcome::new(verdict), Fault::ALL[0], Some(&Regex::new("size 5").unwrap()));
            matches!(judged.verdict, Verdict::Passed)
        };
        let failed =
            |check: CheckId, seen| Verdict::Failed(Box::new(Failure::new(check, "size 5", seen)));
        assert!(catches(failed(StepCheck::Reached.into(), "size 5")));
        assert!(!catches(failed(StepCheck::Reached.into(), "size 4")));
        assert!(!catches(failed(
            CheckId::Crash { component: "autoscaler".into(), crash: crate::record::Crash::Exited },
            "size 5"
        )));
        assert!(!catches(failed(StepCheck::SetUp.into(), "size 5")));
        assert!(!catches(Verdict::Passed));
        assert!(!catches(Verdict::error("size 5")));
    }
}
