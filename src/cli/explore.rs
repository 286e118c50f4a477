//! `explore`.

use std::{
    collections::HashSet,
    num::NonZero,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use clap::Args;
use tokio::runtime::Runtime;

use super::{
    Exit, Invocation,
    options::{PaceOptions, WorldOptions},
    plural, recorder, reports, say,
    signals::Signals,
};
use crate::{
    explore::{self, Event, ExploreError, Finding, Search},
    record::{Secrets, Timeline},
    report::{
        Output, VerdictKind, headline,
        results::{Attempt, End, PlannedScenario, Results},
    },
    runner::{Job, LabError},
    session::{Config, Outcome, PoolEvent},
    steps::Vocabulary,
    subject::Subject,
    suite::{Scenario, Shard, Sources},
    sys::error::describe,
    time::duration,
};

pub const EXIT_HELP: &str = "Exit codes:
  0         Nothing was found
  1         Something was found; see findings/ in --out, and failures/ for what did not repeat
  2         Bad usage or bad input
  3         Nothing was found, and the harness or its infrastructure failed
  4         No scenario got a verdict
  130, 143  Interrupted; the report covers what ran";

/// How long a search lasts if no option says.
const DEFAULT_DURATION: Duration = Duration::from_secs(5 * 60);
const PROGRESS_PERIOD: Duration = Duration::from_secs(15);

#[derive(Args)]
pub struct ExploreOptions {
    /// The subject file of another build, such as the last release; find where the subject differs
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Repeat an earlier search [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Stop after so many scenarios, of all shards together
    #[arg(long, value_name = "N")]
    scenarios: Option<NonZero<usize>>,
    /// Generate no more scenarios after this wall time [default: 5m, unless --scenarios is given]
    #[arg(long = "for", value_name = "DURATION", value_parser = duration::parse)]
    duration: Option<Duration>,
    /// Only this share of the search, as in 1/3
    #[arg(long, value_name = "I/N", requires = "seed")]
    shard: Option<Shard>,
    /// Stop at the first finding
    #[arg(long)]
    fail_fast: bool,
    #[command(flatten)]
    pace: PaceOptions,
    #[command(flatten)]
    world: WorldOptions,
}

/// Writes a search's features as they come, and gathers its results.
struct Scribe<'a> {
    call: &'a Invocation,
    output: &'a Output,
    vocabulary: &'a Vocabulary,
    secrets: Secrets,
    results: Results,
    troubles: Vec<String>,
    explored: usize,
    findings: usize,
    /// The names of the scenarios whose failure did not repeat, so that its evidence is all there is.
    unconfirmed: HashSet<String>,
    began: Instant,
    last_progress: Instant,
}

pub fn explore(call: &Invocation, options: &ExploreOptions) -> Result<Exit, Exit> {
    let output =
        Output::new(&options.world.out, None).with_strict_junit(options.world.junit_strict);
    reports::clear(&output, options.world.subject.iter().chain(&options.against))?;
    output.discard_features()?;
    let search = options.search(&output)?;
    let (vocabulary, runtime) = (call.vocabulary()?, Runtime::new().map_err(Exit::harness)?);
    let signals = Signals::listen(&runtime).map_err(Exit::harness)?;
    output.take()?;

    let (subject, origin) =
        (&search.subject.subject, format!("a search with --seed {}", search.seed));
    let mut line = format!("Starting {origin} on the provider {}", search.subject.provider);
    line.extend(subject.implementation.iter().map(|it| format!(", of {it}")));
    line.extend(subject.faults.0.iter().map(|fault| format!(", with the fault {fault}")));
    line.extend(options.shard.map(|shard| format!(", as shard {shard}")));
    say(line);
    let sources = Sources { files: Vec::new(), origin, is_bundled: false };
    let mut scribe = Scribe {
        call,
        output: &output,
        vocabulary: &vocabulary,
        secrets: subject.secrets(),
        results: Results::new(recorder::plan(call, &sources, subject, &[], Shard::WHOLE)),
        troubles: Vec::new(),
        explored: 0,
        findings: 0,
        unconfirmed: HashSet::new(),
        began: Instant::now(),
        last_progress: Instant::now(),
    };
    match search.run(&vocabulary, runtime.handle(), &signals.interrupted, &mut |it| scribe.note(it))
    {
        Ok(()) | Err(ExploreError::Lab(LabError::Interrupted)) => {}
        Err(unfit @ ExploreError::Unfit(_)) => return Err(Exit::NothingRan.because(unfit)),
        Err(error) => scribe.trouble(describe(&error)),
    }
    let exit = scribe.close()?;
    Ok(signals.exit().unwrap_or(exit))
}

impl ExploreOptions {
    fn search(&self, output: &Output) -> Result<Search, Exit> {
        let (subject, schedule) = self.pace.config(&self.world, self.world.subject(&[])?)?;
        let mut faults = subject.subject.faults.0.iter();
        if let Some(fault) = faults.find(|it| it.about().component != "autoscaler") {
            return Err(Exit::BadInput.because(format!(
                "a search runs only the autoscaler, and so never meets the fault {fault}; \
                 name one of the autoscaler's from `plimsoll faults`"
            )));
        }
        let baseline = match &self.against {
            Some(_) if matches!(subject.cluster, crate::cluster::Choice::Existing { .. }) => {
                return Err(Exit::BadInput.because(
                    "each build needs a cluster of its own; drop --against, or use a local cluster",
                ));
            }
            Some(path) => {
                let other =
                    Subject::load(path, &[]).map_err(|problem| Exit::BadInput.because(problem))?;
                Some(Config {
                    provider: subject.provider,
                    ..self.pace.config(&self.world, other)?.0
                })
            }
            None => None,
        };
        let [_, folder] = output.search_folders();
        Ok(Search {
            subject,
            baseline,
            workers: schedule.workers,
            seed: self.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            shard: self.shard.unwrap_or(Shard::WHOLE),
            scenarios: self.scenarios.map(NonZero::get),
            duration: self.duration.or(self.scenarios.is_none().then_some(DEFAULT_DURATION)),
            stops_at_first: self.fail_fast,
            folder,
        })
    }
}

impl Scribe<'_> {
    fn note(&mut self, event: Event<'_>) {
        let noted = match event {
            Event::Shrinking(scenario) => {
                say(format!("Looking into: {}", scenario.name));
                Ok(())
            }
            Event::Found(finding) => self.note_finding(finding),
            Event::Unconfirmed(scenario, outcome) => {
                let seen = headline(outcome).replace(char::is_control, " ");
                say(format!("Failed, but not every time: {}\n        {seen}", scenario.name));
                self.unconfirmed.insert(scenario.name.clone());
                Ok(())
            }
            Event::Explored { path, text, runs } => {
                self.explored += runs.len();
                runs.into_iter().for_each(|(scenario, outcome)| self.note_run(scenario, outcome));
                if self.last_progress.elapsed() >= PROGRESS_PERIOD {
                    self.last_progress = Instant::now();
                    say(self.progress());
                }
                self.output.write_feature(&path, &text).map(drop).map_err(|it| describe(&it))
            }
            Event::Pool(PoolEvent::CleanupFailed(why)) => Err(why),
            Event::Pool(_) => Ok(()),
        };
        noted.unwrap_or_else(|why| self.trouble(why));
    }

    fn note_finding(
        &mut self,
        Finding { name, title, text, outcome, .. }: &Finding,
    ) -> Result<(), String> {
        self.findings += 1;
        let [folder, _] = self.output.search_folders();
        let path = self.output.write_feature(&folder.join(format!("{name}.feature")), text);
        let path = path.map_err(|it| describe(&it))?;
        say(format!(
            "Found:  {title}\n        {}\n        {}",
            headline(outcome).replace(char::is_control, " "),
            path.display()
        ));
        for scenario in explore::read(&path, text, self.vocabulary).map_err(|it| describe(&it))? {
            self.add(scenario, outcome, true);
        }
        Ok(())
    }

    fn note_run(&mut self, scenario: Arc<Scenario>, outcome: Outcome) {
        let is_error = VerdictKind::of(&outcome.verdict) == VerdictKind::Error;
        if is_error {
            say(format!(
                "Errored: {}: {}",
                scenario.name,
                headline(&outcome).replace(char::is_control, " ")
            ));
        }
        if is_error || self.unconfirmed.contains(&scenario.name) {
            return self.add(scenario, &outcome, true);
        }
        // Thousands of charts would make a report that no browser opens.
        self.add(scenario, &Outcome { timeline: Timeline::default(), ..outcome }, false);
    }

    fn add(&mut self, scenario: Arc<Scenario>, outcome: &Outcome, keeps_evidence: bool) {
        let job = Job { name: scenario.name.clone(), scenario, must_catch: None, listed_at: None };
        let mut attempt = Attempt::new(&job, outcome);
        if attempt.verdict != VerdictKind::Passed {
            attempt.repeat = Some(self.call.repeat_command(&job.scenario, false));
        }
        if keeps_evidence
            && let Err(error) =
                self.output.write_evidence(&job.scenario.feature, &mut attempt, &outcome.evidence)
        {
            self.trouble(describe(&error));
        }
        self.results.plan.scenarios.push(PlannedScenario::new(
            &job,
            Shard::WHOLE.index,
            &self.secrets,
        ));
        self.results.attempts.push(vec![attempt]);
    }

    fn trouble(&mut self, mut why: String) {
        self.secrets.hide_in(&mut why);
        Exit::Harness.because(&why);
        self.troubles.push(why);
    }

    fn progress(&self) -> String {
        let elapsed = self.began.elapsed();
        format!(
            "{} in {}, {:.0} a minute; {}",
            plural(self.explored, "scenario"),
            duration::short(Duration::from_secs(elapsed.as_secs())),
            self.explored as f64 * 60.0 / elapsed.as_secs_f64(),
            plural(self.findings, "finding")
        )
    }

    fn close(mut self) -> Result<Exit, Exit> {
        let (progress, wall_seconds) =
            (self.progress(), self.began.elapsed().as_millis() as f64 / 1000.0);
        self.results.end = Some(End { wall_seconds, troubles: self.troubles });
        self.output.begin(&self.results)?;
        let exit = recorder::conclude(self.output, &self.results)?;
        say(progress);
        Ok(if self.findings > 0 { Exit::Failed } else { exit })
    }
}
