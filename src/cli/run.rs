//! `run` and `prove`.

use std::{path::PathBuf, sync::Arc, time::Instant};

use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use tokio::runtime::Runtime;

use super::{Exit, RunOptions, signals::Signals};
use crate::{
    report::{Summary, Terminal, headline, junit},
    runner::{self, Event, Job, Outcome, Verdict},
    steps::Vocabulary,
    subject::Subject,
    suite::{self, Scenario, Selection},
};

pub fn run(options: &RunOptions) -> Result<Exit, Exit> {
    let plain = |scenario: Arc<Scenario>| {
        vec![Job { name: scenario.name.clone(), scenario, must_catch: None }]
    };
    execute(options, plain, "no scenario")
}

pub fn prove(options: &RunOptions) -> Result<Exit, Exit> {
    if options.world.subject.is_some() || !options.world.fault.is_empty() {
        return Err(Exit::BadInput.because(
            "`prove` switches the built-in components' faults itself; drop --subject and --fault",
        ));
    }
    let red_and_green = |scenario: Arc<Scenario>| {
        let faults = scenario.catches.iter().map(|fault| (format!("with {fault}"), Some(*fault)));
        let control = scenario.catches.first().map(|_| ("with no fault".to_owned(), None));
        let job = |(how, must_catch)| Job {
            name: format!("{} [{how}]", scenario.name),
            scenario: scenario.clone(),
            must_catch,
        };
        faults.chain(control).map(job).collect()
    };
    execute(options, red_and_green, "no scenario with a @catches tag")
}

fn execute(
    options: &RunOptions,
    jobs_of: impl Fn(Arc<Scenario>) -> Vec<Job>,
    none: &str,
) -> Result<Exit, Exit> {
    let (began, report) = (Instant::now(), options.junit_path());
    junit::discard(&report).map_err(Exit::harness)?;
    let config = options.config(options.world.subject(&[])?)?;
    let subject = &config.subject;
    let (scenarios, origin) = load(&options.paths, &options.selection, subject)?;
    let mut jobs: Vec<_> =
        scenarios.into_iter().flat_map(|scenario| jobs_of(Arc::new(scenario))).collect();
    if jobs.is_empty() {
        return Err(Exit::NothingRan.because(format!(
            "{none} was selected in {origin}; check the paths, --tags and --name"
        )));
    }
    let order = arrange(&mut jobs, options);

    let runtime = Runtime::new().map_err(Exit::harness)?;
    let signals = Signals::listen(&runtime).map_err(Exit::harness)?;
    // Written now as well, so that a run that is killed leaves a report that says so.
    let mut outcomes =
        vec![Outcome::new(Verdict::NotRun("the run ended before it".to_owned())); jobs.len()];
    junit::write(&report, &jobs, &outcomes).map_err(Exit::harness)?;

    let mut terminal = Terminal::new(&jobs);
    let faults: String =
        subject.faults.0.iter().map(|fault| format!(", with the fault {fault}")).collect();
    let against =
        subject.implementation.as_ref().map(|it| format!(" against {it}")).unwrap_or_default();
    terminal.print(&format!(
        "Running {} scenario{} from {origin}{against}{faults}{order}",
        jobs.len(),
        if jobs.len() == 1 { "" } else { "s" }
    ));
    if jobs.iter().any(|job| job.scenario.needs.hosts_to_rack() > 0) {
        terminal.print(&config.bmc.describe());
    }
    let (mut abort, mut untidy) = (None, None);
    runner::run(&jobs, &config, runtime.handle(), &signals.interrupted, |event| {
        terminal.show(&event);
        match event {
            Event::Finished { job, outcome } => outcomes[job] = *outcome,
            Event::Aborted(why) => abort = Some(why),
            Event::Untidy(why) => untidy = Some(Exit::Harness.because(why)),
            _ => {}
        }
    });
    if let Some(error) = abort {
        let verdict = match Verdict::from(error) {
            Verdict::Error(why) => Verdict::NotRun(why),
            other => other,
        };
        let unstarted =
            outcomes.iter_mut().filter(|outcome| matches!(outcome.verdict, Verdict::NotRun(_)));
        unstarted.for_each(|outcome| outcome.verdict = verdict.clone());
        eprintln!("error: {}", headline(&Outcome::new(verdict)));
    }

    let summary = Summary::of(&outcomes);
    junit::write(&report, &jobs, &outcomes).map_err(Exit::harness)?;
    terminal.print(&format!(
        "\n{summary} in {:.1}s; JUnit is in {}",
        began.elapsed().as_secs_f64(),
        report.display()
    ));
    Ok(signals.exit().or(untidy).unwrap_or(Exit::of(&summary)))
}

/// The selected scenarios, and where they are from.
pub fn load(
    paths: &[PathBuf],
    selection: &Selection,
    subject: &Subject,
) -> Result<(Vec<Scenario>, String), Exit> {
    let vocabulary = Vocabulary::standard().map_err(|error| Exit::Harness.because(error))?;
    let (sources, origin) =
        suite::sources(paths).map_err(|problem| Exit::BadInput.because(problem))?;
    let mut scenarios = suite::load(&sources, &vocabulary)
        .map_err(|problems| problems.iter().fold(Exit::BadInput, Exit::because))?;
    let problems = suite::check_settings(&scenarios, subject);
    if !problems.is_empty() {
        return Err(problems.iter().fold(Exit::BadInput, Exit::because));
    }
    scenarios.retain(|scenario| selection.includes(scenario));
    Ok((scenarios, origin))
}

/// Repeats and shuffles the jobs. Returns what to tell the user of their order.
fn arrange(jobs: &mut Vec<Job>, options: &RunOptions) -> String {
    let once = jobs.clone();
    for round in 2..=options.repeat {
        jobs.extend(
            once.iter()
                .map(|job| Job { name: format!("{} [run {round}]", job.name), ..job.clone() }),
        );
    }
    if !options.shuffle {
        return String::new();
    }
    let seed = options.seed.unwrap_or_else(|| rand::random::<u32>().into());
    jobs.shuffle(&mut StdRng::seed_from_u64(seed));
    format!(", shuffled with --seed {seed}")
}
