//! Plimsoll runs Gherkin scenarios about Kubernetes autoscaling against a real control plane.
//!
//! Its interface is the `plimsoll` command; `docs/architecture.md` describes the modules.

mod api;
mod bench;
mod builtin;
mod cli;
mod clock;
mod cluster;
mod containers;
mod infra;
mod owner;
mod process;
mod record;
mod report;
mod runner;
#[path = "../steps/mod.rs"]
mod steps;
mod subject;
mod suite;
mod text;
mod unwind;
mod world;

/// Runs the command line that this process was started with.
pub fn main() -> std::process::ExitCode {
    cli::main()
}

/// Property tests try the same cases in every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
