//! Steps that make the API server misbehave towards a component of the subject.

use std::time::Duration;

use super::{
    Definition, InputError, Step,
    args::Args,
    definition::BuildResult,
    facts::{Fact, TestedComponent},
};
use crate::{
    gateway::{Calls, Misbehaviour, Resources, Verb},
    judge::{Happening, Sighting},
    record::{Change, Disruption, Role},
    world::{Requirement, Who, World},
};

const WHO: &str = r#"{the autoscaler|the operator|the metrics pipeline|component "[^"]*"}"#;
const RESOURCES: &str = "( (to|on|for) {custom resources|[a-z0-9]+})?";

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            &format!(
                "the API server {{refuses|throttles|reports a conflict on|loses its reply to}} \
                 {{every|the next}}( {{number}})? \
                 {{call|read|write|creation|update|deletion|eviction}}s? of {WHO}{RESOURCES}"
            ),
            "the API server refuses the next 2 writes of the autoscaler to nodes",
            "Or `throttles`, `reports a conflict on` or `loses its reply to`; and `every write` or \
             `the next write`. [The calls and the component](api-failures.md) can be chosen",
            fail_calls,
        ),
        Definition::action(
            &format!("the API server is away from {WHO} for {{duration}}"),
            "the API server is away from the autoscaler for 2 minutes",
            "Its watches end, and each call gets 503. The next steps happen meanwhile",
            |args| {
                let (who, duration) = (who(args), lasting(args)?);
                let calls = Calls { verbs: Calls::ANY_VERB, resources: Resources::All };
                misbehave(who, Misbehaviour::Outage, calls, (None, Some(duration)))
            },
        ),
        Definition::action(
            &format!("the watches of {WHO}{RESOURCES} are delayed for {{duration}}"),
            "the watches of the autoscaler on pods are delayed for 2 minutes",
            "They stay open and deliver nothing, and then catch up. The next steps happen meanwhile",
            |args| {
                let (who, calls, duration) = (who(args), watches(args), lasting(args)?);
                misbehave(who, Misbehaviour::Delay, calls, (None, Some(duration)))
            },
        ),
        Definition::action(
            &format!("the watches of {WHO}{RESOURCES} expire"),
            "the watches of the autoscaler expire",
            "They end, and are answered with 410 when they resume, so that it must list again",
            |args| misbehave(who(args), Misbehaviour::Expiry, watches(args), (None, None)),
        ),
        Definition::action(
            &format!("{WHO} is killed after its next( {{number}})? writes?{RESOURCES}"),
            "the autoscaler is killed after its next 2 writes",
            "The last is carried out, and it never sees the reply. It starts again at once",
            |args| {
                let (who, count) = (who(args), count(args)?);
                let calls = Calls { verbs: Calls::WRITES, resources: resources(args) };
                misbehave(who, Misbehaviour::Kill, calls, (Some(count), None))
            },
        ),
        Definition::action(
            &format!("the API server answers {WHO} again"),
            "the API server answers the autoscaler again",
            "Ends all that the steps above have begun for it",
            |args| {
                let who = who(args);
                Step::new(async move |world| world.api_server().behave(&who))
            },
        ),
        Definition::happening(
            &format!("{{count}} calls? of {WHO} (has|have) been disrupted"),
            "at least 1 call of the autoscaler has been disrupted",
            "By any of the steps above. It shows that a scenario has tested what it means to",
            disrupted,
        ),
    ]
}

fn fail_calls(args: &mut Args<'_>) -> BuildResult {
    let misbehaviour = match args.word() {
        "refuses" => Misbehaviour::Refusal,
        "throttles" => Misbehaviour::Throttling,
        "reports a conflict on" => Misbehaviour::Conflict,
        _ => Misbehaviour::LostReply,
    };
    let count = match args.word() {
        "every" if args.word().is_empty() => None,
        "every" => return Err(args.error("write either `every` or `the next` and a number")),
        _ => Some(count(args)?),
    };
    let verbs: &[Verb] = match args.word() {
        "call" => Calls::ANY_VERB,
        "read" => &[Verb::Read, Verb::Watch],
        "write" => Calls::WRITES,
        "creation" => &[Verb::Create],
        "update" => &[Verb::Update],
        "deletion" => &[Verb::Delete],
        _ => &[Verb::Evict],
    };
    let needs_write = matches!(misbehaviour, Misbehaviour::Conflict | Misbehaviour::LostReply);
    if needs_write && verbs.contains(&Verb::Read) {
        return Err(args.error("only a write can conflict or lose its reply; write `write`"));
    }
    let (who, resources) = (who(args), resources(args));
    misbehave(who, misbehaviour, Calls { verbs, resources }, (count, None))
}

fn misbehave(
    who: Who,
    misbehaviour: Misbehaviour,
    calls: Calls,
    end: (Option<u32>, Option<Duration>),
) -> BuildResult {
    Step::new(async move |world| {
        world.api_server().misbehave(&who, misbehaviour, &calls, end).await
    })
}

fn disrupted(args: &mut Args<'_>) -> BuildResult {
    let (count, who) = (args.count()?, who(args));
    let is_autoscaler = who == Who::Role(Role::Autoscaler);
    args.facts.extend(is_autoscaler.then_some(Fact::Expects(TestedComponent::Autoscaler)));
    args.happening(count, async move |world: &mut World| {
        let names = world.api_server().names(&who)?;
        Ok(Happening::new(format!("disrupted calls of {}", names.join(", ")), move |change, _| {
            let Change::Disruption(Disruption::Call { component, description, .. }) = change else {
                return None;
            };
            names.contains(component).then(|| Sighting::Match(description.clone()))
        }))
    })
}

fn who(args: &mut Args<'_>) -> Who {
    let words = args.word();
    match Role::ALL.into_iter().find(|role| words == format!("the {role}")) {
        Some(role) => {
            args.needs.require(Requirement::Gateway(role));
            Who::Role(role)
        }
        None => Who::Component(words.split('"').nth(1).unwrap_or_default().to_owned()),
    }
}

/// Takes the number after `next`, which is 1 if it is left out.
fn count(args: &mut Args<'_>) -> Result<u32, InputError> {
    match args.optional(Args::number).transpose()? {
        Some(0) => Err(args.error("with 0 this step would do nothing; name at least 1")),
        count => Ok(count.unwrap_or(1)),
    }
}

fn lasting(args: &mut Args<'_>) -> Result<Duration, InputError> {
    Some(args.duration()?)
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| args.error("in no time this step would do nothing; name a longer time"))
}

fn resources(args: &mut Args<'_>) -> Resources {
    match args.word() {
        "" => Resources::Usual,
        "custom resources" => Resources::Custom,
        name => Resources::Named(name.to_owned()),
    }
}

fn watches(args: &mut Args<'_>) -> Calls {
    let resources = match resources(args) {
        Resources::Usual => Resources::All,
        chosen => chosen,
    };
    Calls { verbs: &[Verb::Watch], resources }
}
