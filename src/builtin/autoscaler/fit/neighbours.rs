//! Where the pods are that other pods' rules refer to.
//!
//! Each rule of spread or affinity reads one [`Tally`]. A tally is built when a pod first needs it,
//! and is then kept up to date, so that no change to the simulation costs a pass over the cluster.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::{
    ClusterContext, NodeId, NodeShape, NodeState, PodShape,
    affinity::Term,
    room::{CLOSED, Room},
    tally::{Counts, Tally},
    topology::{Scope, Topology},
};

pub type TallyId = usize;

/// Which pods a tally counts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Counted {
    /// The pods that match all of these terms.
    Matching(Vec<Term>),
    /// The pods that match this term and are not terminating.
    Staying(Term),
    /// The pods that have this term as an anti-affinity of their own.
    Repelling(Term),
}

impl Counted {
    fn first_term(&self) -> Option<&Term> {
        match self {
            Self::Matching(terms) => terms.first(),
            Self::Staying(term) | Self::Repelling(term) => Some(term),
        }
    }

    /// Whether the terms select the pod.
    fn selects(&self, pod: &PodShape, context: &ClusterContext) -> bool {
        match self {
            Self::Matching(terms) => terms.iter().all(|term| term.matches(pod, context)),
            Self::Staying(term) => !pod.is_terminating && term.matches(pod, context),
            Self::Repelling(term) => term.matches(pod, context),
        }
    }
}

/// Indices filed under labels.
#[derive(Default)]
struct LabelIndex(HashMap<String, HashMap<String, Vec<usize>>>);

impl LabelIndex {
    fn insert(&mut self, key: &str, value: &str, index: usize) {
        let list = self.0.entry(key.to_owned()).or_default().entry(value.to_owned()).or_default();
        // A selector may name a value twice.
        if list.last() != Some(&index) {
            list.push(index);
        }
    }

    fn get(&self, key: &str, value: &str) -> &[usize] {
        self.0.get(key).and_then(|values| values.get(value)).map_or(&[], Vec::as_slice)
    }
}

struct Entry {
    counted: Counted,
    topology: usize,
    tally: Tally,
}

/// The placed pods of one shape.
struct Replicas {
    shape: Arc<PodShape>,
    /// How many of them each node has, among the nodes whose pods count.
    nodes: HashMap<NodeId, isize>,
    /// The tallies that count them.
    tallies: Vec<TallyId>,
}

pub struct Neighbours<'a> {
    context: &'a ClusterContext,
    nodes: Vec<(Arc<NodeShape>, NodeState, Room)>,
    topologies: Vec<Topology>,
    entries: Vec<Entry>,
    entry_ids: HashMap<(usize, Counted), TallyId>,
    /// Each tally under a label that a pod needs in order to be selected by it.
    entries_by_label: LabelIndex,
    /// The tallies whose selectors need no particular label.
    unindexed_entries: Vec<TallyId>,
    repelling_terms: usize,
    replicas: Vec<Replicas>,
    /// The index in `replicas` of each shape, keyed by the shape's address.
    replica_ids: HashMap<usize, usize>,
    replicas_by_label: LabelIndex,
}

impl<'a> Neighbours<'a> {
    pub fn new(context: &'a ClusterContext) -> Self {
        Self {
            context,
            nodes: Vec::new(),
            topologies: Vec::new(),
            entries: Vec::new(),
            entry_ids: HashMap::new(),
            entries_by_label: LabelIndex::default(),
            unindexed_entries: Vec::new(),
            repelling_terms: 0,
            replicas: Vec::new(),
            replica_ids: HashMap::new(),
            replicas_by_label: LabelIndex::default(),
        }
    }

    /// Adds the next node, in the state [`NodeState::Removed`].
    pub fn push_node(&mut self, node: &Arc<NodeShape>) {
        self.nodes.push((node.clone(), NodeState::Removed, CLOSED));
        self.topologies.iter_mut().for_each(|topology| topology.push(node));
    }

    /// Forgets the last node, which must be in the state [`NodeState::Removed`].
    pub fn pop_node(&mut self) {
        self.nodes.pop();
        self.topologies.iter_mut().for_each(Topology::pop);
    }

    pub fn state(&self, node: NodeId) -> NodeState {
        self.nodes[node].1
    }

    /// Changes the node's state. The caller tells of the pods that come or go with that.
    pub fn set_state(&mut self, node: NodeId, state: NodeState) {
        let before = std::mem::replace(&mut self.nodes[node].1, state);
        self.topologies.iter_mut().for_each(|topology| topology.note_state(node, before, state));
    }

    pub fn set_room(&mut self, node: NodeId, room: Room) {
        self.nodes[node].2 = room;
        self.topologies.iter_mut().for_each(|topology| topology.set_room(node, room));
    }

