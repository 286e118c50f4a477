//! `up`.

use std::{fs, io::Write, path::PathBuf, sync::Arc};

use clap::{Args, value_parser};
use tokio::runtime::Runtime;

use super::{Exit, options::WorldOptions, run::load, signals::Signals};
use crate::{
    record::Role,
    report::{self, Summary},
    runner::{self, Job, News},
    suite::Selection,
};

#[derive(Args)]
pub struct UpOptions {
    /// A feature, of which --name or --tags selects one scenario [default: an empty cluster]
    path: Option<PathBuf>,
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

pub fn up(options: &UpOptions) -> Result<Exit, Exit> {
    let subject = options
        .world
        .subject(&options.manual)?
        .with_manual(&options.manual)
        .map_err(|problem| Exit::BadInput.because(problem))?;
    let mut scenarios = Vec::new();
    if let Some(path) = &options.path {
        (scenarios, _) = load(std::slice::from_ref(path), &options.selection, &subject)?;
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
    let scenario = scenarios.pop().map(Arc::new);
    let config = options.world.config(subject, options.time_scale)?;

    let log_path = options.world.out.join("subject.log");
    let log = fs::create_dir_all(&options.world.out).and_then(|()| fs::File::create(&log_path));
    let log = log.map_err(|error| {
        Exit::Harness.because(format!(
            "could not write {}: {error}; name another folder with --out",
            log_path.display()
        ))
    })?;
    // Standard output holds one line, for a script to read.
    let tell = |news: News<'_>| match news {
        News::Step(text) => eprintln!("{text}"),
        News::Notice(text) => eprintln!("\n{text}\n"),
        News::Log(line) => _ = writeln!(&log, "{}: {}", line.role.key(), line.text),
        News::Up(environment) => {
            eprintln!(
                "The cluster is up until Ctrl-C. The subject logs to {}.",
                log_path.display()
            );
            let pairs: Vec<_> =
                environment.iter().map(|(name, value)| format!("{name}={value}")).collect();
            _ = writeln!(std::io::stdout(), "export {}", pairs.join(" "));
        }
    };

    let runtime = Runtime::new().map_err(Exit::harness)?;
    let signals = Signals::listen(&runtime).map_err(Exit::harness)?;
    let Some(outcome) =
        runtime.block_on(runner::up(scenario.as_deref(), &config, &signals.interrupted, tell))
    else {
        return Ok(signals.exit().unwrap_or(Exit::Interrupted));
    };
    let job =
        scenario.map(|scenario| Job { name: scenario.name.clone(), scenario, must_catch: None });
    let details =
        job.map_or_else(|| report::headline(&outcome), |job| report::details(&job, &outcome));
    Ok(Exit::of(&Summary::of(&[outcome])).because(details))
}
