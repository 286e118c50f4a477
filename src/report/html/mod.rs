//! `report.html`: one self-contained file, which is readable without JavaScript too.

mod chart;

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use ring::digest::{SHA256, digest};

use super::{
    VerdictKind,
    results::{Attempt, Case, PlannedScenario, Results, StepStatus},
};
use crate::{record::Timeline, time::duration::short};

const STYLE: &str = include_str!("report.css");
const SCRIPT: &str = include_str!("filter.js");
/// The most failures that are shown expanded. With more, the list is of more use than their
/// details.
const MOST_OPEN: usize = 3;

pub fn render(results: &Results) -> String {
    let (plan, summary) = (&results.plan, results.summary());
    let script = BASE64_STANDARD.encode(digest(&SHA256, SCRIPT.as_bytes()));
    let mut cases: Vec<_> = results.cases().collect();
    cases.sort_by_key(|case| {
        (case.last.verdict != VerdictKind::Failed, !case.last.verdict.is_bad())
    });
    let bad = cases.iter().filter(|case| case.last.verdict.is_bad()).count();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                meta http-equiv="Content-Security-Policy"
                    content={"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-" (script) "'"};
                title { "Plimsoll: " (summary) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (plan.implementation.as_deref().unwrap_or("The built-in components")) }
                p.dim {
                    "Plimsoll " (plan.plimsoll) " · " code { (plan.command) " " (plan.options.join(" ")) }
                    " · " (plan.origin) " · " (plan.began)
                    @if plan.shard.count > 1 { " · shard " (plan.shard) }
                    @if let Some(end) = &results.end { " · " (format!("{:.1}s", end.wall_seconds)) }
                }
                @for trouble in results.troubles() { p.why.bad { (trouble) } }
                nav {
                    button aria-pressed="true" data-verdict="" { (cases.len()) " in all" }
                    @for (kind, count) in summary.0.iter().filter(|(_, count)| **count > 0) {
                        button.(css_class(*kind)) aria-pressed="false" data-verdict=(kind.word()) { (count) " " (kind.word()) }
                    }
                    input type="search" aria-label="Search" placeholder="Search names, tags, steps and messages";
                    output {}
                }
                main {
                    @for case in &cases { (scenario(case, cases.len() == 1 || (case.last.verdict.is_bad() && bad <= MOST_OPEN))) }
                }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string()
}

/// The CSS class that colours a verdict.
fn css_class(verdict: VerdictKind) -> &'static str {
    match verdict {
        VerdictKind::Passed => "good",
        _ if verdict.is_bad() => "bad",
        _ => "other",
    }
}

fn time(seconds: f64) -> String {
    short(Duration::from_secs(seconds as u64))
}

fn scenario(Case { planned, last, earlier }: &Case<'_>, is_open: bool) -> Markup {
    html! {
        details.scenario data-verdict=(last.verdict.word()) open[is_open] {
            summary {
                b.verdict.(css_class(last.verdict)) { (last.verdict.word()) }
                span.name { span.dim { (planned.feature) ": " } (planned.name) }
                span.dim { (times(last)) }
            }
            p.dim { (planned.file) ":" (planned.line) @for tag in &planned.tags { " @" (tag) } }
            (attempt(planned, last))
            @for before in *earlier {
                h2 { "Before that it " (before.verdict.word()) ": " (times(before)) }
                (attempt(planned, before))
            }
        }
    }
}

/// An attempt's scenario time, wall time and time scale, as text.
fn times(attempt: &Attempt) -> String {
    let scale = attempt.time_scale.map(|scale| format!(" at {scale}x")).unwrap_or_default();
    let times = attempt
        .scenario_seconds
        .map(|seconds| format!("{} in {:.1}s{scale}", time(seconds), attempt.wall_seconds));
    times.unwrap_or_default()
}

fn attempt(planned: &PlannedScenario, attempt: &Attempt) -> Markup {
    html! {
        @if !attempt.headline.is_empty() { p.why.(css_class(attempt.verdict)) { (attempt.headline) } }
        @if attempt.scenario_seconds.is_some() { (chart::draw(planned, attempt)) }
        div.columns { (steps(planned, attempt)) (events(&attempt.timeline)) }
        @if attempt.details.trim_end() != attempt.headline { pre { (attempt.details) } }
        @if !attempt.why.is_empty() { pre { (attempt.why) } }
        @if let Some(command) = &attempt.repeat { p { "Repeat it: " code { (command) } } }
        @if let Some(folder) = &attempt.folder {
            @let folder = format!("{}/{folder}", attempt.evidence_parent());
            p { "Logs, events, objects and calls: " a href={(folder) "/"} { (folder) } }
        }
    }
}

fn steps(planned: &PlannedScenario, attempt: &Attempt) -> Markup {
    html! {
        table.steps {
            caption { "Steps" }
            @for (index, step) in planned.steps.iter().enumerate() {
                @let (class, sign) = match attempt.status_of(index) {
                    StepStatus::Passed => ("good", "✓"),
                    StepStatus::Failed => ("bad", "✗"),
                    StepStatus::Skipped => ("dim", "–"),
                };
                tr.(class) {
                    td { (sign) " " (index + 1) }
                    td.dim { @if let Some(began) = attempt.steps.get(index) { (time(began.at)) } }
                    td {
                        (step.text)
                        @if let Some(text) = &step.doc_string { pre { (text) } }
                        @if !step.table.is_empty() {
                            table { @for row in &step.table { tr { @for cell in row { td { (cell) } } } } }
                        }
                    }
                }
            }
        }
    }
}

fn events(Timeline { events, more_events, .. }: &Timeline) -> Markup {
    html! {
        @if !events.is_empty() {
            table.events {
                caption { "Events" @if *more_events > 0 { ", after " (more_events) " earlier ones" } }
                @for event in events {
                    tr title=(event.object) { td.dim { (time(event.at)) } td { b { (event.reason) } " " (event.message) } }
                }
            }
        }
    }
}
