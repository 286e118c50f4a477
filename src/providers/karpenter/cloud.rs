//! The cloud behind the NodeClaims: a claim that has been launched has a server, whose kubelet
//! registers its node, or adopts the one that the autoscaler has made.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use k8s_openapi::api::core::v1::Node;
use kube::{Resource, ResourceExt, api::DeleteParams};
use serde_json::json;

use super::{Watches, ledger::SharedLedger, objects::KUBELETS_REGISTER};
use crate::{
    k8s::{
        client::{self, KubeError, Target},
        crds::karpenter::{JOINED_LABELS, NodeClaim, TERMINATION_FINALIZER, UNREGISTERED_TAINT},
        names::label,
        node::{NodeExt, taint},
        object::Object,
        quantity::Resources,
    },
    sim::{
        Context, Hardware, Launch, Launches, Simulator, SimulatorError,
        kubelet::{Kubelets, NodeConfig},
        unless_stale,
    },
    time::{Alarm, Moment, duration::parse_go},
    wire::kwok::PROVIDER_ID_PREFIX,
};

/// The finalizer that keeps a claim and its node while their server cannot be deleted.
const SERVER_FINALIZER: &str = "plimsoll.dev/server";

#[derive(Clone)]
pub struct Server {
    hardware: Hardware,
    launch: Launch,
    began: Moment,
    /// The name of the node, once the kubelet has registered or adopted it.
    node: Option<String>,
}

pub struct Cloud {
    pub context: Context,
    pub watches: Watches,
    pub ledger: SharedLedger,
    pub kubelets: Kubelets,
    pub launches: Launches,
    /// The server behind each launched claim, keyed by the claim's uid.
    pub servers: BTreeMap<String, Server>,
}

impl Simulator for Cloud {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), SimulatorError> {
        let claims = self.watches.claims.all();
        for claim in &claims {
            unless_stale(self.reconcile(claim, alarm).await)?;
        }
        let claimed: HashSet<_> = claims.iter().map(|claim| claim.id()).collect();
        let unclaimed = self.servers.extract_if(.., |uid, _| !claimed.contains(uid.as_str()));
        for node in unclaimed.filter_map(|(_, server)| server.node).collect::<Vec<_>>() {
            // The server is gone, so a drain that somebody still means to do could change nothing.
            let release = json!({"metadata": {"finalizers": null}});
            client::unless_stale(
                self.context.kube.merge(&Target::new::<Node>("", &node), release).await,
            )?;
            self.kubelets.remove(&node).await?;
        }
        Ok(())
    }
}

impl Cloud {
    async fn reconcile(
        &mut self,
        claim: &NodeClaim,
        alarm: &mut Alarm,
    ) -> Result<(), SimulatorError> {
        let server = self.server_of(claim, alarm.now());
        let node =
            server.as_ref().and_then(|it| self.context.reflectors.nodes.get("", it.node.as_ref()?));
        let has_failed = server.as_ref().is_some_and(|server| {
            server.launch.time_to_failure().is_some_and(|time| alarm.is_due(server.began + time))
        });
        let (is_lost, is_kept) = {
            let mut ledger = self.ledger.lock();
            ledger.lost.extend(has_failed.then(|| claim.id().to_owned()));
            let is_lost = ledger.lost.contains(claim.id());
            (is_lost, !is_lost && ledger.undeletable.contains(claim.pool()))
        };
        if let Some(node) = &node {
            self.hold(&**node, is_kept).await?;
        }
        self.hold(claim, is_kept).await?;
        if is_lost {
            if let Some(node) = &node {
                self.kubelets.set_powered(node.name(), false).await?;
            }
            // On a real cloud, Karpenter is told of a terminated instance, and deletes its claim.
            if !claim.is_deleting() {
                self.context.kube.delete(&Target::of(claim), &DeleteParams::default()).await?;
            }
        } else if let Some(server) = server.filter(|it| it.node.is_none() && !claim.is_deleting()) {
            self.report_capacity(claim, &server.hardware).await?;
            self.boot(claim, &server, alarm).await?;
        }
        Ok(())
    }

