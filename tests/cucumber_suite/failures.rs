//! Whatever is no pass reaches cucumber as a failure, with Plimsoll's account of it.

use std::{cell::RefCell, rc::Rc, time::Duration};

use cucumber::{
    World,
    event::{ScenarioFinished, StepError},
    given,
    writer::Stats,
};
use futures::FutureExt;
use plimsoll::Harness;
use regex::Regex;

use crate::{Shop, size_history};

fn text(panic: &(dyn std::any::Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap().to_owned()
}

#[given("other code is about to block the thread")]
fn block_the_thread(_: &mut Shop) {
    tokio::spawn(async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        std::thread::sleep(Duration::from_secs(2));
    });
}

/// The name of each scenario is a regular expression that its failure must match.
#[tokio::test]
async fn no_scenario_that_must_fail_passes() {
    let harness = Harness::with_steps(&["--jobs", "1"], [size_history()]).unwrap();
    let endings = Rc::new(RefCell::new(Vec::new()));
    let noted = endings.clone();
    let writer = Shop::cucumber()
        .steps(plimsoll::cucumber::steps(&harness, Shop::collection()))
        .before(move |feature, rule, scenario, shop| {
            plimsoll::cucumber::before(&harness, feature, rule, scenario, shop)
        })
        .after(move |_, _, scenario, ending, shop| {
            let noted = noted.clone();
            Box::pin(async move {
                let after = std::panic::AssertUnwindSafe(plimsoll::cucumber::after(ending, shop));
                let message = match (after.catch_unwind().await, ending) {
                    (Err(panic), _) => text(&*panic),
                    (
                        _,
                        ScenarioFinished::BeforeHookFailed(panic)
                        | ScenarioFinished::StepFailed(_, _, StepError::Panic(panic)),
                    ) => text(&**panic),
                    (_, other) => format!("{other:?}"),
                };
                noted.borrow_mut().push((scenario.name.clone(), message));
            })
        })
        .with_default_cli()
        .run("tests/cucumber_suite/failures.feature")
        .await;
    let endings = endings.take();
    assert_eq!((endings.len(), writer.parsing_errors()), (14, 0));
    for (pattern, message) in endings {
        assert!(Regex::new(&pattern).unwrap().is_match(&message), "{pattern}\n=> {message}");
    }
}
