//! The command line: our settings, and the other flags that upstream has in 1.30 to 1.36.
//!
//! Upstream's charts and operators pass many flags that the built-in autoscaler has no use for. It
//! takes those that cannot change what it does, and refuses the rest by name.

use std::{sync::LazyLock, time::Duration};

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, Parser};

use super::settings::{Settings, SettingsError, built, parse, parse_switch};
use crate::{builtin::Log, time::duration::parse_go};

/// How the built-in autoscaler treats one of upstream's flags at a given value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Implemented,
    /// The flag is ignored. It matters only to a cluster that has objects of one of these kinds.
    Ignored {
        unless_kinds: &'static [&'static str],
    },
    /// The flag would change what upstream does, and is not implemented.
    Missing,
}

/// Flags that change no decision: they are about logs, leases, clients, health checks, the time and
/// the threads for a computation, other clouds, or a feature that another flag turns on.
const NO_EFFECT: &str = "\
    add-dir-header add_dir_header alsologtostderr alsologtostderrthreshold \
    legacy-stderr-threshold-behavior legacy_stderr_threshold_behavior log-backtrace-at \
    log_backtrace_at log-dir log_dir log-file log_file log-file-max-size log_file_max_size \
    log-flush-frequency log-json-info-buffer-size log-json-split-stream log-text-info-buffer-size \
    log-text-split-stream logtostderr one-output one_output scheduler-verbosity skip-headers \
    skip_headers skip-log-headers skip_log_headers stderrthreshold vmodule \
    leader-elect leader-elect-lease-duration leader-elect-renew-deadline \
    leader-elect-resource-lock leader-elect-resource-name leader-elect-resource-namespace \
    leader-elect-retry-period \
    cluster-name clusterapi-cloud-config-authoritative kube-api-content-type kube-client-burst \
    kube-client-qps record-duplicated-events user-agent \
    debugging-snapshot-enabled emit-per-nodegroup-metrics max-failing-time max-inactivity \
    max-node-skip-eval-time-tracker-enabled max-startup-time node-removal-latency-tracking-enabled \
    profiling \
    cluster-snapshot-parallelism enable-inter-pod-affinity-hostname-fast-path \
    fastpath-binpacking-enabled frequent-loops-enabled max-binpacking-time max-bulk-soft-taint-time \
    max-nodegroup-binpacking-duration parallel-scale-up predicate-parallelism \
    scale-down-simulation-timeout \
    cloud-provider-gce-l7lb-src-cidrs cloud-provider-gce-lb-src-cidrs \
    aws-use-static-instance-list bulk-mig-instances-listing-enabled gce-concurrent-refreshes \
    gce-expander-ephemeral-storage-support gce-mig-instances-min-refresh-wait-time regional \
    capacity-buffer-pod-dry-run-enabled check-capacity-batch-processing \
    check-capacity-processor-instance check-capacity-provisioning-request-batch-timebox \
    check-capacity-provisioning-request-max-batch-size grpc-expander-cert grpc-expander-url \
    max-autoprovisioned-node-group-count pending-pods-batching-timeout \
    provisioning-request-initial-backoff-time provisioning-request-max-backoff-cache-size \
    provisioning-request-max-backoff-time salvo-scale-up-budget";

/// Boolean flags that only affect objects of certain kinds, each with those kinds.
const KIND_SWITCHES: [(&str, &[&str]); 3] = [
    ("capacity-buffer-controller-enabled", &["CapacityBuffer"]),
    ("capacity-buffer-pod-injection-enabled", &["CapacityBuffer"]),
    ("enable-provisioning-requests", &["ProvisioningRequest"]),
];

/// A flag that the command line accepts at any value, because a subject file that extends
/// upstream's passes it as a scaled timer. The built-in autoscaler rechecks every node in every
/// loop.
const RECHECK_TIMEOUT: &str = "unremovable-node-recheck-timeout";

