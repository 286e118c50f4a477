//! What containers, pods and nodes use: the counters that follow from the script.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::Pod;

use super::script::{Effect, Samples, Script};
use crate::{
    k8s::{
        object::Object,
        pod::{PodExt, is_sidecar},
        quantity::Amount,
    },
    time::{Alarm, Moment},
};

/// The value at which a CPU counter starts. No real container has used no CPU at all, and some
/// metrics pipelines drop a container that reports zero.
const START_UP_CPU_SECONDS: f64 = 1e-6;
/// The memory that a container uses when no rule sets it, and the least that a node uses.
const IDLE_MEMORY: Amount = Amount::whole(1 << 20);
/// A tiny amount, in cores, that is added to each CPU rate. prometheus-adapter truncates to
/// millicores, so a rate of 0.992 must not come out slightly lower.
const ROUNDING_MARGIN: f64 = 1e-10;

/// One sample of a cgroup's usage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    /// The CPU counter. `None` for a finished container, which has no CPU series.
    pub cpu_seconds: Option<f64>,
    /// The memory working set.
    pub bytes: f64,
    pub at_ms: i64,
}

/// The usage of one cgroup.
#[derive(Clone, Copy)]
pub struct Meter {
    /// The CPU seconds used up to `at_ms`.
    seconds: f64,
    at_ms: i64,
    /// The rate of CPU use since `at_ms`.
    cores: Amount,
    memory: Amount,
}

impl Meter {
    /// Makes an idle meter whose CPU counter continues from `earlier`, if there is one.
    fn after(earlier: Option<&Self>, at_ms: i64) -> Self {
        let seconds = earlier.map_or(START_UP_CPU_SECONDS, |earlier| earlier.seconds_at(at_ms));
        Self { seconds, at_ms, cores: Amount::ZERO, memory: Amount::ZERO }
    }

    fn seconds_at(&self, now_ms: i64) -> f64 {
        self.seconds + (self.cores.as_f64() + ROUNDING_MARGIN) * (now_ms - self.at_ms) as f64 / 1e3
    }

    fn add(&mut self, part: &Self) {
        (self.cores, self.memory) = (self.cores + part.cores, self.memory + part.memory);
    }

    pub fn read(&self, at_ms: i64) -> Reading {
        Reading {
            cpu_seconds: Some(self.seconds_at(at_ms)),
            bytes: self.memory.as_f64().floor(),
            at_ms,
        }
    }
}

/// The usage of one container, and how the kubelet reports it.
pub struct Container {
    pub name: String,
    /// Whether this is an init container that has completed.
    pub is_finished: bool,
    pub started_ms: i64,
    started: Moment,
    restarts: usize,
    meter: Meter,
    samples: Samples,
    /// The true reading at the moment when `samples` last changed. Stale samples repeat it.
    last_sound: Reading,
}

impl Container {
    /// The reading that the kubelet reports, which a rule may have made wrong or missing.
    pub fn report(&self, at_ms: i64) -> Option<Reading> {
        let true_one = self.meter.read(at_ms);
        let reading = match self.samples {
            Samples::Missing => return None,
            _ if self.is_finished => Reading { cpu_seconds: None, ..true_one },
            Samples::Sound => true_one,
            Samples::Stale => self.last_sound,
            Samples::NotANumber => Reading { cpu_seconds: Some(f64::NAN), bytes: f64::NAN, at_ms },
            Samples::Negative => Reading {
                cpu_seconds: true_one.cpu_seconds.map(|seconds| -seconds),
                bytes: -true_one.bytes,
                at_ms,
            },
            Samples::Falling => {
                // The counter falls from below every earlier sample, or its first sample would
                // still be a rise.
                let divisor = 2.0 + (at_ms - self.last_sound.at_ms) as f64 / 1e3;
                Reading { cpu_seconds: Some(START_UP_CPU_SECONDS / divisor), ..true_one }
            }
        };
        Some(reading)
    }
}

/// The usage of one running pod and of its containers.
pub struct PodUsage {
    pub pod: Arc<Pod>,
    pub total: Meter,
    pub containers: Vec<Container>,
}

