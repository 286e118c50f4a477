//! Steps that set the simulated CPU and memory use of pods, their readiness and restarts, and
//! faults in how their kubelets report usage.

use std::time::Duration;

use super::{
    Definition, InputError, Step, amounts::amount_of, args::Args, definition::BuildResult,
};
use crate::{
    participants::Stake,
    sim::kubelet::{Effect, KubeletOutage, Load},
    time::duration,
    world::{PodChoice, Requirement},
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "container {text} of {pods} uses {word} {CPU|memory}",
            r#"container "app" of deployment "web" uses 992m CPU"#,
            "In each pod. Also `… uses 200Mi memory`. The default is 0 CPU and 1Mi",
            |args| {
                let (container, pods) = (args.text(), args.pods()?);
                let (amount, resource) = args.amount_and_resource()?;
                at_once(pods, Some(container), load_effect(&resource, Load::Each(amount)))
            },
        ),
        Definition::action(
            "container {text} of {pods} uses {word} CPU for its first {duration}",
            r#"container "app" of deployment "web" uses 2 CPU for its first 3 minutes"#,
            "After each start, in place of any other load",
            |args| {
                let (container, pods) = (args.text(), args.pods()?);
                at_once(
                    pods,
                    Some(container),
                    Effect::StartUpCpu(args.amount_of("CPU")?, args.duration()?),
                )
            },
        ),
        Definition::action(
            "{object} has a total load of {word} {CPU|memory}s?( in container {text})?",
            r#"deployment "web" has a total load of 4 CPU"#,
            "Or `400Mi memory`. Shared among its ready pods, in their first container unless \
             `in container \"proxy\"` follows",
            |args| {
                let pods = PodChoice::All(args.object());
                let (amount, resource) = args.amount_and_resource()?;
                at_once(
                    pods,
                    args.optional(Args::text),
                    load_effect(&resource, Load::Total(amount)),
                )
            },
        ),
        Definition::action(
            "{object} has this total load( in container {text})? over time",
            r#"deployment "web" has this total load over time:"#,
            "A table of `after`, which counts from the step, and `cpu` or `memory` or both",
            over_time,
        )
        .with_table(),
        Definition::action(
            "{pods} becomes? {ready|unready}",
            r#"1 pod of deployment "web" becomes unready"#,
            "Or `ready`, which also opens its readiness gates",
            |args| {
                let (pods, ready) = (args.pods()?, args.word() == "ready");
                check_undoing(args, &pods, ready)?;
                at_once(pods, None, Effect::Ready(ready))
            },
        ),
        Definition::action(
            "container {text} of {pods} restarts",
            r#"container "app" of that pod restarts"#,
            "Its counter, its start-up load and its readiness delay begin again",
            |args| {
                let container = args.text();
                at_once(args.pods()?, Some(container), Effect::Restart)
            },
        ),
        Definition::action(
            "the samples of( container {text} of)? {pods} are {word}",
            r#"the samples of container "app" of 1 pod of deployment "web" are missing"#,
            "Or `stale`, `NaN`, `negative`, `falling`, or `sound` again. With no container \
             named, all of them",
            |args| {
                let (container, pods, word) =
                    (args.optional(Args::text), args.pods()?, args.word());
                check_undoing(args, &pods, word == "sound")?;
                at_once(pods, container, Effect::Samples(args.variant(word)?))
            },
        ),
        Definition::action(
            "the kubelets of {text} {are unreachable|answer with errors|serve malformed pages|hang|recover}",
            r#"the kubelets of "a" are unreachable"#,
            "Or `answer with errors`, `serve malformed pages`, `hang`, `recover`. Only their \
             pages of usage fail; the nodes stay ready",
            |args| {
                let group = args.group();
                let outage = match args.word() {
                    "are unreachable" => Some(KubeletOutage::Unreachable),
                    "answer with errors" => Some(KubeletOutage::Errors),
                    "serve malformed pages" => Some(KubeletOutage::Malformed),
                    "hang" => Some(KubeletOutage::Hang),
                    _ => None,
                };
                // A stepped clock would wait for each scrape to time out.
                let hangs = matches!(outage, Some(KubeletOutage::Hang));
                args.needs.require_if(hangs, Requirement::Stake(Stake::Programs));
                let spoils_pages = !matches!(outage, None | Some(KubeletOutage::Unreachable));
                args.needs.require_if(spoils_pages, Requirement::ScrapePerKubelet);
                Step::new(async move |world| world.nodes().set_kubelet_outage(&group, outage))
            },
        ),
    ]
}

/// Refuses `N pods of …` in a step that undoes an earlier one, since it would pick different pods.
fn check_undoing(args: &Args<'_>, pods: &PodChoice, undoes: bool) -> Result<(), InputError> {
    if undoes && matches!(pods, PodChoice::Pick(..)) {
        return Err(
            args.error("this would pick other pods than before; write `that pod` or `those pods`")
        );
    }
    Ok(())
}

/// Turns a load into the effect on `resource`, which is `cpu` or `memory`.
fn load_effect(resource: &str, load: Load) -> Effect {
    if resource == "memory" { Effect::Memory(load) } else { Effect::Cpu(load) }
}

/// Builds a step that applies one effect to the pods immediately.
pub fn at_once(pods: PodChoice, container: Option<String>, effect: Effect) -> BuildResult {
    script(pods, container, vec![(Duration::ZERO, effect)])
}

/// Builds a step that schedules effects on the pods, each with its delay from the step.
fn script(
    pods: PodChoice,
    container: Option<String>,
    effects: Vec<(Duration, Effect)>,
) -> BuildResult {
    Step::new(async move |world| world.pods().script(&pods, container.as_deref(), &effects).await)
}

fn over_time(args: &mut Args<'_>) -> BuildResult {
    let (pods, container) = (PodChoice::All(args.object()), args.optional(Args::text));
    let mut effects: Vec<(Duration, Effect)> = Vec::new();
    for row in args.named_rows(&["after"], &["cpu", "memory"])? {
        let after = row.required("after", duration::parse)?;
        if effects.last().is_some_and(|(last, _)| *last >= after) {
            return Err(
                row.error("this time is not later than the one above; each counts from the step")
            );
        }
        for resource in ["cpu", "memory"] {
            let amount = row.optional(resource, |it| amount_of(resource, it))?;
            effects
                .extend(amount.map(|amount| (after, load_effect(resource, Load::Total(amount)))));
        }
        if effects.last().is_none_or(|(last, _)| *last != after) {
            return Err(row.error("this row has no load; give it a cpu or a memory"));
        }
    }
    script(pods, container, effects)
}
