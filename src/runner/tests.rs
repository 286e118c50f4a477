use std::{path::Path, time::Duration};

use super::*;
use crate::{
    judge::FailureKind,
    report,
    steps::{Definition, Step, Vocabulary},
    suite::{self, Source, Sources},
};

/// No built-in component is known to panic, so this step starts one that does.
fn doomed_component() -> Definition {
    Definition::action(
        "a component panics after a minute",
        "a component panics after a minute",
        "",
        |_| {
            Step::new(async |world| {
                world.testbed.components.supervise(Role::Autoscaler, async |env| {
                    env.actor.sleep(Duration::from_secs(60)).await;
                    panic!("out of {}", "luck");
                });
                Ok(())
            })
        },
    )
}

/// Runs the jobs on one worker, and returns each one's index and outcome.
fn outcomes(jobs: &[Job], config: &Config) -> Vec<(usize, Outcome)> {
    let (runtime, mut outcomes) = (tokio::runtime::Runtime::new().unwrap(), Vec::new());
    let schedule = Schedule { workers: 1, ..Schedule::default() };
    run(jobs, config, schedule, runtime.handle(), &CancellationToken::new(), |event| match event {
        Event::Finished { job, outcome } => outcomes.push((job, *outcome)),
        Event::Aborted(why) => panic!("{why:?}"),
        _ => {}
    });
    outcomes
}

#[test]
#[ignore = "starts a control plane; ci/built-ins runs it"]
fn a_panic_in_a_component_fails_even_a_scenario_that_expects_nothing() {
    let text = "Feature: f\nScenario: s\nGiven a component panics after a minute\nThen there is no \"X\" event for the next 1 minute\n";
    let sources = [Source::on_disk(Path::new("t.feature"), text.to_owned())];
    let scenario = suite::load(&sources, &Vocabulary::with(vec![doomed_component()]).unwrap())
        .unwrap()
        .remove(0);
    let jobs = [Job::from(scenario)];
    let config = Config { time_scale: 60, timeout: Duration::from_secs(300), ..Config::default() };
    let (_, outcome) = outcomes(&jobs, &config).remove(0);
    assert!(matches!(outcome.verdict, Verdict::Failed(_)), "{outcome:?}");
    let shown = report::details(&jobs[0].scenario, &outcome);
    assert!(
        shown.contains("the autoscaler panicked at src/runner/tests.rs:")
            && shown.contains("out of luck"),
        "{shown}"
    );
}

/// Runs the scenarios of a profile's core that can have the stepped clock. `tests/cli/idle.rs` runs
/// whole profiles against programs, which takes minutes.
fn an_idle_component_fails_the_core_of(profile: &str, role: Role) {
    let mut config =
        Config { time_scale: 60, timeout: Duration::from_secs(300), ..Config::default() };
    config.subject.idle = Some(role);
    let sources = Sources::bundled(&[]).unwrap();
    let mut scenarios =
        suite::load(&sources.files, &Vocabulary::with(Vec::new()).unwrap()).unwrap();
    scenarios.retain(|scenario| {
        config.pace(&scenario.needs) == Pace::Stepped
            && scenario.tags.iter().any(|tag| tag == "core")
            && scenario.tagged("profile").any(|own| own == profile)
    });
    let jobs: Vec<_> = scenarios.into_iter().map(Job::from).collect();

    let (mut failed, mut others) = (0, Vec::new());
    for (job, outcome) in outcomes(&jobs, &config) {
        match outcome.verdict {
            Verdict::Failed(failure) if failure.kind() != FailureKind::Crash => failed += 1,
            other => others.push(format!("{}: {other:?}", jobs[job].name)),
        }
    }
    assert!(others.is_empty(), "{others:#?}");
    assert!(failed > 0 && failed == jobs.len());
}

#[test]
#[ignore = "starts a control plane; ci/built-ins runs it"]
fn an_idle_autoscaler_or_operator_passes_nothing_of_its_core() {
    an_idle_component_fails_the_core_of("node-scaling", Role::Autoscaler);
    an_idle_component_fails_the_core_of("operator", Role::Operator);
}
