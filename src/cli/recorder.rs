//! Running jobs, and recording each verdict as it comes.

use std::{path::PathBuf, time::Instant};

use tokio::runtime::Runtime;

use super::{Exit, Invocation, say, say_on_stderr, signals::Signals};
use crate::{
    record::Secrets,
    report::{
        Format, Output, OutputError, Terminal, VerdictKind, headline,
        results::{Attempt, End, Journal, Plan, PlannedScenario, Results},
    },
    runner,
    runner::{Event, Job, Schedule},
    session::{Config, Outcome, Verdict},
    subject::Subject,
    suite::{Shard, Sources},
    sys::error::describe,
};

/// Runs jobs, and passes each verdict to the terminal and the results.
pub struct Recorder<'a> {
    pub runtime: Runtime,
    pub signals: Signals,
    schedule: Schedule,
    pub writer: ResultsWriter<'a>,
}

/// Keeps the results in memory and in `results.jsonl`, and writes each attempt's evidence.
pub struct ResultsWriter<'a> {
    pub results: Results,
    /// The errors that happened outside any scenario.
    pub troubles: Vec<String>,
    output: &'a Output,
    /// The subject's credentials. A message from outside any scenario may hold one too.
    secrets: Secrets,
    journal: Journal,
    began: Instant,
    /// Whether `--keep` has kept a failure's cluster. Ctrl-C then only releases the cluster, and
    /// does not change the exit code.
    has_kept: bool,
    keeps_evidence: bool,
}

/// The plan of a run of these jobs, with each job assigned to a shard.
pub fn plan(
    call: &Invocation,
    sources: &Sources,
    subject: &Subject,
    jobs: &[Job],
    shard: Shard,
) -> Plan {
    let shards = shard.assign(jobs.iter().map(|job| &*job.scenario));
    let secrets = subject.secrets();
    let planned = |(job, shard)| PlannedScenario::new(job, shard, &secrets);
    Plan {
        plimsoll: env!("CARGO_PKG_VERSION").to_owned(),
        began: format!("{:.0}", jiff::Timestamp::now()),
        command: call.command.clone(),
        run_id: None,
        origin: sources.origin.clone(),
        is_bundled: sources.is_bundled,
        implementation: subject.implementation.as_ref().map(ToString::to_string),
        subject_digest: None,
        options: call.verdict_options(),
        shard,
        scenarios: jobs.iter().zip(shards).map(planned).collect(),
        still_failing: Vec::new(),
    }
}

impl<'a> Recorder<'a> {
    pub fn open(
        output: &'a Output,
        plan: Plan,
        config: &Config,
        schedule: Schedule,
    ) -> Result<Self, Exit> {
        let runtime = Runtime::new().map_err(Exit::harness)?;
        let (signals, results) =
            (Signals::listen(&runtime).map_err(Exit::harness)?, Results::new(plan));
        output.take()?;
        let journal = output.begin(&results)?;
        let writer = ResultsWriter {
            results,
            troubles: Vec::new(),
            output,
            secrets: config.subject.secrets(),
            journal,
            began: Instant::now(),
            has_kept: false,
            keeps_evidence: schedule.policy.keep_evidence,
        };
        Ok(Self { runtime, signals, schedule, writer })
    }

    /// Runs the jobs at the indices `places` of `all`. A job has the same index in the plan.
    pub fn run(&mut self, call: &Invocation, config: &Config, all: &[Job], places: &[usize]) {
        let jobs: Vec<_> = places.iter().map(|place| all[*place].clone()).collect();
        let (writer, mut terminal) = (&mut self.writer, Terminal::new(&jobs));
        if jobs.iter().any(|job| job.scenario.needs.hosts_to_rack() > 0) {
            terminal.print(&config.bmc.describe());
        }
        let (mut is_over, mut abort, mut kept) = (vec![false; jobs.len()], None, None);
        runner::run(
            &jobs,
            config,
            self.schedule,
            self.runtime.handle(),
            &self.signals.interrupted,
            |mut event| {
                match &mut event {
                    Event::Finished { outcome, .. } => outcome.hide(&writer.secrets),
                    Event::Notice(text) => writer.secrets.hide_in(text),
                    _ => {}
                }
                terminal.show(&event);
                match event {
                    Event::Finished { job, outcome } => {
                        is_over[job] = true;
                        let (attempt, folder) =
                            writer.note(call, places[job], &jobs[job], &outcome);
                        terminal.finished(&jobs[job], &attempt, folder.as_deref());
                    }
                    Event::Kept { kubeconfig } => kept = Some(kubeconfig),
                    Event::Aborted(why) => abort = Some(why),
                    Event::CleanupFailed(why) => writer.trouble(why),
                    _ => {}
                }
                if let Some(kubeconfig) = kept.take_if(|_| !is_over.contains(&false)) {
                    writer.has_kept = true;
                    writer.check(writer.output.write_reports(&writer.results));
                    terminal.print(&format!(
                    "\nThe cluster stays as the failure left it, until Ctrl-C:\nexport KUBECONFIG={}",
                    kubeconfig.display()
                ));
                }
            },
        );
        let Some(error) = abort else { return };
        let mut outcome = Outcome::new(match Verdict::from(error) {
            Verdict::Error(error) => Verdict::NotRun(describe(&error)),
            other => other,
        });
        outcome.hide(&writer.secrets);
        say_on_stderr(format!("error: {}", headline(&outcome)));
        for (place, _) in places.iter().zip(is_over).filter(|(_, is_over)| !is_over) {
            writer.add(*place, Attempt::new(&all[*place], &outcome));
        }
    }

