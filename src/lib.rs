//! Plimsoll runs Gherkin scenarios about Kubernetes autoscaling against a real control plane.
//!
//! Its interface is the `plimsoll` command. A team that needs steps of its own builds that command
//! from [`main_with`] and some [`Step`]s, as `examples/own_steps.rs` does.

mod bench;
mod builtin;
mod certify;
mod cli;
mod cluster;
mod input;
mod k8s;
mod record;
mod report;
mod runner;
mod sim;
#[path = "../steps/mod.rs"]
mod steps;
mod subject;
mod suite;
mod sys;
mod time;
mod wire;
mod world;

pub use steps::OwnStep as Step;

/// Runs the command line that this process was started with.
pub fn main() -> std::process::ExitCode {
    main_with([])
}

/// Like [`main`], with more steps in the vocabulary.
pub fn main_with(steps: impl IntoIterator<Item = Step>) -> std::process::ExitCode {
    cli::main(steps.into_iter().map(Step::into_definition).collect())
}

/// Property tests try the same cases in every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A file of the docs is as the code makes it. With `UPDATE_DOCS=1` it is rewritten.
#[cfg(test)]
fn assert_generated(path: &str, text: &str) {
    let file = format!("{}/{path}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&file, text).unwrap();
    }
    assert!(
        std::fs::read_to_string(file).unwrap() == text,
        "{path} is out of date; run UPDATE_DOCS=1 cargo test --lib"
    );
}
