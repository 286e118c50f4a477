//! The harness's watches on the kinds that every scenario uses.

use std::{collections::HashSet, sync::Arc};

use k8s_openapi::api::{
    apps::v1::{Deployment, ReplicaSet},
    autoscaling::v2::HorizontalPodAutoscaler,
    core::v1::{Event, Node, Pod, Secret},
    policy::v1::PodDisruptionBudget,
};
use parking_lot::Mutex;

use super::{Change, Record, strangers::Strangers};
use crate::api::{
    kube::{Kube, KubeError},
    machine::{Machine, MachineSet},
    metal::BareMetalHost,
    mirror::{Mirror, Update, Watchable},
    object::Object,
};

#[derive(Clone)]
pub struct Mirrors {
    pub nodes: Mirror<Node>,
    pub pods: Mirror<Pod>,
    pub deployments: Mirror<Deployment>,
    pub replica_sets: Mirror<ReplicaSet>,
    pub budgets: Mirror<PodDisruptionBudget>,
    pub machine_sets: Mirror<MachineSet>,
    pub machines: Mirror<Machine>,
    pub hosts: Mirror<BareMetalHost>,
    /// Never recorded.
    pub secrets: Mirror<Secret>,
    pub hpas: Mirror<HorizontalPodAutoscaler>,
    events: Mirror<Event>,
    uids: Arc<Mutex<HashSet<String>>>,
}

impl Mirrors {
    pub async fn start(kube: &Kube) -> Result<Self, KubeError> {
        let strangers = Strangers::default();
        let nodes_and_pods = async {
            // Whether a pod is seen depends on its node.
            Ok((strangers.mirror(kube).await?, strangers.pods(kube).await?))
        };
        let (
            (nodes, pods),
            deployments,
            replica_sets,
            budgets,
            secrets,
            hpas,
            events,
            hosts,
            machine_sets,
            machines,
        ) = tokio::try_join!(
            nodes_and_pods,
            strangers.mirror(kube),
            strangers.mirror(kube),
            strangers.mirror(kube),
            strangers.mirror(kube),
            strangers.mirror(kube),
            strangers.events(kube),
            Mirror::start(kube),
            Mirror::start(kube),
            Mirror::start(kube)
        )?;
        let uids = Arc::default();
        Ok(Self {
            nodes,
            pods,
            deployments,
            replica_sets,
            budgets,
            machine_sets,
            machines,
            hosts,
            secrets,
            hpas,
            events,
            uids,
        })
    }

    /// Writes every change to `record`, but for events about `earlier` objects: the control plane
    /// sends events late, so the last scenario's can arrive in this one.
    pub fn record_to(&self, record: &Record, earlier: HashSet<String>) {
        record.follow(&self.nodes, Change::Node);
        record.follow(&self.pods, Change::Pod);
        record.follow(&self.deployments, Change::Deployment);
        record.follow(&self.hpas, Change::Hpa);
        record.follow(&self.machine_sets, Change::MachineSet);
        record.follow(&self.machines, Change::Machine);
        record.follow(&self.hosts, Change::Host);
        let keeper = record.clone();
        self.secrets.listen(move |update| keeper.conceal_data_of(&update.object));

        self.collect_uids(&self.nodes);
        self.collect_uids(&self.pods);
        self.collect_uids(&self.deployments);
        self.collect_uids(&self.replica_sets);
        self.collect_uids(&self.budgets);
        self.collect_uids(&self.hpas);
        let record = record.clone();
        self.events.listen(move |update| {
            let is_late =
                update.object.involved_object.uid.as_ref().is_some_and(|uid| earlier.contains(uid));
            if !update.deleted && !is_late {
                record.push(Change::Event(update.object.clone()));
            }
        });
    }

    /// The objects of this scenario that the control plane writes events about.
    pub fn uids(&self) -> HashSet<String> {
        self.uids.lock().clone()
    }

    fn collect_uids<K: Watchable>(&self, mirror: &Mirror<K>) {
        let uids = self.uids.clone();
        mirror.listen(move |update| _ = uids.lock().insert(update.object.id().to_owned()));
    }
}

impl Record {
    pub fn follow<K: Watchable>(
        &self,
        mirror: &Mirror<K>,
        change: impl Fn(Update<K>) -> Change + Send + 'static,
    ) {
        let record = self.clone();
        mirror.listen(move |update| record.push(change(update.clone())));
    }
}
