use std::{convert::Infallible, path::Path};

use super::*;
use crate::{
    report,
    steps::{Definition, Step, Vocabulary},
    suite::{self, Source},
};

/// No built-in component is known to panic, so this step starts one that does.
fn doomed_component() -> Definition {
    Definition::action(
        "a component panics after a minute",
        "a component panics after a minute",
        "",
        |_| {
            Step::new(async |world| {
                world.components.supervise::<_, Infallible>(Role::Autoscaler, async |env| {
                    env.actor.sleep(Duration::from_secs(60)).await;
                    panic!("out of {}", "luck");
                });
                Ok(())
            })
        },
    )
}

#[test]
fn a_panic_in_a_component_fails_even_a_scenario_that_expects_nothing() {
    let text = "Feature: f\nScenario: s\nGiven a component panics after a minute\nThen there is no \"X\" event for the next 1 minute\n";
    let sources = [Source::on_disk(Path::new("t.feature"), text.to_owned())];
    let scenario = suite::load(&sources, &Vocabulary::with(vec![doomed_component()]).unwrap())
        .unwrap()
        .remove(0);
    let jobs = [Job::from(scenario)];
    let config = Config {
        time_scale: 60,
        workers: 1,
        timeout: Duration::from_secs(300),
        ..Config::default()
    };

    let mut shown = String::new();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    run(&jobs, &config, runtime.handle(), &CancellationToken::new(), |event| match event {
        Event::Finished { outcome, .. } if matches!(outcome.verdict, Verdict::Failed(_)) => {
            shown = report::details(&jobs[0], &outcome)
        }
        Event::Finished { outcome, .. } => panic!("{outcome:?}"),
        Event::Aborted(why) => panic!("{why:?}"),
        _ => {}
    });
    assert!(
        shown.contains("the autoscaler panicked at src/runner/tests.rs:")
            && shown.contains("out of luck"),
        "{shown}"
    );
}
