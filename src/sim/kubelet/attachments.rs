//! A volume that only one node can attach keeps the pods of other nodes from starting.

use std::collections::HashSet;

use k8s_openapi::api::{core::v1::Pod, storage::v1::CSIDriver};
use kube::{Resource, api::ObjectList};

use crate::{
    k8s::{client::KubeError, object::Object},
    record::Reflectors,
    sim::Context,
};

/// Tells which volumes are disks for one node.
#[derive(Default)]
pub struct Attachments {
    /// The CSI drivers that attach nothing, such as those of file shares.
    unattached_drivers: HashSet<String>,
}

impl Attachments {
    /// Reads the drivers anew if one of the pods that are about to start has a claim. Few scenarios
    /// have one, so the drivers are not watched.
    pub async fn refresh(&mut self, context: &Context, starting: &[&Pod]) -> Result<(), KubeError> {
        if starting.iter().any(|pod| claims(pod).next().is_some()) {
            let path = CSIDriver::url_path(&(), None);
            let drivers = context.kube.get_path::<ObjectList<CSIDriver>>(&path).await?.items;
            let unattached = drivers.iter().filter(|it| it.spec.attach_required == Some(false));
            self.unattached_drivers = unattached.map(|it| it.name().to_owned()).collect();
        }
        Ok(())
    }

    /// Whether one of `elsewhere`, which are started pods of other nodes, holds a volume that the
    /// pod needs.
    pub fn hold_up<'a>(
        &self,
        reflectors: &Reflectors,
        pod: &Pod,
        elsewhere: impl Iterator<Item = &'a Pod>,
    ) -> bool {
        let is_exclusive = |claim: &&str| self.is_exclusive(reflectors, pod.ns(), claim);
        let needed: Vec<_> = claims(pod).filter(is_exclusive).collect();
        let mut held = elsewhere.filter(|other| other.ns() == pod.ns()).flat_map(claims);
        !needed.is_empty() && held.any(|claim| needed.contains(&claim))
    }

    fn is_exclusive(&self, reflectors: &Reflectors, namespace: &str, claim: &str) -> bool {
        let claim = reflectors.claims.get(namespace, claim);
        let volume = claim
            .and_then(|it| reflectors.volumes.get("", it.spec.as_ref()?.volume_name.as_ref()?));
        volume.as_ref().and_then(|it| it.spec.as_ref()).is_some_and(|spec| {
            spec.csi.as_ref().is_some_and(|csi| !self.unattached_drivers.contains(&csi.driver))
                && !spec.access_modes.iter().flatten().any(|mode| mode.ends_with("Many"))
        })
    }
}

fn claims(pod: &Pod) -> impl Iterator<Item = &str> {
    let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    volumes.filter_map(|it| Some(it.persistent_volume_claim.as_ref()?.claim_name.as_str()))
}
