//! The harness's watches on the kinds that every scenario uses.

use std::{collections::HashSet, sync::Arc};

use k8s_openapi::api::{
    apps::v1::{Deployment, ReplicaSet},
    autoscaling::v2::HorizontalPodAutoscaler,
    core::v1::{Event, Node, PersistentVolume, PersistentVolumeClaim, Pod, Secret},
    policy::v1::PodDisruptionBudget,
    storage::v1::StorageClass,
};
use parking_lot::Mutex;

use super::{Change, Record, foreign::ForeignObjects, late_events::EventGate};
use crate::k8s::{
    client::{Kube, KubeError},
    crds::{
        machine::{Machine, MachineSet},
        metal::BareMetalHost,
    },
    hpa,
    object::Object,
    reflector::{Reflector, Update, Watchable},
};

#[derive(Clone)]
pub struct Reflectors {
    pub nodes: Reflector<Node>,
    pub pods: Reflector<Pod>,
    pub deployments: Reflector<Deployment>,
    pub replica_sets: Reflector<ReplicaSet>,
    pub budgets: Reflector<PodDisruptionBudget>,
    pub claims: Reflector<PersistentVolumeClaim>,
    pub volumes: Reflector<PersistentVolume>,
    pub storage_classes: Reflector<StorageClass>,
    pub machine_sets: Reflector<MachineSet>,
    pub machines: Reflector<Machine>,
    pub hosts: Reflector<BareMetalHost>,
    /// The Secrets, whose values are hidden in reports. This watch adds no entries to the record.
    pub secrets: Reflector<Secret>,
    pub hpas: Reflector<HorizontalPodAutoscaler>,
    pub foreign: ForeignObjects,
    events: Reflector<Event>,
    gate: Arc<Mutex<EventGate>>,
}

impl Reflectors {
    pub async fn start(kube: &Kube) -> Result<Self, KubeError> {
        let foreign = ForeignObjects::default();
        let nodes_and_pods = async {
            // Whether a pod is seen depends on its node.
            Ok((foreign.reflector(kube).await?, foreign.pods(kube).await?))
        };
        let storage = async {
            tokio::try_join!(
                foreign.reflector(kube),
                foreign.reflector(kube),
                foreign.reflector(kube)
            )
        };
        let (
            (nodes, pods),
            (claims, volumes, storage_classes),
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
            storage,
            foreign.reflector(kube),
            foreign.reflector(kube),
            foreign.reflector(kube),
            foreign.reflector(kube),
            foreign.reflector(kube),
            foreign.events(kube),
            Reflector::start(kube),
            Reflector::start(kube),
            Reflector::start(kube)
        )?;
        let gate = Arc::default();
        Ok(Self {
            nodes,
            pods,
            deployments,
            replica_sets,
            budgets,
            claims,
            volumes,
            storage_classes,
            machine_sets,
            machines,
            hosts,
            secrets,
            hpas,
            foreign,
            events,
            gate,
        })
    }

    /// Writes every change to `record`. `earlier` holds the UIDs of the previous scenario's
    /// objects, whose late events are dropped.
    pub fn record_to(&self, record: &Record, earlier: HashSet<String>) {
        record.follow(&self.nodes, Change::Node);
        record.follow(&self.pods, Change::Pod);
        record.follow(&self.deployments, Change::Deployment);
        let keeper = record.clone();
        self.hpas.listen(move |update| {
            if update.object.name() != hpa::PROBE {
                keeper.push(Change::Hpa(update.clone()));
            }
        });
        record.follow(&self.machine_sets, Change::MachineSet);
        record.follow(&self.machines, Change::Machine);
        record.follow(&self.hosts, Change::Host);
        let keeper = record.clone();
        self.secrets.listen(move |update| keeper.conceal_data_of(&update.object));

        *self.gate.lock() = EventGate::new(earlier);
        self.register_objects(&self.nodes, record);
        self.register_objects(&self.pods, record);
        self.register_objects(&self.deployments, record);
        self.register_objects(&self.replica_sets, record);
        self.register_objects(&self.budgets, record);
        self.register_objects(&self.claims, record);
        self.register_objects(&self.volumes, record);
        self.register_objects(&self.hpas, record);
        let (gate, record) = (self.gate.clone(), record.clone());
        self.events.listen(move |update| {
            if !update.deleted
                && update.object.involved_object.name.as_deref() != Some(hpa::PROBE)
                && let Some(event) = gate.lock().admit(update.object.clone())
            {
                record.push(Change::Event(event));
            }
        });
    }

    /// The UIDs of this scenario's objects that the control plane writes events about.
    pub fn uids(&self) -> HashSet<String> {
        self.gate.lock().registered_uids()
    }

    /// Registers each of the reflector's objects with the event gate, and records the events that
    /// were waiting for it.
    fn register_objects<K: Watchable>(&self, reflector: &Reflector<K>, record: &Record) {
        let (gate, record) = (self.gate.clone(), record.clone());
        reflector.listen(move |update| {
            for event in gate.lock().register(update.object.id()) {
                record.push(Change::Event(event));
            }
        });
    }
}

impl Record {
    /// Records each of the reflector's updates, wrapped by `change`.
    pub fn follow<K: Watchable>(
        &self,
        reflector: &Reflector<K>,
        change: impl Fn(Update<K>) -> Change + Send + 'static,
    ) {
        let record = self.clone();
        reflector.listen(move |update| record.push(change(update.clone())));
    }
}
