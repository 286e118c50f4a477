//! `run` and `prove`.

use std::path::Path;

use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use tokio::runtime::Runtime;

use super::{
    Exit, Invocation, RunOptions, plural,
    recorder::{self, Recorder},
    reports,
    rerun::LastRun,
    say, warn,
};
use crate::{
    certify,
    cluster::Choice,
    report::{
        Output, VerdictKind,
        results::{Plan, Results},
    },
    runner::Job,
    session::Config,
    subject::{Fault, Subject},
    suite::{ExpectedFailures, Shard, Sources},
};

pub fn run(call: &Invocation, options: &RunOptions) -> Result<Exit, Exit> {
    execute(call, options, |job| vec![job], "no scenario")
}

/// Runs each `@catches` scenario with each of its faults, and once with no fault.
pub fn prove(call: &Invocation, options: &RunOptions) -> Result<Exit, Exit> {
    let red_and_green = |job: Job| {
        let faults =
            job.scenario.catches.iter().map(|fault| (format!("with {fault}"), Some(*fault)));
        let control = job.scenario.catches.first().map(|_| ("with no fault".to_owned(), None));
        let variant = |(how, must_catch)| Job {
            name: format!("{} [{how}]", job.name),
            must_catch,
            ..job.clone()
        };
        faults.chain(control).map(variant).collect()
    };
    execute(call, options, red_and_green, "no scenario with a @catches tag")
}

/// The body of `run` and `prove`. `variants` expands each scenario into the jobs to run, and `none`
/// begins the error for an empty selection.
fn execute(
    call: &Invocation,
    options: &RunOptions,
    variants: impl Fn(Job) -> Vec<Job>,
    none: &str,
) -> Result<Exit, Exit> {
    let output = Output::new(&options.world.out, options.junit.as_deref())
        .with_strict_junit(options.world.junit_strict);
    let last = if options.rerun_failed {
        // The results stay for now, so that a mistake in a feature does not lose the list of
        // failures.
        output.discard_reports()?;
        output.check(options.inputs())?;
        Some(LastRun::read(&output)?)
    } else {
        reports::clear(&output, options.inputs())?;
        None
    };
    if call.command == "prove"
        && (options.world.subject.is_some() || !options.world.fault.is_empty())
    {
        return Err(Exit::BadInput.because(
            "`prove` switches the built-in components' faults itself; drop --subject and --fault",
        ));
    }
    let (config, schedule) = options.config(options.world.subject(&[])?)?;
    if let Some(last) = &last {
        last.check_same(call, &config.subject)?;
        if last.has_nothing_to_rerun() {
            if !options.paths.paths.is_empty() {
                options.paths.load(call, &config.subject)?;
            }
            return last.report_again(&output);
        }
    }
    let (jobs, sources) = select(call, options, &config.subject, last.as_ref())?;
    let still_failing = last.map(|last| last.left_out_of(&jobs)).unwrap_or_default();
    let jobs = repeated(jobs.into_iter().flat_map(variants).collect(), options.repeat);
    if jobs.is_empty() {
        let origin = sources.origin;
        return Err(Exit::NothingRan.because(format!(
            "{none} was selected in {origin}; check the paths, --tags and --name"
        )));
    }
    let shard = options.shard.unwrap_or(Shard::WHOLE);
    let plan = recorder::plan(call, &sources, &config.subject, &jobs, shard);
    // Only `merge` reads the digest, and a large program takes a moment to hash.
    let subject_file = options.world.subject.as_ref().filter(|_| shard.count > 1);
    let subject_digest = subject_file.map(|file| subject_digest(file, &config)).transpose()?;
    let plan = Plan { run_id: options.run_id.clone(), subject_digest, still_failing, ..plan };
    let mut places: Vec<_> =
        (0..jobs.len()).filter(|place| plan.scenarios[*place].shard == shard.index).collect();

    let mut line = format!("Running {} from {}", plural(places.len(), "scenario"), plan.origin);
    line.extend(plan.implementation.iter().map(|it| format!(" against {it}")));
    line.extend(config.subject.faults.0.iter().map(|fault| format!(", with the fault {fault}")));
    line.extend(options.shard.map(|shard| format!(", as shard {shard}")));
    if options.shuffle {
        let seed = options.seed.unwrap_or_else(|| rand::random::<u32>().into());
        places.shuffle(&mut StdRng::seed_from_u64(seed));
        line += &format!(", shuffled with --seed {seed}");
    }
    let mut recorder = Recorder::open(&output, plan, &config, schedule)?;
    say(line);
    recorder.run(call, &config, &jobs, &places);
    let (results, exit) = recorder.close()?;
    let is_whole =
        options.paths.paths.is_empty() && !options.selection.has_filter() && !options.rerun_failed;
    let uncaught = uncaught(&jobs, &results).join(", ");
    if call.command == "prove" && is_whole && exit == Exit::Success && !uncaught.is_empty() {
        return Err(Exit::Failed.because(format!(
            "no scenario of {} caught these faults: {uncaught}; tag one with @catches:FAULT, or name a path to prove only that",
            sources.origin
        )));
    }
    Ok(exit)
}

fn subject_digest(file: &Path, config: &Config) -> Result<String, Exit> {
    let definition =
        Subject::definition(file).map_err(|problem| Exit::BadInput.because(problem))?;
    let loads_images = matches!(config.cluster, Choice::Kind(_));
    let digest = certify::subject_digest(&config.subject, definition, loads_images);
    Ok(Runtime::new().map_err(Exit::harness)?.block_on(digest))
}

/// The names of the faults that no job caught. A job with no attempt belongs to another shard, and
/// counts as catching its fault. A skipped job does not.
fn uncaught(jobs: &[Job], results: &Results) -> Vec<String> {
    let catches = jobs.iter().zip(&results.attempts).filter(|(_, attempts)| {
        attempts.last().is_none_or(|attempt| attempt.verdict == VerdictKind::Passed)
    });
    let caught: Vec<_> = catches.filter_map(|(job, _)| job.must_catch).collect();
    Fault::ALL.iter().filter(|fault| !caught.contains(fault)).map(ToString::to_string).collect()
}

/// Loads the features, and makes a job of each scenario that the options and the last run select.
fn select(
    call: &Invocation,
    options: &RunOptions,
    subject: &Subject,
    last: Option<&LastRun>,
) -> Result<(Vec<Job>, Sources), Exit> {
    let has_no_paths = options.paths.paths.is_empty() && !options.paths.bundled;
    let paths = last.filter(|_| has_no_paths).map_or_else(|| options.paths.clone(), LastRun::paths);
    let (mut scenarios, sources) = paths.load(call, subject)?;

    let expected = options.expected_failures.as_deref().map(ExpectedFailures::read).transpose();
    let expected = expected.map_err(|problem| Exit::BadInput.because(problem))?.unwrap_or_default();
    expected.idle(&scenarios).for_each(warn);
    scenarios.retain(|scenario| options.selection.includes(scenario));
    if let Some(last) = last {
        last.narrow(&mut scenarios, has_no_paths && !options.selection.has_filter())?;
    }
    let jobs = scenarios
        .into_iter()
        .map(|scenario| Job { listed_at: expected.place_of(&scenario), ..scenario.into() });
    Ok((jobs.collect(), sources))
}

fn repeated(once: Vec<Job>, times: u32) -> Vec<Job> {
    let again = |round| {
        once.iter()
            .map(move |job| Job { name: format!("{} [run {round}]", job.name), ..job.clone() })
    };
    once.iter().cloned().chain((2..=times).flat_map(again)).collect()
}
