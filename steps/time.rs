//! Letting time pass.

use super::{Definition, Step};

pub fn definitions() -> Vec<Definition> {
    vec![Definition::action(
        "{duration} pass(es)?",
        "20 minutes pass",
        "The clock moves on, and the subject acts meanwhile",
        |args| {
            let duration = args.duration()?;
            Step::waiting(async move |world| world.pass_time(duration).await)
        },
    )]
}
