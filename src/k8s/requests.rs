//! The resources that a pod requests from its node.

use k8s_openapi::api::core::v1::{PodSpec, ResourceRequirements};

use super::{
    pod::is_sidecar,
    quantity::{Amount, Resources},
};

/// A pod's total requests as the scheduler counts them, including one of the node's `pods` slots.
pub fn requests(spec: &PodSpec) -> Resources {
    let of = |resources: &Option<ResourceRequirements>| {
        Resources::from_api(resources.as_ref().and_then(|r| r.requests.as_ref()))
    };
    let (mut total, mut start_up_peak) = (Resources::default(), Resources::default());
    for container in spec.init_containers.iter().flatten() {
        // Each init container runs beside the sidecars that came before it.
        let mut meanwhile = total.clone();
        meanwhile.add(&of(&container.resources));
        start_up_peak.raise_to(&meanwhile);
        if is_sidecar(container) {
            total = meanwhile;
        }
    }
    spec.containers.iter().for_each(|container| total.add(&of(&container.resources)));
    total.raise_to(&start_up_peak);
    // A pod-level request replaces the containers' total for that resource.
    of(&spec.resources).iter().for_each(|(name, amount)| total.set(name, amount));
    total.add(&Resources::from_api(spec.overhead.as_ref()));
    total.set("pods", Amount::whole(1));
    in_scheduler_units(&total)
}

/// Rounds up as the scheduler does: CPU to thousandths, and all else to whole units.
pub fn in_scheduler_units(resources: &Resources) -> Resources {
    let unit = |name| if name == "cpu" { Amount::from_millis(1) } else { Amount::whole(1) };
    resources.iter().map(|(name, amount)| (name, amount.rounded_up_to(unit(name)))).collect()
}
