//! A step that has been read, and is ready to run.

use futures::future::LocalBoxFuture;

use super::{
    args::{Args, Ending},
    definition::Built,
    facts::Fact,
};
use crate::{
    input::schema::Draft,
    record::View,
    world::{
        Needs, StepError, StepResult, World,
        judge::{Count, DEFAULT_DEADLINE, Happening, Reading, State},
    },
};

pub const CEILING_NEVER_PASSED: &str = "the count has never been above this, so `at most … within` \
     is true at once and would watch nothing; write `for the next` in place of `within`";

pub struct Step {
    pub is_condition: bool,
    pub needs: Needs,
    /// The objects that it spells out.
    pub drafts: Vec<Draft>,
    pub facts: Vec<Fact>,
    /// Roughly the bytes that it keeps of its table, with the ranges written out.
    pub table_size: usize,
    pub(super) body: Box<dyn Body>,
}

pub(super) trait Body: Send + Sync {
    fn run<'a>(&'a self, world: &'a mut World) -> LocalBoxFuture<'a, StepResult>;
}

impl<F: AsyncFn(&mut World) -> StepResult + Send + Sync> Body for F {
    fn run<'a>(&'a self, world: &'a mut World) -> LocalBoxFuture<'a, StepResult> {
        Box::pin(self(world))
    }
}

impl Step {
    /// A step that changes the world.
    pub fn new(body: impl AsyncFn(&mut World) -> StepResult + Send + Sync + 'static) -> Built {
        Self::waiting(async move |world| {
            world.intervene(&body).await?;
            world.prolong_absences();
            Ok(())
        })
    }

    /// A step during which the subject acts.
    pub fn waiting(body: impl AsyncFn(&mut World) -> StepResult + Send + Sync + 'static) -> Built {
        Ok(Self {
            is_condition: false,
            needs: Needs::default(),
            drafts: Vec::new(),
            facts: Vec::new(),
            table_size: 0,
            body: Box::new(body),
        })
    }

    /// Ends when the world has taken in what the step did.
    pub async fn run(&self, world: &mut World) -> StepResult {
        self.body.run(world).await?;
        world.settle().await
    }
}

/// Makes a condition once the world that it is about exists.
pub trait Prepare<T>: AsyncFn(&mut World) -> Result<T, StepError> + Send + Sync + 'static {}
impl<T, F: AsyncFn(&mut World) -> Result<T, StepError> + Send + Sync + 'static> Prepare<T> for F {}

impl Args<'_> {
    pub fn state<R>(&self, expected: String, read: R) -> Built
    where
        R: Fn(&View) -> Result<Reading, String> + Clone + Send + Sync + 'static,
    {
        self.prepared_state(async move |_: &mut World| Ok(State::new(&expected, read.clone())))
    }

    /// A state that compares a number. `noun` says what is counted: "ready nodes".
    pub fn counted<R>(&self, subject: &str, count: Count, noun: &str, read: R) -> Built
    where
        R: Fn(&View) -> Result<usize, String> + Clone + Send + Sync + 'static,
    {
        let noun = noun.to_owned();
        self.state(format!("{subject}: {noun} {count}"), move |view| {
            read(view).map(|actual| Reading {
                holds: count.admits(actual),
                seen: format!("{noun} {actual}"),
            })
        })
    }

    pub fn prepared_state(&self, prepare: impl Prepare<State>) -> Built {
        let (ending, has_ceiling) = (self.ending, self.has_ceiling);
        Step::waiting(async move |world| {
            let state = prepare(world).await?;
            match ending {
                Ending::None => world.expect_reached(&state, DEFAULT_DEADLINE).await,
                Ending::Within(_) if has_ceiling && world.has_always_held(&state) => {
                    Err(StepError::Invalid(CEILING_NEVER_PASSED.to_owned()))
                }
                Ending::Within(limit) => world.expect_reached(&state, limit).await,
                Ending::ForTheNext(duration) => world.expect_held(&state, duration).await,
            }
        })
    }

    pub fn happening(&mut self, count: Count, prepare: impl Prepare<Happening>) -> Built {
        if count.admits(0) && matches!(self.ending, Ending::Within(_)) {
            return Err(self.error("this count is true at once, so it takes no `within`; let the time pass in a step before it"));
        }
        let limit = self.deadline()?;
        self.facts.push(Fact::Counts(count.ceiling() == Some(0)));
        Step::waiting(async move |world| {
            let happening = prepare(world).await?;
            world.expect_happened(happening, count, limit).await
        })
    }

    /// A happening's time limit.
    pub fn deadline(&self) -> Result<std::time::Duration, super::InputError> {
        match self.ending {
            Ending::None => Ok(DEFAULT_DEADLINE),
            Ending::Within(limit) => Ok(limit),
            Ending::ForTheNext(_) => {
                Err(self
                    .error("what has happened stays so, and takes no `for the next`; use `within`"))
            }
        }
    }

    pub fn absence(&mut self, prepare: impl Prepare<Happening>) -> Built {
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
            let happening = prepare(world).await?;
            match duration {
                Some(duration) => world.expect_not_yet(happening, duration).await,
                None => world.expect_never(happening),
            }
        })
    }

    /// For a step that comes in both forms.
    pub fn happening_or_absence(
        &mut self,
        is_absence: bool,
        prepare: impl Prepare<Happening>,
    ) -> Built {
        if is_absence { self.absence(prepare) } else { self.happening(Count::AtLeast(1), prepare) }
    }
}
