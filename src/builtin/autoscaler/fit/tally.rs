//! The number of certain pods in each domain of a topology.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    NodeId, PodShape,
    topology::{DomainId, Topology},
};

/// The most domains that are quicker to search one by one than to find among all nodes with room.
const FEW_DOMAINS: usize = 64;

#[derive(Default)]
pub struct Tally {
    /// The count of each domain that has a pod.
    by_domain: BTreeMap<DomainId, usize>,
    /// How many of those domains have each count, so that the minimum is quick to find.
    by_count: BTreeMap<usize, usize>,
    /// The domains below `surveyed` that have no pod.
    vacant: BTreeSet<DomainId>,
    /// The domains are surveyed only once most have a pod, so that a small workload in a large
    /// cluster costs little.
    surveyed: DomainId,
}

impl Tally {
    /// Changes the count of the node's domain.
    pub fn change(&mut self, topology: &Topology, node: NodeId, by: isize) {
        let Some(domain) = topology.domain_of(node) else { return };
        let before = self.by_domain.remove(&domain).unwrap_or(0);
        if let Some(domains @ 2..) = self.by_count.remove(&before) {
            self.by_count.insert(before, domains - 1);
        }
        let after = before.saturating_add_signed(by);
        if after > 0 {
            self.by_domain.insert(domain, after);
            *self.by_count.entry(after).or_default() += 1;
            self.vacant.remove(&domain);
        } else if domain < self.surveyed {
            self.vacant.insert(domain);
        }
        if 2 * self.by_domain.len() > topology.next_domain() {
            let new = self.surveyed..topology.next_domain();
            self.vacant.extend(new.filter(|domain| !self.by_domain.contains_key(domain)));
            self.surveyed = topology.next_domain();
        }
    }
}

/// A tally together with its topology.
#[derive(Clone, Copy)]
pub struct Counts<'a> {
    pub tally: &'a Tally,
    pub topology: &'a Topology,
}

impl<'a> Counts<'a> {
    pub fn is_empty(self) -> bool {
        self.tally.by_domain.is_empty()
    }

    pub fn of(self, domain: Option<DomainId>) -> usize {
        domain.and_then(|domain| self.tally.by_domain.get(&domain)).copied().unwrap_or(0)
    }

    /// Whether the node's domain has a pod.
    pub fn is_near(self, node: NodeId) -> bool {
        self.of(self.topology.domain_of(node)) > 0
    }

    /// The fewest pods in any domain, or 0 if there are fewer domains than `min_domains`.
    pub fn least(self, min_domains: usize) -> usize {
        let domains = self.topology.inhabited();
        let is_everywhere = domains >= min_domains && self.tally.by_domain.len() == domains;
        self.tally.by_count.keys().next().filter(|_| is_everywhere).copied().unwrap_or(0)
    }

    /// The domains that have a pod, if they are few.
    pub fn few_near(self) -> Option<Shortlist<'a>> {
        let domains = self.tally.by_domain.keys();
        (domains.len() <= FEW_DOMAINS).then(|| self.shortlist(domains.copied()))
    }

    /// The domains that have no pod, if they are few, and the nodes that are in no domain.
    pub fn few_apart(self) -> Option<Shortlist<'a>> {
        let Tally { by_domain, vacant, surveyed, .. } = self.tally;
        (self.topology.inhabited() <= by_domain.len() + FEW_DOMAINS).then(|| {
            let unsurveyed = *surveyed..self.topology.next_domain();
            let unsurveyed = unsurveyed.filter(|domain| !by_domain.contains_key(domain));
            let mut shortlist = self.shortlist(vacant.iter().copied().chain(unsurveyed));
            shortlist.domains.push(None);
            shortlist
        })
    }

    /// The domains that have fewer than `most` pods, if the topology has few domains.
    pub fn few_below(self, most: usize) -> Option<Shortlist<'a>> {
        let all = 0..self.topology.next_domain();
        (all.len() <= FEW_DOMAINS)
            .then(|| self.shortlist(all.filter(|domain| self.of(Some(*domain)) < most)))
    }

    fn shortlist(self, domains: impl Iterator<Item = DomainId>) -> Shortlist<'a> {
        let domains = domains.filter(|domain| self.topology.is_inhabited(*domain));
        Shortlist { topology: self.topology, domains: domains.map(Some).collect() }
    }
}

/// The only domains in which a rule lets a pod run. `None` stands for the nodes that are in no
/// domain.
pub struct Shortlist<'a> {
    topology: &'a Topology,
    domains: Vec<Option<DomainId>>,
}

impl Shortlist<'_> {
    /// The first of their nodes at or after `from` that may have room for the pod.
    pub fn next(&self, from: NodeId, pod: &PodShape) -> Option<NodeId> {
        self.domains.iter().filter_map(|domain| self.topology.next_roomy(*domain, from, pod)).min()
    }
}
