//! Pods that were made to end, though something protected them.

use std::{collections::HashMap, sync::Arc};

use k8s_openapi::api::{core::v1::Pod, policy::v1::PodDisruptionBudget};
use kube::ResourceExt;

use super::{Lapse, is_eviction, is_owed_a_node, scan};
use crate::{
    judge::Entries,
    k8s::{
        kinds::GroupKind,
        names::taint::{DISRUPTED, TO_BE_DELETED},
        node::NodeExt,
        object::{Object, selects},
        pod::PodExt,
    },
    record::{Change, View},
};

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

/// A reason to leave a pod alone, which an autoscaler may claim to heed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    NoController,
    NotSafeToEvict,
    DoNotDisrupt,
}

impl Protection {
    fn covers(self, pod: &Pod) -> Option<&'static str> {
        let (covers, words) = match self {
            Self::NoController => (
                pod.owner_references().is_empty() && pod.annotation(SAFE_TO_EVICT).is_none(),
                "has no controller",
            ),
            Self::NotSafeToEvict => {
                (pod.annotation(SAFE_TO_EVICT) == Some("false"), "is not safe to evict")
            }
            Self::DoNotDisrupt => {
                (pod.annotation(DO_NOT_DISRUPT) == Some("true"), "must not be disrupted")
            }
        };
        covers.then_some(words)
    }
}

/// The first eviction of a pod that had one of these protections when an autoscaler marked its
/// ready node for removal.
pub fn evicted_despite(entries: &Entries, protections: &[Protection]) -> Option<Lapse> {
    let mut protected = HashMap::new();
    let is_marked = |node: &k8s_openapi::api::core::v1::Node| {
        node.has_taint(TO_BE_DELETED) || node.has_taint(DISRUPTED)
    };
    scan(entries, |place, entry, view| match &entry.change {
        Change::Node(update) if update.before.as_deref().is_some_and(|it| !is_marked(it)) => {
            let node = &update.object;
            let is_choice = is_marked(node)
                && node.is_ready()
                && !node.is_deleting()
                && !super::is_of_action(entries, place);
            for pod in view.pods_on(node.name()).filter(|it| is_choice && is_owed_a_node(it, view))
            {
                let why = protections.iter().find_map(|it| it.covers(pod));
                protected.extend(why.map(|why| (pod.id().to_owned(), why)));
            }
            None
        }
        Change::Pod(update) if is_eviction(update) => {
            let why = protected.get(update.object.id())?;
            Some((entry.at, format!("pod {} was evicted, and it {why}", update.object.name())))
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
