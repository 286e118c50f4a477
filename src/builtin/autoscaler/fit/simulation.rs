//! A cluster in which pods can be placed and nodes added or removed, and all of it taken back.

use std::{collections::HashMap, sync::Arc};

use super::{
    Machinery, Shape, SimulatedNode, Surroundings, Verdict, affinity::Neighbours, room::RoomIndex,
    spread::Spread, volumes::Reach,
};

/// Nodes are numbered from 0 in the order in which they were added.
pub type NodeId = usize;

pub struct Simulation<'a> {
    surroundings: &'a Surroundings,
    nodes: Vec<(SimulatedNode, Standing)>,
    room: RoomIndex,
    /// The pods that shun others are kept apart, since every pod has to heed them.
    shunning: Residents,
    tolerant: Residents,
    journal: Vec<Change>,
    /// Kept for as long as pods of one shape are asked about.
    focus: Option<Focus<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Open,
    /// It takes no pods, but those that it has still count.
    Closed,
    Removed,
}

/// By the shape's address: the shape, and the node of each of its pods.
type Residents = HashMap<usize, (Arc<Shape>, Vec<NodeId>)>;

enum Change {
    Added,
    Placed(NodeId),
    Stood(NodeId, Standing),
}

/// What the rest of the cluster means for pods of one shape.
struct Focus<'a> {
    pod: Arc<Shape>,
    volumes: Vec<Reach<'a>>,
    neighbours: Neighbours,
    spread: Spread,
    /// Where the last of them went. The nodes before it are unlikely to take the next.
    last: NodeId,
}

impl<'a> Simulation<'a> {
    pub fn new(surroundings: &'a Surroundings) -> Self {
        Self {
            surroundings,
            nodes: Vec::new(),
            room: RoomIndex::default(),
            shunning: Residents::new(),
            tolerant: Residents::new(),
            journal: Vec::new(),
            focus: None,
        }
    }

    /// The id that the next node will get.
    pub fn end(&self) -> NodeId {
        self.nodes.len()
    }

    pub fn node(&self, id: NodeId) -> &SimulatedNode {
        &self.nodes[id].0
    }

    pub fn add(&mut self, node: SimulatedNode) -> NodeId {
        let (id, pods) = (self.end(), node.pods().to_vec());
        if let Some(focus) = &mut self.focus {
            focus.spread.note_nodes(&focus.pod, [&*node.machinery].into_iter());
        }
        self.nodes.push((node, Standing::Open));
        self.journal.push(Change::Added);
        self.index(id);
        pods.iter().for_each(|pod| self.note_resident(pod, id));
        id
    }

    pub fn close(&mut self, id: NodeId) {
        self.stand(id, Standing::Closed);
    }

    /// Its pods go with it.
    pub fn remove(&mut self, id: NodeId) {
        self.stand(id, Standing::Removed);
        self.focus = None;
    }

    /// The scheduler's verdict, whether or not the node is open.
    pub fn admit(&mut self, pod: &Arc<Shape>, id: NodeId) -> Verdict {
        let focus = self.take_focus(pod);
        let verdict = focus.admit(self.node(id), self.surroundings);
        self.focus = Some(focus);
        verdict
    }

    /// Places the pod on an open node that it fits, from `first` on.
    pub fn place(&mut self, pod: &Arc<Shape>, first: NodeId) -> Option<NodeId> {
        let mut focus = self.take_focus(pod);
        let find = |from, before| {
            let roomy = std::iter::successors(self.room.next(from, pod), |previous| {
                self.room.next(previous + 1, pod)
            });
            let fits = |id: &NodeId| focus.admit(self.node(*id), self.surroundings).is_ok();
            roomy.take_while(|id| *id < before).find(fits)
        };
        let resume = focus.last.max(first);
        let found = find(resume, self.end()).or_else(|| find(first, resume));
        focus.last = found.unwrap_or(resume);
        self.focus = Some(focus);
        found.inspect(|id| self.force(pod, *id))
    }

    /// Places the pod without asking.
    pub fn force(&mut self, pod: &Arc<Shape>, id: NodeId) {
        self.nodes[id].0.push(pod.clone());
        self.journal.push(Change::Placed(id));
        self.index(id);
        self.note_resident(pod, id);
    }

