//! Telling which pods belong to a workload of any kind.

use k8s_openapi::{
    api::{apps::v1::Deployment, core::v1::Pod},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::ResourceExt;

use super::{
    kinds::GroupKind,
    object::{Key, Object, selects},
};

/// An object that pods belong to, or one Pod.
#[derive(Clone, Debug)]
pub enum Workload {
    Deployment(Box<Deployment>),
    CronJob(Key),
    Pod(Key),
    /// An object that owns its pods directly. A custom resource may own them through others, so its
    /// selector counts too.
    Owner(GroupKind, Key, Option<LabelSelector>),
}

impl Workload {
    pub fn owns(&self, pod: &Pod) -> bool {
        match self {
            Self::Deployment(deployment) => is_of_deployment(pod, deployment),
            Self::CronJob(key) => {
                // A CronJob names each Job after itself and the minute for which it is scheduled.
                let name = pod.owner_named("Job").and_then(|job| job.rsplit_once('-'));
                let is_minute = |text: &str| text.len() >= 8 && text.parse::<u64>().is_ok();
                pod.ns() == key.namespace
                    && name.is_some_and(|(name, minute)| name == key.name && is_minute(minute))
            }
            Self::Pod(key) => pod.key() == *key,
            Self::Owner(kind, key, selector) => {
                let is_owned = pod.owner_references().iter().any(|owner| {
                    owner.name == key.name
                        && GroupKind::from_api_version(&owner.api_version, &owner.kind) == *kind
                });
                pod.ns() == key.namespace
                    && (is_owned || selector.as_ref().is_some_and(|it| selects(it, pod.labels())))
            }
        }
    }
}

pub fn is_of_deployment(pod: &Pod, deployment: &Deployment) -> bool {
    let Some(set) = pod.owner_named("ReplicaSet") else { return false };
    // A Deployment names a ReplicaSet after itself and this hash, unless it has adopted that set.
    let maker = (pod.labels().get("pod-template-hash"))
        .and_then(|hash| set.strip_suffix(hash.as_str())?.strip_suffix('-'));
    pod.ns() == deployment.ns()
        && maker.is_none_or(|name| name == deployment.name())
        && deployment.spec.as_ref().is_some_and(|spec| selects(&spec.selector, pod.labels()))
}
