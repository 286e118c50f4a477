//! The command line.

mod bench;
mod certify;
mod cluster;
mod doctor;
mod exit;
mod explore;
mod import;
mod init;
mod inspect;
mod invocation;
mod merge;
mod options;
mod recorder;
mod reports;
mod rerun;
mod run;
mod shrink;
mod signals;
mod standalone;
mod suite;
#[cfg(test)]
mod tests;
mod up;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub use self::options::{OptionsError, harness_config};
use self::{exit::Exit, invocation::Invocation, options::RunOptions};
use crate::{
    steps::Definition,
    sys::stdio::{say, say_on_stderr, warn},
};

/// Gherkin scenarios about Kubernetes autoscaling, on a real control plane, in seconds
#[derive(Parser)]
#[command(name = "plimsoll", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenarios, and write the reports
    #[command(after_help = exit::HELP)]
    Run(RunOptions),
    /// Check that each @catches scenario fails with its fault, and passes without
    #[command(after_help = exit::HELP)]
    Prove(RunOptions),
    /// Run the conformance profiles on a subject, and write conformance.yaml
    Certify(certify::CertifyOptions),
    /// Search for bugs with generated scenarios, and write each as a feature
    #[command(after_help = explore::EXIT_HELP)]
    Explore(explore::ExploreOptions),
    /// Turn a must-gather or another dump of a cluster into a scenario
    Import(import::ImportOptions),
    /// Cut a failing scenario down to the smallest that fails the same check
    #[command(after_help = shrink::EXIT_HELP)]
    Shrink(shrink::ShrinkOptions),
    /// Make one set of reports from the results of shards, or of a run that was killed
    Merge(merge::MergeOptions),
    /// Write a first feature, and set the folder up for an editor
    Init(init::InitOptions),
    /// Check features with no cluster
    Lint(inspect::LintOptions),
    /// List the scenarios that `run` would select
    List(inspect::ListOptions),
    /// List the steps, each with its meaning and an example
    Steps(inspect::StepsOptions),
    /// List the known bugs that --fault can put back
    Faults,
    /// Keep a cluster up with one scenario's set-up, and print its kubeconfig
    Up(up::UpOptions),
    /// Download the control plane, and run nothing
    Setup(doctor::SetupOptions),
    /// Say what this machine can run, and what it lacks
    Doctor(doctor::DoctorOptions),
    /// Remove what killed runs have left, and kept kind clusters
    Clean(cluster::CleanOptions),
    /// Print a shell's completion script
    Completions {
        /// The shell, as in `source <(plimsoll completions bash)`
        shell: clap_complete::Shell,
    },
    /// Measure the loop time and memory of a subject's autoscaler in a large cluster
    Bench(bench::BenchOptions),
    /// Run the built-in autoscaler on its own, with upstream's flags
    Autoscaler(Box<standalone::Autoscaler>),
    /// Run the built-in operator on its own
    Operator(standalone::Operator),
    /// Run the built-in metrics pipeline on its own
    Metrics(standalone::Metrics),
}

/// Runs the command line. `own_steps` are added to the standard steps.
pub fn main(own_steps: Vec<Definition>) -> ExitCode {
    crate::sys::process::raise_open_file_limit();
    let mut grammar = Cli::command();
    let args: Vec<_> = std::env::args_os().collect();
    let matches = grammar.try_get_matches_from_mut(&args).unwrap_or_else(|error| {
        // `--help` is an error too, but one that goes to standard output.
        if error.use_stderr() {
            _ = reports::clear_after_bad_usage(&args);
        }
        error.exit()
    });
    let call = Invocation::new(&grammar, &matches, own_steps);
    let exit = match Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command {
        Command::Run(options) => run::run(&call, &options),
        Command::Prove(options) => run::prove(&call, &options),
        Command::Certify(options) => certify::certify(&call, &options),
        Command::Explore(options) => explore::explore(&call, &options),
        Command::Import(options) => import::import(&call, &options),
        Command::Shrink(options) => shrink::shrink(&call, &options),
        Command::Merge(options) => merge::merge(&options),
        Command::Init(options) => init::init(&call, &options),
        Command::Lint(options) => inspect::lint(&call, &options),
        Command::List(options) => inspect::list(&call, &options),
        Command::Steps(options) => inspect::steps(&call, &options),
        Command::Faults => Ok(inspect::faults()),
        Command::Up(options) => up::up(&call, &options),
        Command::Setup(options) => doctor::setup(&options),
        Command::Doctor(options) => doctor::doctor(&options),
        Command::Clean(options) => cluster::clean(&options),
        Command::Completions { shell } => Ok(completions(shell)),
        Command::Bench(options) => bench::bench(&options),
        Command::Autoscaler(program) => Ok(program.run()),
        Command::Operator(program) => Ok(program.run()),
        Command::Metrics(program) => Ok(program.run()),
    };
    let (Ok(exit) | Err(exit)) = exit;
    ExitCode::from(exit as u8)
}

fn completions(shell: clap_complete::Shell) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "plimsoll", &mut script);
    say(String::from_utf8_lossy(&script));
    Exit::Success
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
