//! A simulated cluster in which pods are placed and nodes are added or removed, with undo.

use std::{rc::Rc, sync::Arc};

use foldhash::{HashMap, HashMapExt};

use super::{
    ClusterContext, FilterFailure, FitResult, NodeState, PodShape, SimulatedNode,
    affinity::Affinity,
    attachments::Attachments,
    devices::{Allocation, Ledger},
    neighbours::Neighbours,
    require,
    room::{CLOSED, RoomIndex, room_of},
    spread::Spread,
    volumes::ClaimTopology,
};
use crate::k8s::object::Key;

/// A node's index. Nodes are numbered from 0 in the order in which they were added.
pub type NodeId = usize;

/// Nodes and their pods, on which the planner tries out scale-ups and scale-downs.
pub struct Simulation<'a> {
    context: &'a ClusterContext,
    nodes: Vec<SimulatedNode>,
    room: RoomIndex,
    neighbours: Neighbours<'a>,
    devices: Ledger<'a>,
    /// The number of pods that use each `ReadWriteOncePod` claim.
    exclusive_users: HashMap<Key, isize>,
    /// The undo log, oldest change first.
    journal: Vec<Change>,
    /// The rules of each pod shape that has been checked, keyed by the shape's address.
    rules: HashMap<usize, Rc<Rules<'a>>>,
    /// The node that took the last pod of each shape, keyed likewise. Earlier nodes are unlikely to
    /// take the next.
    cursors: HashMap<usize, NodeId>,
}

/// An entry of the undo log.
enum Change {
    /// A node was added at the end.
    Added,
    /// A pod was placed on this node.
    Placed(NodeId),
    /// A ResourceClaim was allocated.
    Allocated,
    /// This node's state was changed from the given one.
    StateChanged(NodeId, NodeState),
}

/// What the filters need to know of one pod shape, looked up once as in the scheduler's PreFilter
/// phase.
struct Rules<'a> {
    pod: Arc<PodShape>,
    volumes: Vec<ClaimTopology<'a>>,
    exclusive_claims: Vec<Key>,
    attachments: Attachments<'a>,
    affinity: Affinity,
    spread: Spread,
    /// The value of [`Neighbours::repelling_terms`] for which `affinity` holds.
    repelling_terms: usize,
}

impl<'a> Simulation<'a> {
    pub fn new(context: &'a ClusterContext) -> Self {
        Self {
            context,
            nodes: Vec::new(),
            room: RoomIndex::default(),
            neighbours: Neighbours::new(context),
            devices: Ledger::new(&context.devices),
            exclusive_users: HashMap::new(),
            journal: Vec::new(),
            rules: HashMap::new(),
            cursors: HashMap::new(),
        }
    }

    /// The id that the next node will get.
    pub fn next_id(&self) -> NodeId {
        self.nodes.len()
    }

    pub fn node(&self, id: NodeId) -> &SimulatedNode {
        &self.nodes[id]
    }

    pub fn add(&mut self, node: SimulatedNode) -> NodeId {
        let id = self.next_id();
        self.neighbours.push_node(&node.shape);
        self.nodes.push(node);
        self.journal.push(Change::Added);
        self.enter_state(id, NodeState::Open);
        id
    }

    /// Stops the node from accepting new pods.
    pub fn close(&mut self, id: NodeId) {
        self.set_state(id, NodeState::Closed);
    }

    /// Takes the node's pods out of the simulation, and leaves the node as a drain does: tainted,
    /// but still a domain for topology spread.
    pub fn drain(&mut self, id: NodeId) {
        self.set_state(id, NodeState::Draining);
    }

    /// Takes the node and its pods out of the simulation. The node keeps its id.
    pub fn remove(&mut self, id: NodeId) {
        self.set_state(id, NodeState::Removed);
    }

    /// The allocated share of the node's fullest pool of devices. `None` if it has no devices.
    pub fn device_utilization(&self, id: NodeId) -> Option<f64> {
        self.devices.utilization(id, self.node(id))
    }

    /// Why some pod's fit could not be decided, for each such reason so far.
    pub fn undecided(&self) -> Vec<String> {
        self.devices.undecided()
    }

    /// Runs the scheduler's filters for the pod on one node, even if the node is closed.
    pub fn check_fit(&mut self, pod: &Arc<PodShape>, id: NodeId) -> FitResult {
        let rules = self.rules(pod);
        self.filter(&rules, id).map(drop)
    }

    /// Places the pod on an open node that it fits and whose id is at least `first`. Returns that
    /// node, or `None` if there is none.
    pub fn place(&mut self, pod: &Arc<PodShape>, first: NodeId) -> Option<NodeId> {
        let (rules, shape) = (self.rules(pod), Arc::as_ptr(pod).addr());
        let resume = self.cursors.get(&shape).map_or(first, |last| first.max(*last));
        let shortlist = (rules.affinity.shortlist(&self.neighbours))
            .or_else(|| rules.spread.shortlist(pod, &self.neighbours));
        let next = |from| match &shortlist {
            Some(shortlist) => shortlist.next(from, pod),
            None => self.room.next(from, pod),
        };
        let find = |mut from, before| {
            let roomy = std::iter::from_fn(|| next(from).inspect(|id| from = id + 1));
            let fit = |id| Some((id, self.filter(&rules, id).ok()?));
            roomy.take_while(|id| *id < before).find_map(fit)
        };
        let (id, allocations) = find(resume, self.next_id()).or_else(|| find(first, resume))?;
        self.cursors.insert(shape, id);
        for allocation in allocations {
            self.devices.push(allocation);
            self.journal.push(Change::Allocated);
        }
        self.force_place(pod, id);
        Some(id)
    }