/// Flags that change decisions, with upstream's defaults. No other value is implemented.
const ONLY_AT_DEFAULT: &[(&str, &str)] = &[
    ("async-node-groups", "false"),
    ("dynamic-node-delete-delay-after-taint-enabled", "false"),
    ("enable-graceful-degradation", "false"),
    ("estimator", "binpacking"),
    ("feature-gates", ""),
    ("force-delete-failed-nodes", "false"),
    ("force-delete-unregistered-nodes", "false"),
    ("kubernetes", ""),
    ("logging-format", "text"),
    ("max-empty-bulk-delete", "10"),
    ("node-autoprovisioning-enabled", "false"),
    ("node-deletion-delay-timeout", "2m"),
    ("node-info-cache-expire-time", "87600h"),
    ("parallel-drain", "true"),
    ("scale-down-candidates-pool-min-count", "50"),
    ("scale-down-candidates-pool-ratio", "0.1"),
    ("scale-down-non-empty-candidates-count", "30"),
    ("scale-up-from-zero", "true"),
    ("scaleup-simulation-for-skipped-node-groups-enabled", "false"),
    ("scheduler-config-file", ""),
    ("status-config-map-name", "cluster-autoscaler-status"),
    (RECHECK_TIMEOUT, "5m"),
];

/// Upstream's expanders that ask a cloud for prices, or a server for its choice.
const MISSING_EXPANDERS: [&str; 2] = ["price", "grpc"];

impl Support {
    /// Classifies the flag `--name=value`. Fails if upstream has no such flag, or if the value is
    /// malformed.
    pub fn of(name: &str, value: &str) -> Result<Self, SettingsError> {
        if let Some(support) = Self::of_other_flag(name, value) {
            return support.map_err(|cure| {
                SettingsError(format!("invalid value '{value}' for '--{name}': {cure}"))
            });
        }
        if name == "expander" && value.split(',').any(|it| MISSING_EXPANDERS.contains(&it)) {
            return Ok(Self::Missing);
        }
        // Try the settings first, since they are quicker to parse. On failure, parse with all the
        // flags, which gives a better error message.
        let args = [format!("--{name}={value}")];
        let parsed = Settings::from_args(&args).map(drop);
        parsed.or_else(|_| Flags::from_args(&args).map(drop)).map(|()| Self::Implemented)
    }

    /// Classifies a flag that is not one of our settings. `None` if no list above has the flag.
    fn of_other_flag(name: &str, value: &str) -> Option<Result<Self, String>> {
        const IGNORED: Support = Support::Ignored { unless_kinds: &[] };
        if NO_EFFECT.split(' ').any(|flag| flag == name) {
            return Some(Ok(IGNORED));
        }
        if let Some((_, unless_kinds)) = KIND_SWITCHES.into_iter().find(|(flag, _)| *flag == name) {
            let support = |is_on| if is_on { Self::Ignored { unless_kinds } } else { IGNORED };
            return Some(parse_switch(value).map(support).map_err(str::to_owned));
        }
        let (_, default) = ONLY_AT_DEFAULT.iter().find(|(flag, _)| *flag == name)?;
        Some(
            equals_default(value, default)
                .map(|equals_default| if equals_default { IGNORED } else { Self::Missing }),
        )
    }
}

/// Whether `value` equals `default`. The form of the default tells whether to compare the two as
/// booleans, numbers, durations or text.
fn equals_default(value: &str, default: &str) -> Result<bool, String> {
    let time = |text| -> Result<Duration, _> { parse_go(text).map_err(|error| error.to_string()) };
    if let Ok(default) = default.parse::<bool>() {
        Ok(parse_switch(value)? == default)
    } else if let Ok(default) = default.parse::<f64>() {
        Ok(value.parse::<f64>().map_err(|_| "write a number")? == default)
    } else if value == default {
        Ok(true)
    } else if default.starts_with(|first: char| first.is_ascii_digit()) {
        Ok(time(value)? == time(default)?)
    } else {
        Ok(false)
    }
}

static COMMAND: LazyLock<Command> = LazyLock::new(built::<Flags>);

#[derive(Parser)]
#[command(args_override_self = true)]
pub struct Flags {
    #[command(flatten)]
    pub settings: Settings,
    /// For the externalgrpc provider, a YAML file with `address: HOST:PORT`
    #[arg(long, value_name = "FILE")]
    pub cloud_config: Option<std::path::PathBuf>,
    #[command(flatten)]
    ignored: IgnoredFlags,
}

