//! A simulated cluster in which pods are placed and nodes are added or removed, with undo.

use std::{collections::HashMap, sync::Arc};

use super::{
    ClusterContext, FitResult, NodeShape, PodShape, SimulatedNode, affinity::AffinityDomains,
    room::RoomIndex, spread::Spread, volumes::ClaimTopology,
};

/// A node's index. Nodes are numbered from 0 in the order in which they were added.
pub type NodeId = usize;

/// Nodes and their pods, on which the planner tries out scale-ups and scale-downs.
pub struct Simulation<'a> {
    context: &'a ClusterContext,
    nodes: Vec<(SimulatedNode, NodeState)>,
    room: RoomIndex,
    /// The pods with required anti-affinity. They are kept separately, because every new pod must
    /// be checked against them.
    with_anti_affinity: PodsByShape,
    /// All other pods, which only matter to a pod with affinity, anti-affinity or spread rules.
    without_anti_affinity: PodsByShape,
    /// The undo log, oldest change first.
    journal: Vec<Change>,
    /// The state for the pod shape last checked, reused while pods of that shape follow.
    prefilter: Option<PreFilterState<'a>>,
}

/// Whether a node takes part in the simulation.
#[derive(Clone, Copy, PartialEq)]
enum NodeState {
    /// The node accepts pods.
    Open,
    /// The node accepts no new pods, but its pods still count for affinity and spread.
    Closed,
    /// Neither the node nor its pods count.
    Removed,
}

/// Each pod shape with the node of each of its pods, keyed by the shape's address.
type PodsByShape = HashMap<usize, (Arc<PodShape>, Vec<NodeId>)>;

/// An entry of the undo log.
enum Change {
    /// A node was added at the end.
    Added,
    /// A pod was placed on this node.
    Placed(NodeId),
    /// This node's state was changed from the given one.
    StateChanged(NodeId, NodeState),
}

/// The cluster-wide facts needed to filter nodes for one pod shape, computed once as in the
/// scheduler's PreFilter phase.
struct PreFilterState<'a> {
    pod: Arc<PodShape>,
    volumes: Vec<ClaimTopology<'a>>,
    affinity: AffinityDomains,
    spread: Spread,
    /// The node that took the last pod of this shape. Earlier nodes are unlikely to take the next.
    last: NodeId,
}

impl<'a> Simulation<'a> {
    pub fn new(context: &'a ClusterContext) -> Self {
        Self {
            context,
            nodes: Vec::new(),
            room: RoomIndex::default(),
            with_anti_affinity: PodsByShape::new(),
            without_anti_affinity: PodsByShape::new(),
            journal: Vec::new(),
            prefilter: None,
        }
    }

    /// The id that the next node will get.
    pub fn next_id(&self) -> NodeId {
        self.nodes.len()
    }

    pub fn node(&self, id: NodeId) -> &SimulatedNode {
        &self.nodes[id].0
    }

    pub fn add(&mut self, node: SimulatedNode) -> NodeId {
        let (id, pods) = (self.next_id(), node.pods().to_vec());
        if let Some(prefilter) = &mut self.prefilter {
            prefilter.spread.note_nodes(&prefilter.pod, [&*node.shape].into_iter());
        }
        self.nodes.push((node, NodeState::Open));
        self.journal.push(Change::Added);
        self.index(id);
        pods.iter().for_each(|pod| self.note_pod(pod, id));
        id
    }

    /// Stops the node from accepting new pods.
    pub fn close(&mut self, id: NodeId) {
        self.set_state(id, NodeState::Closed);
    }

    /// Takes the node and its pods out of the simulation. The node keeps its id.
    pub fn remove(&mut self, id: NodeId) {
        self.set_state(id, NodeState::Removed);
        self.prefilter = None;
    }

    /// Runs the scheduler's filters for the pod on one node, even if the node is closed.
    pub fn check_fit(&mut self, pod: &Arc<PodShape>, id: NodeId) -> FitResult {
        let prefilter = self.take_prefilter(pod);
        let verdict = prefilter.check_fit(self.node(id), self.context);
        self.prefilter = Some(prefilter);
        verdict
    }

    /// Places the pod on an open node that it fits and whose id is at least `first`. Returns that
    /// node, or `None` if there is none.
    pub fn place(&mut self, pod: &Arc<PodShape>, first: NodeId) -> Option<NodeId> {
        let mut prefilter = self.take_prefilter(pod);
        let find = |from, before| {
            let roomy = std::iter::successors(self.room.next(from, pod), |previous| {
                self.room.next(previous + 1, pod)
            });
            let fits = |id: &NodeId| prefilter.check_fit(self.node(*id), self.context).is_ok();
            roomy.take_while(|id| *id < before).find(fits)
        };
        let resume = prefilter.last.max(first);
        let found = find(resume, self.next_id()).or_else(|| find(first, resume));
        prefilter.last = found.unwrap_or(resume);
        self.prefilter = Some(prefilter);
        found.inspect(|id| self.force_place(pod, *id))
    }

