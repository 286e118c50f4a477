//! Telling which pods belong to a workload of any kind.

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::ResourceExt;

use super::View;
use crate::k8s::{
    kinds::{self, GroupKind},
    object::{Key, Object},
    pod::{PodExt, PodSet},
    selector,
};

/// An object that pods belong to, or one Pod.
#[derive(Clone)]
pub enum Workload {
    Deployment(Box<Deployment>),
    Pod(Key),
    /// An object that owns its pods directly.
    Owner(GroupKind, Key),
    /// An object that may own its pods through others, as a CronJob or a custom resource does.
    Indirect(GroupKind, Key, PodSet),
}

impl Workload {
    pub fn owns(&self, pod: &Pod) -> bool {
        let is_owner = |kind: &GroupKind, key: &Key| {
            pod.ns() == key.namespace
                && pod.owner_references().iter().any(|owner| {
                    owner.name == key.name
                        && GroupKind::from_api_version(&owner.api_version, &owner.kind) == *kind
                })
        };
        match self {
            Self::Deployment(deployment) => View::belongs(pod, deployment),
            Self::Pod(key) => pod.key() == *key,
            Self::Owner(kind, key) => is_owner(kind, key),
            Self::Indirect(kind, key, pods) => is_owner(kind, key) || pods.contains(pod),
        }
    }
}

impl View {
    /// The workload with this kind and key, which must exist and be of a recorded kind.
    pub fn workload(&self, kind: &GroupKind, key: &Key) -> Result<Workload, String> {
        if kind.is::<Deployment>() {
            return Ok(Workload::Deployment(Box::new(self.deployment(key)?.clone())));
        }
        // A Pod that has gone is still of interest, since it may have been evicted.
        if kind.is::<Pod>() && self.pods_ever.values().any(|pod| pod.key() == *key) {
            return Ok(Workload::Pod(key.clone()));
        }
        let object =
            self.object(kind, key).ok_or_else(|| format!("there is no {kind} \"{}\"", key.name))?;
        let is_custom = kinds::default_group(&kind.kind) != Some(&kind.group);
        let pods = match selector::of_workload(&object.data["spec"]["selector"]) {
            _ if kind.to_string() == "CronJob" => PodSet::OfCronJob(key.clone()),
            Some(selector) if is_custom => {
                PodSet::Selected { namespace: key.namespace.clone(), selector }
            }
            _ => return Ok(Workload::Owner(kind.clone(), key.clone())),
        };
        Ok(Workload::Indirect(kind.clone(), key.clone(), pods))
    }

    /// The workload's pods that are neither finished nor being deleted.
    pub fn pods_of<'a>(&'a self, workload: &'a Workload) -> impl Iterator<Item = &'a Pod> {
        self.pods().filter(|pod| pod.is_active() && workload.owns(pod))
    }
}
