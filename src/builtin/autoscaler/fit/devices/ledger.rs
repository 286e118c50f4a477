//! The claims that a simulation has allocated, on top of those of the real cluster.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
};

use super::{
    ClaimInfo, Devices,
    search::{self, Offer},
};
use crate::builtin::autoscaler::fit::{FilterFailure, NodeId, PodShape, SimulatedNode, require};

/// A device, as its node and its index in that node's inventory. A shared device has no node.
type Slot = (Option<NodeId>, usize);

/// The devices that the simulation gives to one claim.
pub struct Allocation<'a> {
    claim: &'a ClaimInfo,
    /// Each device, with whether the claim keeps others from having it.
    slots: Vec<(Slot, bool)>,
    /// The name of the node, if any of the devices is the node's own.
    home: Option<String>,
}

pub struct Ledger<'a> {
    devices: &'a Devices,
    /// The allocations, oldest first.
    made: Vec<Allocation<'a>>,
    /// The indices in `made` of each claim's allocations, keyed by the claim's address.
    by_claim: HashMap<usize, Vec<usize>>,
    taken: HashSet<Slot>,
    /// The names of the nodes whose pods have left. A claim on their devices is free again, since
    /// all of its pods were there.
    vacated: HashSet<String>,
    /// The reason of each [`FilterFailure::Undecided`] so far.
    undecided: RefCell<BTreeSet<String>>,
}

fn address(claim: &ClaimInfo) -> usize {
    std::ptr::from_ref(claim).addr()
}

impl<'a> Ledger<'a> {
    pub fn new(devices: &'a Devices) -> Self {
        let (by_claim, taken, vacated, undecided) = Default::default();
        Self { devices, made: Vec::new(), by_claim, taken, vacated, undecided }
    }

    pub fn undecided(&self) -> Vec<String> {
        self.undecided.borrow().iter().cloned().collect()
    }

    pub fn push(&mut self, allocation: Allocation<'a>) {
        self.taken.extend(allocation.held());
        self.by_claim.entry(address(allocation.claim)).or_default().push(self.made.len());
        self.made.push(allocation);
    }

    /// Undoes the newest allocation.
    pub fn pop(&mut self) {
        let Some(allocation) = self.made.pop() else { return };
        allocation.held().for_each(|slot| _ = self.taken.remove(&slot));
        self.by_claim.entry(address(allocation.claim)).or_default().pop();
    }

    /// Records whether the node's pods count.
    pub fn note_presence(&mut self, node: &SimulatedNode, has_pods: bool) {
        if has_pods {
            self.vacated.remove(&node.shape.name);
        } else if !node.equipment.devices.is_empty() {
            self.vacated.insert(node.shape.name.clone());
        }
    }

    /// The allocated share of the node's fullest pool. `None` if the node has no devices.
    pub fn utilization(&self, id: NodeId, node: &SimulatedNode) -> Option<f64> {
        let mut indices = 0..;
        let shares = node.equipment.devices.by_pool().map(|pool| {
            let numbered = pool.iter().zip(&mut indices);
            let used = numbered.filter(|((_, is_held), index)| {
                *is_held || self.taken.contains(&(Some(id), *index))
            });
            used.count() as f64 / pool.len() as f64
        });
        shares.reduce(f64::max)
    }

    /// Finds devices on the node for those of the pod's claims that have none.
    pub fn allocate(
        &self,
        pod: &PodShape,
        id: NodeId,
        node: &SimulatedNode,
    ) -> Result<Vec<Allocation<'a>>, FilterFailure> {
        let mut open = Vec::<&'a ClaimInfo>::new();
        for claim in self.devices.claims_of(pod) {
            let claim = claim.ok_or(FilterFailure::MissingDeviceClaim)?;
            match self.reaches(claim, node) {
                Some(reaches) => require(reaches, FilterFailure::DevicesElsewhere)?,
                None if open.iter().any(|known| std::ptr::eq(*known, claim)) => {}
                None => open.push(claim),
            }
        }
        if open.is_empty() {
            return Ok(Vec::new());
        }

        let (mut slots, mut offers) = (Vec::new(), Vec::new());
        for (owner, inventory) in
            [(Some(id), &node.equipment.devices), (None, &self.devices.shared)]
        {
            let all = inventory.0.iter().enumerate();
            for (index, (device, is_held)) in all.filter(|(_, (it, _))| it.reaches(&node.shape)) {
                let is_free = !is_held && !self.taken.contains(&(owner, index));
                slots.push((owner, index));
                offers.push(Offer { device, is_free });
            }
        }
        let picks = search::pick(self.devices, &open, &offers).inspect_err(|failure| {
            if let FilterFailure::Undecided(why) = failure {
                self.undecided.borrow_mut().insert(why.clone());
            }
        })?;
        let allocations = open.into_iter().enumerate().map(|(index, claim)| {
            let own = picks.iter().filter(|pick| pick.claim == index);
            let slots: Vec<_> = own.map(|pick| (slots[pick.offer], !pick.is_admin)).collect();
            let is_local = slots.iter().any(|((owner, _), _)| owner.is_some());
            Allocation { claim, slots, home: is_local.then(|| node.shape.name.clone()) }
        });
        Ok(allocations.collect())
    }

    /// Whether the node can use the claim's devices. `None` if the claim has yet to get any.
    fn reaches(&self, claim: &ClaimInfo, node: &SimulatedNode) -> Option<bool> {
        let shape = &node.shape;
        if let Some(index) = self.by_claim.get(&address(claim)).and_then(|all| all.last()) {
            let Allocation { slots, home, .. } = &self.made[*index];
            let reaches =
                |((_, index), _): &(Slot, bool)| self.devices.shared.0[*index].0.reaches(shape);
            return match home {
                Some(home) => (!self.vacated.contains(home)).then(|| *home == shape.name),
                None => Some(slots.iter().all(reaches)),
            };
        }
        let Some(nodes) = &claim.grant.as_ref()?.nodes else { return Some(true) };
        let is_released = nodes.only_node().is_some_and(|home| self.vacated.contains(home));
        (!is_released).then(|| nodes.matches(&shape.name, &shape.labels))
    }
}

impl Allocation<'_> {
    fn held(&self) -> impl Iterator<Item = Slot> {
        self.slots.iter().filter(|(_, is_held)| *is_held).map(|(slot, _)| *slot)
    }
}
