//! `plimsoll up`: keeping a cluster running with one scenario's set-up.

use std::{io::Write, path::PathBuf};

use clap::{Args, value_parser};
use tokio::runtime::Runtime;

use super::{
    Exit, Invocation, options::WorldOptions, say, say_on_stderr, signals::Signals, suite::Paths,
};
use crate::{
    record::Role,
    report::{self, Format, Output, Summary, VerdictKind},
    runner::{self, Job, UpEvent},
    suite::Selection,
};

#[derive(Args)]
#[command(mut_arg("junit_strict", |it| it.hide(true)))]
pub struct UpOptions {
    /// A feature, of which :LINE, --name or --tags selects one scenario [default: an empty cluster]
    path: Option<PathBuf>,
    /// Look for it in the bundled suite
    #[arg(long, requires = "path")]
    bundled: bool,
    #[command(flatten)]
    selection: Selection,
    /// Do not start this role, but print the command that would
    #[arg(long, value_name = "ROLE")]
    manual: Vec<Role>,
    /// Scenario seconds in one wall second
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    time_scale: u32,
    #[command(flatten)]
    world: WorldOptions,
}

pub fn up(call: &Invocation, options: &UpOptions) -> Result<Exit, Exit> {
    let subject = options
        .world
        .subject(&options.manual)?
        .with_manual(&options.manual)
        .map_err(|problem| Exit::BadInput.because(problem))?;
    let mut scenarios = Vec::new();
    if let Some(path) = &options.path {
        (scenarios, _) =
            Paths { paths: vec![path.clone()], bundled: options.bundled }.load(call, &subject)?;
        scenarios.retain(|scenario| options.selection.includes(scenario));
        let names: String =
            scenarios.iter().map(|scenario| format!("\n  {}", scenario.name)).collect();
        match scenarios.len() {
            0 => {
                return Err(
                    Exit::NothingRan.because("no scenario was selected; check --tags and --name")
                );
            }
            1 => {}
            _ => {
                return Err(Exit::BadInput.because(format!(
                    "`up` takes one scenario; pick one of these with --name:{names}"
                )));
            }
        }
    }
    let job = scenarios.pop().map(Job::from);
    let config = options.world.config(subject, options.time_scale)?;

    let output = Output::new(&options.world.out, None);
    let (log, log_path) = (output.create_subject_log()?, output.path(Format::SubjectLog));
    let secrets = config.subject.secrets();
    let hidden = |text: &str| {
        let mut text = text.to_owned();
        secrets.hide_in(&mut text);
        text
    };
    // Standard output holds one line, for a script to read.
    let tell = |news: UpEvent<'_>| match news {
        UpEvent::Step(text) => say_on_stderr(hidden(text)),
        // The command for `--manual` is of no use without its credentials.
        UpEvent::Notice(text) => say_on_stderr(format!("\n{text}\n")),
        UpEvent::Log(line) => hidden(&line.text)
            .lines()
            .for_each(|text| _ = writeln!(&log, "{}: {text}", line.component.role.key())),
        UpEvent::Up(environment) => {
            say_on_stderr(format!(
                "The cluster is up until Ctrl-C. The subject logs to {}.",
                log_path.display()
            ));
            let pairs: Vec<_> =
                environment.iter().map(|(name, value)| format!("{name}={value}")).collect();
            say(format!("export {}", pairs.join(" ")));
        }
    };

    let runtime = Runtime::new().map_err(Exit::harness)?;
    let signals = Signals::listen(&runtime).map_err(Exit::harness)?;
    let Some(outcome) = runtime.block_on(runner::up(
        job.as_ref().map(|job| &*job.scenario),
        config,
        &signals.interrupted,
        tell,
    )) else {
        return Ok(signals.exit().unwrap_or(Exit::Interrupted));
    };
    let details = job
        .map_or_else(|| report::headline(&outcome), |job| report::details(&job.scenario, &outcome));
    Ok(Exit::of(&Summary::of([VerdictKind::of(&outcome.verdict)])).because(hidden(&details)))
}
