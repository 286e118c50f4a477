//! Progress as it happens: live lines on a terminal, plain lines in a pipe.

use std::{
    collections::BTreeMap,
    io::{IsTerminal, Write},
    path::Path,
    time::Duration,
};

use console::{Color, style};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{VerdictKind, results::Attempt};
use crate::{
    runner::{Event, Job},
    time::duration::short,
};

const REDRAW: Duration = Duration::from_millis(120);
/// In a run of up to this many scenarios, the terminal says why each unsupported one is so.
const SHORT_RUN: usize = 50;

/// Prints a run's progress and verdicts on standard output.
pub struct Terminal<'a> {
    jobs: &'a [Job],
    finished: usize,
    /// The live status lines, or `None` if standard output is not a terminal.
    live: Option<MultiProgress>,
    workers: BTreeMap<usize, ProgressBar>,
}

impl<'a> Terminal<'a> {
    pub fn new(jobs: &'a [Job]) -> Self {
        let live = std::io::stdout()
            .is_terminal()
            .then(|| MultiProgress::with_draw_target(ProgressDrawTarget::stdout()));
        Self { jobs, finished: 0, live, workers: BTreeMap::new() }
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            Event::StartingCluster { worker } => {
                self.status(*worker, "starting a control plane".to_owned())
            }
            Event::Step { worker, job, step } => {
                let job = &self.jobs[*job];
                self.status(*worker, format!("{} › {}", job.name, job.scenario.steps[*step].text));
            }
            Event::Idle { worker } => {
                self.workers.remove(worker).iter().for_each(ProgressBar::finish_and_clear)
            }
            Event::Notice(text) => self.print(text),
            Event::Finished { .. }
            | Event::Kept { .. }
            | Event::Aborted(_)
            | Event::CleanupFailed(_) => {}
        }
    }

    /// Prints a job's verdict. `folder` is where the attempt's evidence was written.
    pub fn finished(&mut self, job: &Job, attempt: &Attempt, folder: Option<&Path>) {
        self.finished += 1;
        // There may be hundreds of these, which would bury the failures. The summary counts them.
        let is_routine = attempt.verdict == VerdictKind::LeftOut
            || (attempt.verdict == VerdictKind::Unsupported && self.jobs.len() > SHORT_RUN);
        if !is_routine {
            // In a suite, the reasons behind each pass would bury the failures.
            let why = if self.jobs.len() == 1 { &attempt.why } else { "" };
            self.print(&finished(job, attempt, why, folder));
        }
    }

    /// Prints a line, and ignores errors. A closed pipe must not stop the run, whose reports and
    /// clean-up are still due.
    pub fn print(&self, text: &str) {
        let write = || _ = writeln!(std::io::stdout(), "{text}");
        match &self.live {
            Some(live) => live.suspend(write),
            None => write(),
        }
    }

    fn status(&mut self, worker: usize, message: String) {
        let Some(live) = &self.live else { return };
        let bar = self.workers.entry(worker).or_insert_with(|| {
            let style = ProgressStyle::with_template("{spinner} {prefix:.dim} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            let bar = live.add(ProgressBar::new_spinner().with_style(style));
            bar.enable_steady_tick(REDRAW);
            bar
        });
        bar.set_prefix(format!("{}/{}", self.finished, self.jobs.len()));
        bar.set_message(message);
    }
}

fn finished(job: &Job, attempt: &Attempt, why: &str, folder: Option<&Path>) -> String {
    let kind = attempt.verdict;
    let colour = match kind {
        VerdictKind::Passed => Color::Green,
        VerdictKind::Failed | VerdictKind::Error | VerdictKind::Invalid => Color::Red,
        _ => Color::Yellow,
    };
    let times = attempt.scenario_seconds.map(|time| {
        let clock = attempt.time_scale.map(|scale| format!(" at {scale}x")).unwrap_or_default();
        format!(
            " ({} in {:.1}s{clock})",
            short(Duration::from_secs(time as u64)),
            attempt.wall_seconds
        )
    });
    let word = style(format!("{:<7}", kind.word())).fg(colour).bold();
    let mut text = format!(
        "{word} {}: {}{}",
        job.scenario.feature,
        job.name,
        style(times.unwrap_or_default()).dim()
    );
    let details =
        if kind == VerdictKind::FailedAsExpected { &attempt.headline } else { &attempt.details };
    let folder = folder.map(|folder| format!("evidence: {}", folder.display()));
    let repeat = attempt.repeat.as_ref().map(|command| format!("repeat:   {command}"));
    for line in details.lines().chain(why.lines()).chain(folder.as_deref()).chain(repeat.as_deref())
    {
        // Control characters are removed, so that a log line cannot send escape sequences to the
        // terminal.
        text += &format!("\n        {}", line.replace(char::is_control, " "));
    }
    text
}
