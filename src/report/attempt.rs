//! From what the runner knows to what the results keep.

use std::time::Duration;

use super::{
    Kind, details, headline,
    results::{Attempt, Planned, StepText, StepTime},
};
use crate::{
    clock::Pace,
    runner::{Job, Outcome},
    steps::Attachment,
    suite::PlacedStep,
};

impl Planned {
    pub fn new(Job { scenario, name, .. }: &Job, shard: usize) -> Self {
        Self {
            feature: scenario.feature.clone(),
            scenario: scenario.name.clone(),
            name: name.clone(),
            file: scenario.file.clone(),
            line: scenario.line,
            tags: scenario.tags.clone(),
            steps: scenario.steps.iter().map(step_text).collect(),
            shard,
        }
    }
}

fn step_text(step: &PlacedStep) -> StepText {
    let (table, doc_string) = match &step.attachment {
        Attachment::None => (Vec::new(), None),
        Attachment::Table(rows) => (rows.iter().map(|row| row.cells.clone()).collect(), None),
        Attachment::DocString { text, .. } => (Vec::new(), Some(text.clone())),
    };
    StepText { text: step.text.clone(), line: step.line, table, doc_string }
}

impl Attempt {
    pub fn new(job: &Job, outcome: &Outcome) -> Self {
        let steps = outcome
            .steps
            .iter()
            .map(|(at, took)| StepTime { at: seconds(*at), wall_seconds: seconds(*took) });
        Self {
            verdict: Kind::of(&outcome.verdict),
            headline: headline(outcome),
            details: details(job, outcome),
            step: outcome.step,
            wall_seconds: seconds(outcome.wall_time),
            scenario_seconds: outcome.scenario_time.map(|(time, _)| seconds(time)),
            time_scale: match outcome.scenario_time {
                Some((_, Pace::Scaled(scale))) => Some(scale),
                _ => None,
            },
            kubernetes: outcome.kubernetes.map(|version| version.to_string()),
            steps: steps.collect(),
            timeline: outcome.timeline.clone(),
            folder: None,
            repeat: None,
        }
    }
}

fn seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}
