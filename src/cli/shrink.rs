//! `shrink`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use clap::Args;
use tokio::runtime::Runtime;

use super::{
    Exit, Invocation,
    options::{PaceOptions, WorldOptions},
    plural, say,
    signals::Signals,
    suite::Paths,
};
use crate::{
    cluster::Choice,
    record::Role,
    report::{self, Summary, VerdictKind, write_new_feature},
    runner::{Lab, LabError},
    session::{Config, PoolEvent, Verdict},
    shrink::{Event, Script, ShrinkError, Shrinker, Shrunk},
    subject::Subject,
    suite::Scenario,
    time::duration,
};

pub const EXIT_HELP: &str = "Exit codes:
  0         The smaller scenario is in shrunk/ in --out
  1         The scenario does not fail in the same way every time
  2         Bad usage or bad input, such as a scenario that passes
  3         The harness or its infrastructure failed
  4         The scenario is skipped or unsupported
  130, 143  Interrupted";

#[derive(Args)]
#[command(mut_arg("junit_strict", |it| it.hide(true)), mut_arg("keep", |it| it.hide(true)))]
pub struct ShrinkOptions {
    /// The failing scenario, as FILE:LINE. A file with one scenario needs no line
    path: PathBuf,
    /// Look for it in the bundled suite
    #[arg(long)]
    bundled: bool,
    /// Cut nothing more after this wall time, and write the smallest scenario so far
    #[arg(long = "for", value_name = "DURATION", default_value = "30m", value_parser = duration::parse)]
    patience: Duration,
    #[command(flatten)]
    pace: PaceOptions,
    #[command(flatten)]
    world: WorldOptions,
}

pub fn shrink(call: &Invocation, options: &ShrinkOptions) -> Result<Exit, Exit> {
    let (config, schedule) = options.pace.config(&options.world, options.world.subject(&[])?)?;
    let paths = Paths { paths: vec![options.path.clone()], bundled: options.bundled };
    let (mut scenarios, sources) = paths.load(call, &config.subject)?;
    let (scenario, source) = match (scenarios.len(), scenarios.pop(), &sources.files[..]) {
        (1, Some(scenario), [source]) => (Arc::new(scenario), source),
        (count, ..) => {
            return Err(Exit::BadInput.because(format!(
                "`shrink` takes one scenario, and {} has {count}; write FILE:LINE as `plimsoll list` prints it",
                sources.origin
            )));
        }
    };
    let (vocabulary, runtime) = (call.vocabulary()?, Runtime::new().map_err(Exit::harness)?);
    let signals = Signals::listen(&runtime).map_err(Exit::harness)?;
    let open = |config: &Config| {
        let needs_metrics = scenario.needs.starts(Role::Metrics);
        Lab::open(config, schedule.workers, needs_metrics, runtime.handle(), &signals.interrupted)
    };
    let labs =
        open(&config).and_then(|own| Ok((own, control(&config).as_ref().map(open).transpose()?)));
    let (subject, control) =
        labs.map_err(|error| refusal(error.into(), &scenario, &config, &signals))?;

    say(format!("Running {}:{}", scenario.file, scenario.line));
    let secrets = config.subject.secrets();
    let mut last = String::new();
    let mut listen = |event: Event<'_>| match event {
        Event::Failed(failure, has_control) => {
            let mut line =
                format!("It fails: expected {}; seen {}", failure.expected, failure.seen);
            secrets.hide_in(&mut line);
            say(line.replace(char::is_control, " "));
            say(if has_control { WITH_CONTROL } else { NO_CONTROL });
        }
        Event::Smaller(script) if std::mem::replace(&mut last, size(script)) != last => {
            say(format!("Down to {last}"));
        }
        Event::Smaller(_) => {}
    };
    let shrinker = Shrinker {
        subject: &subject,
        control: control.as_ref(),
        vocabulary: &vocabulary,
        patience: options.patience,
    };
    let result = shrinker.shrink(&scenario, source, &mut listen);
    let exit = std::cell::Cell::new(Exit::Success);
    for lab in control.iter().chain([&subject]) {
        lab.close(&|event| {
            if let PoolEvent::CleanupFailed(why) = event {
                exit.set(Exit::Harness.because(why));
            }
        });
    }
    let shrunk = result.map_err(|error| refusal(error, &scenario, &config, &signals))?;
    write(call, &options.world.out, &scenario, &config, &shrunk).map(|()| exit.get())
}

const WITH_CONTROL: &str =
    "The built-in components pass it with no fault, and must pass each smaller scenario too.";
const NO_CONTROL: &str = "There is no control that passes it, so check that the result still asks for \
                          what a sound subject would do.";

/// The built-in components with no fault, if the subject is anything else and a second set of
/// clusters can be had.
fn control(config: &Config) -> Option<Config> {
    let differs = config.subject.has_programs() || !config.subject.faults.0.is_empty();
    (differs && !matches!(config.cluster, Choice::Existing { .. })).then(|| Config {
        subject: Subject::default(),
        cluster: Choice::Local,
        ..config.clone()
    })
}

fn size(script: &Script) -> String {
    let (objects, rows) = script.objects_and_rows();
    let steps = plural(script.lines.len(), "step");
    format!("{steps}, {} and {}", plural(objects, "object"), plural(rows, "row"))
}

fn refusal(error: ShrinkError, scenario: &Scenario, config: &Config, signals: &Signals) -> Exit {
    match error {
        ShrinkError::NoFailure(outcome) if matches!(outcome.verdict, Verdict::Passed) => {
            Exit::BadInput.because(format!(
                "{}:{} passes, so there is nothing to shrink; give the --subject, --fault and \
                 --provider with which it fails",
                scenario.file, scenario.line
            ))
        }
        ShrinkError::NoFailure(mut outcome) => {
            outcome.hide(&config.subject.secrets());
            let exit = Exit::of(&Summary::of([VerdictKind::of(&outcome.verdict)]));
            exit.because(report::details(scenario, &outcome))
        }
        ShrinkError::Unsteady => Exit::Failed.because(error),
        ShrinkError::Lab(LabError::Interrupted) => signals.exit().unwrap_or(Exit::Interrupted),
        ShrinkError::Lab(error) => Exit::harness(error),
    }
}

fn write(
    call: &Invocation,
    out: &Path,
    original: &Scenario,
    config: &Config,
    Shrunk { script, failure, has_control, is_smallest, trials }: &Shrunk,
) -> Result<(), Exit> {
    let mut about =
        format!("Expected: {}. Seen: {}.", failure.expected, failure.seen.trim_end_matches('.'));
    about += if *has_control { " The built-in components pass it." } else { "" };
    config.subject.secrets().hide_in(&mut about);
    let name = Path::new(&original.file).with_extension("feature");
    let path = out.join("shrunk").join(name.file_name().unwrap_or_default());
    let path = write_new_feature(&path, &script.text(&original.feature, &about))?;
    say(format!(
        "Wrote {}, with {}, after {}",
        path.display(),
        size(script),
        plural(*trials, "run")
    ));
    if !is_smallest {
        say(
            "It may not be the smallest: the time ran out, or a smaller one did not fail every time.",
        );
    }
    say(format!("repeat:   {}", call.run_command(&path.display().to_string())));
    Ok(())
}
