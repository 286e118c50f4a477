//! The autoscaler's flags, under upstream's names and with upstream's defaults, except that
//! `--enable-csi-node-aware-scheduling` is on.

use std::{str::FromStr, sync::LazyLock, time::Duration};

use clap::{Arg, ArgAction::Set, Command, Parser, ValueEnum, value_parser};

use super::{digest::PodInfo, drain_stages::DrainStages};
use crate::{
    builtin::autoscaler::providers::{CloudProvider, Discovery},
    time::duration::{parse_go, parse_interval},
};

pub const GIB: i64 = 1 << 30;
/// The valid values of `--scale-up-from-zero-default-arch`.
pub(super) const ARCHITECTURES: [&str; 4] = ["amd64", "arm64", "ppc64le", "s390x"];
/// The environment variable from which upstream takes `scale-up-from-zero-default-arch`. Upstream's
/// operator sets it.
pub const DEFAULT_ARCH_VARIABLE: &str = "CAPI_SCALE_ZERO_DEFAULT_ARCH";

/// A one-line message about an unknown flag or a malformed value.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(pub(super) String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Expander {
    LeastWaste,
    LeastNodes,
    MostPods,
    Priority,
    Random,
}

/// Inclusive bounds, written `MIN:MAX` in a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: u32,
    pub max: u32,
}

impl FromStr for Range {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once(':').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
        let (min, max) = numbers.ok_or("write MIN:MAX, in whole numbers")?;
        (min <= max)
            .then_some(Self { min, max })
            .ok_or("the minimum is above the maximum; swap them")
    }
}

fn parse_gpu_limit(text: &str) -> Result<(String, Range), &'static str> {
    let parts =
        text.split_once(':').filter(|(name, range)| !name.is_empty() && range.contains(':'));
    let (name, range) = parts.ok_or("write TYPE:MIN:MAX")?;
    Ok((name.to_owned(), range.parse()?))
}

fn parse_named_group(text: &str) -> Result<(String, Range), &'static str> {
    let parts =
        text.rsplit_once(':').filter(|(range, name)| !name.is_empty() && range.contains(':'));
    let (range, name) = parts.ok_or("write MIN:MAX:NAME")?;
    Ok((name.to_owned(), range.parse()?))
}

pub fn parse_ratio(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("write a number from 0 to 1")
}

fn parse_percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..=100.0).contains(number));
    number.ok_or("write a number from 0 to 100")
}

/// Reads the spellings of Go's `strconv.ParseBool`.
pub(super) fn parse_switch(text: &str) -> Result<bool, &'static str> {
    match text {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Ok(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Ok(false),
        _ => Err("write true or false"),
    }
}

/// Makes a boolean flag behave as in Go: it is true on its own, and also takes `=true` and
/// `=false`.
fn switch_as_in_go(flag: Arg) -> Arg {
    if flag.get_value_parser().type_id() != value_parser!(bool).type_id() {
        return flag;
    }
    flag.action(Set).num_args(0..=1).default_missing_value("true").value_parser(parse_switch)
}

#[derive(Clone, Debug, Parser)]
#[command(args_override_self = true, mut_args = switch_as_in_go)]
pub struct Settings {
    /// Where the node groups are.
    #[arg(long, default_value = "clusterapi")]
    pub cloud_provider: CloudProvider,
    /// `asg:tag=KEY[=VALUE],…` or `clusterapi:KEY=VALUE,…`, where a key is `namespace`,
    /// `clusterName` or a label. A group that meets any of these is managed.
    #[arg(long)]
    pub node_group_auto_discovery: Vec<Discovery>,
    /// `MIN:MAX:NAME` of an auto scaling group that is managed, whatever its tags.
    #[arg(long, value_parser = parse_named_group)]
    pub nodes: Vec<(String, Range)>,
    /// The namespace of the status ConfigMap, and of the priority expander's ConfigMap
    /// `cluster-autoscaler-priority-expander`.
    #[arg(long, default_value = "kube-system")]
    pub namespace: String,
    /// Write the ConfigMap `cluster-autoscaler-status`, and the events on it.
    #[arg(long, default_value_t = true)]
    pub write_status_configmap: bool,
    /// How much the log tells.
    #[arg(long = "v", short = 'v', default_value_t = 0)]
    pub verbosity: u32,
    /// The time between two loops.
    #[arg(long, default_value = "10s", value_parser = parse_interval)]
    pub scan_interval: Duration,

