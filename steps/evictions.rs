//! Steps that check for pod evictions.

use super::{
    Definition,
    facts::{Fact, TestedComponent},
    step::Prepare,
};
use crate::{
    input::manifest::ObjectRef,
    judge::{Happening, Sighting},
    k8s::{object::Object, pod::PodExt},
    record::{Change, View},
    world::{Requirement, World},
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::happening(
            "{count} pods? of {object} (has|have) been evicted( with {duration} to end)?",
            r#"2 pods of deployment "web" have been evicted"#,
            "Through the eviction API, as in a drain. Optionally `with 30 seconds to end`, their \
             grace period",
            |args| {
                let (count, object) = (args.count()?, args.workload()?);
                let grace = args.optional(|args| args.duration()).transpose()?;
                args.needs.require(Requirement::MarkedEvictions);
                args.facts.push(Fact::Expects(TestedComponent::Autoscaler));
                args.happening(count, evictions(object, grace.map(|time| time.as_secs())))
            },
        ),
        Definition::absence(
            "no pods? of {object} (has|have) been evicted",
            r#"no pod of deployment "web" has been evicted"#,
            "A pod that is simply deleted does not count",
            |args| {
                let object = args.workload()?;
                args.needs.require(Requirement::MarkedEvictions);
                args.facts.push(Fact::Expects(TestedComponent::Autoscaler));
                args.absence(evictions(object, None))
            },
        ),
    ]
}

/// Matches evictions of a workload's pods, optionally only those with a given grace period.
///
/// An eviction is recognised by the reason `EvictionByEvictionAPI`. Only the eviction API, which
/// respects disruption budgets, sets that reason.
fn evictions(object: ObjectRef, grace_seconds: Option<u64>) -> impl Prepare<Happening> {
    async move |world: &mut World| {
        let (_, workload) = world.workloads().require(&object).await?;
        let with = grace_seconds.map(|s| format!(" with {s}s to end")).unwrap_or_default();
        let what = format!("pods of {} evicted{with}", object.label());
        Ok(Happening::new(what, move |change, _: &View| {
            let Change::Pod(update) = change else { return None };
            // To evict a pod that has finished is only to tidy up.
            let (pod, was_active) = (&update.object, update.before.as_ref()?.is_active());
            if !was_active || !(update.deleted || pod.is_deleting()) || !workload.owns(pod) {
                return None;
            }
            let reason = pod.condition("DisruptionTarget").and_then(|c| c.reason.as_deref());
            if reason != Some("EvictionByEvictionAPI") {
                return Some(Sighting::Near(format!(
                    "pod {} was deleted, not evicted",
                    pod.name()
                )));
            }
            let given = pod.metadata.deletion_grace_period_seconds.unwrap_or(0).unsigned_abs();
            let text = format!("pod {} was evicted with {given}s to end", pod.name());
            let is_match = grace_seconds.is_none_or(|wanted| wanted == given);
            Some(if is_match { Sighting::Match(text) } else { Sighting::Near(text) })
        }))
    }
}
