//! Turning changes to NodePools and NodeClaims into facts about groups.
//!
//! A pool has no desired size. Its size is the number of its claims that are not being deleted.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Node;
use kube::{ResourceExt, api::DynamicObject};
use serde::de::DeserializeOwned;

use super::{PROVIDER, ledger::SharedLedger, starting::is_starting};
use crate::{
    k8s::{
        crds::karpenter::{IN_SERVICE, INITIALIZED, NodeClaim, NodePool, TERMINATION_FINALIZER},
        node::NodeExt,
        object::Object,
        quantity::Resources,
        reflector::Update,
    },
    record::{BoundsOrigin, Change, GroupFact, GroupMachine},
    wire::kwok,
};

/// Remembers the pools and the claims, since a size is a count.
#[derive(Default)]
pub struct Translator {
    ledger: SharedLedger,
    /// The `limits.nodes` of each pool that exists, keyed by its name.
    pools: HashMap<String, Option<u32>>,
    /// The other limits that were last reported of each pool, keyed by its name.
    limits: HashMap<String, Resources>,
    /// Each claim as it was last seen, keyed by its uid.
    claims: HashMap<String, Claim>,
    /// The claims that are not initialised, keyed by provider id.
    awaited: HashMap<String, NodeClaim>,
    /// The nodes, keyed by provider id.
    nodes: HashMap<String, Arc<Node>>,
}

/// What the facts say of a claim.
#[derive(Clone, PartialEq)]
struct Claim {
    machine: GroupMachine,
    is_deleting: bool,
    is_starting: bool,
    /// Whether the claim is to go as soon as its successor is ready.
    is_being_replaced: bool,
    /// Whether the claim took its pool beyond its limit, and the pool has stayed there. Such a claim
    /// earns no successor of its own, or the pool could grow without end.
    is_surplus: bool,
}

/// What a pool's claims add up to, leaving out those that are being deleted.
#[derive(Clone, Copy, Default)]
struct Counts {
    size: u32,
    being_replaced: u32,
    is_any_starting: bool,
}

/// A pool's limits on resources, less the overhead that the kwok provider adds to the next node.
fn resource_limits(pool: &NodePool) -> Resources {
    let overhead = kwok::overhead();
    let limits = pool.limits().filter(|(name, _)| *name != "nodes");
    limits.map(|(name, most)| (name, most - overhead.get(name))).collect()
}

impl Translator {
    pub fn new(ledger: SharedLedger) -> Self {
        Self { ledger, ..Self::default() }
    }

    pub fn translate(&mut self, change: &Change) -> Vec<Change> {
        let facts = match change {
            Change::Object { kind, update } if kind.is::<NodePool>() => {
                parse(&update.object).map(|pool| self.of_pool(&pool, update.deleted))
            }
            Change::Object { kind, update } if kind.is::<NodeClaim>() => {
                parse(&update.object).map(|claim| self.of_claim(&claim, update.deleted))
            }
            Change::Node(update) => self.of_node(update),
            _ => None,
        };
        let facts = facts.into_iter().flatten().filter(|(_, facts)| !facts.is_empty());
        facts.map(|(name, facts)| Change::Group { name, facts }).collect()
    }

    fn of_pool(&mut self, pool: &NodePool, is_deleted: bool) -> Vec<(String, Vec<GroupFact>)> {
        let (name, max) = (pool.name().to_owned(), pool.max_size().filter(|_| !is_deleted));
        let (before, mut facts) = (self.pools.insert(name.clone(), max), Vec::new());
        if is_deleted {
            self.pools.remove(&name);
            facts.push(GroupFact::Deleted);
        } else if before.is_none() {
            facts.push(size_fact(&name, self.counts(&name).size));
        }
        let limits = resource_limits(pool);
        if self.limits.insert(name.clone(), limits.clone()).unwrap_or_default() != limits {
            facts.push(GroupFact::Limits(limits));
        }
        if before.flatten() != max {
            let bounds = max.map(|max| (0, max));
            facts.push(GroupFact::Bounds { origin: BoundsOrigin::Annotation, bounds });
        }
        vec![(name, facts)]
    }