    /// Changes the number of pods of this shape on the node.
    pub fn count(&mut self, pod: &Arc<PodShape>, node: NodeId, by: isize) {
        let known = self.replica_ids.get(&Arc::as_ptr(pod).addr()).copied();
        let index = known.unwrap_or_else(|| self.add_shape(pod));
        let Replicas { nodes, tallies, .. } = &mut self.replicas[index];
        *nodes.entry(node).or_default() += by;
        if nodes.get(&node) == Some(&0) {
            nodes.remove(&node);
        }
        for id in tallies {
            let Entry { topology, tally, .. } = &mut self.entries[*id];
            tally.change(&self.topologies[*topology], node, by);
        }
    }

    pub fn counts(&self, id: TallyId) -> Counts<'_> {
        let Entry { topology, tally, .. } = &self.entries[id];
        Counts { tally, topology: &self.topologies[*topology] }
    }

    /// The number of distinct anti-affinity terms among the pods seen so far. While it stays the
    /// same, so does the answer of [`Self::repelling`].
    pub fn repelling_terms(&self) -> usize {
        self.repelling_terms
    }

    /// The tallies of the pods whose anti-affinity selects `pod`.
    pub fn repelling(&self, pod: &PodShape) -> Vec<TallyId> {
        self.selecting(pod).filter(|id| self.is_repelling(*id)).collect()
    }

    /// Finds the tally of these pods in the domains of `scope`, or builds it.
    pub fn tally(&mut self, scope: Scope, counted: Counted) -> TallyId {
        let key = (self.topology(scope), counted);
        if let Some(id) = self.entry_ids.get(&key) {
            return *id;
        }
        let (id, (topology, counted), mut tally) =
            (self.entries.len(), key.clone(), Tally::default());
        self.entry_ids.insert(key, id);

        // Of the labels that the selector needs, the rarest leaves the fewest shapes to try.
        let filed = |(key, values): &(&str, &[String])| -> usize {
            values.iter().map(|value| self.replicas_by_label.get(key, value).len()).sum()
        };
        let needed = counted.first_term().and_then(|term| term.pods.needs().min_by_key(filed));
        let mut shapes = Vec::new();
        match needed {
            Some((key, values)) => values.iter().for_each(|value| {
                self.entries_by_label.insert(key, value, id);
                shapes.extend(self.replicas_by_label.get(key, value));
            }),
            None => {
                self.unindexed_entries.push(id);
                shapes.extend(0..self.replicas.len());
            }
        }
        if matches!(counted, Counted::Repelling(_)) {
            // A pod asks for such a tally before it is counted, so no earlier pod has the term.
            shapes.clear();
            self.repelling_terms += 1;
        }
        for index in shapes {
            let Replicas { shape, nodes, tallies } = &mut self.replicas[index];
            if tallies.last() != Some(&id) && counted.selects(shape, self.context) {
                tallies.push(id);
                let topology = &self.topologies[topology];
                nodes.iter().for_each(|(node, pods)| tally.change(topology, *node, *pods));
            }
        }
        self.entries.push(Entry { counted, topology, tally });
        id
    }

    fn topology(&mut self, scope: Scope) -> usize {
        if let Some(index) = self.topologies.iter().position(|known| known.scope.is_like(&scope)) {
            return index;
        }
        let mut topology = Topology::new(scope);
        for (id, (node, state, room)) in self.nodes.iter().enumerate() {
            topology.push(node);
            topology.note_state(id, NodeState::Removed, *state);
            topology.set_room(id, *room);
        }
        self.topologies.push(topology);
        self.topologies.len() - 1
    }

    fn add_shape(&mut self, pod: &Arc<PodShape>) -> usize {
        let mut tallies: Vec<_> =
            self.selecting(pod).filter(|id| !self.is_repelling(*id)).collect();
        for term in &pod.anti_affinity {
            tallies.push(self.tally(term.scope(), Counted::Repelling(term.clone())));
        }
        let index = self.replicas.len();
        self.replicas.push(Replicas { shape: pod.clone(), nodes: HashMap::new(), tallies });
        self.replica_ids.insert(Arc::as_ptr(pod).addr(), index);
        pod.labels.iter().for_each(|(key, value)| self.replicas_by_label.insert(key, value, index));
        index
    }

    fn is_repelling(&self, id: TallyId) -> bool {
        matches!(self.entries[id].counted, Counted::Repelling(_))
    }

    /// The tallies whose terms select the pod.
    fn selecting(&self, pod: &PodShape) -> impl Iterator<Item = TallyId> {
        let filed =
            pod.labels.iter().flat_map(|(key, value)| self.entries_by_label.get(key, value));
        let all = filed.chain(&self.unindexed_entries).copied();
        all.filter(move |id| self.entries[*id].counted.selects(pod, self.context))
    }
}