impl Flags {
    pub fn from_args(args: &[impl AsRef<str>]) -> Result<Self, SettingsError> {
        let flags: Self = parse(&COMMAND, args)?;
        flags.settings.check().map(|()| flags)
    }

    /// Whether the command line has a flag with this long name, implemented or ignored.
    pub fn has(name: &str) -> bool {
        COMMAND.get_arguments().any(|flag| flag.get_long() == Some(name))
    }

    /// Logs each flag that was given and is ignored.
    pub(super) fn log_ignored(&self, log: &Log) {
        for name in &self.ignored.0 {
            log.warn(format_args!("The flag --{name} has no effect on this autoscaler"));
        }
        let provider = self.settings.cloud_provider;
        for discovery in &self.settings.node_group_auto_discovery {
            if !discovery.applies_to(provider) {
                log.warn("A --node-group-auto-discovery for another provider has no effect");
            }
        }
    }
}

/// The names of the flags that were given, among those that are not settings.
struct IgnoredFlags(Vec<&'static str>);

impl IgnoredFlags {
    fn names() -> impl Iterator<Item = &'static str> {
        let others = ONLY_AT_DEFAULT.iter().map(|(name, _)| *name);
        NO_EFFECT.split(' ').chain(KIND_SWITCHES.map(|(name, _)| name)).chain(others)
    }

    /// A hidden clap argument for the flag, which rejects values that are not implemented.
    fn argument(name: &'static str) -> Arg {
        let check = move |value: &str| match Support::of_other_flag(name, value).transpose()? {
            Some(Support::Missing) if name != RECHECK_TIMEOUT => {
                Err("this autoscaler implements only upstream's default; leave the flag out"
                    .to_owned())
            }
            _ => Ok(()),
        };
        let flag = Arg::new(name).long(name).hide(true);
        flag.num_args(0..=1).default_missing_value("true").value_parser(check)
    }
}

impl Args for IgnoredFlags {
    fn augment_args(command: Command) -> Command {
        command.args(Self::names().map(Self::argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for IgnoredFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(Self::names().filter(|name| matches.contains_id(name)).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_ignored_only_at_a_value_that_changes_nothing() {
        let ignored = Support::Ignored { unless_kinds: &[] };
        for (name, value, support) in [
            ("stderrthreshold", "info", ignored),
            ("max-empty-bulk-delete", "10", ignored),
            ("fastpath-binpacking-enabled", "true", ignored),
            ("max-empty-bulk-delete", "2", Support::Missing),
            ("node-deletion-delay-timeout", "2m0s", ignored),
            ("node-deletion-delay-timeout", "0", Support::Missing),
            ("scale-up-from-zero", "True", ignored),
            ("scale-up-from-zero", "false", Support::Missing),
            ("enable-provisioning-requests", "false", ignored),
            (
                "enable-provisioning-requests",
                "true",
                Support::Ignored { unless_kinds: &["ProvisioningRequest"] },
            ),
            ("expander", "priority,price", Support::Missing),
            ("ignore-taint", "a", Support::Implemented),
        ] {
            assert_eq!(Support::of(name, value).unwrap(), support, "{name}={value}");
        }
    }

    #[test]
    fn every_default_is_taken_as_a_flag() {
        let args = ONLY_AT_DEFAULT.iter().map(|(name, default)| format!("--{name}={default}"));
        let flags = Flags::from_args(&args.collect::<Vec<_>>()).unwrap();
        assert_eq!(flags.ignored.0.len(), ONLY_AT_DEFAULT.len());
    }

    #[test]
    fn a_slip_is_an_error() {
        for (name, value, cure) in [
            ("stderrthreshhold", "info", "'--stderrthreshold'"),
            ("max-empty-bulk-delete", "none", "write a number"),
            ("async-node-groups", "yes", "write true or false"),
        ] {
            let error = Support::of(name, value).unwrap_err().to_string();
            assert!(error.contains(cure), "{error}");
        }
    }
}