    /// A change to a node can end its claim's start.
    fn of_node(&mut self, update: &Update<Node>) -> Option<Vec<(String, Vec<GroupFact>)>> {
        let id = update.object.provider_id()?;
        match update.deleted {
            true => self.nodes.remove(id),
            false => self.nodes.insert(id.to_owned(), update.object.clone()),
        };
        let claim = self.awaited.remove(id)?;
        Some(self.of_claim(&claim, false))
    }

    fn of_claim(&mut self, claim: &NodeClaim, is_deleted: bool) -> Vec<(String, Vec<GroupFact>)> {
        if let Some(id) = claim.provider_id() {
            match is_deleted || claim.holds(INITIALIZED).is_some() {
                true => self.awaited.remove(id),
                false => self.awaited.insert(id.to_owned(), claim.clone()),
            };
        }
        let node = claim.provider_id().and_then(|id| self.nodes.get(id)).map(Arc::as_ref);
        let old = self.claims.get(claim.id()).cloned();
        let new = Claim {
            is_surplus: old.as_ref().is_none_or(|old| old.is_surplus),
            ..summary(claim, node)
        };
        // A claim whose label changes leaves one pool for another.
        let pools: HashSet<_> =
            old.iter().chain([&new]).map(|it| it.machine.group_id.clone()).collect();
        let before: Vec<_> = pools.into_iter().map(|pool| (self.counts(&pool), pool)).collect();
        match is_deleted {
            true => self.claims.remove(claim.id()),
            false => self.claims.insert(claim.id().to_owned(), new.clone()),
        };
        let max = self.pools.get(claim.pool()).copied().flatten();
        if max.is_none_or(|max| self.counts(claim.pool()).size <= max) {
            let own = self.claims.values_mut().filter(|it| it.machine.group_id == claim.pool());
            own.for_each(|it| it.is_surplus = false);
        }
        // The cloud itself deletes the claim of a lost server, which nobody has asked to remove.
        let is_removed = (is_deleted || new.is_deleting)
            && old.as_ref().is_some_and(|old| !old.is_deleting)
            && !self.ledger.lock().lost.contains(claim.id());
        let facts_of = |(before, pool): (Counts, String)| {
            let (is_own, after, mut facts) = (pool == claim.pool(), self.counts(&pool), Vec::new());
            if after.being_replaced != before.being_replaced {
                facts.push(GroupFact::Replacing(after.being_replaced));
            }
            if after.size != before.size && self.pools.contains_key(&pool) {
                facts.push(size_fact(&pool, after.size));
            }
            if after.is_any_starting != before.is_any_starting {
                facts.push(GroupFact::Starting(after.is_any_starting));
            }
            if !is_own && !is_deleted {
                facts.extend(GroupFact::taken_out(&new.machine, &pool));
            }
            if is_own && is_removed {
                facts.push(GroupFact::Removal {
                    description: format!("NodeClaim {} was deleted", claim.name()),
                    provider_id: new.machine.provider_id.clone(),
                    drains: !is_deleted
                        && claim.finalizers().iter().any(|it| it == TERMINATION_FINALIZER),
                });
            }
            if is_deleted || !is_own {
                facts.push(GroupFact::MachineGone(claim.name().to_owned()));
            } else if old.as_ref().is_none_or(|old| old.machine != new.machine) {
                facts.push(GroupFact::Machine(new.machine.clone()));
            }
            (pool, facts)
        };
        before.into_iter().map(facts_of).collect()
    }

    fn counts(&self, pool: &str) -> Counts {
        let own = self.claims.values().filter(|it| it.machine.group_id == pool && !it.is_deleting);
        own.fold(Counts::default(), |sum, it| Counts {
            size: sum.size + 1,
            being_replaced: sum.being_replaced + u32::from(it.is_being_replaced && !it.is_surplus),
            is_any_starting: sum.is_any_starting || it.is_starting,
        })
    }
}

fn parse<K: DeserializeOwned + kube::Resource>(object: &DynamicObject) -> Option<K> {
    object.clone().try_parse().ok()
}

fn size_fact(pool: &str, size: u32) -> GroupFact {
    GroupFact::Size { size, id: pool.to_owned(), provider: PROVIDER.0.name, is_addressable: true }
}

