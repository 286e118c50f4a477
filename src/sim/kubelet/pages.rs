//! A kubelet's two pages of usage metrics, as Prometheus text.

use std::collections::BTreeMap;

use super::usage::{Meters, Reading};
use crate::{k8s::object::Object, wire::prometheus};

/// The lines of a page, keyed by metric name, because the format wants a metric's lines together.
#[derive(Default)]
struct Page(BTreeMap<String, String>);

impl Page {
    fn add(&mut self, name: &str, labels: &[(&str, &str)], value: f64, at_ms: Option<i64>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let lines =
            self.0.entry(name.to_owned()).or_insert_with(|| format!("# TYPE {name} {kind}\n"));
        prometheus::write(lines, name, labels, value, at_ms);
    }

    /// Adds the CPU and memory series of one reading. `of` is the prefix of their names.
    fn add_usage(&mut self, of: &str, labels: &[(&str, &str)], reading: Reading) {
        let at_ms = Some(reading.at_ms);
        if let Some(seconds) = reading.cpu_seconds {
            self.add(&format!("{of}_cpu_usage_seconds_total"), labels, seconds, at_ms);
        }
        self.add(&format!("{of}_memory_working_set_bytes"), labels, reading.bytes, at_ms);
    }

    fn add_start(&mut self, labels: &[(&str, &str)], started_ms: i64) {
        self.add("container_start_time_seconds", labels, started_ms as f64 / 1e3, None);
    }

    fn into_text(self) -> String {
        self.0.into_values().collect()
    }
}

/// Renders `/metrics/resource`, which leaves finished containers out.
pub fn resource(meters: &Meters, node: &str, now_ms: i64) -> String {
    let mut page = Page::default();
    page.add_usage("node", &[], meters.read_node(node, now_ms));
    for pod_usage in meters.pods_on(node) {
        let of_pod = [("namespace", pod_usage.pod.ns()), ("pod", pod_usage.pod.name())];
        page.add_usage("pod", &of_pod, pod_usage.total.read(now_ms));
        for container in pod_usage.containers.iter().filter(|container| !container.is_finished) {
            let Some(reading) = container.report(now_ms) else { continue };
            let labels = [("container", container.name.as_str()), of_pod[0], of_pod[1]];
            page.add_usage("container", &labels, reading);
            page.add_start(&labels, container.started_ms);
        }
    }
    page.add("resource_scrape_error", &[], 0.0, None);
    page.into_text()
}

/// Renders `/metrics/cadvisor`, which reports the cgroups of the machine and of each pod under the
/// same metric names as the containers. The label `node` is one that Prometheus usually adds.
pub fn cadvisor<'a>(
    meters: &Meters,
    nodes: impl IntoIterator<Item = &'a str>,
    now_ms: i64,
) -> String {
    let mut page = Page::default();
    for node in nodes {
        let root = [("container", ""), ("id", "/"), ("namespace", ""), ("node", node), ("pod", "")];
        page.add_usage("container", &root, meters.read_node(node, now_ms));
        for pod_usage in meters.pods_on(node) {
            let (pod, cgroup) = (&pod_usage.pod, format!("/kubepods/pod{}", pod_usage.pod.id()));
            let rest = [("namespace", pod.ns()), ("node", node), ("pod", pod.name())];
            page.add_usage(
                "container",
                &[&[("container", ""), ("id", &cgroup)], &rest[..]].concat(),
                pod_usage.total.read(now_ms),
            );
            for container in &pod_usage.containers {
                let Some(reading) = container.report(now_ms) else { continue };
                let id = format!("{cgroup}/{}", container.name);
                let labels =
                    [&[("container", container.name.as_str()), ("id", &id)], &rest[..]].concat();
                page.add_usage("container", &labels, reading);
                page.add_start(&labels, container.started_ms);
            }
        }
    }
    page.into_text()
}
