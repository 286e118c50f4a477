//! The provider for Karpenter's API, where each NodePool is a node group of its first instance
//! type. The autoscaler makes and launches the NodeClaims itself, and registers their nodes.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::Node;
use kube::api::DeleteParams;
use serde_json::{Map, json};

use super::{ProviderError, advertised};
use crate::{
    builtin::{
        Environment, Log,
        autoscaler::group::{Group, Instance, InstanceState},
    },
    k8s::{
        client::{Kube, KubeError, Target, unless_stale},
        crds::karpenter::{
            IN_SERVICE, INITIALIZED, JOINED_LABELS, LAUNCHED, NodeClaim, NodeClass, NodePool,
            POOL_LABEL, UNREGISTERED_TAINT, condition,
        },
        names::label,
        node::NodeExt,
        object::{Labels, Object, labels},
        quantity::Resources,
        reflector::Reflector,
    },
    time::Clock,
    wire::kwok::{self, InstanceType, PROVIDER_ID_PREFIX},
};

pub struct Karpenter {
    kube: Kube,
    clock: Clock,
    log: Log,
    types: Vec<InstanceType>,
    pools: Reflector<NodePool>,
    claims: Reflector<NodeClaim>,
    classes: Reflector<NodeClass>,
    /// The pool of each claim that was launched here and has no node yet, keyed by the claim's name.
    /// Such a claim vanishes if its server is lost, which would look like a finished scale-up.
    awaited: BTreeMap<String, String>,
}

impl Karpenter {
    /// `types` is the text of a file of the kwok provider's instance types.
    pub async fn start(env: &Environment, types: Option<String>) -> Result<Self, ProviderError> {
        let types = types.ok_or(ProviderError::Configuration(
            "the karpenter provider needs the variable KWOK_INSTANCE_TYPES, with the instance types as JSON",
        ))?;
        let types = serde_json::from_str(&types).map_err(ProviderError::InstanceTypes)?;
        let kube = env.kube.clone();
        let (pools, claims, classes) = tokio::try_join!(
            Reflector::start(&kube),
            Reflector::start(&kube),
            Reflector::start(&kube)
        )?;
        let (clock, log) = (env.actor.clock().clone(), env.log.clone());
        Ok(Self { kube, clock, log, types, pools, claims, classes, awaited: BTreeMap::new() })
    }

    pub async fn groups(&mut self) -> Result<Vec<Group>, ProviderError> {
        for claim in self.claims.all() {
            // A claim is left half made if the reply to its creation is lost, or the process dies.
            let is_half_made = claim.provider_id().is_none() && claim.launch_error().is_none();
            if let Some(pool) = self.pools.get("", claim.pool())
                && is_half_made
                && !claim.is_deleting()
            {
                unless_stale(self.launch(&pool, claim.name()).await)?;
            }
            unless_stale(self.register(&claim).await)?;
        }
        // The planner must not see a node with the taint that has just been lifted.
        self.kube.freshness.catch_up().await;
        let has_joined = |name: &str| {
            self.claims.get("", name).is_some_and(|it| it.holds(INITIALIZED).is_some())
        };
        self.awaited.retain(|name, _| !has_joined(name));
        let pools = self.pools.all();
        Ok(pools
            .iter()
            .filter(|pool| !pool.is_deleting())
            .filter_map(|pool| self.group(pool))
            .collect())
    }

    /// Opens the claim's node to pods, if it has joined.
    async fn register(&self, claim: &NodeClaim) -> Result<(), KubeError> {
        let is_awaited = claim.provider_id().is_some() && claim.holds(INITIALIZED).is_none();
        if !is_awaited {
            return Ok(());
        }
        let Some(node) = self.kube.get::<Node>(&Target::new::<Node>("", claim.name())).await?
        else {
            return Ok(());
        };
        let taints: Vec<_> =
            node.taints().iter().filter(|it| it.key != UNREGISTERED_TAINT).collect();
        let joined = Map::from_iter(JOINED_LABELS.map(|key| (key.to_owned(), json!("true"))));
        self.kube
            .optimistic_patch(
                &node,
                json!({"metadata": {"labels": joined}, "spec": {"taints": taints}}),
            )
            .await?;
        let conditions = IN_SERVICE.map(|kind| condition(kind, None, self.clock.timestamp()));
        let status = json!({"nodeName": node.name(), "conditions": conditions});
        self.kube.merge_status(&Target::of(claim), status).await.map(drop)
    }

