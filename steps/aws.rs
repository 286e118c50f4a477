//! The calls that the mock AWS receives.

use super::{Definition, args::Args, definition::Built};
use crate::{
    infra::aws::action_names,
    record::{Change, Group},
    subject::Provider,
    world::{
        StepError, World,
        judge::{Happening, Sighting},
    },
};

pub fn definitions() -> Vec<Definition> {
    vec![Definition::condition(
        "AWS has received {count} {word} calls?( for {text})?",
        "AWS has received 3 SetDesiredCapacity calls",
        calls,
    )]
}

fn calls(args: &mut Args<'_>) -> Built {
    let (count, word, group) = (args.count()?, args.word(), args.optional(Args::text));
    let Some(wanted) = action_names().find(|name| *name == word) else {
        return Err(args.error(format!(
            "the mock AWS has no call {word}; it has: {}",
            action_names().collect::<Vec<_>>().join(", ")
        )));
    };
    args.needs.providers.insert(Provider::Aws);
    args.happening(count, async move |world: &mut World| {
        if let Some(name) = &group
            && let Group::Machines(_) = world.require_group(name)?
        {
            return Err(StepError::missing(format!(
                "\"{name}\" is a MachineSet, which AWS Auto Scaling does not know"
            )));
        }
        let what = format!(
            "{wanted} calls{}",
            group.as_ref().map(|name| format!(" for \"{name}\"")).unwrap_or_default()
        );
        let group = group.clone();
        Ok(Happening::new(what, move |change, _| match change {
            Change::AwsCall { action, groups } if action == wanted => {
                let text = if groups.is_empty() {
                    action.clone()
                } else {
                    format!("{action} for {}", groups.join(", "))
                };
                Some(if group.as_ref().is_none_or(|name| groups.contains(name)) {
                    Sighting::Match(text)
                } else {
                    Sighting::Near(text)
                })
            }
            _ => None,
        }))
    })
}
