//! CapacityQuotas: limits on what the nodes with certain labels may have together.

use super::GroupView;
use crate::{
    builtin::autoscaler::{digest::QuotaInfo, fit::Machinery, snapshot::Snapshot},
    k8s::quantity::{Amount, Resources},
};

/// Each quota, with what is left of it.
#[derive(Clone)]
pub struct Quotas<'a>(Vec<(&'a QuotaInfo, Resources)>);

fn share_of(node: &Machinery, resource: &str) -> Amount {
    if resource == QuotaInfo::NODES { Amount::whole(1) } else { node.capacity.get(resource) }
}

impl<'a> Quotas<'a> {
    /// All that exists or is asked for counts.
    pub fn new(snapshot: &'a Snapshot, groups: &[GroupView<'_>]) -> Self {
        let mut quotas = Self(snapshot.quotas.iter().map(|it| (it, it.limits.clone())).collect());
        snapshot.nodes.iter().for_each(|node| quotas.add(&node.info.machinery, 1));
        for GroupView { group, template, .. } in groups {
            let nodeless = (group.target as usize).saturating_sub(group.members().count());
            template.iter().for_each(|template| quotas.add(&template.machinery, nodeless));
        }
        quotas
    }

    /// How many such nodes may be added.
    pub fn room_for(&self, node: &Machinery) -> usize {
        self.rooms(node).map(|(_, room)| room).min().unwrap_or(usize::MAX)
    }

    /// A quota for which one such node would be too much.
    pub fn exceeded_by(&self, node: &Machinery) -> Option<&'a str> {
        self.rooms(node).find(|(_, room)| *room == 0).map(|(name, _)| name)
    }

    /// Adds one such node, if there is room.
    pub fn claim(&mut self, node: &Machinery) -> bool {
        let has_room = self.room_for(node) > 0;
        self.add(node, has_room.into());
        has_room
    }

    pub fn add(&mut self, node: &Machinery, count: usize) {
        for (quota, left) in self.0.iter_mut().filter(|(it, _)| it.selector.matches(&node.labels)) {
            for (name, _) in quota.limits.iter() {
                left.set(name, left.get(name) - share_of(node, name).times(count));
            }
        }
    }

    fn rooms(&self, node: &Machinery) -> impl Iterator<Item = (&'a str, usize)> {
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

    fn node(team: &str, cpu: i64) -> Machinery {
        let capacity = [("cpu", Amount::whole(cpu))].into_iter().collect();
        Machinery { labels: labels([("team", team)]), capacity, ..Machinery::default() }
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
