//! The provider's watches on Cluster API's kinds, and what follows from the objects in them.

use std::sync::Arc;

use kube::api::DynamicObject;

use super::crds::{AWS_TEMPLATE, SIMULATED_TEMPLATE};
use crate::{
    k8s::{
        client::{Kube, KubeError},
        cluster_api::{ClusterApiExt, Kind, Version},
        object::Object,
        reflector::Reflector,
    },
    time::Actor,
};

pub type Shared = Arc<DynamicObject>;

#[derive(Clone)]
pub struct Watches {
    /// One reflector for each of [`Kind::ALL`].
    core: Vec<(Kind, Reflector<DynamicObject>)>,
    /// The infrastructure templates whose CRDs the provider has.
    templates: Vec<Reflector<DynamicObject>>,
}

impl Watches {
    /// Starts the watches, each of which wakes `actor`.
    pub async fn start(kube: &Kube, actor: &Actor) -> Result<Self, KubeError> {
        let core = Kind::ALL.map(|kind| kind.resource(Version::default()));
        let templates =
            [SIMULATED_TEMPLATE, AWS_TEMPLATE].map(|it| it.resource(Version::default()));
        let starts = core.into_iter().chain(templates).map(|it| Reflector::of_resource(kube, it));
        let mut all = futures::future::try_join_all(starts).await?;
        all.iter().for_each(|reflector| reflector.wakes(actor));
        let templates = all.split_off(Kind::ALL.len());
        Ok(Self { core: Kind::ALL.into_iter().zip(all).collect(), templates })
    }

    pub fn all(&self, kind: Kind) -> Vec<Shared> {
        self.core.iter().filter(|(own, _)| *own == kind).flat_map(|(_, it)| it.all()).collect()
    }

    pub fn templates(&self) -> Vec<Shared> {
        self.templates.iter().flat_map(Reflector::all).collect()
    }

    /// The objects that stand for node groups. A MachineDeployment's MachineSets do not.
    pub fn groups(&self) -> Vec<Shared> {
        let all = Kind::SCALABLE.into_iter().flat_map(|kind| self.all(kind));
        all.filter(|it| it.controller_id(Kind::MachineDeployment).is_none()).collect()
    }

    /// The MachineDeployment, MachineSet or MachinePool that controls an object.
    pub fn owner_of(&self, object: &DynamicObject) -> Option<Shared> {
        Kind::SCALABLE.into_iter().find_map(|kind| {
            let id = object.controller_id(kind)?;
            self.all(kind).into_iter().find(|owner| owner.id() == id)
        })
    }

    pub fn group_of(&self, machine: &DynamicObject) -> Option<Shared> {
        let owner = self.owner_of(machine)?;
        Some(self.owner_of(&owner).unwrap_or(owner))
    }

    /// Whether the object's controller is to leave it alone, because it or its Cluster is paused.
    pub fn is_paused(&self, object: &DynamicObject) -> bool {
        let pauses = |cluster: &Shared| {
            cluster.ns() == object.ns()
                && object.data["spec"]["clusterName"] == cluster.name()
                && cluster.data["spec"]["paused"] == true
        };
        object.has_paused_annotation() || self.all(Kind::Cluster).iter().any(pauses)
    }
}