    /// How old a pod must be to get a new node.
    #[arg(long, default_value = "0", value_parser = parse_go)]
    pub new_pod_scale_up_delay: Duration,
    /// A pod with a lower priority gets no new node, and keeps no node.
    #[arg(long, default_value_t = -10, allow_hyphen_values = true)]
    pub expendable_pods_priority_cutoff: i32,
    /// How a group is chosen. Each expander of a list breaks the ties of the one before. The last
    /// tie goes to the first group, and `random` has a fixed seed.
    #[arg(long, default_value = "least-waste", value_delimiter = ',', action = Set)]
    pub expander: Vec<Expander>,
    /// Grow a group that is below its minimum, even with no pending pod.
    #[arg(long, default_value_t = false)]
    pub enforce_node_group_min_size: bool,
    /// Add nodes for the pods that ReplicaSets, StatefulSets and Jobs have yet to make.
    #[arg(long, default_value_t = false)]
    pub enable_proactive_scaleup: bool,
    /// A proactive scale-up expects more pods only while fewer than this many are pending.
    #[arg(long, default_value_t = 5000)]
    pub pod_injection_limit: usize,
    /// The pods of these schedulers get nodes without having been found unschedulable. With this
    /// setting, no pod waits a loop.
    #[arg(long, value_delimiter = ',')]
    bypassed_scheduler_names: Vec<String>,
    /// If any are named, only the pods of these schedulers get nodes.
    #[arg(long, value_delimiter = ',')]
    allowed_scheduler_names: Vec<String>,
    /// Allow several scale-ups in one loop.
    #[arg(long, default_value_t = false)]
    pub salvo_scale_up: bool,
    /// Expect new nodes to be schedulable, even if the only model for them is cordoned. Upstream's
    /// default is false.
    #[arg(long, default_value_t = true)]
    pub scale_from_unschedulable: bool,
    /// Expect every suitable DaemonSet on a new node, even one that does not fit.
    #[arg(long, default_value_t = false)]
    pub force_ds: bool,
    /// The architecture of an empty MachineSet that does not tell its own. The default is the value
    /// of `CAPI_SCALE_ZERO_DEFAULT_ARCH`, or else amd64.
    #[arg(long, value_parser = ARCHITECTURES)]
    pub scale_up_from_zero_default_arch: Option<String>,
    /// A taint that new nodes have until they are ready for pods.
    #[arg(long, alias = "ignore-taint")]
    pub startup_taint: Vec<String>,
    /// The start of the keys of start-up taints.
    #[arg(long)]
    startup_taint_prefix: Vec<String>,
    /// A taint that tells of one node, and not of its group.
    #[arg(long)]
    pub status_taint: Vec<String>,
    /// Expect a group's new nodes to have the attach limits of its other nodes. Upstream's default
    /// is false.
    #[arg(long, default_value_t = true)]
    pub enable_csi_node_aware_scheduling: bool,
    /// Heed the pods' ResourceClaims.
    #[arg(long, default_value_t = true)]
    pub enable_dynamic_resource_allocation: bool,

    /// The most nodes that the cluster may have. 0 is no limit.
    #[arg(long, default_value_t = 0)]
    pub max_nodes_total: u32,
    /// The most nodes that one scale-up may add. 0 is no limit.
    #[arg(long, default_value_t = 1000)]
    pub max_nodes_per_scaleup: u32,
    /// `MIN:MAX` of the cluster's CPUs.
    #[arg(long, default_value = "0:320000")]
    pub cores_total: Range,
    /// `MIN:MAX` of the cluster's memory, in GiB.
    #[arg(long, default_value = "0:6400000")]
    pub memory_total: Range,
    /// `TYPE:MIN:MAX` of the cluster's GPUs. The type is the value of the node label
    /// `cluster-api/accelerator`, or on AWS `k8s.amazonaws.com/accelerator`.
    #[arg(long, value_parser = parse_gpu_limit)]
    pub gpu_total: Vec<(String, Range)>,
    /// Heed the cluster's CapacityQuotas, in `v1beta1` or else `v1alpha1`. No group grows while
    /// they cannot be read.
    #[arg(long, default_value_t = false)]
    pub capacity_quotas_enabled: bool,

