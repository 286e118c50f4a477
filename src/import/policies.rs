//! Disruption budgets and quotas on capacity.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Context, DumpError,
    fields::{amounts, manifest, scalar},
    workloads::Workload,
};
use crate::k8s::object::selects;

pub const BUDGET: (&str, &str) = ("policy", "PodDisruptionBudget");
pub const QUOTA: (&str, &str) = ("autoscaling.x-k8s.io", "CapacityQuota");
const BAD_SELECTOR: &str = "a selector that is not valid";

/// The budgets that cover any of the workloads, and the steps that make those pods unready that were.
pub fn budgets(
    cx: &mut Context<'_>,
    workloads: &[Workload<'_>],
) -> Result<(Vec<Value>, Vec<String>), DumpError> {
    let (dump, mut manifests, mut steps) = (cx.dump, Vec::new(), BTreeSet::new());
    for (key, budget) in dump.all(BUDGET.0, BUDGET.1) {
        let spec = &budget["spec"];
        let selector = Option::<LabelSelector>::deserialize(&spec["selector"]);
        let Some(selector) =
            selector.map_err(|_| dump.bad_field(BUDGET.0, BUDGET.1, key, BAD_SELECTOR))?
        else {
            continue;
        };
        // In the old version of the API, an empty selector selects nothing.
        if budget["apiVersion"] == "policy/v1beta1" && selector == LabelSelector::default() {
            continue;
        }
        let is_covered = |it: &&Workload<'_>| {
            it.source.0 == key.namespace && selects(&selector, &it.shape.labels)
        };
        let covered = Vec::from_iter(workloads.iter().filter(is_covered));
        let Some(first) = covered.first() else { continue };
        for workload in covered.iter().filter(|it| it.kind != "DaemonSet") {
            let is_ill = |pod: &super::dump::PodRecord| {
                !pod.is_ready
                    && pod
                        .node
                        .as_ref()
                        .and_then(|it| dump.nodes.get(it))
                        .is_some_and(|it| it.is_ready())
            };
            match workload.pods.iter().filter(|(_, pod)| is_ill(pod)).count() {
                0 => {}
                1 => _ = steps.insert(format!("1 pod of {} becomes unready", workload.label())),
                count => {
                    _ = steps.insert(format!("{count} pods of {} become unready", workload.label()))
                }
            }
        }
        let number = |field: &str| {
            Some(&spec[field]).filter(|it| {
                scalar(it).is_some_and(|it| it.trim_end_matches('%').parse::<u32>().is_ok())
            })
        };
        let mut spec = json!({
            "selector": selector,
            "minAvailable": number("minAvailable"),
            "maxUnavailable": number("maxUnavailable"),
            "unhealthyPodEvictionPolicy": (spec["unhealthyPodEvictionPolicy"] == "AlwaysAllow").then_some("AlwaysAllow"),
        });
        cx.names.rename_in(&mut spec);
        let metadata =
            json!({"name": cx.names.of("budget", &key.name), "namespace": first.key.namespace});
        manifests.push(manifest("policy/v1", BUDGET.1, metadata, json!({"spec": spec})));
    }
    Ok((manifests, steps.into_iter().collect()))
}

pub fn quotas(cx: &mut Context<'_>) -> Result<Vec<Value>, DumpError> {
    let dump = cx.dump;
    let quota = |(key, quota): (&crate::k8s::object::Key, &Value)| {
        let selector = Option::<LabelSelector>::deserialize(&quota["spec"]["selector"]);
        let mut selector =
            json!(selector.map_err(|_| dump.bad_field(QUOTA.0, QUOTA.1, key, BAD_SELECTOR))?);
        cx.names.rename_in(&mut selector);
        let limits = amounts(&quota["spec"]["limits"]["resources"]);
        let limits = limits
            .ok_or_else(|| dump.bad_field(QUOTA.0, QUOTA.1, key, "a limit that is not valid"))?;
        let spec = json!({"selector": selector, "limits": {"resources": cx.names.resources(&limits).to_api()}});
        let metadata = json!({"name": cx.names.of("quota", &key.name)});
        Ok(manifest(&format!("{}/v1alpha1", QUOTA.0), QUOTA.1, metadata, json!({"spec": spec})))
    };
    dump.all(QUOTA.0, QUOTA.1).map(quota).collect()
}
