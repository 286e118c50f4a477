//! The division of nodes into domains by one label, such as the zone.

use std::{collections::HashMap, sync::Arc};

use super::{
    NodeId, NodeShape, NodeState, PodShape,
    room::{Room, RoomIndex},
    spread::Constraint,
};
use crate::k8s::{names::taint::TO_BE_DELETED, node::taint};

/// A domain's index in its [`Topology`].
pub type DomainId = usize;

/// The label that defines the domains, and which nodes take part.
pub struct Scope {
    pub key: String,
    /// The pod, and the index of its spread constraint, whose policies pick the nodes. Without it
    /// every node with the label takes part.
    pub spread: Option<(Arc<PodShape>, usize)>,
}

impl Scope {
    fn constraint(&self) -> Option<(&PodShape, &Constraint)> {
        self.spread.as_ref().map(|(pod, index)| (&**pod, &pod.spread[*index]))
    }

    /// Whether both scopes divide any nodes alike, so that their pods can share a topology.
    pub fn is_like(&self, other: &Self) -> bool {
        self.key == other.key
            && match (self.constraint(), other.constraint()) {
                (Some((a, own)), Some((b, theirs))) => own.admits_like(a, theirs, b),
                (a, b) => a.is_none() && b.is_none(),
            }
    }
}

/// The domains of one scope. The pods of many workloads share it.
pub struct Topology {
    pub scope: Scope,
    ids: HashMap<String, DomainId>,
    domains: Vec<Domain>,
    /// The domain of each node that takes part.
    by_node: Vec<Option<DomainId>>,
    /// The nodes that take no part.
    outsiders: Domain,
    /// The number of domains that have a node which is present.
    inhabited: usize,
    /// Whether a node still takes part once a drain has tainted it.
    keeps_draining_nodes: bool,
}

#[derive(Default)]
struct Domain {
    /// The nodes, in ascending order.
    nodes: Vec<NodeId>,
    /// The room of each node, by its index in `nodes`.
    room: RoomIndex,
    /// How many of those nodes are present.
    present: usize,
}

impl Topology {
    pub fn new(scope: Scope) -> Self {
        let drain = taint(TO_BE_DELETED, "", "NoSchedule");
        let keeps_draining_nodes = scope
            .constraint()
            .is_none_or(|(pod, rule)| !rule.honours_taints || pod.tolerates(&drain));
        Self {
            scope,
            ids: HashMap::new(),
            domains: Vec::new(),
            by_node: Vec::new(),
            outsiders: Domain::default(),
            inhabited: 0,
            keeps_draining_nodes,
        }
    }

    /// Adds the next node, in the state [`NodeState::Removed`].
    pub fn push(&mut self, node: &NodeShape) {
        let takes_part = self.scope.constraint().is_none_or(|(pod, rule)| rule.admits(pod, node));
        let domain = node.labels.get(&self.scope.key).filter(|_| takes_part).map(|value| {
            self.ids.get(value).copied().unwrap_or_else(|| {
                self.ids.insert(value.clone(), self.domains.len());
                self.domains.push(Domain::default());
                self.domains.len() - 1
            })
        });
        let id = self.by_node.len();
        self.domain_mut(domain).nodes.push(id);
        self.by_node.push(domain);
    }

    /// Forgets the last node, which must be in the state [`NodeState::Removed`].
    pub fn pop(&mut self) {
        if let Some(domain) = self.by_node.pop() {
            self.domain_mut(domain).nodes.pop();
        }
    }

    fn domain_mut(&mut self, domain: Option<DomainId>) -> &mut Domain {
        domain.map_or(&mut self.outsiders, |domain| &mut self.domains[domain])
    }

    pub fn set_room(&mut self, node: NodeId, room: Room) {
        let domain = self.domain_mut(self.by_node[node]);
        domain.room.set(domain.nodes.partition_point(|id| *id < node), room);
    }

    pub fn note_state(&mut self, node: NodeId, before: NodeState, after: NodeState) {
        let weight = |state: NodeState| {
            usize::from(
                state.has_pods() || (state == NodeState::Draining && self.keeps_draining_nodes),
            )
        };
        let (before, after) = (weight(before), weight(after));
        let Some(domain) = self.by_node[node] else { return };
        let present = &mut self.domains[domain].present;
        self.inhabited -= usize::from(*present > 0);
        *present = *present + after - before;
        self.inhabited += usize::from(*present > 0);
    }

    pub fn domain_of(&self, node: NodeId) -> Option<DomainId> {
        self.by_node[node]
    }

    /// The domain with this value of the label, if any node that takes part has had it.
    pub fn domain_named(&self, value: &str) -> Option<DomainId> {
        self.ids.get(value).copied()
    }

    pub fn is_inhabited(&self, domain: DomainId) -> bool {
        self.domains[domain].present > 0
    }

    /// The first node at or after `from` that may have room for the pod, in one domain or, for
    /// `None`, in no domain.
    pub fn next_roomy(
        &self,
        domain: Option<DomainId>,
        from: NodeId,
        pod: &PodShape,
    ) -> Option<NodeId> {
        let Domain { nodes, room, .. } = domain.map_or(&self.outsiders, |id| &self.domains[id]);
        room.next(nodes.partition_point(|id| *id < from), pod).map(|index| nodes[index])
    }

    /// The id that the next new domain will get.
    pub fn next_domain(&self) -> DomainId {
        self.domains.len()
    }

    pub fn inhabited(&self) -> usize {
        self.inhabited
    }
}
