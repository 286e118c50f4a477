//! Finding a workload of any kind in the view.

use k8s_openapi::api::{apps::v1::Deployment, batch::v1::CronJob, core::v1::Pod};

use super::View;
use crate::k8s::{
    kinds::{self, GroupKind},
    object::{Key, Object},
    pod::PodExt,
    selector,
    workload::Workload,
};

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
        if kind.is::<CronJob>() {
            return Ok(Workload::CronJob(key.clone()));
        }
        let is_custom = kinds::default_group(&kind.kind) != Some(&kind.group);
        let selector = selector::of_workload(&object.data["spec"]["selector"]);
        Ok(Workload::Owner(kind.clone(), key.clone(), selector.filter(|_| is_custom)))
    }

    /// The workload's pods that are neither finished nor being deleted.
    pub fn pods_of<'a>(&'a self, workload: &'a Workload) -> impl Iterator<Item = &'a Pod> {
        self.pods().filter(|pod| pod.is_active() && workload.owns(pod))
    }
}
