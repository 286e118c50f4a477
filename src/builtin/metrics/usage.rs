//! The usage of pods and nodes, from the pages of cAdvisor.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::ObjectMeta};
use serde_json::{Value, json};

use super::series::{Measurement, Point, Scraped, Series};
use crate::{
    builtin::{Fault, Faults},
    k8s::{
        metrics::{ContainerMetrics, PodMetrics},
        object::Key,
        quantity::Amount,
    },
    time::duration,
    wire::prometheus::Sample,
};

const CPU: &str = "container_cpu_usage_seconds_total";
const MEMORY: &str = "container_memory_working_set_bytes";
const STARTED: &str = "container_start_time_seconds";

/// One kubelet's data: a `T` for the node itself, and one for each container of each pod.
#[derive(Default)]
struct NodeData<T> {
    own: T,
    pods: HashMap<Key, BTreeMap<String, T>>,
}

/// The scrape history of all nodes and containers, from which `metrics.k8s.io` is served.
pub struct Usage {
    /// The window of a CPU rate, as a number of scrapes.
    window: usize,
    faults: Faults,
    nodes: HashMap<String, NodeData<Series>>,
    /// The name of the node on which each pod was last seen.
    node_of_pod: HashMap<Key, String>,
}

impl Usage {
    pub fn new(window: usize, faults: Faults) -> Self {
        Self { window, faults, nodes: HashMap::new(), node_of_pod: HashMap::new() }
    }