    /// Runs `trial`, and takes its changes back unless it succeeds.
    pub fn attempt<T, E>(&mut self, trial: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let start = self.journal.len();
        trial(self).inspect_err(|_| self.rewind(start))
    }

    /// Runs `trial`, and takes its changes back.
    pub fn imagine<T>(&mut self, trial: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.journal.len();
        let result = trial(self);
        self.rewind(start);
        result
    }

    fn rewind(&mut self, start: usize) {
        self.focus = None;
        for change in self.journal.split_off(start).into_iter().rev() {
            match change {
                Change::Added => {
                    while self.unplace(self.end() - 1) {}
                    self.nodes.pop();
                    self.index(self.end());
                }
                Change::Placed(id) => {
                    self.unplace(id);
                    self.index(id);
                }
                Change::Stood(id, before) => {
                    self.nodes[id].1 = before;
                    self.index(id);
                }
            }
        }
    }

    /// Takes the node's newest pod off it, if it has one.
    fn unplace(&mut self, id: NodeId) -> bool {
        let pod = self.nodes[id].0.pop();
        pod.map(|pod| self.nodes_with(&pod).pop()).is_some()
    }

    fn stand(&mut self, id: NodeId, standing: Standing) {
        let before = std::mem::replace(&mut self.nodes[id].1, standing);
        self.journal.push(Change::Stood(id, before));
        self.index(id);
    }

    fn index(&mut self, id: NodeId) {
        let open = self.nodes.get(id).filter(|(_, standing)| *standing == Standing::Open);
        self.room.set(id, open.map(|(node, _)| node));
    }

    fn nodes_with(&mut self, pod: &Arc<Shape>) -> &mut Vec<NodeId> {
        let residents =
            if pod.anti_affinity.is_empty() { &mut self.tolerant } else { &mut self.shunning };
        &mut residents.entry(Arc::as_ptr(pod).addr()).or_insert_with(|| (pod.clone(), Vec::new())).1
    }

    fn note_resident(&mut self, pod: &Arc<Shape>, id: NodeId) {
        self.nodes_with(pod).push(id);
        if let Some(focus) = &mut self.focus {
            focus.note(pod, [&*self.nodes[id].0.machinery].into_iter(), self.surroundings);
        }
    }

    fn take_focus(&mut self, pod: &Arc<Shape>) -> Focus<'a> {
        let kept = self.focus.take().filter(|focus| Arc::ptr_eq(&focus.pod, pod));
        kept.unwrap_or_else(|| self.survey(pod))
    }

    fn survey(&self, pod: &Arc<Shape>) -> Focus<'a> {
        let mut focus = Focus {
            pod: pod.clone(),
            volumes: self.surroundings.storage.reaches(pod),
            neighbours: Neighbours::default(),
            spread: Spread::new(pod),
            last: 0,
        };
        let present = |id: NodeId| {
            let (node, standing) = &self.nodes[id];
            (*standing != Standing::Removed).then_some(&*node.machinery)
        };
        focus.spread.note_nodes(pod, (0..self.end()).filter_map(present));
        let heeds_all = pod.depends_on_other_pods() || !pod.anti_affinity.is_empty();
        let tolerant = heeds_all.then(|| self.tolerant.values()).into_iter().flatten();
        for (other, nodes) in self.shunning.values().chain(tolerant) {
            focus.note(other, nodes.iter().copied().filter_map(present), self.surroundings);
        }
        focus
    }
}

impl Focus<'_> {
    fn note<'n>(
        &mut self,
        other: &Shape,
        nodes: impl Iterator<Item = &'n Machinery> + Clone,
        surroundings: &Surroundings,
    ) {
        self.neighbours.note(&self.pod, other, nodes.clone(), surroundings);
        self.spread.note_pods(&self.pod, other, nodes);
    }

    fn admit(&self, node: &SimulatedNode, surroundings: &Surroundings) -> Verdict {
        node.admit(&self.pod)?;
        self.volumes.iter().try_for_each(|volume| volume.admit(&node.machinery))?;
        self.spread.admit(&self.pod, &node.machinery)?;
        self.neighbours.admit(&self.pod, &node.machinery, surroundings)
    }
}
