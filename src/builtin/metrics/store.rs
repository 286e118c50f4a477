//! The last two samples of each container, and the usage that follows from them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::ObjectMeta};

use crate::{
    api::{
        metrics::{ContainerMetrics, PodMetrics},
        object::Key,
        prometheus,
        quantity::{Amount, Resources},
    },
    builtin::{Fault, Faults},
    clock::duration,
};

const CPU: &str = "container_cpu_usage_seconds_total";
const MEMORY: &str = "container_memory_working_set_bytes";

#[derive(Clone, Copy)]
struct Point {
    value: f64,
    at_ms: i64,
}

#[derive(Default)]
struct Series {
    cpu: Option<Point>,
    cpu_before: Option<Point>,
    memory: Option<f64>,
}

pub struct Store {
    faults: Faults,
    pods: BTreeMap<Key, BTreeMap<String, Series>>,
    /// The pods on each node that answered.
    nodes: BTreeMap<String, BTreeSet<Key>>,
}

impl Store {
    pub fn new(faults: Faults) -> Self {
        Self { faults, pods: BTreeMap::new(), nodes: BTreeMap::new() }
    }

    /// Takes in one round of scrapes, a page for each node. A container that is on no page is forgotten.
    pub fn take_in<'a>(&mut self, pages: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let earlier = std::mem::take(&mut self.pods);
        self.nodes.clear();
        for (node, page) in pages {
            let residents = self.nodes.entry(node.to_owned()).or_default();
            for sample in prometheus::samples(page, "container_") {
                let [Some(namespace), Some(pod), Some(container)] =
                    ["namespace", "pod", "container"].map(|name| sample.label(name))
                else {
                    continue;
                };
                let key = Key::new(namespace, pod);
                residents.insert(key.clone());
                let before =
                    earlier.get(&key).and_then(|containers| containers.get(container)?.cpu);
                let series =
                    self.pods.entry(key).or_default().entry(container.to_owned()).or_default();
                match (sample.name, sample.timestamp_ms) {
                    (CPU, Some(at_ms)) => {
                        series.cpu = Some(Point { value: sample.value, at_ms });
                        // A counter that fell has been reset, and gives no rate.
                        series.cpu_before = before
                            .filter(|before| before.at_ms < at_ms && before.value <= sample.value);
                    }
                    (MEMORY, _) => series.memory = Some(sample.value),
                    _ => {}
                }
            }
        }
    }

    /// The sum of the node's pods; a simulated node uses nothing itself.
    pub fn node_usage(&self, node: &str) -> Option<Resources> {
        let mut total: Resources =
            [("cpu", Amount::ZERO), ("memory", Amount::ZERO)].into_iter().collect();
        for Key { namespace, name } in self.nodes.get(node)? {
            let pod = ObjectMeta {
                namespace: Some(namespace.clone()),
                name: Some(name.clone()),
                ..ObjectMeta::default()
            };
            let containers = self.usage(&pod).into_iter().flat_map(|metrics| metrics.containers);
            containers
                .for_each(|container| total.add(&Resources::from_api(Some(&container.usage))));
        }
        Some(total)
    }

    /// `None` until every running container of the pod has a rate: too low a figure would mislead.
    pub fn usage(&self, pod: &ObjectMeta) -> Option<PodMetrics> {
        let (mut containers, mut span) = (Vec::new(), None);
        for (name, series) in
            self.pods.get(&Key::new(pod.namespace.as_deref()?, pod.name.as_deref()?))?
        {
            let cpu = match series.cpu {
                Some(latest) => {
                    let before = series.cpu_before?;
                    span = Some((before.at_ms, latest.at_ms));
                    let millicores =
                        (latest.value - before.value) * 1e6 / (latest.at_ms - before.at_ms) as f64;
                    Some(Amount::from_millis(millicores.round() as i64))
                }
                None if self.faults.has(Fault::InitContainerWithoutCpu) => None,
                // The HPA drops a pod in which any listed container lacks the resource.
                None => Some(Amount::ZERO),
            };
            let memory = Some(Amount::whole(series.memory.unwrap_or_default() as i64));
            let usage = [("cpu", cpu), ("memory", memory)].into_iter();
            let usage = usage.filter_map(|(resource, amount)| {
                Some((resource.to_owned(), Quantity::from(amount?)))
            });
            containers.push(ContainerMetrics { name: name.clone(), usage: usage.collect() });
        }
        let (from, to) = span?;
        Some(PodMetrics {
            metadata: ObjectMeta {
                name: pod.name.clone(),
                namespace: pod.namespace.clone(),
                labels: pod.labels.clone(),
                ..ObjectMeta::default()
            },
            timestamp: Timestamp::from_millisecond(to).ok()?.to_string(),
            window: duration::go(Duration::from_millis(to.abs_diff(from))),
            containers,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrape(store: &mut Store, cpu_seconds: f64, second: i64) -> Option<Vec<String>> {
        let of = |container| format!("{{namespace=\"n\",pod=\"p\",container=\"{container}\"}}");
        let (app, init) = (of("app"), of("init"));
        let page =
            format!("{CPU}{app} {cpu_seconds} {second}000\n{MEMORY}{app} 2048\n{MEMORY}{init} 0\n");
        store.take_in([("node", page.as_str())]);
        let metrics = store.usage(&ObjectMeta {
            name: Some("p".into()),
            namespace: Some("n".into()),
            ..ObjectMeta::default()
        })?;
        Some(
            metrics
                .containers
                .iter()
                .flat_map(|c| c.usage.values().map(|amount| amount.0.clone()))
                .collect(),
        )
    }

    #[test]
    fn a_rate_needs_two_rising_samples() {
        let mut store = Store::new(Faults::default());
        assert_eq!(scrape(&mut store, 100.0, 10), None);
        assert_eq!(scrape(&mut store, 114.88, 25).unwrap(), ["992m", "2Ki", "0", "0"]);
        assert_eq!(store.node_usage("node").unwrap().get("cpu"), Amount::from_millis(992));
        assert_eq!(scrape(&mut store, 1.0, 40), None);
    }
}
