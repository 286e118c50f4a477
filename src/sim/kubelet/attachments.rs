//! A volume that only one node can attach keeps the pods of other nodes from starting.

use k8s_openapi::api::core::v1::Pod;

use crate::{k8s::object::Object, record::Reflectors};

/// Whether one of `elsewhere`, which are started pods of other nodes, holds a volume that the pod
/// needs.
pub fn is_held_up<'a>(
    reflectors: &Reflectors,
    pod: &Pod,
    elsewhere: impl Iterator<Item = &'a Pod>,
) -> bool {
    let needed: Vec<_> = claims(pod).filter(|it| is_exclusive(reflectors, pod.ns(), it)).collect();
    let mut held = elsewhere.filter(|other| other.ns() == pod.ns()).flat_map(claims);
    !needed.is_empty() && held.any(|claim| needed.contains(&claim))
}

fn claims(pod: &Pod) -> impl Iterator<Item = &str> {
    let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    volumes.filter_map(|it| Some(it.persistent_volume_claim.as_ref()?.claim_name.as_str()))
}

/// Whether the claim's volume is a disk for one node. A pasted volume of another sort, such as an
/// NFS share, is never attached, whatever its access modes say.
fn is_exclusive(reflectors: &Reflectors, namespace: &str, claim: &str) -> bool {
    let claim = reflectors.claims.get(namespace, claim);
    let volume =
        claim.and_then(|it| reflectors.volumes.get("", it.spec.as_ref()?.volume_name.as_ref()?));
    volume.as_ref().and_then(|it| it.spec.as_ref()).is_some_and(|spec| {
        spec.csi.is_some() && !spec.access_modes.iter().flatten().any(|mode| mode.ends_with("Many"))
    })
}
