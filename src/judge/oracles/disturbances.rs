//! Pods that were made to end, though something protected them.

use std::{collections::HashMap, sync::Arc};

use k8s_openapi::api::{
    core::v1::{Node, Pod},
    policy::v1::PodDisruptionBudget,
};
use kube::ResourceExt;

use super::{Lapse, is_eviction, is_owed_a_node, scan};
use crate::{
    judge::Entries,
    k8s::{
        kinds::GroupKind,
        names::{
            annotation::{DO_NOT_DISRUPT, SAFE_TO_EVICT},
            taint::{DISRUPTED, TO_BE_DELETED},
        },
        node::NodeExt,
        object::{Object, selects},
        pod::PodExt,
    },
    record::{Change, Entry, View},
};

/// A reason to leave a pod alone, which an autoscaler may claim to heed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    NoController,
    NotSafeToEvict,
    DoNotDisrupt,
}

impl Protection {
    fn covers(self, pod: &Pod) -> bool {
        match self {
            Self::NoController => {
                pod.owner_references().is_empty() && pod.annotation(SAFE_TO_EVICT).is_none()
            }
            Self::NotSafeToEvict => pod.annotation(SAFE_TO_EVICT) == Some("false"),
            Self::DoNotDisrupt => pod.annotation(DO_NOT_DISRUPT) == Some("true"),
        }
    }

    fn words(self) -> &'static str {
        match self {
            Self::NoController => "has no controller",
            Self::NotSafeToEvict => "is not safe to evict",
            Self::DoNotDisrupt => "must not be disrupted",
        }
    }
}

/// The first pod that was made to end, though it had one of these protections when its ready node
/// was marked for removal.
pub fn evicted_despite(entries: &Entries, protections: &[Protection]) -> Option<Lapse> {
    // Each protection, keyed by its pod's path, and whether an autoscaler has tainted the node. A
    // provider cordons too, so after a mere cordon only the subject's own calls count.
    let mut protected = HashMap::<String, (Protection, bool)>::new();
    let is_tainted = |node: &Node| node.has_taint(TO_BE_DELETED) || node.has_taint(DISRUPTED);
    let lapse = |entry: &Entry, path: &str, how: &str, why: Protection| {
        let pod = path.rsplit('/').next()?;
        Some((entry.at, format!("pod {pod} was {how}, and it {}", why.words())))
    };
    scan(entries, |place, entry, view| match &entry.change {
        Change::Node(update) => {
            let (node, before) = (&update.object, update.before.as_ref()?);
            let is_choice = ((is_tainted(node) && !is_tainted(before))
                || (node.is_leaving() && !before.is_leaving()))
                && node.is_ready()
                && !node.is_deleting()
                && !super::is_of_action(entries, place);
            for pod in view.pods_on(node.name()).filter(|it| is_choice && is_owed_a_node(it, view))
            {
                let why = protections.iter().find(|it| it.covers(pod));
                protected.extend(why.map(|why| (path_of(pod), (*why, is_tainted(node)))));
            }
            None
        }
        Change::Pod(update) if update.before.is_none() => {
            protected.remove(&path_of(&update.object));
            None
        }
        Change::Pod(update) if is_eviction(update) => {
            let path = path_of(&update.object);
            let (why, _) = protected.get(&path).filter(|(_, is_tainted)| *is_tainted)?;
            lapse(entry, &path, "evicted", *why)
        }
        Change::ApiCall(call) if matches!(call.status, Some(200..300)) => {
            match call.path.strip_suffix("/eviction") {
                Some(path) => lapse(entry, path, "evicted", protected.get(path)?.0),
                None if call.method == "DELETE" => {
                    // Karpenter rightly deletes such a pod at the end of its node's grace period.
                    let (why, _) =
                        protected.get(&call.path).filter(|it| it.0 != Protection::DoNotDisrupt)?;
                    lapse(entry, &call.path, "deleted", *why)
                }
                None => None,
            }
        }
        _ => None,
    })
}

/// The first pod that the subject deleted outright while its disruption budget was spent. The API
/// server keeps the budget in an eviction, so only a deletion can break it.
pub fn broken_budget(entries: &Entries) -> Option<Lapse> {
    // A call is recorded when it has been answered, which may be before or after its effect.
    let mut ended = HashMap::<String, String>::new();
    scan(entries, |_, entry, view| match &entry.change {
        Change::Pod(update) if update.deleted || update.object.is_deleting() => {
            let before: &Arc<Pod> = update.before.as_ref().filter(|it| !it.is_deleting())?;
            ended.extend(spent_budget(before, view).map(|budget| (path_of(before), budget)));
            None
        }
        Change::ApiCall(call) if call.method == "DELETE" && call.status == Some(200) => {
            let standing = || spent_budget(view.pods().find(|it| path_of(it) == call.path)?, view);
            let budget = ended.get(&call.path).cloned().or_else(standing)?;
            let pod = call.path.rsplit('/').next()?;
            Some((
                entry.at,
                format!("pod {pod} was deleted while budget \"{budget}\" allowed no disruption"),
            ))
        }
        _ => None,
    })
}

fn path_of(pod: &Pod) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", pod.ns(), pod.name())
}

/// The name of a budget that forbids the end of this pod.
fn spent_budget(pod: &Pod, view: &View) -> Option<String> {
    let mut budgets = view.objects_of(&GroupKind::of::<PodDisruptionBudget>());
    let budget = budgets.find(|budget| {
        let selector = serde_json::from_value(budget.data["spec"]["selector"].clone());
        budget.ns() == pod.ns()
            && budget.data["status"]["disruptionsAllowed"] == 0
            && selector.is_ok_and(|selector| selects(&selector, pod.labels()))
    })?;
    (pod.is_running() && pod.is_ready()).then(|| budget.name().to_owned())
}