    /// Places the pod on the node without running the filters.
    pub fn force_place(&mut self, pod: &Arc<PodShape>, id: NodeId) {
        self.nodes[id].0.push(pod.clone());
        self.journal.push(Change::Placed(id));
        self.index(id);
        self.note_pod(pod, id);
    }

    /// Runs `trial`, and undoes its changes if it fails.
    pub fn attempt<T, E>(&mut self, trial: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let start = self.journal.len();
        trial(self).inspect_err(|_| self.rewind(start))
    }

    /// Runs `trial`, and always undoes its changes.
    pub fn dry_run<T>(&mut self, trial: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.journal.len();
        let result = trial(self);
        self.rewind(start);
        result
    }

    /// Undoes every change from position `start` of the journal on.
    fn rewind(&mut self, start: usize) {
        self.prefilter = None;
        for change in self.journal.split_off(start).into_iter().rev() {
            match change {
                Change::Added => {
                    while self.unplace(self.next_id() - 1) {}
                    self.nodes.pop();
                    self.index(self.next_id());
                }
                Change::Placed(id) => {
                    self.unplace(id);
                    self.index(id);
                }
                Change::StateChanged(id, before) => {
                    self.nodes[id].1 = before;
                    self.index(id);
                }
            }
        }
    }

    /// Takes the node's newest pod off it. Returns whether the node had a pod.
    fn unplace(&mut self, id: NodeId) -> bool {
        let pod = self.nodes[id].0.pop();
        pod.map(|pod| self.nodes_with(&pod).pop()).is_some()
    }

    fn set_state(&mut self, id: NodeId, state: NodeState) {
        let before = std::mem::replace(&mut self.nodes[id].1, state);
        self.journal.push(Change::StateChanged(id, before));
        self.index(id);
    }

    /// Updates the node's entry in the room index.
    fn index(&mut self, id: NodeId) {
        let open = self.nodes.get(id).filter(|(_, state)| *state == NodeState::Open);
        self.room.set(id, open.map(|(node, _)| node));
    }

    /// The node of each placed pod that has this shape.
    fn nodes_with(&mut self, pod: &Arc<PodShape>) -> &mut Vec<NodeId> {
        let pods = if pod.anti_affinity.is_empty() {
            &mut self.without_anti_affinity
        } else {
            &mut self.with_anti_affinity
        };
        &mut pods.entry(Arc::as_ptr(pod).addr()).or_insert_with(|| (pod.clone(), Vec::new())).1
    }

    fn note_pod(&mut self, pod: &Arc<PodShape>, id: NodeId) {
        self.nodes_with(pod).push(id);
        if let Some(prefilter) = &mut self.prefilter {
            prefilter.note(pod, [&*self.nodes[id].0.shape].into_iter(), self.context);
        }
    }

    /// Takes the cached state if it is for this pod's shape, and otherwise computes it.
    fn take_prefilter(&mut self, pod: &Arc<PodShape>) -> PreFilterState<'a> {
        let kept = self.prefilter.take().filter(|prefilter| Arc::ptr_eq(&prefilter.pod, pod));
        kept.unwrap_or_else(|| self.compute_prefilter(pod))
    }

    fn compute_prefilter(&self, pod: &Arc<PodShape>) -> PreFilterState<'a> {
        let mut prefilter = PreFilterState {
            pod: pod.clone(),
            volumes: self.context.storage.claim_topologies(pod),
            affinity: AffinityDomains::default(),
            spread: Spread::new(pod),
            last: 0,
        };
        let present = |id: NodeId| {
            let (node, state) = &self.nodes[id];
            (*state != NodeState::Removed).then_some(&*node.shape)
        };
        prefilter.spread.note_nodes(pod, (0..self.next_id()).filter_map(present));
        let heeds_all = pod.depends_on_other_pods() || !pod.anti_affinity.is_empty();
        let without_anti_affinity =
            heeds_all.then(|| self.without_anti_affinity.values()).into_iter().flatten();
        for (other, nodes) in self.with_anti_affinity.values().chain(without_anti_affinity) {
            prefilter.note(other, nodes.iter().copied().filter_map(present), self.context);
        }
        prefilter
    }
}

impl PreFilterState<'_> {
    /// Records that each of `nodes` runs a pod of the shape `other`.
    fn note<'n>(
        &mut self,
        other: &PodShape,
        nodes: impl Iterator<Item = &'n NodeShape> + Clone,
        context: &ClusterContext,
    ) {
        self.affinity.note(&self.pod, other, nodes.clone(), context);
        self.spread.note_pods(&self.pod, other, nodes);
    }

    fn check_fit(&self, node: &SimulatedNode, context: &ClusterContext) -> FitResult {
        node.check_fit(&self.pod)?;
        self.volumes.iter().try_for_each(|volume| volume.check_fit(&node.shape))?;
        self.spread.check_fit(&self.pod, &node.shape)?;
        self.affinity.check_fit(&self.pod, &node.shape, context)
    }
}
