//! `cucumber.json`, in the format that Cucumber's JSON formatter has.

use serde_json::{Value, json};

use super::{
    VerdictKind,
    results::{Attempt, Case, PlannedScenario, Results, StepStatus, StepText},
};

pub fn render(results: &Results) -> Value {
    let mut features: Vec<_> = results.features().iter().map(|cases| feature(cases)).collect();
    if let troubles @ [_, ..] = results.troubles() {
        let planned = PlannedScenario {
            feature: "Plimsoll".to_owned(),
            scenario: String::new(),
            name: "The run itself".to_owned(),
            file: "plimsoll".to_owned(),
            line: 1,
            tags: Vec::new(),
            steps: Vec::new(),
            shard: 1,
        };
        features.push(feature(&[Case {
            planned: &planned,
            last: &Attempt::not_run(&troubles.join("\n")),
            earlier: &[],
        }]));
    }
    features.into()
}

fn feature(cases: &[Case<'_>]) -> Value {
    let PlannedScenario { feature, file, .. } = cases[0].planned;
    let elements: Vec<_> = cases.iter().map(scenario).collect();
    json!({"uri": file, "id": id(feature), "keyword": "Feature", "name": feature, "description": "", "line": 1, "elements": elements})
}

fn scenario(case: &Case<'_>) -> Value {
    let (planned, attempt) = (case.planned, case.last);
    let is_blamed =
        |index| attempt.verdict.is_bad() && attempt.status_of(index) == StepStatus::Failed;
    let steps = planned.steps.iter().enumerate().map(|(index, text)| {
        let seconds = attempt.steps.get(index).map_or(0.0, |time| time.wall_seconds);
        let mut result = match attempt.status_of(index) {
            StepStatus::Passed => json!({"status": "passed"}),
            _ if is_blamed(index) => {
                json!({"status": "failed", "error_message": case.full_details()})
            }
            _ => json!({"status": "skipped"}),
        };
        result["duration"] = ((seconds * 1e9) as u64).into();
        step(text, result)
    });
    let tags: Vec<_> = planned.tags.iter().map(|tag| json!({"name": format!("@{tag}")})).collect();
    let mut element = json!({
        "id": format!("{};{}", id(&planned.feature), id(&planned.name)),
        "type": "scenario",
        "keyword": "Scenario",
        "name": planned.name,
        "description": if attempt.verdict.is_bad() { String::new() } else { case.full_details() },
        "line": planned.line,
        "tags": tags,
        "steps": steps.collect::<Vec<_>>(),
    });
    // Tools that read this file take a scenario's verdict from its steps and hooks. So a verdict
    // that no step shows goes in an `after` hook.
    if attempt.verdict != VerdictKind::Passed && !(0..planned.steps.len()).any(is_blamed) {
        let status = if attempt.verdict.is_bad() { "failed" } else { "skipped" };
        let message = format!("{}: {}", attempt.verdict.word(), case.full_details());
        element["after"] = json!([{"match": {"location": "plimsoll"}, "result": {"status": status, "error_message": message}}]);
    }
    element
}

fn step(StepText { text, line, table, doc_string }: &StepText, result: Value) -> Value {
    let (keyword, name) = text.split_once(' ').unwrap_or(("*", text));
    let mut step =
        json!({"keyword": format!("{keyword} "), "name": name, "line": line, "result": result});
    if !table.is_empty() {
        step["rows"] = table.iter().map(|cells| json!({"cells": cells})).collect();
    }
    if let Some(value) = doc_string {
        step["doc_string"] = json!({"value": value, "line": line + 1});
    }
    step
}

fn id(name: &str) -> String {
    name.to_lowercase().replace(' ', "-")
}
