//! The autoscaler's flags, under upstream's names and with upstream's defaults.

use std::time::Duration;

use clap::{ArgAction::Set, Parser, ValueEnum};

use crate::clock::duration::parse_go;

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
#[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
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
    #[arg(long, default_value = "10s", value_parser = interval)]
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

fn interval(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Some(parse_go(text)?).filter(|interval| !interval.is_zero()).ok_or("it must be above 0")?)
}

impl Settings {
    pub fn from_args(args: &[impl AsRef<str>]) -> Result<Self, SettingsError> {
        Self::try_parse_from(args.iter().map(AsRef::as_ref)).map_err(|error| {
            let text = error.to_string();
            let lines = text
                .lines()
                .map(str::trim)
                .take_while(|l| !l.starts_with("Usage:") && !l.starts_with("For more"));
            let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
            SettingsError(lines.join("; ").trim_start_matches("error: ").to_owned())
        })
    }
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