    /// Share a scale-up among similar groups.
    #[arg(long, default_value_t = false)]
    pub balance_similar_node_groups: bool,
    /// A label in which similar groups may differ.
    #[arg(long)]
    pub balancing_ignore_label: Vec<String>,
    /// Groups are similar if they agree in these labels, whatever else differs.
    #[arg(long)]
    pub balancing_label: Vec<String>,
    /// The share by which the memory of similar groups may differ.
    #[arg(long, default_value_t = 0.015, value_parser = parse_ratio)]
    pub memory_difference_ratio: f64,
    /// The share by which the allocatable resources of similar groups may differ.
    #[arg(long, default_value_t = 0.05, value_parser = parse_ratio)]
    pub max_allocatable_difference_ratio: f64,
    /// The share by which the free resources of similar groups may differ.
    #[arg(long, default_value_t = 0.05, value_parser = parse_ratio)]
    pub max_free_difference_ratio: f64,

    /// How long a new machine may take to register its node.
    #[arg(long, default_value = "15m", value_parser = parse_go)]
    pub max_node_provision_time: Duration,
    /// How long a registered node may take to become ready.
    #[arg(long, default_value = "15m", value_parser = parse_go)]
    pub max_node_startup_time: Duration,
    /// How long a group does not grow after its first failed scale-up.
    #[arg(long, default_value = "5m", value_parser = parse_go)]
    pub initial_node_group_backoff_duration: Duration,
    /// The longest that a group is backed off.
    #[arg(long, default_value = "30m", value_parser = parse_go)]
    pub max_node_group_backoff_duration: Duration,
    /// After this long with no failure, a back-off has its first length again.
    #[arg(long, default_value = "3h", value_parser = parse_go)]
    pub node_group_backoff_reset_timeout: Duration,
    /// This many unready nodes never make a group or the cluster unhealthy.
    #[arg(long, default_value_t = 3)]
    pub ok_total_unready_count: usize,
    /// A greater percentage of unready nodes makes a group or the cluster unhealthy.
    #[arg(long, default_value_t = 45.0, value_parser = parse_percentage)]
    pub max_total_unready_percentage: f64,

    /// Remove nodes that are not needed.
    #[arg(long, default_value_t = true)]
    pub scale_down_enabled: bool,
    /// Remove unready nodes that are not needed.
    #[arg(long, default_value_t = true)]
    pub scale_down_unready_enabled: bool,
    /// Apply each of the three delays below only to the group that caused it.
    #[arg(long, default_value_t = false)]
    pub scale_down_delay_type_local: bool,
    /// How long no node is removed after a scale-up.
    #[arg(long, default_value = "10m", value_parser = parse_go)]
    pub scale_down_delay_after_add: Duration,
    /// How long no node is removed after a removal.
    #[arg(long, default_value = "0", value_parser = parse_go)]
    pub scale_down_delay_after_delete: Duration,
    /// How long no node is removed after a failed removal.
    #[arg(long, default_value = "3m", value_parser = parse_go)]
    pub scale_down_delay_after_failure: Duration,
    /// How long a ready node must be unneeded before it is removed.
    #[arg(long, default_value = "10m", value_parser = parse_go)]
    pub scale_down_unneeded_time: Duration,
    /// How long an unready node must be unneeded before it is removed.
    #[arg(long, default_value = "20m", value_parser = parse_go)]
    pub scale_down_unready_time: Duration,
    /// When the autoscaler starts, a soft taint up to this old tells how long its node has been
    /// unneeded.
    #[arg(long, default_value = "0", value_parser = parse_go)]
    pub node_deletion_candidate_ttl: Duration,
    /// A node is kept if its pods request at least this share of its CPU, its memory or its fullest
    /// pool of devices.
    #[arg(long, default_value_t = 0.5, value_parser = parse_ratio)]
    pub scale_down_utilization_threshold: f64,
    /// A node with GPUs or with the accelerator label is kept if its pods request at least this
    /// share of its GPUs.
    #[arg(long, default_value_t = 0.5, value_parser = parse_ratio)]
    pub scale_down_gpu_utilization_threshold: f64,
    /// Leave the pods of DaemonSets out of a node's utilisation.
    #[arg(long, default_value_t = false)]
    pub ignore_daemonsets_utilization: bool,
    /// Leave static pods out of a node's utilisation.
    #[arg(long, default_value_t = false)]
    pub ignore_mirror_pods_utilization: bool,
    /// Keep a node that has a pod with local storage.
    #[arg(long, default_value_t = true)]
    pub skip_nodes_with_local_storage: bool,
    /// Keep a node that has a pod of a custom controller.
    #[arg(long, default_value_t = true)]
    pub skip_nodes_with_custom_controller_pods: bool,
    /// Keep a node that has a pod of `kube-system` with no disruption budget.
    #[arg(long, default_value_t = true)]
    pub skip_nodes_with_system_pods: bool,
    /// A pod keeps its node if its ReplicaSet or ReplicationController has fewer replicas.
    #[arg(long, default_value_t = 0)]
    pub min_replica_count: usize,
    /// The age up to which a system pod with no disruption budget keeps its node. The spelling is
    /// upstream's.
    #[arg(long = "blocking-system-pod-distruption-timeout", default_value = "1h", value_parser = parse_go)]
    pub system_pod_timeout: Duration,

