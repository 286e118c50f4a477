//! An index that finds the next node with enough free CPU and memory, without visiting full nodes.

use super::{PodShape, SimulatedNode};
use crate::k8s::quantity::Amount;

/// Amounts of CPU and memory, in the order of `RESOURCES`.
pub type Room = [Amount; 2];
const RESOURCES: [&str; 2] = ["cpu", "memory"];
/// The room of a node that takes no pods. It is negative, so even a pod with no requests fails.
pub const CLOSED: Room = [Amount::whole(-1); 2];

/// The node's free CPU and memory.
pub fn room_of(node: &SimulatedNode) -> Room {
    if node.free("pods") <= Amount::ZERO {
        return CLOSED;
    }
    // An overcommitted node still takes a pod that asks for nothing.
    RESOURCES.map(|name| node.free(name).max(Amount::ZERO))
}

/// A segment tree in an array, with its root at index 1. Each leaf holds one node's free CPU and
/// memory, and each branch holds the maximum of each among the leaves below it.
#[derive(Default)]
pub struct RoomIndex(Vec<Room>);

impl RoomIndex {
    /// Updates the free room of the node at `index`.
    pub fn set(&mut self, index: usize, room: Room) {
        if index >= self.leaves() {
            self.grow(index + 1);
        }
        let mut place = self.leaves() + index;
        self.0[place] = room;
        while place > 1 {
            place /= 2;
            self.update_branch(place);
        }
    }

    /// The first node at or after `from` that may have room for the pod.
    pub fn next(&self, from: usize, pod: &PodShape) -> Option<usize> {
        let wanted = RESOURCES.map(|name| pod.requests.get(name));
        self.search(1, 0..self.leaves(), from, wanted)
    }

    /// Searches the subtree at `place`, which covers the nodes in `span`.
    fn search(
        &self,
        place: usize,
        span: std::ops::Range<usize>,
        from: usize,
        wanted: Room,
    ) -> Option<usize> {
        if span.end <= from || self.0[place].iter().zip(wanted).any(|(free, want)| *free < want) {
            return None;
        }
        if span.len() == 1 {
            return Some(span.start);
        }
        let middle = span.start + span.len() / 2;
        self.search(2 * place, span.start..middle, from, wanted)
            .or_else(|| self.search(2 * place + 1, middle..span.end, from, wanted))
    }

    fn leaves(&self) -> usize {
        self.0.len() / 2
    }

    fn grow(&mut self, nodes: usize) {
        let (old, leaves) = (self.0.split_off(self.leaves()), nodes.next_power_of_two());
        self.0 = vec![CLOSED; 2 * leaves];
        self.0[leaves..][..old.len()].copy_from_slice(&old);
        (1..leaves).rev().for_each(|place| self.update_branch(place));
    }

    /// Recomputes a branch as the maximum of its two children.
    fn update_branch(&mut self, place: usize) {
        let (left, right) = (self.0[2 * place], self.0[2 * place + 1]);
        self.0[place] = [left[0].max(right[0]), left[1].max(right[1])];
    }
}
