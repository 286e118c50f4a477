//! Why a scenario did not pass, in words that are the same in every report.

use std::{fmt::Write, time::Duration};

use crate::{
    session::{Outcome, Verdict},
    suite::Scenario,
    sys::error::describe,
    time::duration::short,
};

const LINE_WIDTH: usize = 300;
const EVENT_LINES: usize = 5;
/// How many reasons a report gives for pods, for nodes, and within each for groups.
pub const MOST_REASONS: usize = 8;

/// The reason for a verdict, in one line. It is empty for an ordinary pass.
pub fn headline(outcome: &Outcome) -> String {
    match &outcome.verdict {
        Verdict::Passed => {
            outcome.caught.as_ref().map(|seen| format!("caught: {seen}")).unwrap_or_default()
        }
        Verdict::Failed(failure) | Verdict::FailedAsExpected(failure) => {
            format!("expected {}; seen {}", failure.expected, failure.seen)
        }
        Verdict::Error(error) => describe(error),
        Verdict::LeftOut => "the run stopped at its first failure".to_owned(),
        Verdict::Invalid(why)
        | Verdict::Skipped(why)
        | Verdict::Unsupported(why)
        | Verdict::NotRun(why) => why.clone(),
    }
}

/// The reason for a verdict in full: the step, what was expected and seen, and what led up to that.
pub fn details(scenario: &Scenario, outcome: &Outcome) -> String {
    let mut text = match outcome.step.and_then(|index| scenario.steps.get(index)) {
        Some(step) => format!("{}:{}: {}\n", scenario.file, step.line, step.text),
        None if matches!(outcome.verdict, Verdict::Failed(_)) => {
            format!("{}:{}\n", scenario.file, scenario.line)
        }
        None => String::new(),
    };
    if matches!(outcome.verdict, Verdict::Passed) {
        for (step, remark) in &outcome.remarks {
            _ = writeln!(text, "{}:{}: {remark}", scenario.file, scenario.steps[*step].line);
        }
    }
    let (Verdict::Failed(failure) | Verdict::FailedAsExpected(failure)) = &outcome.verdict else {
        return text + &headline(outcome);
    };
    _ = writeln!(text, "expected: {}\nseen:     {}", failure.expected, failure.seen);
    text += &outcome.why.text(MOST_REASONS);
    let events = &outcome.timeline.events;
    let events = events[events.len().saturating_sub(EVENT_LINES)..].iter();
    let events = events
        .map(|it| (Duration::from_secs(it.at as u64), format!("{}: {}", it.reason, it.message)))
        .collect();
    for (title, lines) in [
        ("history", &failure.history),
        ("last events", &events),
        ("last new log lines", &outcome.log),
    ] {
        if !lines.is_empty() {
            _ = writeln!(text, "{title}:");
        }
        for (at, line) in lines {
            _ = writeln!(text, "  {:>8}  {}", short(*at), cut(line));
        }
    }
    text
}

/// Truncates a line to [`LINE_WIDTH`] characters.
fn cut(line: &str) -> String {
    match line.char_indices().nth(LINE_WIDTH) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}