    /// The most nodes that get the soft taint in one loop.
    #[arg(long, default_value_t = 10)]
    pub max_bulk_soft_taint_count: usize,
    /// The most nodes that are removed at once.
    #[arg(long, default_value_t = 10)]
    pub max_scale_down_parallelism: usize,
    /// The most nodes with pods to evict that are removed at once.
    #[arg(long, default_value_t = 1)]
    pub max_drain_parallelism: usize,
    /// Cordon a node as well as tainting it.
    #[arg(long, default_value_t = true)]
    pub cordon_node_before_terminating: bool,
    /// The time between a node's taint and its drain.
    #[arg(long, default_value = "5s", value_parser = parse_go)]
    pub node_delete_delay_after_taint: Duration,
    /// A drain fails if an eviction is still refused after this long.
    #[arg(long, default_value = "2m", value_parser = parse_go)]
    pub max_pod_eviction_time: Duration,
    /// The longest grace period of an evicted pod. A drain fails if a pod outlasts it by 30
    /// seconds. 0 is no limit.
    #[arg(long, default_value_t = 600)]
    pub max_graceful_termination_sec: u32,
    /// `PRIORITY:SECONDS,…` divides a drain into stages. With `0:480,1000:20`, the pods below
    /// priority 1000 are evicted first, with up to 480 seconds, and then the others, with up to 20.
    #[arg(long, allow_hyphen_values = true, conflicts_with = "max_graceful_termination_sec")]
    pub drain_priority_config: Option<DrainStages>,
    /// How long a drained node waits for others of its group, to be deleted together with them.
    #[arg(long, default_value = "0", value_parser = parse_go)]
    pub node_deletion_batcher_interval: Duration,
    /// Evict the pods of DaemonSets from an empty node that is removed.
    #[arg(long, default_value_t = false)]
    pub daemonset_eviction_for_empty_nodes: bool,
    /// Evict the pods of DaemonSets from a node that is drained.
    #[arg(long, default_value_t = true)]
    pub daemonset_eviction_for_occupied_nodes: bool,
}

impl Settings {
    pub fn from_args(args: &[impl AsRef<str>]) -> Result<Self, SettingsError> {
        static COMMAND: LazyLock<Command> = LazyLock::new(built::<Settings>);
        let settings: Self = parse(&COMMAND, args)?;
        settings.check().map(|()| settings)
    }

