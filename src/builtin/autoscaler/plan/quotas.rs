//! CapacityQuotas, which limit the total resources of the nodes that have certain labels.

use super::GroupView;
use crate::{
    builtin::autoscaler::{digest::QuotaInfo, fit::NodeShape, snapshot::Snapshot},
    k8s::quantity::{Amount, Resources},
};

/// Each quota, with what is left of it.
#[derive(Clone)]
pub struct Quotas<'a>(Vec<(&'a QuotaInfo, Resources)>);

/// How much of a quota's resource the node uses.
fn share_of(node: &NodeShape, resource: &str) -> Amount {
    if resource == QuotaInfo::NODES { Amount::whole(1) } else { node.capacity.get(resource) }
}

impl<'a> Quotas<'a> {
    /// Works out what is left of each quota. Both existing and requested nodes count as used.
    pub fn new(snapshot: &'a Snapshot, groups: &[GroupView<'_>]) -> Self {
        let mut quotas = Self(snapshot.quotas.iter().map(|it| (it, it.limits.clone())).collect());
        snapshot.nodes.iter().for_each(|node| quotas.add(&node.info.shape, 1));
        for GroupView { group, template, .. } in groups {
            let nodeless = (group.target as usize).saturating_sub(group.members().count());
            template.iter().for_each(|template| quotas.add(&template.shape, nodeless));
        }
        quotas
    }

    /// How many nodes like `node` may be added.
    pub fn room_for(&self, node: &NodeShape) -> usize {
        self.rooms(node).map(|(_, room)| room).min().unwrap_or(usize::MAX)
    }

    /// The name of a quota that one more node like `node` would exceed, if any.
    pub fn exceeded_by(&self, node: &NodeShape) -> Option<&'a str> {
        self.rooms(node).find(|(_, room)| *room == 0).map(|(name, _)| name)
    }

    /// Counts one node like `node` against the quotas if they have room, and returns whether they
    /// did.
    pub fn claim(&mut self, node: &NodeShape) -> bool {
        let has_room = self.room_for(node) > 0;
        self.add(node, has_room.into());
        has_room
    }

    pub fn add(&mut self, node: &NodeShape, count: usize) {
        for (quota, left) in self.0.iter_mut().filter(|(it, _)| it.selector.matches(&node.labels)) {
            for (name, _) in quota.limits.iter() {
                left.set(name, left.get(name) - share_of(node, name).times(count));
            }
        }
    }

    /// The name of each quota that selects `node`, with the number of such nodes that it has room
    /// for.
    fn rooms(&self, node: &NodeShape) -> impl Iterator<Item = (&'a str, usize)> {
        let own = self.0.iter().filter(|(quota, _)| quota.selector.matches(&node.labels));
        own.map(|(quota, left)| {
            let rooms =
                quota.limits.iter().map(|(name, _)| left.get(name).holds(share_of(node, name)));
            (quota.name.as_str(), rooms.min().unwrap_or(usize::MAX))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::object::labels;

    fn node(team: &str, cpu: i64) -> NodeShape {
        let capacity = [("cpu", Amount::whole(cpu))].into_iter().collect();
        NodeShape { labels: labels([("team", team)]), capacity, ..NodeShape::default() }
    }

    #[test]
    fn the_tightest_quota_that_selects_a_node_decides() {
        let quotas = serde_json::json!([
            {"metadata": {"name": "all"}, "spec": {"limits": {"resources": {"nodes": 3}}}},
            {"metadata": {"name": "a"}, "spec": {"selector": {"matchLabels": {"team": "a"}}, "limits": {"resources": {"cpu": "9"}}}},
        ]);
        let quotas: Vec<_> = serde_json::from_value(quotas).unwrap();
        let snapshot = Snapshot {
            quotas: quotas.into_iter().map(QuotaInfo::new).collect(),
            ..Snapshot::default()
        };
        let (mut quotas, a, b) = (Quotas::new(&snapshot, &[]), node("a", 4), node("b", 4));
        assert_eq!((quotas.room_for(&a), quotas.room_for(&b)), (2, 3));
        assert_eq!([&a, &a, &a].map(|node| quotas.claim(node)), [true, true, false]);
        assert_eq!(
            (quotas.exceeded_by(&a), quotas.exceeded_by(&b)),
            (Some("CapacityQuota/a"), None)
        );
        assert_eq!([&b, &b].map(|node| quotas.claim(node)), [true, false]);
    }
}
