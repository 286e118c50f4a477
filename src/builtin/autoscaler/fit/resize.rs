//! The requests of a pod whose containers are being resized in place.

use std::borrow::Cow;

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};

use crate::k8s::{
    pod::{PodExt, is_sidecar},
    quantity::Resources,
};

/// The pod's spec with the requests that the scheduler counts: the larger of what each container
/// wants and what it has. A resize that the kubelet has found infeasible does not count.
pub fn effective_spec<'a>(pod: &Pod, spec: &'a PodSpec) -> Cow<'a, PodSpec> {
    let resize = pod.condition("PodResizePending");
    let is_infeasible = resize.is_some_and(|it| it.reason.as_deref() == Some("Infeasible"));
    let effective = |container: &Container| {
        let own = pod.status.as_ref()?;
        let mut all = own.container_statuses.iter().chain(&own.init_container_statuses).flatten();
        let status = all.find(|status| status.name == container.name)?;
        let mut held = Resources::from_api(status.resources.as_ref()?.requests.as_ref());
        held.raise_to(&Resources::from_api(status.allocated_resources.as_ref()));
        let wanted = container.resources.as_ref().and_then(|own| own.requests.as_ref());
        let wanted = Resources::from_api(wanted);
        if !is_infeasible {
            held.raise_to(&wanted);
        }
        (held != wanted).then_some(held)
    };
    let mut sidecars = spec.init_containers.iter().flatten().filter(|init| is_sidecar(init));
    if spec.containers.iter().chain(&mut sidecars).all(|own| effective(own).is_none()) {
        return Cow::Borrowed(spec);
    }
    let mut resized = spec.clone();
    let sidecars = resized.init_containers.iter_mut().flatten().filter(|init| is_sidecar(init));
    for container in resized.containers.iter_mut().chain(sidecars) {
        if let Some(requests) = effective(container) {
            container.resources.get_or_insert_default().requests = Some(requests.to_api());
        }
    }
    Cow::Owned(resized)
}
