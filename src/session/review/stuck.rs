//! Why pods, Machines and hosts were waiting when a scenario failed.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;

use crate::{
    k8s::{object::Object, pod::PodExt},
    record::View,
};

const MOST_LINES: usize = 8;

/// Returns one line for each reason for waiting, which names the first object with that reason.
pub fn explain(view: &View) -> Vec<String> {
    let pending = view.pods().filter(|pod| pod.is_active() && pod.phase() == "Pending");
    let pods = pending.map(|pod| ("pod", pod.name(), format!("Pending: {}", why_pending(pod))));
    let machines = view.machines().filter_map(|machine| {
        let why = format!("{:?}: {}", machine.phase()?, machine.error_message()?);
        Some(("Machine", machine.name(), why))
    });
    let hosts = view.hosts.values().filter_map(|host| {
        let message = &host.status.as_ref()?.error_message;
        Some((
            "host",
            host.name(),
            format!("{}, with a {}: {message}", host.state()?, host.error()?),
        ))
    });
    let mut reasons = BTreeMap::<_, Vec<_>>::new();
    for (kind, name, why) in pods.chain(machines).chain(hosts) {
        reasons.entry((kind, why)).or_default().push(name);
    }
    let lines = reasons.into_iter().map(|((kind, why), names)| match names.len() - 1 {
        0 => format!("{kind} {} is {why}", names[0]),
        others => format!("{kind} {} and {others} more are {why}", names[0]),
    });
    lines.take(MOST_LINES).collect()
}

fn why_pending(pod: &Pod) -> String {
    let refusal = pod.condition("PodScheduled").and_then(|it| it.message.as_deref());
    let scheduler = pod.spec.as_ref().and_then(|spec| spec.scheduler_name.as_deref());
    match (pod.node_name(), refusal) {
        (Some(node), _) => format!("its containers have not started on {node}"),
        (None, Some(refusal)) => refusal.to_owned(),
        (None, None) => format!("{} has not placed it", scheduler.unwrap_or("the scheduler")),
    }
}
