//! The step that lets scenario time pass.

use super::{Definition, Step, facts::Fact};

pub fn definitions() -> Vec<Definition> {
    vec![Definition::action(
        "{duration} pass(es)?",
        "20 minutes pass",
        "The clock moves on, and the subject acts meanwhile",
        |args| {
            let duration = args.duration()?;
            args.facts.push(Fact::Waits);
            Step::waiting(async move |world| world.driver.pass_time(duration).await)
        },
    )]
}
