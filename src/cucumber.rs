//! Plimsoll's steps for a [cucumber-rs](https://docs.rs/cucumber) suite, beside its own.
//!
//! Give your `World` a [`Slot`], and call [`steps`], [`before`] and [`after`]:
//!
//! ```ignore
//! let harness = plimsoll::Harness::new(&[])?;
//! Shop::cucumber()
//!     .steps(plimsoll::cucumber::steps(&harness, Shop::collection()))
//!     .before(move |feature, rule, scenario, world| {
//!         plimsoll::cucumber::before(&harness, feature, rule, scenario, world)
//!     })
//!     .after(|_, _, _, ending, world| plimsoll::cucumber::after(ending, world))
//!     .run_and_exit("tests/features")
//!     .await;
//! ```
//!
//! cucumber knows only of passes and panics. So whatever is no pass is a panic, whose message begins
//! with the verdict: `failed`, `invalid`, `errored`, `skipped` or `unsupported`.

use std::{fmt, path::Path, time::Instant};

use cucumber::{
    event::ScenarioFinished,
    gherkin,
    step::{Collection, Context},
};
use futures::future::LocalBoxFuture;

use crate::{
    embed::{Error, Harness, Session},
    steps::History,
    suite,
};

/// The place in your `World` for the scenario's [`Session`]. Implement `AsMut<Slot>` to expose it.
#[derive(Default)]
pub struct Slot {
    /// The running scenario, or `None` in a scenario that has none of Plimsoll's steps.
    session: Option<Session>,
    /// For each step of the scenario, whether it is the suite's own.
    is_foreign: Vec<bool>,
    /// When the last of Plimsoll's steps ended.
    last_step_ended: Option<Instant>,
}

impl Slot {
    /// The path of the cluster's kubeconfig. It panics in a scenario with none of Plimsoll's steps,
    /// which has no cluster.
    pub fn kubeconfig(&mut self) -> &Path {
        self.session().kubeconfig()
    }

    /// What has happened so far. It panics where [`Self::kubeconfig`] does.
    pub fn history(&mut self) -> History {
        or_panic(self.session().history())
    }

    fn session(&mut self) -> &mut Session {
        let cure = "this scenario has no cluster; give it one of Plimsoll's steps, and call `plimsoll::cucumber::before`";
        self.session.as_mut().expect(cure)
    }

    /// Passes the suite's own steps that have run since Plimsoll's last, and runs Plimsoll's next.
    async fn run_next(&mut self) {
        loop {
            let index = self.session().next_step();
            // The suite's own step, which has run since, may take as long as it likes.
            let is_ours = self.is_foreign.get(index) == Some(&false);
            let since = self.last_step_ended.filter(|_| is_ours).unwrap_or_else(Instant::now);
            assert!(
                or_panic(self.session().step_promptly(since).await),
                "this step is not in the scenario that `before` was given"
            );
            self.last_step_ended = Some(Instant::now());
            if is_ours {
                return;
            }
        }
    }
}

impl fmt::Debug for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Slot").finish_non_exhaustive()
    }
}

/// Without [`after`], no absence would be watched to its end, and the scenario could pass unjudged.
impl Drop for Slot {
    fn drop(&mut self) {
        let is_unjudged = self.session.is_some() && !std::thread::panicking();
        assert!(
            !is_unjudged,
            "a scenario got no verdict; call `plimsoll::cucumber::after` in the after hook"
        );
    }
}

/// Adds the harness's steps to the suite's own, under each of `Given`, `When` and `Then`.
pub fn steps<W: AsMut<Slot>>(harness: &Harness, own: Collection<W>) -> Collection<W> {
    fn run<W: AsMut<Slot>>(world: &mut W, _: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(world.as_mut().run_next())
    }
    let any =
        harness.vocabulary().union().expect("each step's expression has been compiled by itself");
    own.given(None, any.clone(), run).when(None, any.clone(), run).then(None, any, run)
}

/// Call this in the before hook. If the scenario has any of Plimsoll's steps, it checks them and
/// starts a cluster's world. A scenario that also has the suite's own steps runs on the scaled clock.
pub fn before<'a, W: AsMut<Slot>>(
    harness: &Harness,
    feature: &'a gherkin::Feature,
    rule: Option<&'a gherkin::Rule>,
    scenario: &'a gherkin::Scenario,
    world: &'a mut W,
) -> LocalBoxFuture<'a, ()> {
    let (harness, slot) = (harness.clone(), world.as_mut());
    Box::pin(async move {
        let adopted = suite::adopt(feature, rule, scenario, harness.vocabulary());
        let (scenario, is_foreign) = or_panic(
            adopted.map_err(|problem| Error::new(crate::embed::ErrorKind::Invalid, problem)),
        );
        if is_foreign.contains(&false) {
            slot.session = Some(or_panic(harness.start_scenario(scenario).await));
            slot.is_foreign = is_foreign;
        }
    })
}

/// Call this in the after hook. It gives the verdict on the absences and the invariants, and frees
/// the cluster.
pub fn after<'a, W: AsMut<Slot>>(
    ending: &'a ScenarioFinished,
    world: Option<&'a mut W>,
) -> LocalBoxFuture<'a, ()> {
    let session = world.and_then(|world| world.as_mut().session.take());
    Box::pin(async move {
        match (session, ending) {
            (Some(session), ScenarioFinished::StepPassed) => or_panic(session.finish().await),
            // cucumber would count the scenario as skipped, and the run as a success.
            (Some(_), ScenarioFinished::StepSkipped) => {
                panic!(
                    "invalid: a step of this scenario is undefined; `plimsoll steps` lists Plimsoll's"
                )
            }
            _ => {}
        }
    })
}

fn or_panic<T>(result: Result<T, Error>) -> T {
    result.unwrap_or_else(|error| panic!("{error}"))
}