    /// Adds one scrape of a node. A container that is not on the node's page is forgotten.
    pub fn ingest(&mut self, node: &str, samples: &[Sample<'_>], now: Timestamp) {
        let (page, mut earlier) = (read(samples, now), self.remove(node));
        earlier.own.ingest(page.own, self.window, &self.faults);
        let mut pods = HashMap::new();
        for (key, containers) in page.pods {
            let mut known = earlier.pods.remove(&key).unwrap_or_default();
            let containers = containers.into_iter().map(|(name, scraped)| {
                let mut series = known.remove(&name).unwrap_or_default();
                series.ingest(scraped, self.window, &self.faults);
                (name, series)
            });
            self.node_of_pod.insert(key.clone(), node.to_owned());
            pods.insert(key, containers.collect());
        }
        self.nodes.insert(node.to_owned(), NodeData { own: earlier.own, pods });
    }

    /// Forgets each node, with its pods, whose name `is_kept` rejects.
    pub fn keep_only(&mut self, is_kept: impl Fn(&str) -> bool) {
        let gone: Vec<_> = self.nodes.keys().filter(|name| !is_kept(name)).cloned().collect();
        gone.iter().for_each(|name| _ = self.remove(name));
    }

    fn remove(&mut self, name: &str) -> NodeData<Series> {
        let node = self.nodes.remove(name).unwrap_or_default();
        for key in node.pods.keys() {
            // A pod of the same name may have started on another node.
            if self.node_of_pod.get(key).is_some_and(|home| home == name) {
                self.node_of_pod.remove(key);
            }
        }
        node
    }

    /// Returns the node's `NodeMetrics`, or `None` if it has no valid measurement.
    pub fn of_node(&self, node: &ObjectMeta) -> Option<Value> {
        let measure = self.nodes.get(node.name.as_ref()?)?.own.measure()?;
        let (timestamp, window) = period(&measure)?;
        let usage = usage(Some(measure.cpu), measure.memory);
        Some(
            json!({"metadata": identity(node), "timestamp": timestamp, "window": window, "usage": usage}),
        )
    }

    /// Returns the pod's metrics, or `None` until every running container of the pod is measured:
    /// too low a figure would mislead.
    pub fn of_pod(&self, pod: &ObjectMeta) -> Option<PodMetrics> {
        let key = Key::new(pod.namespace.as_deref()?, pod.name.as_deref()?);
        let (mut containers, mut measures) = (Vec::new(), Vec::new());
        for (name, series) in self.nodes.get(self.node_of_pod.get(&key)?)?.pods.get(&key)? {
            let usage = if series.is_finished() {
                // The HPA drops a pod in which any listed container lacks the resource.
                let cpu =
                    (!self.faults.has(Fault::InitContainerWithoutCpu)).then_some(Amount::ZERO);
                usage(cpu, Amount::ZERO)
            } else {
                let measure = match series.measure() {
                    None if self.faults.has(Fault::UnmeasuredContainerLeftOut) => continue,
                    measure => measure?,
                };
                let usage = usage(Some(measure.cpu), measure.memory);
                measures.push(measure);
                usage
            };
            containers.push(ContainerMetrics { name: name.clone(), usage });
        }
        // The window that starts earliest is reported, because an HPA uses it to tell whether a
        // figure reaches back to before the pod was ready.
        let (timestamp, window) = period(measures.iter().min_by_key(|measure| measure.from_ms)?)?;
        Some(PodMetrics { metadata: identity(pod), timestamp, window, containers })
    }
}

/// Groups the samples of a cAdvisor page by container. `now` stands in for a missing timestamp.
fn read(samples: &[Sample<'_>], now: Timestamp) -> NodeData<Scraped> {
    let mut page = NodeData::<Scraped>::default();
    for sample in samples.iter().filter(|sample| [CPU, MEMORY, STARTED].contains(&sample.name)) {
        let label = |name| sample.label(name).filter(|value| !value.is_empty());
        let scraped = match ["id", "namespace", "pod", "container"].map(label) {
            [Some("/"), ..] => &mut page.own,
            // A series with no container is the whole pod's, and `POD` is its sandbox.
            [_, Some(namespace), Some(pod), Some(container)] if container != "POD" => page
                .pods
                .entry(Key::new(namespace, pod))
                .or_default()
                .entry(container.to_owned())
                .or_default(),
            _ => continue,
        };
        let at_ms = sample.timestamp_ms.unwrap_or(now.as_millisecond());
        scraped.is_ambiguous |= match sample.name {
            CPU => scraped.cpu.replace(Point { seconds: sample.value, at_ms }).is_some(),
            MEMORY => scraped.memory.replace(sample.value).is_some(),
            _ => scraped.started.replace(sample.value).is_some(),
        };
    }
    page
}

/// Copies only the name, namespace and labels of an object.
fn identity(object: &ObjectMeta) -> ObjectMeta {
    let ObjectMeta { name, namespace, labels, .. } = object.clone();
    ObjectMeta { name, namespace, labels, ..ObjectMeta::default() }
}

fn usage(cpu: Option<Amount>, memory: Amount) -> BTreeMap<String, Quantity> {
    let cpu = cpu.map(|cpu| ("cpu".to_owned(), cpu.into()));
    cpu.into_iter().chain([("memory".to_owned(), memory.into())]).collect()
}

/// Returns the end and the length of a measurement, as the API's `timestamp` and `window`.
fn period(measure: &Measurement) -> Option<(String, String)> {
    let (from, to) = (
        Timestamp::from_millisecond(measure.from_ms).ok()?,
        Timestamp::from_millisecond(measure.to_ms).ok()?,
    );
    Some((to.to_string(), duration::go(to.duration_since(from).unsigned_abs())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::prometheus::parse;

    /// Each container is its name, its CPU seconds if any, and its memory if any.
    fn scrape(usage: &mut Usage, second: i64, containers: &[(&str, &str, &str)]) -> Option<String> {
        let mut page = String::new();
        for (container, cpu, memory) in containers {
            for (name, value) in
                [(CPU, cpu), (MEMORY, memory)].iter().filter(|(_, value)| !value.is_empty())
            {
                page += &format!(
                    "{name}{{namespace=\"n\",pod=\"p\",container=\"{container}\"}} {value} {second}000\n"
                );
            }
        }
        usage.ingest("node", &parse(&page).unwrap(), Timestamp::UNIX_EPOCH);
        let pod = ObjectMeta {
            name: Some("p".into()),
            namespace: Some("n".into()),
            ..ObjectMeta::default()
        };
        let containers = usage.of_pod(&pod)?.containers.into_iter();
        Some(
            containers
                .map(|c| format!("{} {} {};", c.name, c.usage["cpu"].0, c.usage["memory"].0))
                .collect(),
        )
    }

    fn warm() -> Usage {
        let mut usage = Usage::new(1, Faults::default());
        assert_eq!(scrape(&mut usage, 10, &[("app", "100", "2048")]), None);
        usage
    }

    #[test]
    fn a_finished_container_has_zeros_and_the_pods_own_series_is_no_container() {
        let page =
            [("app", "114.88", "2048"), ("init", "", "0"), ("", "9", "9"), ("POD", "9", "9")];
        assert_eq!(scrape(&mut warm(), 25, &page).unwrap(), "app 992m 2Ki;init 0 0;");
    }

    #[test]
    fn a_pod_is_withheld_while_any_running_container_is_not_measured() {
        let app = ("app", "115", "2048");
        for page in [
            &[app, ("new", "1", "1")][..],
            &[app, ("half", "", "1")],
            &[app, app],
            &[("app", "115", "")],
            &[("app", "115", "NaN")],
            &[("app", "115", "-1")],
        ] {
            assert_eq!(scrape(&mut warm(), 25, page), None, "{page:?}");
        }
    }

    #[test]
    fn a_node_that_is_dropped_starts_anew() {
        let mut usage = warm();
        usage.keep_only(|_| false);
        assert!(usage.node_of_pod.is_empty());
        assert_eq!(scrape(&mut usage, 25, &[("app", "115", "2048")]), None);
    }
}