    /// The claim's server, which starts when the claim has a provider id and a type that is sold.
    fn server_of(&mut self, claim: &NodeClaim, now: Moment) -> Option<Server> {
        if !self.servers.contains_key(claim.id()) {
            claim.provider_id()?;
            let mut ledger = self.ledger.lock();
            let (hardware, place) =
                (ledger.catalog.bought_as(claim.labels())?.hardware(), ledger.launch_order.len());
            ledger.launch_order.insert(claim.id().to_owned(), place);
            let launch = self
                .own_delay(claim)
                .map_or_else(|| self.launches.of(claim.pool()), Launch::JoinsAfter);
            self.servers
                .insert(claim.id().to_owned(), Server { hardware, launch, began: now, node: None });
        }
        self.servers.get(claim.id()).cloned()
    }

    /// The time to join that the claim's class gives, unless a table has made the class.
    fn own_delay(&self, claim: &NodeClaim) -> Option<Duration> {
        let class = self.watches.classes.get("", &claim.spec.node_class_ref.name)?;
        let delay = class.spec.node_registration_delay.as_deref().unwrap_or("0s");
        parse_go(delay).ok().filter(|_| delay != KUBELETS_REGISTER)
    }

    async fn hold<K: Resource<DynamicType = ()>>(
        &self,
        object: &K,
        is_kept: bool,
    ) -> Result<(), KubeError> {
        let is_held = object.finalizers().iter().any(|name| name == SERVER_FINALIZER);
        // An object that is being deleted takes no new finalizer.
        if is_held != is_kept && !(is_kept && object.is_deleting()) {
            self.context.kube.set_finalizer(object, SERVER_FINALIZER, is_kept).await?;
        }
        Ok(())
    }

    /// Gives the claim its type's capacity, as a real cloud provider does. The kwok provider gives
    /// only what the pods request, so a pool's limits would not count a node until it had joined.
    async fn report_capacity(
        &self,
        claim: &NodeClaim,
        hardware: &Hardware,
    ) -> Result<(), KubeError> {
        let reported =
            Resources::from_api(claim.status.as_ref().and_then(|it| it.capacity.as_ref()));
        let capacity = hardware.capacity();
        if capacity.iter().any(|(name, amount)| reported.get(name) != amount) {
            self.context
                .kube
                .merge_status(&Target::of(claim), json!({"capacity": capacity.to_api()}))
                .await?;
        }
        Ok(())
    }

    /// Starts the kubelet when the server has booted, or when the autoscaler has made the Node.
    async fn boot(
        &mut self,
        claim: &NodeClaim,
        server: &Server,
        alarm: &mut Alarm,
    ) -> Result<(), SimulatorError> {
        let provider_id = claim.provider_id().unwrap_or_default();
        let mut nodes = self.context.reflectors.nodes.all().into_iter();
        let made = nodes.find(|node| node.provider_id() == Some(provider_id));
        let time_to_join = server.launch.time_to_join();
        let is_due =
            time_to_join.is_some_and(|time| made.is_some() || alarm.is_due(server.began + time));
        // The kwok provider looks a node up by the name in its provider id.
        let name =
            made.as_ref().map(|node| node.name()).or(provider_id.strip_prefix(PROVIDER_ID_PREFIX));
        let name = name.unwrap_or(claim.name());
        if !is_due || self.kubelets.has_node(name) {
            return Ok(());
        }
        let is_first = server.launch == Launch::Existing;
        let (mut labels, mut taints) = (claim.labels().clone(), claim.spec.taints.clone());
        labels.entry(label::HOSTNAME.to_owned()).or_insert_with(|| claim.name().to_owned());
        if is_first {
            labels.extend(JOINED_LABELS.map(|key| (key.to_owned(), "true".to_owned())));
        } else {
            taints.extend(claim.spec.startup_taints.clone());
            taints.push(taint(UNREGISTERED_TAINT, "", "NoExecute"));
        }
        let config = NodeConfig {
            name,
            group: Some(claim.pool()),
            provider_id,
            hardware: &server.hardware,
            launch: server.launch,
            labels: &labels,
            annotations: BTreeMap::new(),
            taints: &taints,
        };
        match made {
            Some(_) => self.kubelets.take_over(config).await?,
            None => self.kubelets.register(config).await?,
        }
        self.servers.entry(claim.id().to_owned()).and_modify(|it| it.node = Some(name.to_owned()));
        if is_first {
            // Karpenter adds this only when it sees a node join, and drains no node without it.
            let held = json!({"metadata": {"finalizers": [TERMINATION_FINALIZER]}});
            self.context.kube.merge(&Target::new::<Node>("", name), held).await?;
        }
        Ok(())
    }
}