/// The usage of all running pods and of their nodes.
#[derive(Default)]
pub struct Meters {
    /// The running pods, keyed by uid.
    pods: BTreeMap<String, PodUsage>,
    nodes: BTreeMap<String, Meter>,
}

impl Meters {
    pub fn pods_on<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a PodUsage> {
        self.pods.values().filter(move |pod_usage| pod_usage.pod.node_name() == Some(node))
    }

    /// Reads a node's usage, which is the sum of its pods' usage.
    pub fn read_node(&self, node: &str, at_ms: i64) -> Reading {
        let meter = self.nodes.get(node).copied().unwrap_or(Meter::after(None, at_ms));
        Meter { memory: meter.memory.max(IDLE_MEMORY), ..meter }.read(at_ms)
    }

    /// Brings the counters up to `at_ms` at their old rates, then sets the rates that now apply.
    pub fn update(&mut self, running: &[Arc<Pod>], script: &Script, alarm: &mut Alarm, at_ms: i64) {
        let rules: Vec<_> = script
            .0
            .iter()
            .filter(|rule| alarm.is_due(rule.from))
            .map(|rule| {
                (
                    rule,
                    running.iter().filter(|pod| pod.is_ready() && rule.pods.contains(pod)).count(),
                )
            })
            .collect();
        let earlier = std::mem::take(&mut self.pods);
        self.nodes.values_mut().for_each(|node| *node = Meter::after(Some(node), at_ms));
        for pod in running {
            let before = earlier.get(pod.id());
            let init = pod.init_containers().iter().map(|spec| (&spec.name, !is_sidecar(spec)));
            let all = init.chain(pod.containers().iter().map(|spec| (&spec.name, false)));
            let containers = all.enumerate().map(|(index, (name, is_finished))| {
                let restarts = script.restarts(pod, name).count();
                let before = before
                    .and_then(|before| before.containers.get(index))
                    .filter(|before| before.restarts == restarts);
                let meter = Meter::after(before.map(|before| &before.meter), at_ms);
                let mut container = Container {
                    name: name.clone(),
                    is_finished,
                    started_ms: before.map_or(at_ms, |before| before.started_ms),
                    started: before.map_or(alarm.now(), |before| before.started),
                    restarts,
                    meter,
                    samples: Samples::Sound,
                    last_sound: meter.read(at_ms),
                };
                let own = rules.iter().filter(|(rule, _)| rule.covers(pod, name));
                container.apply_effects(pod, own.map(|(rule, ready)| (rule.effect, *ready)), alarm);
                let unchanged = before.filter(|before| before.samples == container.samples);
                container.last_sound =
                    unchanged.map_or(container.meter.read(at_ms), |before| before.last_sound);
                container
            });
            let containers: Vec<_> = containers.collect();
            let mut total = Meter::after(before.map(|before| &before.total), at_ms);
            containers.iter().for_each(|container| total.add(&container.meter));
            let node = pod.node_name().unwrap_or_default().to_owned();
            self.nodes.entry(node).or_insert(Meter::after(None, at_ms)).add(&total);
            self.pods.insert(pod.id().to_owned(), PodUsage { pod: pod.clone(), total, containers });
        }
    }
}

