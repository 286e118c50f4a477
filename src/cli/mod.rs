//! The command line.

mod bench;
mod cluster;
mod exit;
mod options;
mod run;
mod signals;
mod standalone;
mod up;

use std::{io::Write, process::ExitCode};

use clap::{Parser, Subcommand};

use self::{exit::Exit, options::RunOptions};
use crate::subject::Fault;

/// Gherkin scenarios about Kubernetes autoscaling, on a real control plane, in seconds
#[derive(Parser)]
#[command(name = "plimsoll", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenarios, and write junit.xml
    #[command(after_help = exit::HELP)]
    Run(RunOptions),
    /// Check that each @catches scenario fails with its fault, and passes without
    #[command(after_help = exit::HELP)]
    Prove(RunOptions),
    /// List the known bugs that --fault can put back
    Faults,
    /// Keep a cluster up with one scenario's set-up, and print its kubeconfig
    Up(up::UpOptions),
    /// Remove what killed runs have left, and kept kind clusters
    Clean(cluster::CleanOptions),
    /// Measure the loop time and memory of a subject's autoscaler in a large cluster
    Bench(bench::BenchOptions),
    /// Run the built-in autoscaler on its own, with upstream's flags
    Autoscaler(Box<standalone::Autoscaler>),
    /// Run the built-in operator on its own
    Operator(standalone::Operator),
    /// Run the built-in metrics pipeline on its own
    Metrics(standalone::Metrics),
}

pub fn main() -> ExitCode {
    let exit = match Cli::parse().command {
        Command::Run(options) => run::run(&options),
        Command::Prove(options) => run::prove(&options),
        Command::Faults => Ok(list_faults()),
        Command::Up(options) => up::up(&options),
        Command::Clean(options) => cluster::clean(&options),
        Command::Bench(options) => bench::bench(&options),
        Command::Autoscaler(program) => Ok(program.run()),
        Command::Operator(program) => Ok(program.run()),
        Command::Metrics(program) => Ok(program.run()),
    };
    let (Ok(exit) | Err(exit)) = exit;
    ExitCode::from(exit as u8)
}

fn list_faults() -> Exit {
    let rows = Fault::ALL
        .map(Fault::about)
        .map(|about| [about.name, about.component, about.bug, about.cause]);
    for [name, component, bug, cause] in
        [["FAULT", "COMPONENT", "BUG", "CAUSE"]].into_iter().chain(rows)
    {
        _ = writeln!(std::io::stdout(), "{name:<33}{component:<12}{bug:<15}{cause}");
    }
    Exit::Success
}
