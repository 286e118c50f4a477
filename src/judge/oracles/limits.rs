//! The limits on a whole cluster: an autoscaler's totals, and CapacityQuotas.

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::{
    api::core::v1::{Node, Taint},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::ResourceExt;

use super::{Lapse, growth, is_of_action, scan};
use crate::{
    judge::{Entries, repetition::sure_wait},
    k8s::{
        crds::quota::CapacityQuotaSpec,
        kinds::GroupKind,
        names::GPU_RESOURCE,
        node::NodeExt,
        object::{Labels, Object, selects},
        quantity::{Amount, Resources},
    },
    record::{Change, Entry, Group, GroupFact, GroupMachine, View},
    time::Moment,
};

/// What a quota calls the number of nodes.
const NODES: &str = "nodes";

/// As much of a node as a limit or a waiting pod looks at.
#[derive(Clone, Default)]
pub struct NodeOutline {
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub capacity: Resources,
    pub allocatable: Resources,
}

impl NodeOutline {
    pub fn of(node: &Node) -> Self {
        let status = node.status.as_ref();
        Self {
            labels: node.labels().clone(),
            taints: node.taints().to_vec(),
            capacity: Resources::from_api(status.and_then(|it| it.capacity.as_ref())),
            allocatable: Resources::from_api(status.and_then(|it| it.allocatable.as_ref())),
        }
    }
}

/// The next node of each group, keyed by group name.
pub type NextNodes = BTreeMap<String, NodeOutline>;

/// The most of one resource that the selected nodes may have together.
struct Limit {
    name: String,
    selector: LabelSelector,
    resource: String,
    most: Amount,
}

impl Limit {
    fn share_of(&self, node: &NodeOutline) -> Amount {
        match self.resource.as_str() {
            _ if !selects(&self.selector, &node.labels) => Amount::ZERO,
            NODES => Amount::whole(1),
            resource => node.capacity.get(resource),
        }
    }

    /// What the cluster has if each group has as many nodes as `count` says.
    fn usage(&self, view: &View, next: &NextNodes, count: impl Fn(Group<'_>) -> usize) -> Amount {
        let lone = view.nodes().filter(|node| view.group_of(node).is_none());
        let lone = lone.map(|node| self.share_of(&NodeOutline::of(node)));
        let grouped =
            view.groups().filter_map(|it| Some(self.share_of(next.get(it.name)?).times(count(it))));
        lone.chain(grouped).fold(Amount::ZERO, |sum, share| sum + share)
    }
}

fn limits(view: &View) -> Vec<Limit> {
    let totals = [
        ("max-nodes-total", NODES, 1),
        ("cores-total", "cpu", 1),
        ("memory-total", "memory", 1 << 30),
    ];
    let totals = totals.into_iter().filter_map(|(name, resource, unit)| {
        let most: i64 = view.setting(name)?.rsplit(':').next()?.parse().ok()?;
        (most > 0 || resource != NODES).then(|| Limit {
            name: format!("{name}={most}"),
            selector: LabelSelector::default(),
            resource: resource.to_owned(),
            most: Amount::whole(most.saturating_mul(unit)),
        })
    });
    let kind = GroupKind::new("autoscaling.x-k8s.io", "CapacityQuota");
    let quotas =
        view.objects_of(&kind).filter(|_| view.setting("capacity-quotas-enabled") == Some("true"));
    let quotas = quotas.filter_map(|quota| {
        Some((
            quota.name(),
            serde_json::from_value::<CapacityQuotaSpec>(quota.data["spec"].clone()).ok()?,
        ))
    });
    let mut all: Vec<_> = totals.collect();
    for (name, spec) in quotas {
        all.extend(Resources::from_api(Some(&spec.limits.resources)).iter().map(
            |(resource, most)| Limit {
                name: format!("CapacityQuota \"{name}\""),
                selector: spec.selector.clone(),
                resource: resource.to_owned(),
                most,
            },
        ));
    }
    all
}

/// Every machine counts towards a maximum or a limit, going or coming.
fn machines(group: Group<'_>) -> usize {
    group.machines().count().max(group.size as usize)
}

/// The bound or the limit that leaves the group no room for one more node, if there is one.
pub fn lack_of_room(view: &View, group: Group<'_>, next: &NextNodes) -> Option<String> {
    match group.bounds {
        None => return Some("has no bounds, so no autoscaler manages it".to_owned()),
        Some((_, max)) if machines(group) >= max as usize => {
            return Some(format!("is at its maximum of {max}"));
        }
        Some(_) => {}
    }
    let node = next.get(group.name)?;
    let would_exceed = |(resource, most): &(&str, Amount)| {
        let (nodes, share) = (view.nodes_of(group), node.capacity.get(resource));
        let present: Amount =
            nodes.iter().map(|it| NodeOutline::of(it).capacity.get(resource)).sum();
        let coming = machines(group).saturating_sub(nodes.len());
        share > Amount::ZERO && present + share.times(coming + 1) > *most
    };
    if let Some((resource, _)) = group.limits.iter().find(would_exceed) {
        return Some(format!("would exceed its own limit on {resource} with one more node"));
    }
    let is_in_the_way = |limit: &Limit| {
        let share = limit.share_of(node);
        share > Amount::ZERO && limit.usage(view, next, machines) + share > limit.most
    };
    let limit = limits(view).into_iter().find(is_in_the_way)?;
    Some(format!("would exceed {} with one more node", limit.name))
}

/// Whether the group could certainly take one more node.
fn has_room(view: &View, name: &str, next: &NextNodes) -> bool {
    let Some((group, node)) = view.group(name).ok().zip(next.get(name)) else { return false };
    // A limit on GPUs goes by a label of the provider's, so the room under it is not known.
    let has_gpu_limit =
        view.setting("gpu-total").is_some() && node.capacity.get(GPU_RESOURCE) > Amount::ZERO;
    !has_gpu_limit && lack_of_room(view, group, next).is_none()
}

/// Whether the group has had room for one more node at every moment from `since` on.
pub fn has_had_room(entries: &Entries, group: &str, next: &NextNodes, since: Moment) -> bool {
    let mut view = View::default();
    for entry in entries {
        let matters =
            matches!(entry.change, Change::Group { .. } | Change::Node(_) | Change::Object { .. });
        if entry.at > since && matters && !has_room(&view, group, next) {
            return false;
        }
        view.apply(entry);
    }
    has_room(&view, group, next)
}

/// The machines that have never had a node, and are too young to be given up.
#[derive(Default)]
struct Newcomers {
    /// When each machine was launched, keyed by its group's name and its own.
    launches: BTreeMap<(String, String), Moment>,
    /// The provider ids of the machines that have had a node, or are going.
    past: HashSet<String>,
}

impl Newcomers {
    fn observe(&mut self, entry: &Entry) {
        match &entry.change {
            Change::Node(update) => {
                self.past.extend(update.object.provider_id().map(str::to_owned))
            }
            Change::Group { name, facts } => {
                for fact in facts {
                    match fact {
                        GroupFact::Machine(machine) => {
                            self.launches
                                .entry((name.clone(), machine.name.clone()))
                                .or_insert(entry.at);
                        }
                        GroupFact::Removal { provider_id, .. } => {
                            self.past.extend(provider_id.clone())
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    /// How many the group has from before `now`.
    fn count(&self, group: Group<'_>, view: &View, now: Moment) -> usize {
        let is_newcomer = |machine: &&GroupMachine| {
            let launch = self.launches.get(&(group.name.to_owned(), machine.name.clone()));
            launch.is_some_and(|at| *at < now && now < *at + sure_wait(view))
                && !matches!(machine.state.as_deref(), Some("Failed" | "Deleting"))
                && machine.provider_id.as_ref().is_none_or(|id| !self.past.contains(id))
        };
        group.machines().filter(is_newcomer).count()
    }
}

/// The first growth that took the cluster beyond a limit. Only machines that are in service or
/// [`Newcomers`] count, and those that the growth adds: an autoscaler may have given the others up.
pub fn exceeded_limit(entries: &Entries, next: &NextNodes) -> Option<Lapse> {
    // What each group has grown by at the current moment, since one decision may grow several.
    let (mut moment, mut added) = (Moment::ZERO, BTreeMap::<String, usize>::new());
    let mut newcomers = Newcomers::default();
    scan(entries, |place, entry, view| {
        newcomers.observe(entry);
        let (grown, size) = growth(entry, view).filter(|_| !is_of_action(entries, place))?;
        if std::mem::replace(&mut moment, entry.at) != entry.at {
            added.clear();
        }
        let Change::Group { facts, .. } = &entry.change else { return None };
        if facts.iter().any(|fact| matches!(fact, GroupFact::Replacing(1..))) {
            return None;
        }
        *added.entry(grown.name.to_owned()).or_default() += (size - grown.size) as usize;
        let count = |group: Group<'_>| {
            let serving =
                view.nodes_of(group).into_iter().filter(|it| it.is_ready() && !it.is_leaving());
            (serving.count() + newcomers.count(group, view, entry.at)).min(group.size as usize)
                + added.get(group.name).copied().unwrap_or_default()
        };
        let node = next.get(grown.name)?;
        limits(view).iter().find_map(|limit| {
            let usage = limit.usage(view, next, count);
            (limit.share_of(node) > Amount::ZERO && usage > limit.most).then(|| {
                let Limit { name, resource, .. } = limit;
                let growth =
                    format!("node group \"{}\" went from {} to {size}", grown.name, grown.size);
                (entry.at, format!("{growth}, which makes {usage} of {resource} under {name}"))
            })
        })
    })
}