impl Container {
    /// Applies the effects of the rules that cover this container, in order. Each effect comes with
    /// the number of ready pods that its rule covers.
    fn apply_effects(
        &mut self,
        pod: &Pod,
        effects: impl Iterator<Item = (Effect, usize)>,
        alarm: &mut Alarm,
    ) {
        let (mut cores, mut memory, mut start_up) = (None, None, None);
        for (effect, ready) in effects {
            match effect {
                Effect::Cpu(load) => cores = load.on(pod, ready),
                Effect::Memory(load) => memory = load.on(pod, ready),
                Effect::StartUpCpu(cores, time) => {
                    start_up = (!alarm.is_due(self.started + time)).then_some(cores)
                }
                Effect::Samples(samples) => self.samples = samples,
                Effect::Ready(_)
                | Effect::End(_)
                | Effect::EndAfter(..)
                | Effect::StopTime(_)
                | Effect::Restart => {}
            }
        }
        if !self.is_finished {
            self.meter.cores = start_up.or(cores).unwrap_or(Amount::ZERO);
            self.meter.memory = memory.unwrap_or(IDLE_MEMORY);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::{
        k8s::pod::PodSet,
        sim::kubelet::script::{Load, Rule},
        time::{Clock, Pace},
    };

    struct Bench {
        meters: Meters,
        script: Script,
        clock: Clock,
    }

    impl Bench {
        /// Pod `a` has a total load of 4 cores from second 0.
        fn new() -> Self {
            let mut bench = Self {
                meters: Meters::default(),
                script: Script::default(),
                clock: Clock::new(Pace::Stepped),
            };
            bench.at(0, Some(Effect::Cpu(Load::Total(Amount::whole(4)))), &["a"]);
            bench
        }

        fn at(&mut self, second: u64, effect: Option<Effect>, uids: &[&str]) -> Option<Moment> {
            let from = Duration::from_secs(second);
            self.clock.step(from);
            let pods = PodSet::Selected { namespace: "ns".into(), selector: Default::default() };
            self.script.0.extend(effect.map(|effect| Rule {
                pods,
                container: Some("app".into()),
                effect,
                from,
            }));
            let pod = |uid| {
                json!({
                    "metadata": {"uid": uid, "namespace": "ns"},
                    "spec": {"nodeName": "n", "initContainers": [{"name": "init"}], "containers": [{"name": "app"}]},
                    "status": {"conditions": [{"type": "Ready", "status": "True"}]},
                })
            };
            let pods: Vec<_> = uids
                .iter()
                .map(|uid| Arc::new(serde_json::from_value(pod(uid)).unwrap()))
                .collect();
            let mut alarm = Alarm::new(&self.clock);
            self.meters.update(&pods, &self.script, &mut alarm, second as i64 * 1000);
            alarm.next()
        }

        /// The node's CPU seconds, and then each container's.
        fn seconds(&self, second: i64) -> String {
            let containers = self.meters.pods_on("n").flat_map(|pod| &pod.containers);
            let readings = containers.filter_map(|container| container.report(second * 1000));
            let readings = [self.meters.read_node("n", second * 1000)].into_iter().chain(readings);
            let seconds = readings.map(|reading| {
                reading.cpu_seconds.map_or("-".to_owned(), |seconds| format!("{seconds:.0}"))
            });
            seconds.collect::<Vec<_>>().join(" ")
        }
    }

    #[test]
    fn a_total_load_is_shared_anew_without_rewriting_the_past() {
        let mut bench = Bench::new();
        bench.at(10, None, &["a", "b"]);
        assert_eq!(bench.seconds(15), "60 - 50 - 10");
        bench.at(20, None, &[]);
        assert_eq!(bench.seconds(30), "80");
    }

    #[test]
    fn a_restart_resets_the_containers_counter_and_brings_its_start_up_load_back() {
        let mut bench = Bench::new();
        let start_up = Effect::StartUpCpu(Amount::whole(9), Duration::from_secs(5));
        assert_eq!(bench.at(10, Some(start_up), &["a"]), None);
        assert_eq!(bench.at(20, Some(Effect::Restart), &["a"]), Some(Duration::from_secs(25)));
        bench.at(25, None, &["a"]);
        assert_eq!(bench.seconds(30), "145 - 65");
    }

    #[test]
    fn flawed_samples_leave_the_true_count_running() {
        for (samples, expected) in [
            (Samples::Missing, "116 -"),
            (Samples::Stale, "116 - 40"),
            (Samples::NotANumber, "116 - NaN"),
            (Samples::Negative, "116 - -116"),
            (Samples::Falling, "116 - 0"),
        ] {
            let mut bench = Bench::new();
            bench.at(10, Some(Effect::Samples(samples)), &["a"]);
            bench.at(20, None, &["a"]);
            assert_eq!(bench.seconds(29), expected);
            bench.at(30, Some(Effect::Samples(Samples::Sound)), &["a"]);
            assert_eq!(bench.seconds(30), "120 - 120");
        }
    }
}
