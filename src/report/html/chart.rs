//! One scenario's timeline, as SVG: a row for the steps, for each count, state and kind of event.

use maud::{Markup, html};

use super::time;
use crate::{
    record::{EventMark, Lane, Timeline},
    report::results::{Attempt, PlannedScenario, StepStatus},
};

const WIDTH: i32 = 1100;
/// The left edge of the plot. The rows' labels stand to the left of it.
const LEFT: i32 = 240;
/// The right edge of the plot. Each row's last value stands to the right of it.
const RIGHT: i32 = 960;
/// The height of a row of steps, states or events.
const ROW: i32 = 22;
/// The height of a row that plots a count.
const COUNT_ROW: i32 = 38;
/// The approximate width of one character.
const CHAR_WIDTH: i32 = 7;
/// The most characters in one line of a label. The font is monospaced, so this many always fit.
const LABEL_COLUMNS: usize = 32;
/// The height of each further line of a wrapped label.
const LABEL_LINE: i32 = 14;
/// The round gaps between ticks that the time axis chooses from.
const TICK_SECONDS: [f64; 11] =
    [1.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 21600.0];
const MOST_TICKS: f64 = 10.0;

/// The time axis, which runs from 0 to the scenario's end. It holds that end, in seconds.
#[derive(Clone, Copy)]
struct Axis(f64);

impl Axis {
    fn x(self, at: f64) -> i32 {
        LEFT + ((at / self.0).clamp(0.0, 1.0) * f64::from(RIGHT - LEFT)) as i32
    }

    fn ticks(self) -> impl Iterator<Item = f64> {
        let round = TICK_SECONDS.into_iter().find(|gap| self.0 / gap <= MOST_TICKS);
        let gap = round.unwrap_or(self.0 / MOST_TICKS);
        (0..=MOST_TICKS as u32)
            .map(move |index| f64::from(index) * gap)
            .filter(move |at| *at <= self.0)
    }

    /// Each value, with its time, its left edge and its width.
    fn spans<T>(self, lane: &Lane<T>) -> impl Iterator<Item = (&T, f64, i32, i32)> {
        let ends = lane.values.iter().skip(1).map(move |(at, _)| self.x(*at)).chain([RIGHT]);
        lane.values
            .iter()
            .zip(ends)
            .map(move |((at, value), end)| (value, *at, self.x(*at), end - self.x(*at)))
    }
}

struct Row<'a> {
    label: &'a str,
    height: i32,
    body: Markup,
    /// The row's final value, which is printed to the right of the plot.
    last: String,
}

impl Row<'_> {
    /// The height of the row with its label, since a wrapped label may need more room than the
    /// body.
    fn outer_height(&self) -> i32 {
        self.height.max(ROW + LABEL_LINE * (wrapped(self.label).len() as i32 - 1))
    }
}

pub fn draw(planned: &PlannedScenario, attempt: &Attempt) -> Markup {
    let (axis, timeline) =
        (Axis(attempt.scenario_seconds.unwrap_or_default().max(1.0)), &attempt.timeline);
    let mut rows = vec![steps(axis, planned, attempt)];
    rows.extend(timeline.counts.iter().map(|lane| count(axis, lane, &timeline.counts)));
    rows.extend(timeline.states.iter().map(|lane| states(axis, lane)));
    for event in &timeline.events {
        if rows.iter().all(|row| row.label != event.reason) {
            rows.push(events(axis, &event.reason, &timeline.events));
        }
    }
    let tops =
        rows.iter().scan(ROW, |top, row| Some(std::mem::replace(top, *top + row.outer_height())));
    let bottom = ROW + rows.iter().map(Row::outer_height).sum::<i32>();
    html! {
        svg.timeline viewBox={"0 0 " (WIDTH) " " (bottom + ROW)} role="img" aria-label="Timeline, in scenario time" {
            @for at in axis.ticks() {
                path.grid d={"M" (axis.x(at)) " " (ROW) "V" (bottom)} {}
                text.middle.dim x=(axis.x(at)) y=(ROW - 8) { (time(at)) }
            }
            @for (row, top) in rows.iter().zip(tops) {
                @let lines = wrapped(row.label);
                // The body stands beside the label's last line.
                g transform={"translate(0 " (top + row.outer_height() - row.height) ")"} {
                    text.label.end {
                        title { (row.label) }
                        @for (line, above) in lines.iter().zip((0..lines.len() as i32).rev()) {
                            tspan x=(LEFT - 22) y=(row.height - 7 - above * LABEL_LINE) { (line) }
                        }
                    }
                    (row.body)
                    text x=(RIGHT + 14) y=(row.height - 7) { (row.last) }
                }
            }
            @if attempt.step.is_some() {
                path.failure d={"M" (RIGHT) " " (ROW) "V" (bottom + 4)} {}
                text.middle.bad x=(RIGHT) y=(bottom + 17) { (attempt.verdict.word()) " at " (time(axis.0)) }
            }
        }
        @if timeline.more_lanes > 0 { p.dim { (timeline.more_lanes) " more rows are not shown." } }
    }
}

/// Breaks a label after a space, a dash or a dot where it can. It drops nothing, because two long
/// names may differ in one letter anywhere.
fn wrapped(label: &str) -> Vec<&str> {
    let (mut lines, mut rest) = (Vec::new(), label);
    while let Some((limit, _)) = rest.char_indices().nth(LABEL_COLUMNS) {
        let last_break = rest[..limit].rfind([' ', '-', '.']).filter(|place| *place >= limit / 2);
        let (line, after) = rest.split_at(last_break.map_or(limit, |place| place + 1));
        lines.push(line);
        rest = after;
    }
    lines.push(rest);
    lines
}

