//! A step that has been parsed and is ready to run, and the builders of each form of condition.

use std::sync::Arc;

use futures::future::LocalBoxFuture;

use super::{
    args::{Args, Ending},
    definition::BuildResult,
    facts::Fact,
};
use crate::{
    input::schema::Draft,
    judge::{Count, Happening, Reading, State},
    record::View,
    time::timeouts::DEFAULT_DEADLINE,
    world::{Needs, Requirement, StepError, StepResult, World},
};

/// The error for `at most N … within …` when the count has never been above N.
pub const CEILING_NEVER_PASSED: &str = "the count has never been above this, so `at most … within` \
     is true at once and would watch nothing; write `for the next` in place of `within`";

/// A parsed step: the code that runs it, and what the lint and the runner need to know of it.
pub struct Step {
    /// The pattern of the step's definition. It is part of the identity of the step's failures.
    pub pattern: Arc<str>,
    /// Whether the step checks something, and so may follow `Then`.
    pub is_condition: bool,
    /// What the step requires of the cluster, the subject and the clock.
    pub needs: Needs,
    /// The objects, patches and patterns that the step spells out, for the lint to check.
    pub drafts: Vec<Draft>,
    pub facts: Vec<Fact>,
    /// The approximate memory, in bytes, that the step's table takes with its ranges expanded.
    pub table_size: usize,
    pub(super) body: Box<dyn Body>,
}

/// What a step does when it runs.
pub(super) trait Body: Send + Sync {
    fn run<'a>(&'a self, world: &'a mut World) -> LocalBoxFuture<'a, StepResult>;
}

impl<F: AsyncFn(&mut World) -> StepResult + Send + Sync> Body for F {
    fn run<'a>(&'a self, world: &'a mut World) -> LocalBoxFuture<'a, StepResult> {
        Box::pin(self(world))
    }
}

/// A step body that runs while the autoscaler is paused.
struct Action(Box<dyn Body>);

impl Body for Action {
    fn run<'a>(&'a self, world: &'a mut World) -> LocalBoxFuture<'a, StepResult> {
        Box::pin(async {
            let paused = world.driver.begin_action().await?;
            self.0.run(world).await?;
            world.driver.end_action(paused).await?;
            world.driver.prolong_absences();
            Ok(())
        })
    }
}

impl Step {
    /// Builds a step that changes the world. The autoscaler is paused while it runs.
    pub fn new(
        body: impl AsyncFn(&mut World) -> StepResult + Send + Sync + 'static,
    ) -> BuildResult {
        Ok(Self::of_body(Box::new(Action(Box::new(body)))))
    }

    /// Builds a step during which the subject keeps running.
    pub fn waiting(
        body: impl AsyncFn(&mut World) -> StepResult + Send + Sync + 'static,
    ) -> BuildResult {
        Ok(Self::of_body(Box::new(body)))
    }

    /// Builds a stand-in for a step that another runner has just run. That step may have changed
    /// anything, so the scenario cannot use the stepped clock.
    pub fn foreign(is_condition: bool) -> BuildResult {
        let mut step = Self::waiting(async move |world| {
            if !is_condition {
                world.driver.prolong_absences();
            }
            Ok(())
        })?;
        step.needs.require(Requirement::OwnCode);
        let facts = vec![Fact::RunsOwnCode, if is_condition { Fact::Checks } else { Fact::Acts }];
        Ok(Self { is_condition, facts, ..step })
    }

    /// Wraps a body in a step. [`super::Vocabulary::build`] fills in the other fields.
    fn of_body(body: Box<dyn Body>) -> Self {
        Self {
            pattern: Arc::default(),
            is_condition: false,
            needs: Needs::default(),
            drafts: Vec::new(),
            facts: Vec::new(),
            table_size: 0,
            body,
        }
    }

    /// Runs the step, then waits until the cluster has settled.
    pub async fn run(&self, world: &mut World) -> StepResult {
        world.driver.progress.pattern = self.pattern.clone();
        let mut result = self.body.run(world).await;
        if let Err(StepError::Failed(failure)) = &mut result {
            failure.attribute_to(&self.pattern);
        }
        result?;
        world.driver.end_step().await?;
        // The next step finds the pods gone that this one has ended, whatever the subject is.
        let stops_left = world.testbed.simulators.kubelets.brief_stops_left();
        if !self.is_condition && !stops_left.is_zero() {
            world.driver.pass_time(stops_left).await?;
            world.driver.settle().await?;
        }
        Ok(())
    }
}

/// Builds a condition at run time, when the world that it is about exists.
pub trait Prepare<T>: Send + Sync + 'static {
    fn prepare<'a>(&'a self, world: &'a mut World) -> LocalBoxFuture<'a, Result<T, StepError>>;
}
impl<T: 'static, F: AsyncFn(&mut World) -> Result<T, StepError> + Send + Sync + 'static> Prepare<T>
    for F
{
    fn prepare<'a>(&'a self, world: &'a mut World) -> LocalBoxFuture<'a, Result<T, StepError>> {
        Box::pin(self(world))
    }
}

type ReadState = dyn Fn(&View) -> Result<Reading, String> + Send + Sync;

