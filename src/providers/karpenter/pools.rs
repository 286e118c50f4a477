//! Keeping each NodePool and its class in step with what the scenario says of the group.

use std::{collections::HashMap, sync::Arc};

use k8s_openapi::api::core::v1::NodeSelectorRequirement;
use serde_json::{Value, json};

use super::{
    Watches,
    catalog::ON_DEMAND,
    ledger::SharedLedger,
    objects::{KUBELETS_REGISTER, whole_seconds},
};
use crate::{
    k8s::{
        client::{KubeError, Target, unless_stale},
        crds::karpenter::{
            CAPACITY_TYPE_LABEL, INITIALIZED, NodeClaim, NodePool, Template, condition,
        },
        object::Object,
    },
    record::Abort,
    sim::{Context, Launch, Launches, Simulator, SimulatorError},
    time::Alarm,
};

const LAUNCH_ERROR: &str = "the cloud cannot launch instances of this class";

pub struct PoolKeeper {
    pub context: Context,
    pub watches: Watches,
    pub ledger: SharedLedger,
    pub launches: Launches,
    /// The budget that was last written for each pool's minimum, keyed by the pool's uid.
    pub minimum_budgets: HashMap<String, Option<Value>>,
}

impl Simulator for PoolKeeper {
    async fn pass(&mut self, _: &mut Alarm) -> Result<(), SimulatorError> {
        let claims = self.watches.claims.all();
        for pool in self.watches.pools.all().iter().filter(|pool| !pool.is_deleting()) {
            if let Some(why) = self.mistake_in(pool) {
                self.context
                    .record
                    .abort(Abort::Invalid(format!("NodePool \"{}\" {why}", pool.name())));
            }
            unless_stale(self.keep_minimum(pool, &claims).await)?;
            unless_stale(self.set_unneeded_time(pool).await)?;
            unless_stale(self.set_class_readiness(pool).await)?;
        }
        Ok(())
    }
}

impl PoolKeeper {
    /// Why the cloud could not serve the pool, for which no autoscaler is to blame.
    fn mistake_in(&self, pool: &NodePool) -> Option<&'static str> {
        if self.ledger.lock().catalog.is_empty() {
            return Some("has no instance type to launch; put `instance types:` before this step");
        }
        // Karpenter buys a replacement as spot capacity whenever it may.
        let Template { metadata, spec } = &pool.spec.template;
        let rules_out_spot = |it: &NodeSelectorRequirement| {
            let names_spot = it.values.iter().flatten().any(|value| value == "spot");
            it.key == CAPACITY_TYPE_LABEL && it.operator == if names_spot { "NotIn" } else { "In" }
        };
        let is_on_demand = spec.requirements.iter().any(rules_out_spot)
            || metadata.labels.get(CAPACITY_TYPE_LABEL).is_some_and(|value| value == ON_DEMAND);
        (!is_on_demand).then_some(
            "allows spot capacity, and none is sold; give it the requirement \
             {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}",
        )
    }

    /// Keeps a disruption budget on the pool that lets only the nodes above its minimum be
    /// consolidated. The autoscaler still chooses which of them go, and when.
    async fn keep_minimum(
        &mut self,
        pool: &NodePool,
        claims: &[Arc<NodeClaim>],
    ) -> Result<(), KubeError> {
        // These are the nodes that Karpenter counts, and takes those that are going from a budget.
        let counted = claims.iter().filter(|claim| {
            claim.pool() == pool.name()
                && claim.holds(INITIALIZED).is_some()
                && claim.holds("InstanceTerminating").is_none()
        });
        let wanted = minimum_budget(counted.count(), pool.min_size());
        let earlier = self.minimum_budgets.entry(pool.id().to_owned()).or_default();
        let budgets =
            with_replaced(&pool.spec.disruption.budgets, earlier.as_ref(), wanted.as_ref());
        if budgets != pool.spec.disruption.budgets {
            self.context
                .kube
                .optimistic_patch(pool, json!({"spec": {"disruption": {"budgets": budgets}}}))
                .await?;
        }
        *earlier = wanted;
        Ok(())
    }

    /// Writes the scenario's unneeded time into a pool once, so that a later patch stands.
    async fn set_unneeded_time(&self, pool: &NodePool) -> Result<(), KubeError> {
        let time = {
            let mut ledger = self.ledger.lock();
            ledger.unneeded_time.filter(|_| ledger.timed_pools.insert(pool.id().to_owned()))
        };
        let Some(time) = time else { return Ok(()) };
        let after = whole_seconds(time / self.context.clock.pace().scale());
        let patch = json!({"spec": {"disruption": {"consolidateAfter": after}}});
        self.context.kube.merge(&Target::of(pool), patch).await.map(drop)
    }

    /// Makes the class unready while the pool's launches are to fail. The kwok provider knows no
    /// other way for a launch to go wrong.
    async fn set_class_readiness(&self, pool: &NodePool) -> Result<(), KubeError> {
        let launch = self.launches.of(pool.name());
        let Some(class) =
            self.watches.classes.get("", &pool.spec.template.spec.node_class_ref.name)
        else {
            return Ok(());
        };
        if class.spec.node_registration_delay.as_deref() != Some(KUBELETS_REGISTER) {
            if launch != Launch::default() {
                self.context.record.abort(Abort::Invalid(format!(
                    "the autoscaler itself makes the nodes of NodePool \"{}\", after its class's `nodeRegistrationDelay`; set that, or make the pool with a table",
                    pool.name()
                )));
            }
            return Ok(());
        }
        let problem = (launch == Launch::Fails).then_some(LAUNCH_ERROR);
        let is_ours =
            class.name() == pool.name() && class.obstacle().is_none_or(|it| it == LAUNCH_ERROR);
        if is_ours && class.obstacle() != problem {
            let ready = condition("Ready", problem, self.context.clock.timestamp());
            self.context
                .kube
                .merge_status(&Target::of(&*class), json!({"conditions": [ready]}))
                .await?;
        }
        Ok(())
    }
}

fn minimum_budget(nodes: usize, min: u32) -> Option<Value> {
    let spare = nodes.saturating_sub(min as usize);
    (min > 0).then(|| json!({"nodes": spare.to_string(), "reasons": ["Empty", "Underutilized"]}))
}

/// The budgets with `new` in place of one `old`. All others are the scenario's own, and stay.
fn with_replaced(budgets: &[Value], old: Option<&Value>, new: Option<&Value>) -> Vec<Value> {
    let mut budgets = budgets.to_vec();
    if let Some(place) = budgets.iter().rposition(|budget| Some(budget) == old) {
        budgets.remove(place);
    }
    budgets.extend(new.cloned());
    budgets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_for_a_minimum_follows_the_size_and_leaves_other_budgets_alone() {
        let (own, old, new) = (json!({"nodes": "1"}), minimum_budget(3, 1), minimum_budget(1, 2));
        assert_eq!([&old, &new].map(|it| it.as_ref().unwrap()["nodes"].clone()), ["2", "0"]);
        let (old, new) = (old.unwrap(), new.unwrap());
        let both = [own.clone(), old.clone()];
        assert_eq!(with_replaced(&both, Some(&old), Some(&new)), [own.clone(), new.clone()]);
        assert_eq!(with_replaced(&both[..1], Some(&old), Some(&new)), [own.clone(), new]);
        assert_eq!(with_replaced(&both, Some(&old), minimum_budget(3, 0).as_ref()), [own]);
    }
}
