//! The autoscaler's Prometheus metrics, under upstream's names.

use std::time::Duration;

use jiff::Timestamp;
use prometheus::{
    GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry, core::Collector,
    exponential_buckets,
};

use super::{
    Settings,
    plan::{Plan, Removal},
    settings::GIB,
};

pub struct Metrics {
    loops: HistogramVec,
    last_activity: GaugeVec,
    is_safe: GaugeVec,
    nodes: GaugeVec,
    groups: GaugeVec,
    unschedulable: GaugeVec,
    max_nodes: GaugeVec,
    cores: GaugeVec,
    memory: GaugeVec,
    unneeded: GaugeVec,
    is_cooling_down: GaugeVec,
    /// The minimum, maximum and target size of each node group.
    group_sizes: [GaugeVec; 3],
    errors: IntCounterVec,
    added: IntCounterVec,
    failed: IntCounterVec,
    removed: IntCounterVec,
    unregistered_removed: IntCounterVec,
    evictions: IntCounterVec,
    /// The value of `--max-nodes-total`, where 0 means no limit.
    max_nodes_total: u32,
}

const NO_LABELS: &[&str] = &[];

impl Metrics {
    pub fn new(registry: &Registry, settings: &Settings) -> prometheus::Result<Self> {
        fn add<C: Collector + Clone + 'static>(to: &Registry, metrics: C) -> prometheus::Result<C> {
            to.register(Box::new(metrics.clone())).map(|()| metrics)
        }
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("cluster_autoscaler");
        let gauge =
            |name, labels: &[&str], help| add(registry, GaugeVec::new(opts(name, help), labels)?);
        let counter = |name, labels: &[&str], help| {
            add(registry, IntCounterVec::new(opts(name, help), labels)?)
        };

        for (name, range, unit) in [
            ("cpu_limits_cores", settings.cores_total, 1.0),
            ("memory_limits_bytes", settings.memory_total, GIB as f64),
        ] {
            let limits = gauge(name, &["direction"], "The cluster's limits.")?;
            limits.with_label_values(&["minimum"]).set(f64::from(range.min) * unit);
            limits.with_label_values(&["maximum"]).set(f64::from(range.max) * unit);
        }
        let durations =
            HistogramOpts::from(opts("function_duration_seconds", "The time of a loop."))
                .buckets(exponential_buckets(0.001, 2.0, 16)?);
        let size = |name| gauge(name, &["node_group"], "A group's bounds, or its desired size.");
        Ok(Self {
            loops: add(registry, HistogramVec::new(durations, &["function"])?)?,
            last_activity: gauge("last_activity", &["activity"], "When a loop last ended.")?,
            is_safe: gauge("cluster_safe_to_autoscale", &[], "1 if the cluster is healthy.")?,
            nodes: gauge("nodes_count", &["state"], "Nodes in each state.")?,
            groups: gauge("node_groups_count", &["node_group_type"], "Node groups.")?,
            unschedulable: gauge("unschedulable_pods_count", &["type"], "Pods with no node.")?,
            max_nodes: gauge("max_nodes_count", &[], "The most nodes that there may be.")?,
            cores: gauge("cluster_cpu_current_cores", &[], "Cores of the nodes that stay.")?,
            memory: gauge("cluster_memory_current_bytes", &[], "Memory of the nodes that stay.")?,
            unneeded: gauge("unneeded_nodes_count", &[], "Nodes that could be removed.")?,
            is_cooling_down: gauge("scale_down_in_cooldown", &[], "1 while a delay runs.")?,
            group_sizes: [
                size("node_group_min_count")?,
                size("node_group_max_count")?,
                size("node_group_target_count")?,
            ],
            errors: counter("errors_total", &["type"], "Calls that failed.")?,
            added: counter("scaled_up_nodes_total", &[], "Nodes asked for.")?,
            failed: counter("failed_scale_ups_total", &["reason"], "Scale-ups that failed.")?,
            removed: counter("scaled_down_nodes_total", &["reason"], "Nodes removed.")?,
            unregistered_removed: counter(
                "old_unregistered_nodes_removed_count",
                &[],
                "Instances removed that never became nodes.",
            )?,
            evictions: counter("evicted_pods_total", &["eviction_result"], "Evictions asked for.")?,
            max_nodes_total: settings.max_nodes_total,
        })
    }

    /// Updates the metrics at the end of a loop that made `plan` and lasted for `took`.
    pub fn record(&self, plan: &Plan, took: Duration, now: Timestamp) {
        let (cluster, groups, stats) = (&plan.status.cluster, &plan.status.groups, &plan.stats);
        let set = |gauge: &GaugeVec, labels: &[&str], value: f64| {
            gauge.with_label_values(labels).set(value)
        };
        let counts = cluster.counts;
        for (state, count) in [
            ("ready", counts.ready),
            ("unready", counts.unready),
            ("notStarted", counts.starting),
            ("unregistered", counts.unregistered),
            ("longUnregistered", counts.long_unregistered),
        ] {
            set(&self.nodes, &[state], count as f64);
        }
        self.group_sizes.iter().for_each(GaugeVec::reset);
        for group in groups {
            let sizes = self.group_sizes.iter().zip([group.min, group.max, group.target]);
            sizes.for_each(|(gauge, size)| set(gauge, &[&group.name], size.into()));
        }
        let maxima: f64 = groups.iter().map(|group| f64::from(group.max)).sum();
        let limit = Some(self.max_nodes_total).filter(|limit| *limit > 0);
        set(&self.max_nodes, &[], limit.map_or(maxima, |limit| maxima.min(limit.into())));
        set(&self.is_safe, &[], cluster.is_healthy.into());
        set(&self.groups, &["autoscaled"], groups.len() as f64);
        set(&self.unschedulable, &["unschedulable"], stats.unschedulable_pods as f64);
        set(&self.cores, &[], stats.cores.as_f64());
        set(&self.memory, &[], stats.memory.as_f64());
        set(&self.unneeded, &[], cluster.candidates as f64);
        set(&self.is_cooling_down, &[], stats.is_cooling_down.into());
        set(&self.last_activity, &["main"], now.as_second() as f64);
        stats.failed_scale_ups.iter().for_each(|why| self.failed.with_label_values(&[why]).inc());
        // Adding zero makes the counter appear before the first scale-up.
        self.count_added(0);
        self.loops.with_label_values(&["main"]).observe(took.as_secs_f64());
    }

    pub fn count_error(&self, kind: &str) {
        self.errors.with_label_values(&[kind]).inc();
    }

    pub fn count_added(&self, nodes: u32) {
        self.added.with_label_values(NO_LABELS).inc_by(nodes.into());
    }

    pub fn count_removed(&self, removal: &Removal) {
        match removal {
            Removal::Unregistered => self.unregistered_removed.with_label_values(NO_LABELS).inc(),
            Removal::Empty(_) => self.removed.with_label_values(&["empty"]).inc(),
            Removal::Drained(_) => self.removed.with_label_values(&["underutilized"]).inc(),
            Removal::Unready(_) => self.removed.with_label_values(&["unready"]).inc(),
        }
    }

    pub fn count_eviction(&self, succeeded: bool) {
        self.evictions.with_label_values(&[if succeeded { "succeeded" } else { "failed" }]).inc();
    }
}