    fn group(&self, pool: &NodePool) -> Option<Group> {
        let Some((instance_type, mut labels)) = self.offering(pool) else {
            self.log.error(format_args!(
                "Ignoring NodePool {}: none of its instance types is offered",
                pool.name()
            ));
            return None;
        };
        labels.extend(pool.spec.template.metadata.labels.clone());
        labels.insert(POOL_LABEL.to_owned(), pool.name().to_owned());
        labels.extend(JOINED_LABELS.map(|key| (key.to_owned(), "true".to_owned())));
        let mut allocatable = Resources::from_api(Some(&instance_type.resources));
        allocatable.subtract(&kwok::overhead());
        let mut instances: Vec<_> =
            self.claims_of(pool.name()).iter().map(|claim| instance(claim)).collect();
        let lost = InstanceState::Failed("its server was lost before its node joined".to_owned());
        instances.extend(
            self.vanished(pool.name()).map(|name| Instance::new(name.clone(), None, lost.clone())),
        );
        Some(Group {
            id: pool.name().to_owned(),
            min: pool.min_size(),
            max: pool.max_size().unwrap_or(i32::MAX.unsigned_abs()),
            target: instances.iter().filter(|it| it.state != InstanceState::Deleting).count()
                as u32,
            instances,
            advertised: advertised(allocatable, labels, pool.spec.template.spec.taints.clone()),
            ..Group::default()
        })
    }

    /// The pool's first type, and the labels of that type's first offering in the pool's zones.
    fn offering(&self, pool: &NodePool) -> Option<(&InstanceType, Labels)> {
        let named = pool.choices(label::INSTANCE_TYPE).first();
        let of = self.types.iter().find(|it| named.is_none_or(|name| *name == it.name))?;
        let mut offered = of.offerings.iter().map(|offering| {
            let os = of.operating_systems.first().map_or("linux", String::as_str);
            let own = offering
                .requirements
                .iter()
                .filter_map(|it| Some((it.key.as_str(), it.values.as_ref()?.first()?.as_str())));
            labels(own.chain([
                (label::INSTANCE_TYPE, of.name.as_str()),
                (label::ARCH, &of.architecture),
                (label::BETA_ARCH, &of.architecture),
                (label::OS, os),
                (label::BETA_OS, os),
            ]))
        });
        let is_allowed = |(key, value): (&String, &String)| {
            pool.choices(key).is_empty() || pool.choices(key).contains(value)
        };
        Some((of, offered.find(|labels| labels.iter().all(is_allowed))?))
    }

    fn claims_of(&self, pool: &str) -> Vec<Arc<NodeClaim>> {
        self.claims.all().into_iter().filter(|claim| claim.pool() == pool).collect()
    }

    /// The names of the pool's awaited claims that are gone. They count until they are removed.
    fn vanished(&self, pool: &str) -> impl Iterator<Item = &String> {
        let gone = self
            .awaited
            .iter()
            .filter(move |(name, own)| *own == pool && self.claims.get("", name).is_none());
        gone.map(|(name, _)| name)
    }

    /// Launches claims, or takes back the newest of those that have no node yet.
    pub async fn set_size(&mut self, group: &str, size: u32) -> Result<(), ProviderError> {
        let gone = || ProviderError::Gone(group.to_owned());
        let pool = self.pools.get("", group).ok_or_else(gone)?;
        let (_, labels) = self.offering(&pool).ok_or_else(gone)?;
        self.kube.freshness.catch_up().await;
        let mut claims = self.claims_of(group);
        claims.retain(|claim| !claim.is_deleting());
        let size = (size as usize).saturating_sub(self.vanished(group).count());
        for _ in claims.len()..size {
            let target = Target::new::<NodeClaim>("", "");
            let claim = self.kube.create(&target, pool.claim(&labels)).await?;
            self.launch(&pool, claim["metadata"]["name"].as_str().unwrap_or_default()).await?;
        }
        let surplus = claims.len().saturating_sub(size);
        claims.retain(|claim| claim.holds(INITIALIZED).is_none());
        claims.sort_by_key(|claim| claim.metadata.creation_timestamp.clone());
        let newest: Vec<_> = claims.iter().rev().take(surplus).map(|claim| claim.name()).collect();
        self.remove(&newest).await
    }

    /// Asks for the server of the claim with this name.
    async fn launch(&mut self, pool: &NodePool, name: &str) -> Result<(), KubeError> {
        self.awaited.insert(name.to_owned(), pool.name().to_owned());
        let class = self.classes.get("", &pool.spec.template.spec.node_class_ref.name);
        let problem =
            class.as_ref().map_or(Some("the pool's class does not exist"), |it| it.obstacle());
        let status = json!({
            "providerID": problem.is_none().then(|| format!("{PROVIDER_ID_PREFIX}{name}")),
            "conditions": [condition(LAUNCHED, problem, self.clock.timestamp())],
        });
        self.kube.merge_status(&Target::new::<NodeClaim>("", name), status).await.map(drop)
    }

    pub async fn remove(&mut self, claims: &[&str]) -> Result<(), ProviderError> {
        for name in claims {
            let claim = Target::new::<NodeClaim>("", name);
            unless_stale(self.kube.delete(&claim, &DeleteParams::default()).await)?;
            self.awaited.remove(*name);
        }
        Ok(())
    }
}

fn instance(claim: &NodeClaim) -> Instance {
    let state = match claim.launch_error() {
        _ if claim.is_deleting() => InstanceState::Deleting,
        Some(message) => InstanceState::Failed(message.to_owned()),
        None => InstanceState::Live,
    };
    Instance::new(claim.name().to_owned(), claim.provider_id().map(str::to_owned), state)
}
