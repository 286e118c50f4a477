//! Converting the runner's jobs and outcomes into the types that the results file stores.

use std::time::Duration;

use serde_json::Value;

use super::{
    VerdictKind, details,
    details::MOST_REASONS,
    headline,
    results::{Attempt, PlannedScenario, StepText, StepTime},
};
use crate::{
    input::manifest,
    record::Secrets,
    runner::Job,
    session::{Outcome, Verdict},
    steps::Attachment,
    suite::PlacedStep,
    time::Pace,
};

impl PlannedScenario {
    pub fn new(Job { scenario, name, .. }: &Job, shard: usize, secrets: &Secrets) -> Self {
        Self {
            feature: scenario.feature.clone(),
            scenario: scenario.name.clone(),
            name: name.clone(),
            file: scenario.file.clone(),
            line: scenario.line,
            tags: scenario.tags.clone(),
            steps: scenario.steps.iter().map(|step| step_text(step, secrets)).collect(),
            shard,
        }
    }
}

/// Copies a step's text, table and doc string, with credentials hidden.
fn step_text(step: &PlacedStep, secrets: &Secrets) -> StepText {
    let (mut table, mut doc_string): (Vec<Vec<String>>, _) = match &step.attachment {
        Attachment::None => (Vec::new(), None),
        Attachment::Table(rows) => (rows.iter().map(|row| row.cells.clone()).collect(), None),
        Attachment::DocString { text, .. } => (Vec::new(), Some(text.clone())),
    };
    // Only a doc string that may hold a Secret is worth parsing.
    if let Some(yaml) =
        doc_string.as_mut().filter(|it| it.contains("Secret") || step.text.contains("Secret"))
    {
        let mut own = Secrets::default();
        for (_, document) in manifest::documents(yaml).unwrap_or_default() {
            let items = document["items"].as_array().into_iter().flatten();
            // A patch or a pattern has no kind, since its step names that.
            let is_secret =
                |object: &&Value| object["kind"].as_str().is_none_or(|it| it == "Secret");
            items.chain([&document]).filter(is_secret).for_each(|object| own.add_secret(object));
        }
        own.hide_known_in(yaml);
    }
    let mut text = step.text.clone();
    let texts = table.iter_mut().flatten().chain(&mut doc_string).chain([&mut text]);
    texts.for_each(|text| secrets.hide_known_in(text));
    StepText { text, line: step.line, table, doc_string }
}

impl Attempt {
    pub fn new(job: &Job, outcome: &Outcome) -> Self {
        let steps = outcome
            .steps
            .iter()
            .map(|(at, took)| StepTime { at: seconds(*at), wall_seconds: seconds(*took) });
        Self {
            verdict: VerdictKind::of(&outcome.verdict),
            headline: headline(outcome),
            details: details(&job.scenario, outcome),
            why: match outcome.verdict {
                Verdict::Passed => outcome.why.text(MOST_REASONS),
                _ => String::new(),
            },
            check: outcome.verdict.failure().map(|failure| failure.check.to_string()),
            step: outcome.step,
            wall_seconds: seconds(outcome.wall_time),
            scenario_seconds: outcome.scenario_time.map(|(time, _)| seconds(time)),
            time_scale: match outcome.scenario_time {
                Some((_, Pace::Scaled(scale))) => Some(scale),
                _ => None,
            },
            scaled_because: outcome.scaled_because.clone(),
            kubernetes: outcome.kubernetes.map(|version| version.to_string()),
            steps: steps.collect(),
            timeline: outcome.timeline.clone(),
            ..Self::default()
        }
    }
}

fn seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}
