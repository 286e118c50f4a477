//! The autoscaler's flags, under upstream's names and with upstream's defaults.

use std::time::Duration;

use clap::{Arg, ArgAction::Set, CommandFactory, Parser, ValueEnum};

use crate::clock::duration::{parse_go, parse_interval};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum CloudProvider {
    /// OpenShift's Machine API.
    #[value(name = "clusterapi", alias = "openshift")]
    MachineApi,
    Aws,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Expander {
    LeastWaste,
    MostPods,
}

#[derive(Clone, Debug, Parser)]
#[command(args_override_self = true)]
pub struct Settings {
    #[arg(long, default_value = "clusterapi")]
    pub cloud_provider: CloudProvider,
    /// `asg:tag=KEY[=VALUE],…`: the tags that mark an auto scaling group as ours.
    #[arg(long)]
    pub node_group_auto_discovery: Option<String>,
    /// Where the status ConfigMap lives.
    #[arg(long, default_value = "kube-system")]
    pub namespace: String,
    #[arg(long = "v", default_value_t = 0)]
    pub verbosity: u32,
    #[arg(long, default_value = "10s", value_parser = parse_interval)]
    pub scan_interval: Duration,

    #[arg(long, default_value = "0", value_parser = parse_go)]
    pub new_pod_scale_up_delay: Duration,
    #[arg(long, default_value_t = -10, allow_hyphen_values = true)]
    pub expendable_pods_priority_cutoff: i32,
    /// Each expander breaks the ties of the one before.
    #[arg(long, default_value = "least-waste", value_delimiter = ',', action = Set)]
    pub expander: Vec<Expander>,
    /// 0 is no limit.
    #[arg(long, default_value_t = 0)]
    pub max_nodes_total: u32,

    #[arg(long, default_value_t = false, num_args = 0..=1, default_missing_value = "true", action = Set)]
    pub balance_similar_node_groups: bool,
    #[arg(long)]
    pub balancing_ignore_label: Vec<String>,
    #[arg(long, default_value_t = 0.015)]
    pub memory_difference_ratio: f64,
    #[arg(long, default_value_t = 0.05)]
    pub max_allocatable_difference_ratio: f64,
    #[arg(long, default_value_t = 0.05)]
    pub max_free_difference_ratio: f64,

    #[arg(long, default_value = "15m", value_parser = parse_go)]
    pub max_node_provision_time: Duration,
    /// How long a registered node may take to become ready.
    #[arg(long, default_value = "15m", value_parser = parse_go)]
    pub max_node_startup_time: Duration,
    #[arg(long, default_value = "5m", value_parser = parse_go)]
    pub initial_node_group_backoff_duration: Duration,
    #[arg(long, default_value = "30m", value_parser = parse_go)]
    pub max_node_group_backoff_duration: Duration,
    #[arg(long, default_value = "3h", value_parser = parse_go)]
    pub node_group_backoff_reset_timeout: Duration,
    #[arg(long, default_value_t = 3)]
    pub ok_total_unready_count: usize,
    #[arg(long, default_value_t = 45.0)]
    pub max_total_unready_percentage: f64,

    #[arg(long, default_value_t = true, num_args = 0..=1, default_missing_value = "true", action = Set)]
    pub scale_down_enabled: bool,
    #[arg(long, default_value = "10m", value_parser = parse_go)]
    pub scale_down_delay_after_add: Duration,
    #[arg(long, default_value = "0", value_parser = parse_go)]
    pub scale_down_delay_after_delete: Duration,
    #[arg(long, default_value = "3m", value_parser = parse_go)]
    pub scale_down_delay_after_failure: Duration,
    #[arg(long, default_value = "10m", value_parser = parse_go)]
    pub scale_down_unneeded_time: Duration,
    #[arg(long, default_value = "20m", value_parser = parse_go)]
    pub scale_down_unready_time: Duration,
    #[arg(long, default_value_t = 0.5)]
    pub scale_down_utilization_threshold: f64,
    #[arg(long, default_value_t = true, num_args = 0..=1, default_missing_value = "true", action = Set)]
    pub skip_nodes_with_local_storage: bool,
    #[arg(long, default_value_t = 600)]
    pub max_graceful_termination_sec: u32,
    #[arg(long, default_value = "2m", value_parser = parse_go)]
    pub max_pod_eviction_time: Duration,
}

/// The settings, and upstream's flags that mean nothing here. Its operator and its users pass them.
#[derive(Parser)]
#[command(args_override_self = true, args = IGNORED.map(ignored))]
pub struct Flags {
    #[command(flatten)]
    pub settings: Settings,
}

const IGNORED: [&str; 14] = [
    "logtostderr",
    "leader-elect",
    "leader-elect-lease-duration",
    "leader-elect-renew-deadline",
    "leader-elect-retry-period",
    "kube-api-content-type",
    "kube-client-qps",
    "kube-client-burst",
    "record-duplicated-events",
    "max-bulk-soft-taint-count",
    "node-delete-delay-after-taint",
    "unremovable-node-recheck-timeout",
    "cloud-config",
    "aws-use-static-instance-list",
];

fn ignored(name: &'static str) -> Arg {
    Arg::new(name).long(name).num_args(0..=1).hide(true)
}

impl Flags {
    pub fn from_args(args: &[impl AsRef<str>]) -> Result<Self, SettingsError> {
        parse(args)
    }
}

impl Settings {
    pub fn from_args(args: &[impl AsRef<str>]) -> Result<Self, SettingsError> {
        parse(args)
    }

    pub fn has(name: &str) -> bool {
        Self::command().get_arguments().any(|flag| flag.get_long() == Some(name))
    }
}

/// The error is one line, without the usage.
fn parse<T: Parser>(args: &[impl AsRef<str>]) -> Result<T, SettingsError> {
    T::try_parse_from(["autoscaler"].into_iter().chain(args.iter().map(AsRef::as_ref))).map_err(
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
    fn a_misspelt_flag_gets_the_right_one() {
        let error = Settings::from_args(&["--scan-intervall=5s"]).unwrap_err().to_string();
        assert!(
            error.contains("'--scan-intervall'") && error.contains("'--scan-interval'"),
            "{error}"
        );
    }
}
