//! What containers use: scripted loads, and the counters that follow from them.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::LabelSelector};
use kube::ResourceExt;

use crate::api::{
    object::{Object, selects},
    pod::{PodExt, is_sidecar},
    quantity::Amount,
};

/// No real container has used nothing, and some pipelines drop one that says so.
const START_UP_CPU_SECONDS: f64 = 0.01;
/// In cores. prometheus-adapter truncates to millicores, so 0.992 must not come out a hair below.
const ROUNDING_MARGIN: f64 = 1e-10;
const IDLE_MEMORY: Amount = Amount::whole(1 << 20);

/// One container in each pod of a workload.
#[derive(Clone, Debug)]
pub struct Workload {
    pub namespace: String,
    pub selector: LabelSelector,
    pub container: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Load {
    Cpu(Amount),
    /// Shared among the ready pods.
    TotalCpu(Amount),
    Memory(Amount),
}

pub struct Meter {
    pub pod: Arc<Pod>,
    pub container: String,
    pub memory: Amount,
    /// A finished container has no CPU series.
    cpu: Option<Counter>,
}

#[derive(Clone, Copy)]
struct Counter {
    seconds: f64,
    at_ms: i64,
    cores: Amount,
}

impl Meter {
    pub fn cpu_seconds(&self, now_ms: i64) -> Option<f64> {
        self.cpu.map(|cpu| {
            cpu.seconds
                + (cpu.cores.as_f64() + ROUNDING_MARGIN) * (now_ms - cpu.at_ms) as f64 / 1000.0
        })
    }
}

#[derive(Default)]
pub struct Meters {
    loads: Vec<(Workload, Load)>,
    /// By the pod's uid and the container's name.
    meters: BTreeMap<(String, String), Meter>,
}

impl Meters {
    pub fn add_load(&mut self, workload: Workload, load: Load) {
        self.loads.push((workload, load));
    }

    /// With no node named, those of all nodes.
    pub fn on_node<'a>(&'a self, node: Option<&'a str>) -> impl Iterator<Item = &'a Meter> {
        self.meters.values().filter(move |meter| node.is_none() || meter.pod.node_name() == node)
    }

    /// Closes the counters at their old rates, and goes on at those that now apply.
    pub fn update(&mut self, running: &[Arc<Pod>], now: Timestamp) {
        let at_ms = now.as_millisecond();
        let mut meters = BTreeMap::new();
        for pod in running {
            let init =
                pod.init_containers().iter().map(|container| (container, is_sidecar(container)));
            for (container, runs) in
                init.chain(pod.containers().iter().map(|container| (container, true)))
            {
                let key = (pod.id().to_owned(), container.name.clone());
                let so_far = self.meters.get(&key).and_then(|meter| meter.cpu_seconds(at_ms));
                let seconds = so_far.unwrap_or(START_UP_CPU_SECONDS);
                let meter = Meter {
                    pod: pod.clone(),
                    container: container.name.clone(),
                    memory: if runs { IDLE_MEMORY } else { Amount::ZERO },
                    cpu: runs.then_some(Counter { seconds, at_ms, cores: Amount::ZERO }),
                };
                meters.insert(key, meter);
            }
        }
        for (workload, load) in &self.loads {
            let is_loaded = |meter: &&mut Meter| {
                meter.container == workload.container
                    && meter.pod.ns() == workload.namespace
                    && selects(&workload.selector, meter.pod.labels())
            };
            let loaded: Vec<_> = meters.values_mut().filter(is_loaded).collect();
            let ready = loaded.iter().filter(|meter| meter.pod.is_ready()).count();
            for meter in loaded {
                let Some(cpu) = &mut meter.cpu else { continue };
                match *load {
                    Load::Cpu(cores) => cpu.cores = cores,
                    Load::TotalCpu(cores) if meter.pod.is_ready() => cpu.cores = cores.share(ready),
                    Load::TotalCpu(_) => cpu.cores = Amount::ZERO,
                    Load::Memory(bytes) => meter.memory = bytes,
                }
            }
        }
        self.meters = meters;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(uid: &str) -> Arc<Pod> {
        let pod = json!({
            "metadata": {"uid": uid, "namespace": "ns"},
            "spec": {
                "nodeName": "n",
                "initContainers": [{"name": "init"}],
                "containers": [{"name": "app"}],
            },
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        Arc::new(serde_json::from_value(pod).unwrap())
    }

    #[test]
    fn a_total_load_is_shared_anew_without_rewriting_the_past() {
        let mut meters = Meters::default();
        let workload = Workload {
            namespace: "ns".into(),
            selector: LabelSelector::default(),
            container: "app".into(),
        };
        meters.add_load(workload, Load::TotalCpu(Amount::whole(4)));
        meters.update(&[pod("a")], Timestamp::constant(0, 0));
        meters.update(&[pod("a"), pod("b")], Timestamp::constant(10, 0));

        let used = meters.on_node(Some("n")).map(|meter| meter.cpu_seconds(15_000).map(f64::round));
        assert_eq!(used.collect::<Vec<_>>(), [Some(50.0), None, Some(10.0), None]);
    }
}
