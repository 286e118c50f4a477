//! The command line.

mod exit;
mod options;
mod run;
mod signals;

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
    Run {
        #[command(flatten)]
        options: RunOptions,
        /// Put a known bug back into a built-in component; see `plimsoll faults`
        #[arg(long, value_name = "NAME")]
        fault: Vec<Fault>,
    },
    /// Check that each @catches scenario fails with its fault, and passes without
    #[command(after_help = exit::HELP)]
    Prove(RunOptions),
    /// List the known bugs that --fault can put back
    Faults,
}

pub fn main() -> ExitCode {
    let exit = match Cli::parse().command {
        Command::Run { options, fault } => run::run(&options, fault),
        Command::Prove(options) => run::prove(&options),
        Command::Faults => list_faults(),
    };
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
