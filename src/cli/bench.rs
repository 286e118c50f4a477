//! `plimsoll bench`: measuring an autoscaler's loop time and memory in a large cluster.

use std::path::PathBuf;

use clap::{Args, value_parser};
use tokio::runtime::Runtime;

use super::{Exit, options::ProgramOptions, say, signals::Signals};
use crate::{
    bench,
    bench::{BenchError, Layout},
    cluster::{Programs, Wanted},
    record::Role,
    subject::Subject,
    sys::error::describe,
};

#[derive(Args)]
pub struct BenchOptions {
    /// A subject file, or the name of a bundled subject, with an autoscaler
    #[arg(long, value_name = "FILE")]
    subject: PathBuf,
    /// Each has 30 running pods, and 3 more are pending
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(10..=5000))]
    nodes: u32,
    #[command(flatten)]
    programs: ProgramOptions,
}

pub fn bench(options: &BenchOptions) -> Result<Exit, Exit> {
    let subject =
        Subject::load(&options.subject, &[]).map_err(|problem| Exit::BadInput.because(problem))?;
    if !subject.is_process(Role::Autoscaler) || !subject.has_provider(bench::provider()) {
        return Err(Exit::BadInput.because(format!(
            "{}: the benchmark needs an `autoscaler` with a `command`, no `image`, and the provider {}", options.subject.display(), bench::provider()
        )));
    }
    let layout = Layout { nodes: options.nodes };
    let (nodes, running, pending) = (layout.nodes, layout.running(), layout.pending());
    say(format!("cluster         {nodes} nodes, {running} running and {pending} pending pods"));

    let runtime = Runtime::new().map_err(Exit::harness)?;
    let signals = Signals::listen(&runtime).map_err(Exit::harness)?;
    let measure = async {
        let programs = Programs::find(&options.programs.source()?, Wanted::CONTROL_PLANE)
            .await
            .map_err(Exit::harness)?;
        bench::run(&programs, &subject, layout).await.map_err(|error| {
            let mut why = describe(&error);
            subject.secrets().hide_in(&mut why);
            match error {
                BenchError::Misbehaved(_) => Exit::Failed.because(why),
                _ => Exit::Harness.because(why),
            }
        })
    };
    match runtime.block_on(signals.interrupted.run_until_cancelled(measure)) {
        Some(measured) => say(measured?),
        None => return Ok(signals.exit().unwrap_or(Exit::Interrupted)),
    }
    Ok(Exit::Success)
}