fn summary(claim: &NodeClaim, node: Option<&Node>) -> Claim {
    let reached = IN_SERVICE.into_iter().rfind(|kind| claim.holds(kind).is_some());
    let state = if claim.is_deleting() { "Deleting" } else { reached.unwrap_or("Pending") };
    Claim {
        machine: GroupMachine {
            name: claim.name().to_owned(),
            group_id: claim.pool().to_owned(),
            label: format!("NodeClaim {}", claim.name()),
            provider_id: claim.provider_id().map(str::to_owned),
            state: Some(state.to_owned()),
        },
        is_deleting: claim.is_deleting(),
        is_starting: is_starting(claim, node),
        is_being_replaced: claim.holds("DisruptionReason").is_some_and(|it| it.reason != "Empty"),
        is_surplus: false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn claim(name: &str, mut more: Value) -> NodeClaim {
        more["metadata"]["name"] = json!(name);
        more["metadata"]["uid"] = json!(name);
        more["metadata"]["labels"] = json!({"karpenter.sh/nodepool": "a"});
        more["spec"] = json!({});
        serde_json::from_value(more).unwrap()
    }

    fn with_one_claim() -> Translator {
        let mut translator = Translator::default();
        translator.of_claim(&claim("x", json!({})), false);
        let pool = json!({"metadata": {"name": "a"}, "spec": {"limits": {"nodes": "1k"}}});
        let facts = translator.of_pool(&serde_json::from_value(pool).unwrap(), false).remove(0).1;
        let bounds =
            GroupFact::Bounds { origin: BoundsOrigin::Annotation, bounds: Some((0, 1000)) };
        assert_eq!(facts, [size_fact("a", 1), bounds]);
        translator
    }

    #[test]
    fn a_claim_leaves_the_size_when_its_deletion_begins_and_is_drained_only_if_it_is_held() {
        let held = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": [TERMINATION_FINALIZER]}});
        for (more, is_deleted) in [(held, false), (json!({}), true)] {
            let (mut translator, going) = (with_one_claim(), claim("x", more));
            let facts = translator.of_claim(&going, is_deleted).remove(0).1;
            assert_eq!(facts[..2], [size_fact("a", 0), GroupFact::Starting(false)]);
            assert!(matches!(facts[2], GroupFact::Removal { drains, .. } if drains != is_deleted));
            let last = translator.of_claim(&going, true).remove(0).1;
            assert_eq!(last, [GroupFact::MachineGone("x".into())]);
        }
    }

    #[test]
    fn the_claim_of_a_lost_server_is_not_removed_by_anybody() {
        let mut translator = with_one_claim();
        translator.ledger.lock().lost.insert("x".into());
        let facts = translator.of_claim(&claim("x", json!({})), true).remove(0).1;
        assert_eq!(
            facts,
            [size_fact("a", 0), GroupFact::Starting(false), GroupFact::MachineGone("x".into())]
        );
    }

    #[test]
    fn a_successor_beyond_the_limit_earns_none_until_its_predecessor_has_gone() {
        let mut translator = with_one_claim();
        translator.pools.insert("a".into(), Some(1));
        let condition = json!({"type": "DisruptionReason", "status": "True", "reason": "Drifted"});
        let marked = |name| claim(name, json!({"status": {"conditions": [condition]}}));
        for claim in [marked("x"), claim("y", json!({})), marked("y")] {
            translator.of_claim(&claim, false);
        }
        assert!(matches!(translator.counts("a"), Counts { size: 2, being_replaced: 1, .. }));
        translator.of_claim(&marked("x"), true);
        assert!(matches!(translator.counts("a"), Counts { size: 1, being_replaced: 1, .. }));
    }

    #[test]
    fn an_empty_node_is_not_replaced() {
        for (reason, expected) in [("Empty", vec![]), ("Drifted", vec![GroupFact::Replacing(1)])] {
            let condition = json!({"type": "DisruptionReason", "status": "True", "reason": reason});
            let marked = claim("x", json!({"status": {"conditions": [condition]}}));
            assert_eq!(with_one_claim().of_claim(&marked, false).remove(0).1, expected);
        }
    }
}