fn shortened(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Draws the row that marks when each step began. Steps that would overlap share a mark.
fn steps(axis: Axis, planned: &PlannedScenario, attempt: &Attempt) -> Row<'static> {
    let mut marks: Vec<(i32, usize, usize)> = Vec::new();
    for (index, began) in attempt.steps.iter().enumerate().take(planned.steps.len()) {
        match marks.last_mut() {
            Some((x, _, last)) if axis.x(began.at) - *x < 6 * CHAR_WIDTH => *last = index,
            _ => marks.push((axis.x(began.at), index, index)),
        }
    }
    let body = html! {
        @for (x, first, last) in marks {
            g.step.bad[(first..=last).any(|index| attempt.status_of(index) == StepStatus::Failed)] {
                title { @for index in first..=last { (index + 1) ". " (planned.steps[index].text) "\n" } }
                rect x=(x) y="2" width="2" height=(ROW - 4) {}
                text x=(x + 5) y=(ROW - 7) { (first + 1) @if last > first { "–" (last + 1) } }
            }
        }
    };
    Row { label: "Steps", height: ROW, body, last: String::new() }
}

/// Draws the row of one count. Counts of the same thing, such as a group's size and its nodes,
/// share their scale.
fn count<'a>(axis: Axis, lane: &'a Lane<u64>, all: &[Lane<u64>]) -> Row<'a> {
    let alike =
        all.iter().filter(|other| other.label.split(':').next() == lane.label.split(':').next());
    let most = alike.flat_map(|other| &other.values).map(|(_, value)| *value).fold(1, u64::max);
    let floor = COUNT_ROW - 4;
    let y = |value: u64| floor - (value as f64 / most as f64 * f64::from(COUNT_ROW - 10)) as i32;
    let outline: String =
        axis.spans(lane).map(|(value, _, _, width)| format!("V{}h{width}", y(*value))).collect();
    let start = lane.values.first().map_or(LEFT, |(at, _)| axis.x(*at));
    let body = html! {
        path.count d={"M" (start) " " (floor) (outline) "V" (floor)} {
            title { @for (at, value) in &lane.values { (time(*at)) ": " (value) "\n" } }
        }
        @for (value, _, x, _) in axis.spans(lane).filter(|(value, _, _, width)| fits(&value.to_string(), *width)) {
            text x=(x + 4) y=(floor - 3) { (value) }
        }
    };
    let last = lane.values.last().map(|(_, value)| value.to_string()).unwrap_or_default();
    Row { label: &lane.label, height: COUNT_ROW, body, last }
}

fn states(axis: Axis, lane: &Lane<String>) -> Row<'_> {
    let body = html! {
        @for (state, at, x, width) in axis.spans(lane).filter(|(state, ..)| *state != Timeline::GONE) {
            rect.(css_class(state)) x=(x) y="2" width=(width.max(5)) height=(ROW - 4) { title { (state) " from " (time(at)) } }
            @if fits(state, width) { text.inside x=(x + 4) y=(ROW - 7) { (state) } }
        }
    };
    let last = lane.values.last().map(|(_, state)| state.clone()).unwrap_or_default();
    Row { label: &lane.label, height: ROW, body, last }
}

/// Draws the row of the events with one reason. A lone event has its message on the side with more
/// room.
fn events<'a>(axis: Axis, reason: &'a str, all: &[EventMark]) -> Row<'a> {
    let own: Vec<_> = all.iter().filter(|event| event.reason == reason).collect();
    let body = html! {
        @if let [only] = own[..] {
            @let (x, is_late) = (axis.x(only.at), only.at > axis.0 / 2.0);
            @let room = if is_late { x - LEFT } else { RIGHT - x };
            text.dim.end[is_late] x=(if is_late { x - 12 } else { x + 12 }) y=(ROW - 7) {
                (shortened(&only.message, (room / CHAR_WIDTH) as usize))
            }
        }
        @for event in own {
            path.event.warning[event.is_warning] d={"M" (axis.x(event.at)) " 4l7 7-7 7-7-7z"} {
                title { (time(event.at)) ", " (event.object) ": " (event.message) }
            }
        }
    };
    Row { label: reason, height: ROW, body, last: String::new() }
}

fn fits(text: &str, width: i32) -> bool {
    (text.len() as i64 + 1) * i64::from(CHAR_WIDTH) <= width.into()
}

/// The CSS class that colours a machine's or a host's state.
fn css_class(state: &str) -> &'static str {
    let state = state.to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| state.contains(word));
    match state.as_str() {
        _ if has(&["delet", "deprovision", "terminating", "failed", "error"]) => "ending",
        "running" | "inservice" => "working",
        "provisioned" | "externally provisioned" => "provisioned",
        "available" | "unmanaged" => "idle",
        _ => "starting",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_label_is_wrapped_and_loses_nothing() {
        assert_eq!(wrapped("Group worker: size"), ["Group worker: size"]);
        assert_eq!(
            wrapped("Group example-ab12c-bigmemo-amd64-eu-west-1b: size"),
            ["Group example-ab12c-bigmemo-", "amd64-eu-west-1b: size"]
        );
        let unbroken = "é".repeat(253);
        let lines = wrapped(&unbroken);
        assert_eq!(lines.concat(), unbroken);
        assert!(lines.iter().all(|line| line.chars().count() <= LABEL_COLUMNS));
    }
}