impl Args<'_> {
    /// Builds a step that checks a state. `read` evaluates the state on a view of the cluster, and
    /// `expected` describes it in a failure.
    pub fn state(
        &self,
        expected: String,
        read: impl Fn(&View) -> Result<Reading, String> + Send + Sync + 'static,
    ) -> BuildResult {
        self.plain_state_step(expected, Arc::new(read))
    }

    fn plain_state_step(&self, expected: String, read: Arc<ReadState>) -> BuildResult {
        self.prepared_state(async move |_: &mut World| {
            let read = read.clone();
            Ok(State::new(&expected, move |view| read(view)))
        })
    }

    /// Builds a state step that compares a number with `count`. `noun` says what is counted, such
    /// as "ready nodes", and `subject` says whose they are.
    pub fn counted<R>(&self, subject: &str, count: Count, noun: &str, read: R) -> BuildResult
    where
        R: Fn(&View) -> Result<usize, String> + Send + Sync + 'static,
    {
        let noun = noun.to_owned();
        self.state(format!("{subject}: {noun} {count}"), move |view| {
            read(view).map(|actual| Reading {
                holds: count.admits(actual),
                seen: format!("{noun} {actual}"),
            })
        })
    }

    /// Builds a state step that first needs the running world, for example to look up a kind.
    pub fn prepared_state(&self, prepare: impl Prepare<State>) -> BuildResult {
        self.state_step(Box::new(prepare))
    }

    /// The body of `prepared_state`. This and the other `_step` functions are not generic, so that
    /// each is compiled only once.
    fn state_step(&self, prepare: Box<dyn Prepare<State>>) -> BuildResult {
        let (ending, earliest, has_ceiling) = (self.ending, self.earliest, self.has_ceiling);
        Step::waiting(async move |world| {
            let state = prepare.prepare(world).await?;
            match ending {
                Ending::None => world.driver.expect_reached(&state, None, DEFAULT_DEADLINE).await,
                Ending::Within(_)
                    if has_ceiling && state.has_always_held(world.driver.entries()) =>
                {
                    Err(StepError::Invalid(CEILING_NEVER_PASSED.to_owned()))
                }
                Ending::Within(limit) => world.driver.expect_reached(&state, earliest, limit).await,
                Ending::ForTheNext(duration) => world.driver.expect_held(&state, duration).await,
            }
        })
    }

    /// Builds a step that waits until something has happened `count` times in the scenario.
    pub fn happening(&mut self, count: Count, prepare: impl Prepare<Happening>) -> BuildResult {
        self.happening_step(count, Box::new(prepare))
    }

    fn happening_step(
        &mut self,
        count: Count,
        prepare: Box<dyn Prepare<Happening>>,
    ) -> BuildResult {
        if count.admits(0) && matches!(self.ending, Ending::Within(_)) {
            return Err(self.error("this count is true at once, so it takes no `within`; let the time pass in a step before it"));
        }
        let earliest = self.earliest.take();
        let limit = self.deadline()?;
        self.facts.push(Fact::Counts(count.ceiling() == Some(0)));
        Step::waiting(async move |world| {
            let happening = prepare.prepare(world).await?;
            world.driver.expect_happened(happening, count, earliest, limit).await
        })
    }

    /// Returns the time limit of a happening. A `for the next` clause is an error.
    pub fn deadline(&self) -> Result<std::time::Duration, super::InputError> {
        match self.ending {
            _ if self.earliest.is_some() => Err(self.error(
                "this step is answered at once, so it takes no `but not before`; remove that",
            )),
            Ending::None => Ok(DEFAULT_DEADLINE),
            Ending::Within(limit) => Ok(limit),
            Ending::ForTheNext(_) => {
                Err(self
                    .error("what has happened stays so, and takes no `for the next`; use `within`"))
            }
        }
    }

    /// Builds a step that fails if something happens. It watches until the scenario ends, or for as
    /// long as its `for the next` clause says.
    pub fn absence(&mut self, prepare: impl Prepare<Happening>) -> BuildResult {
        self.absence_step(Box::new(prepare))
    }

    fn absence_step(&mut self, prepare: Box<dyn Prepare<Happening>>) -> BuildResult {
        let duration =
            match self.ending {
                Ending::None => None,
                Ending::ForTheNext(duration) => Some(duration),
                Ending::Within(_) => return Err(self.error(
                    "an absence takes no `within`, since it is true at once; use `for the next`",
                )),
            };
        self.facts.extend(duration.is_none().then_some(Fact::Watches));
        Step::waiting(async move |world| {
            let happening = prepare.prepare(world).await?;
            match duration {
                Some(duration) => world.driver.expect_not_yet(happening, duration).await,
                None => world.driver.expect_never(happening),
            }
        })
    }

    /// Builds an absence if `is_absence`, and otherwise a happening that must occur at least once.
    pub fn happening_or_absence(
        &mut self,
        is_absence: bool,
        prepare: impl Prepare<Happening>,
    ) -> BuildResult {
        if is_absence { self.absence(prepare) } else { self.happening(Count::AtLeast(1), prepare) }
    }
}
