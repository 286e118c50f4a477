//! Plimsoll runs Gherkin scenarios about Kubernetes autoscaling against a real control plane.
//!
//! Its usual interface is the `plimsoll` command. As a library it has three more:
//!
//! - [`main_with`] builds that command with [`Step`]s of your own, as `examples/own_steps.rs` does.
//! - [`cucumber`] gives Plimsoll's steps to a cucumber-rs suite, as `tests/cucumber_suite.rs` shows.
//! - A [`Harness`] starts a [`Session`], which runs one scenario step by step.

mod bench;
mod builtin;
mod certify;
mod cli;
mod cluster;
pub mod cucumber;
mod embed;
mod explore;
mod gateway;
mod import;
mod input;
mod judge;
mod k8s;
mod participants;
mod providers;
mod record;
mod report;
mod runner;
mod session;
mod shrink;
mod sim;
#[path = "../steps/mod.rs"]
mod steps;
mod subject;
mod suite;
mod sys;
mod time;
mod wire;
mod world;

pub use embed::{Error, ErrorKind, Harness, Session};
pub use steps::{Call, History, ObjectChange, OwnStep as Step, Unrecorded};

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