    /// Checks the rule between flags that clap cannot express.
    pub(super) fn check(&self) -> Result<(), SettingsError> {
        match given(&self.bypassed_scheduler_names).find(|name| !self.allows_scheduler(name)) {
            Some(name) => Err(SettingsError(format!(
                "'--bypassed-scheduler-names' has {name}; add it to '--allowed-scheduler-names' too"
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn allows_scheduler(&self, name: &str) -> bool {
        let mut allowed = given(&self.allowed_scheduler_names).peekable();
        allowed.peek().is_none() || allowed.any(|listed| listed == name)
    }

    pub(super) fn bypassed_schedulers(&self) -> impl Iterator<Item = &str> {
        given(&self.bypassed_scheduler_names)
    }

    pub(super) fn startup_taint_prefixes(&self) -> impl Iterator<Item = &str> {
        given(&self.startup_taint_prefix)
    }

    /// The longest grace period in seconds that a drain gives the pod. `None` if there is no limit.
    pub(super) fn grace_limit(&self, pod: &PodInfo) -> Option<i64> {
        let limit = match &self.drain_priority_config {
            Some(stages) => stages.grace_limit(pod.shape.priority),
            None => self.max_graceful_termination_sec,
        };
        (limit > 0).then_some(limit.into())
    }

    /// The grace period for evicting the pod: its own, capped by its limit.
    pub(super) fn grace_seconds(&self, pod: &PodInfo) -> i64 {
        self.grace_limit(pod).map_or(pod.grace_seconds, |limit| pod.grace_seconds.min(limit))
    }
}

/// The values of a list flag. Charts write `--flag=` for an empty list, so empty values are dropped.
fn given(values: &[String]) -> impl Iterator<Item = &str> {
    values.iter().map(String::as_str).filter(|value| !value.is_empty())
}

/// The definition of a command line. Building one costs far more than parsing with it, and the lint
/// parses each setting of each scenario.
pub(super) fn built<T: Parser>() -> Command {
    let mut command = T::command();
    command.build();
    command
}

/// Parses `args` with clap, and shortens an error to one line without the usage text.
pub(super) fn parse<T: Parser>(
    command: &Command,
    args: &[impl AsRef<str>],
) -> Result<T, SettingsError> {
    let words = ["autoscaler"].into_iter().chain(args.iter().map(AsRef::as_ref));
    command.clone().try_get_matches_from(words).and_then(|it| T::from_arg_matches(&it)).map_err(
        |error| {
            let text = error.to_string();
            let lines = text
                .lines()
                .map(str::trim)
                .take_while(|l| !l.starts_with("Usage:") && !l.starts_with("For more"));
            let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
            SettingsError(lines.join("; ").trim_start_matches("error: ").to_owned())
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_read_as_go_reads_them() {
        let args =
            ["--balance-similar-node-groups", "--scale-down-enabled=false", "--v=1", "--v=4"];
        let settings = Settings::from_args(&args).unwrap();
        assert!(settings.balance_similar_node_groups && !settings.scale_down_enabled);
        assert_eq!(settings.verbosity, 4);
    }

    #[test]
    fn a_malformed_value_is_named_with_its_cure() {
        for (arg, cure) in [
            ("--cores-total=8", "write MIN:MAX"),
            ("--memory-total=9:8", "swap them"),
            ("--gpu-total=0:4", "write TYPE:MIN:MAX"),
            ("--scale-down-utilization-threshold=50", "from 0 to 1"),
            ("--max-total-unready-percentage=NaN", "from 0 to 100"),
            ("--drain-priority-config=0:60,high", "write PRIORITY:SECONDS"),
            ("--expander=cheapest", "least-waste"),
        ] {
            let error = Settings::from_args(&[arg]).unwrap_err().to_string();
            let flag = arg.split('=').next().unwrap();
            assert!(error.contains(flag) && error.contains(cure), "{error}");
        }
    }

    #[test]
    fn flags_that_contradict_each_other_are_both_named() {
        for args in [
            ["--drain-priority-config=0:60", "--max-graceful-termination-sec=60"],
            ["--bypassed-scheduler-names=a,b", "--allowed-scheduler-names=a"],
        ] {
            let error = Settings::from_args(&args).unwrap_err().to_string();
            assert!(
                args.iter().all(|arg| error.contains(arg.split('=').next().unwrap())),
                "{error}"
            );
        }
    }

    #[test]
    fn a_misspelt_flag_gets_the_right_one() {
        let error = Settings::from_args(&["--scan-intervall=5s"]).unwrap_err().to_string();
        assert!(
            error.contains("'--scan-intervall'") && error.contains("'--scan-interval'"),
            "{error}"
        );
    }
}
