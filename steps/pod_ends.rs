//! Steps that make pods finish, fail and take time to stop.

use super::{Definition, args::Args, load::at_once};
use crate::sim::kubelet::{Effect, Outcome};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "{pods} {finish(es)?|fails?}",
            r#"1 pod of Job "crunch" finishes"#,
            "Or `fails`. The pod's phase becomes Succeeded or Failed, whatever its restart policy",
            |args| at_once(args.pods()?, None, Effect::End(outcome(args))),
        ),
        Definition::action(
            "{pods} {finish(es)?|fails?} after {duration}",
            r#"the pods of CronJob "report" finish after 3 minutes"#,
            "Or `fail`. The time counts from the start of each, and holds for later pods too",
            |args| {
                let (pods, outcome) = (args.pods()?, outcome(args));
                at_once(pods, None, Effect::EndAfter(args.duration()?, outcome))
            },
        ),
        Definition::action(
            "{pods} takes? {duration} to stop",
            r#"the pods of deployment "web" take 20 seconds to stop"#,
            "In place of their `preStop` sleep. They are killed at the end of their grace period, \
             by default 30 seconds",
            |args| at_once(args.pods()?, None, Effect::StopTime(args.duration()?)),
        ),
    ]
}

fn outcome(args: &mut Args<'_>) -> Outcome {
    if args.word().starts_with("finish") { Outcome::Succeeded } else { Outcome::Failed(1) }
}
