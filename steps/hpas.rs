//! Steps that create HPAs and check their status.

use k8s_openapi::api::autoscaling::v2::{
    HorizontalPodAutoscaler, HorizontalPodAutoscalerCondition,
};
use serde_json::{Value, json};

use super::{
    Definition, InputError, Step,
    args::Args,
    definition::BuildResult,
    facts::{Fact, Name},
};
use crate::{
    input::{manifest::ObjectRef, schema::Purpose, spelling::near_miss},
    judge::{Count, Happening, Reading, Sighting},
    k8s::{
        hpa,
        object::{Key, Object},
    },
    record::{Change, View},
    world::World,
};

/// The condition types in an HPA's status, used to catch a misspelt one.
const CONDITIONS: [&str; 4] = ["AbleToScale", "ScalingActive", "ScalingLimited", "ScaledToZero"];

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "an? HPA for {object} with {number} to {number} replicas? targeting {number}% {CPU|memory}",
            r#"an HPA for deployment "web" with 1 to 5 replicas targeting 50% CPU"#,
            "Or `memory`. Named after what it scales, which may be of any kind",
            |args| {
                let (object, (min, max), percent) = (args.object(), args.bounds()?, args.number()?);
                let target = json!({"type": "Utilization", "averageUtilization": percent});
                let metric = json!({"type": "Resource", "resource": {"name": args.word().to_lowercase(), "target": target}});
                let spec = json!({"minReplicas": min, "maxReplicas": max, "metrics": [metric]});
                create(args, object, spec)
            },
        ),
        Definition::action(
            "an? HPA for {object} with",
            r#"an HPA for deployment "web" with:"#,
            "Its `autoscaling/v2` spec as YAML, without `scaleTargetRef`",
            |args| {
                let (object, spec) = (args.object(), args.fields()?);
                if spec.get("scaleTargetRef").is_some() {
                    return Err(args.error("the step says what is scaled; remove `scaleTargetRef`"));
                }
                args.draft(hpa::KIND, json!({"spec": spec}), Purpose::Object);
                create(args, object, spec)
            },
        )
        .with_doc_string(),
        Definition::state(
            "HPA {text} has condition {word} {True|False|Unknown}( with reason {word})?",
            r#"HPA "web" has condition ScalingActive True with reason ValidMetricFound"#,
            "The reason is optional",
            |args| {
                let wanted = ExpectedCondition::read(args)?;
                args.state(wanted.to_string(), move |view| {
                    Ok(wanted.judge(require(view, &wanted.key)?))
                })
            },
        ),
        Definition::happening(
            "HPA {text} has had condition {word} {True|False|Unknown}( with reason {word})?",
            r#"HPA "web" has had condition AbleToScale True with reason SucceededRescale"#,
            "However briefly",
            |args| {
                let wanted = ExpectedCondition::read(args)?;
                args.happening(Count::AtLeast(1), async move |_: &mut World| {
                    let wanted = wanted.clone();
                    Ok(Happening::new(wanted.to_string(), move |change, _| {
                        let Change::Hpa(update) = change else { return None };
                        let Reading { holds, seen } = (update.object.key() == wanted.key)
                            .then(|| wanted.judge(&update.object))?;
                        Some(if holds { Sighting::Match(seen) } else { Sighting::Near(seen) })
                    }))
                })
            },
        ),
        Definition::state(
            "HPA {text} measures {count}% {CPU|memory}",
            r#"HPA "web" measures 50% CPU"#,
            "Or `memory`. The utilisation in its status, of its first metric on that resource",
            measures,
        ),
    ]
}

fn create(args: &mut Args<'_>, scaled: ObjectRef, spec: Value) -> BuildResult {
    args.needs.include_hpa(&spec);
    args.facts.push(Fact::Makes(ObjectRef::new(
        hpa::KIND,
        scaled.namespace.as_deref(),
        &scaled.name,
    )));
    Step::new(async move |world| world.hpas().create(&scaled, spec.clone()).await)
}

/// A status condition that a step expects an HPA to have.
#[derive(Clone)]
struct ExpectedCondition {
    key: Key,
    /// The condition's `type`.
    kind: String,
    status: String,
    /// The expected reason. `None` accepts any.
    reason: Option<String>,
}

impl ExpectedCondition {
    fn read(args: &mut Args<'_>) -> Result<Self, InputError> {
        args.needs.include_kind(hpa::KIND);
        let wanted = Self {
            key: args.hpa(),
            kind: args.word().to_owned(),
            status: args.word().to_owned(),
            reason: args.optional(Args::word).map(str::to_owned),
        };
        if let Some(meant) = near_miss(&wanted.kind, CONDITIONS) {
            return Err(
                args.error(format!("an HPA has no condition {}; write {meant}", wanted.kind))
            );
        }
        args.facts.extend(wanted.reason.clone().map(|it| Fact::Names(Name::HpaReason(it))));
        Ok(wanted)
    }

    fn judge(&self, hpa: &HorizontalPodAutoscaler) -> Reading {
        let conditions = || hpa.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let holds = conditions().any(|found| {
            found.type_ == self.kind
                && found.status == self.status
                && (self.reason.is_none() || found.reason == self.reason)
        });
        let all: Vec<_> = conditions().map(describe).collect();
        Reading {
            holds,
            seen: if all.is_empty() { "no conditions".to_owned() } else { all.join(", ") },
        }
    }
}

impl std::fmt::Display for ExpectedCondition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { key, kind, status, reason } = self;
        write!(
            f,
            "HPA \"{}\": {kind} {status} {}",
            key.name,
            reason.as_deref().unwrap_or("for any reason")
        )
    }
}

fn describe(condition: &HorizontalPodAutoscalerCondition) -> String {
    let HorizontalPodAutoscalerCondition { type_, status, reason, message, .. } = condition;
    let reason = reason.as_deref().unwrap_or_default();
    // Only a `Failed…` reason needs its message, which gives the cause.
    let why =
        message.as_ref().filter(|_| reason.starts_with("Failed")).map(|why| format!(" ({why})"));
    format!("{type_} {status} {reason}{}", why.unwrap_or_default())
}

fn require<'a>(view: &'a View, key: &Key) -> Result<&'a HorizontalPodAutoscaler, String> {
    view.hpas.get(key).map(AsRef::as_ref).ok_or_else(|| format!("there is no HPA \"{}\"", key.name))
}

/// Builds the step that checks the utilisation in an HPA's status.
fn measures(args: &mut Args<'_>) -> BuildResult {
    let (key, count, resource) = (args.hpa(), args.count()?, args.word().to_lowercase());
    args.needs.include_kind(hpa::KIND);
    args.state(format!("HPA \"{}\": {resource} {count}%", key.name), move |view| {
        let mut metrics = require(view, &key)?
            .status
            .iter()
            .flat_map(|status| status.current_metrics.iter().flatten());
        let percent = metrics.find_map(|metric| {
            let of_pods = metric.resource.as_ref().map(|metric| (&metric.name, &metric.current));
            let (name, current) = of_pods.or(metric
                .container_resource
                .as_ref()
                .map(|metric| (&metric.name, &metric.current)))?;
            current.average_utilization.filter(|_| *name == resource)
        });
        Ok(Reading {
            holds: percent.is_some_and(|percent| {
                usize::try_from(percent).is_ok_and(|percent| count.admits(percent))
            }),
            seen: percent.map_or(format!("no utilisation of {resource}"), |percent| {
                format!("{resource} {percent}%")
            }),
        })
    })
}