    /// Places the pod on the node without running the filters or allocating devices.
    pub fn force_place(&mut self, pod: &Arc<PodShape>, id: NodeId) {
        self.nodes[id].push(pod.clone());
        self.journal.push(Change::Placed(id));
        self.index(id);
        if self.neighbours.state(id).has_pods() {
            self.count(pod, id, 1);
        }
    }

    /// Runs `trial`, and undoes its changes if it fails.
    pub fn attempt<T, E>(&mut self, trial: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let start = self.journal.len();
        trial(self).inspect_err(|_| self.rewind(start))
    }

    /// Runs `trial`, and always undoes its changes.
    pub fn dry_run<T>(&mut self, trial: impl FnOnce(&mut Self) -> T) -> T {
        let (start, cursors) = (self.journal.len(), std::mem::take(&mut self.cursors));
        let result = trial(self);
        self.rewind(start);
        self.cursors = cursors;
        result
    }

    /// Undoes every change from position `start` of the journal on.
    fn rewind(&mut self, start: usize) {
        for change in self.journal.split_off(start).into_iter().rev() {
            match change {
                Change::Added => {
                    self.enter_state(self.next_id() - 1, NodeState::Removed);
                    self.neighbours.pop_node();
                    self.nodes.pop();
                }
                Change::Placed(id) => {
                    let pod = self.nodes[id].pop();
                    if let Some(pod) = pod.filter(|_| self.neighbours.state(id).has_pods()) {
                        self.count(&pod, id, -1);
                    }
                    self.index(id);
                }
                Change::Allocated => self.devices.pop(),
                Change::StateChanged(id, before) => self.enter_state(id, before),
            }
        }
    }

    fn set_state(&mut self, id: NodeId, state: NodeState) {
        self.journal.push(Change::StateChanged(id, self.neighbours.state(id)));
        self.enter_state(id, state);
    }

    fn enter_state(&mut self, id: NodeId, state: NodeState) {
        let by = isize::from(state.has_pods()) - isize::from(self.neighbours.state(id).has_pods());
        self.neighbours.set_state(id, state);
        self.index(id);
        if by != 0 {
            self.devices.note_presence(&self.nodes[id], state.has_pods());
            for replicas in self.nodes[id].pods().to_vec().chunk_by(Arc::ptr_eq) {
                self.count(&replicas[0], id, by * replicas.len().cast_signed());
            }
        }
    }

    /// Updates the node's entries in the room indices.
    fn index(&mut self, id: NodeId) {
        let is_open = self.neighbours.state(id) == NodeState::Open;
        let room = if is_open { room_of(&self.nodes[id]) } else { CLOSED };
        self.room.set(id, room);
        self.neighbours.set_room(id, room);
    }

    /// Changes the number of pods of this shape on the node, as other pods' filters see it.
    fn count(&mut self, pod: &Arc<PodShape>, id: NodeId, by: isize) {
        self.neighbours.count(pod, id, by);
        for claim in self.context.storage.exclusive_claims(pod) {
            *self.exclusive_users.entry(claim).or_default() += by;
        }
    }

    fn rules(&mut self, pod: &Arc<PodShape>) -> Rc<Rules<'a>> {
        let (shape, repelling_terms) = (Arc::as_ptr(pod).addr(), self.neighbours.repelling_terms());
        if let Some(known) = self.rules.get(&shape).filter(|r| r.repelling_terms == repelling_terms)
        {
            return known.clone();
        }
        let storage = &self.context.storage;
        let rules = Rc::new(Rules {
            pod: pod.clone(),
            volumes: storage.claim_topologies(pod),
            exclusive_claims: storage.exclusive_claims(pod).collect(),
            attachments: Attachments::of(storage, [pod]),
            affinity: Affinity::new(pod, &mut self.neighbours, self.context),
            spread: Spread::new(pod, &mut self.neighbours),
            repelling_terms,
        });
        self.rules.insert(shape, rules.clone());
        rules
    }

    /// Runs the filters, and returns the devices that the pod's claims would get on the node.
    fn filter(&self, rules: &Rules<'a>, id: NodeId) -> Result<Vec<Allocation<'a>>, FilterFailure> {
        let (pod, node) = (&*rules.pod, self.node(id));
        node.check_fit(pod)?;
        let is_unused = |claim| self.exclusive_users.get(claim).is_none_or(|users| *users == 0);
        require(rules.exclusive_claims.iter().all(is_unused), FilterFailure::ClaimInUse)?;
        rules.volumes.iter().try_for_each(|volume| volume.check_fit(&node.shape))?;
        rules.attachments.check_fit(node, &self.context.storage)?;
        rules.spread.check_fit(pod, (id, &node.shape), &self.neighbours)?;
        rules.affinity.check_fit(id, &self.neighbours)?;
        self.devices.allocate(pod, id, node)
    }
}