    /// Ends the results file and writes the reports. Returns the results and the exit code.
    pub fn close(self) -> Result<(Results, Exit), Exit> {
        let ResultsWriter { mut results, troubles, output, mut journal, began, has_kept, .. } =
            self.writer;
        let end = results
            .end
            .insert(End { wall_seconds: began.elapsed().as_millis() as f64 / 1000.0, troubles });
        let ended = output.note(journal.end(end));
        let exit = conclude(output, &results)?;
        ended.map_err(Exit::harness)?;
        Ok((results, self.signals.exit().filter(|_| !has_kept).unwrap_or(exit)))
    }
}

/// Writes the reports, prints the summary, and returns the run's exit code.
pub fn conclude(output: &Output, results: &Results) -> Result<Exit, Exit> {
    let (summary, seconds) =
        (results.summary(), results.end.as_ref().map_or(0.0, |end| end.wall_seconds));
    let clocks: String = results.clocks().iter().map(|used| format!("\n{used}")).collect();
    if let Err(error) = output.write_reports(results) {
        say(format!("{clocks}\n{summary} in {seconds:.1}s"));
        return Err(Exit::harness(error));
    }
    say(format!(
        "{clocks}\n{summary} in {seconds:.1}s; see {} and {}",
        output.path(Format::Html).display(),
        output.junit.display()
    ));
    Ok(if results.troubles().is_empty() { Exit::of(&summary) } else { Exit::Harness })
}

impl ResultsWriter<'_> {
    /// Records a finished job. Returns its attempt, and its evidence folder if one was written.
    fn note(
        &mut self,
        call: &Invocation,
        place: usize,
        job: &Job,
        outcome: &Outcome,
    ) -> (Attempt, Option<PathBuf>) {
        let mut attempt = Attempt::new(job, outcome).after(&self.results.attempts[place]);
        // The details quote the step, which may spell a credential out.
        self.secrets.hide_known_in(&mut attempt.details);
        let mut folder = None;
        let is_unexpected = matches!(
            attempt.verdict,
            VerdictKind::Failed | VerdictKind::Error | VerdictKind::Invalid
        );
        if is_unexpected || (self.keeps_evidence && !outcome.evidence.is_empty()) {
            attempt.repeat = Some(call.repeat_command(&job.scenario, self.results.plan.is_bundled));
            let again = if self.results.attempts[place].is_empty() { "" } else { "again" };
            let title = format!("{}{again} {}", place + 1, job.name);
            let written = self.output.write_evidence(&title, &mut attempt, &outcome.evidence);
            folder = self.check(written);
        }
        self.add(place, attempt.clone());
        (attempt, folder)
    }

    fn add(&mut self, place: usize, attempt: Attempt) {
        // A second attempt that never ran must not replace the verdict of the first.
        if attempt.verdict != VerdictKind::NotRun || self.results.attempts[place].is_empty() {
            let written = self.journal.add(place, &attempt);
            self.check(self.output.note(written));
            self.results.attempts[place].push(attempt);
        }
    }

    /// Records a failed write as an error of the run, which then goes on.
    fn check<T>(&mut self, result: Result<T, OutputError>) -> Option<T> {
        result.map_err(|error| self.trouble(describe(&error))).ok()
    }

    /// Prints and records an error that happened outside any scenario, unless it is a repeat.
    pub fn trouble(&mut self, mut why: String) {
        self.secrets.hide_in(&mut why);
        if !self.troubles.contains(&why) {
            Exit::Harness.because(&why);
            self.troubles.push(why);
        }
    }
}
