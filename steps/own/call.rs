//! Running a user's async function as a step.

use std::{path::PathBuf, sync::Arc};

use futures::future::LocalBoxFuture;

use super::History;
use crate::{
    judge::{Failure, StepCheck},
    steps::{
        Attachment, Step,
        args::Args,
        definition::{BuildResult, Form},
    },
    sys::unwind,
    world::StepError,
};

/// The result of a user's step function.
pub type CallResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// The input to the function of a [`Step::act`](crate::Step::act) or a
/// [`Step::check`](crate::Step::check).
#[non_exhaustive]
pub struct Call {
    /// The value of each parameter of the expression, in order. A `{string}` has no quotes.
    pub values: Vec<String>,
    /// The rows of the step's table, its header too. It is empty if the step takes no table.
    pub table: Vec<Vec<String>>,
    /// The step's doc string. It is empty if the step takes none.
    pub doc_string: String,
    /// The path of a kubeconfig with full access to the scenario's cluster.
    pub kubeconfig: PathBuf,
    /// What has happened in the scenario up to this step.
    pub history: History,
}

/// A user's async step function, with its future boxed so that it can be a trait object.
pub trait OwnCode: Send + Sync {
    fn run<'a>(&'a self, call: &'a Call) -> LocalBoxFuture<'a, CallResult>;
}

impl<F: AsyncFn(&Call) -> CallResult + Send + Sync> OwnCode for F {
    fn run<'a>(&'a self, call: &'a Call) -> LocalBoxFuture<'a, CallResult> {
        Box::pin(self(call))
    }
}

/// Builds the step that calls `code`. A panic in a check fails the scenario. A panic in an action
/// is an error, which gives no verdict.
pub fn step(
    args: &Args<'_>,
    values: Vec<String>,
    form: Form,
    code: Arc<dyn OwnCode>,
) -> BuildResult {
    let table: Vec<_> = args.rows().iter().map(|row| row.cells.clone()).collect();
    let doc_string = match &args.written.attachment {
        Attachment::DocString { text, .. } => text.clone(),
        Attachment::None | Attachment::Table(_) => String::new(),
    };
    let expected = args.written.text.to_owned();
    Step::waiting(async move |world| {
        world.driver.settle().await?;
        let call = Call {
            values: values.clone(),
            table: table.clone(),
            doc_string: doc_string.clone(),
            kubeconfig: world.testbed.cluster.kubeconfig.clone(),
            history: History::of(&mut world.driver),
        };
        match unwind::catch(code.run(&call)).await {
            Ok(result) => result.map_err(StepError::harness)?,
            Err(panic) if form == Form::Check => {
                return Err(Failure::new(StepCheck::Asserted, &expected, panic.message).into());
            }
            Err(panic) => return Err(StepError::harness(format!("the step {panic}"))),
        }
        if form == Form::Action {
            world.driver.prolong_absences();
        }
        Ok(())
    })
}
