//! The reasons why a scenario cannot run, and how each is put to the user.

use std::fmt;

use crate::{
    cluster::Version, k8s::metrics::MetricsApi, providers::Provider, record::Role,
    subject::FixedTimer,
};

/// Why a scenario cannot run. If there are several reasons, the user is told the one that comes
/// first here. The `Display` implementation below explains each variant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unmet {
    Capability(String),
    Inapplicable { name: String, provider: Provider },
    Webhooks,
    UnsupportedProvider { provider: Provider, instead: Vec<Provider> },
    Setting { name: String },
    FixedSetting { name: String, fixed: String },
    BuiltInSetting { name: String, value: String },

    ScrapePerKubelet,
    Gateway(Role),
    UnsimulatedField { line: usize, kind: String, field: String },
    SettingOfOtherProvider { name: String, provider: Provider },
    RealTime(&'static str),
    VirtualMedia,
    OtherProvider(Provider),
    Timer(String),
    FixedTimer(FixedTimer),

    Kubernetes { since: Version, actual: Option<Version> },
    TakenMetricsApi(MetricsApi),
    RealNodes { counter: String },
    MarkedEvictions,
    FrontProxyKey,
    HostOutOfReach,
    NewKinds,
    AlphaHpa,
    RealTimeHpaController,
}

/// Who fails to offer what a scenario requires. This decides the scenario's verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Party {
    /// The subject does not claim what the scenario tests, so the scenario is unsupported.
    Subject,
    /// The harness cannot run the scenario with these options, so it is skipped.
    Harness,
    /// The cluster cannot run the scenario, so it is skipped.
    Cluster,
}

impl Unmet {
    pub fn party(&self) -> Party {
        match self {
            Self::Capability(_)
            | Self::Inapplicable { .. }
            | Self::Webhooks
            | Self::UnsupportedProvider { .. }
            | Self::FixedSetting { .. }
            | Self::Setting { .. }
            | Self::BuiltInSetting { .. } => Party::Subject,
            Self::ScrapePerKubelet
            | Self::Gateway(_)
            | Self::UnsimulatedField { .. }
            | Self::SettingOfOtherProvider { .. }
            | Self::RealTime(_)
            | Self::VirtualMedia
            | Self::OtherProvider(_)
            | Self::Timer(_)
            | Self::FixedTimer(_) => Party::Harness,
            Self::Kubernetes { .. }
            | Self::TakenMetricsApi(_)
            | Self::RealNodes { .. }
            | Self::MarkedEvictions
            | Self::FrontProxyKey
            | Self::HostOutOfReach
            | Self::NewKinds
            | Self::AlphaHpa
            | Self::RealTimeHpaController => Party::Cluster,
        }
    }
}

impl fmt::Display for Unmet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut slow_timer = |timer: &dyn fmt::Display| {
            write!(f, "the subject cannot shorten its timer {timer}; run it with --time-scale 1")
        };
        match self {
            Self::Capability(name) => write!(f, "the subject does not claim the capability {name}"),
            Self::Inapplicable { name, provider } => {
                write!(f, "the capability {name} does not apply to {}", provider.groups)
            }
            Self::Webhooks => {
                f.write_str("the subject's operator has no `webhooks`, or runs in the cluster")
            }
            Self::UnsupportedProvider { provider, instead } => {
                let names: Vec<_> = instead.iter().map(|it| it.name).collect();
                let cure = if names.is_empty() { "" } else { "; run it with --provider " };
                write!(f, "the subject does not support the provider {provider}{cure}{}", names.join(" or "))
            }
            Self::FixedSetting { name, fixed } => write!(f, "the subject's {name} is always {fixed}"),
            Self::Setting { name } => write!(f, "the subject has no setting {name}"),
            Self::BuiltInSetting { name, value } => {
                write!(f, "the built-in autoscaler does not implement the setting {name}={value}")
            }
            Self::ScrapePerKubelet => f.write_str(
                "on the scaled clock Prometheus scrapes all kubelets as one target, so it would see only a gap",
            ),
            Self::UnsimulatedField { line, kind, field } => {
                write!(f, "line {line} uses a {kind}'s {field}, which is real but not simulated")
            }
            Self::SettingOfOtherProvider { name, provider } => write!(
                f,
                "the setting {name} names {}; run it with --provider {provider}",
                provider.groups
            ),
            Self::Gateway(role) => write!(
                f,
                "the {role} runs in a pod, whose calls do not pass the harness; run it as a program or an image"
            ),
            Self::RealTime(what) => write!(
                f,
                "on the scaled clock {what} keeps the real time; run it with --time-scale 1"
            ),
            Self::VirtualMedia => f.write_str("IPMI has no virtual media, and --bmc is vbmc"),
            Self::OtherProvider(provider) => {
                write!(f, "it needs {}; run it with --provider {provider}", provider.groups)
            }
            Self::Timer(timer) => slow_timer(timer),
            Self::FixedTimer(timer) => slow_timer(timer),
            Self::Kubernetes { since, actual } => {
                let actual = actual.map_or("of no known version".to_owned(), |it| it.to_string());
                write!(
                    f,
                    "it applies from Kubernetes {since} on, and the control plane is {actual}"
                )
            }
            Self::TakenMetricsApi(api) => write!(f, "the cluster has a {} of its own", api.group()),
            Self::RealNodes { counter } => {
                write!(f, "{counter} would count the cluster's real nodes too")
            }
            Self::MarkedEvictions => f.write_str(
                "the control plane is too old to mark an evicted pod, or of no known version",
            ),
            Self::FrontProxyKey => {
                f.write_str("only a local cluster gives away the key of its front proxy")
            }
            Self::HostOutOfReach => {
                f.write_str("the cluster must reach this machine; see --host-address")
            }
            Self::NewKinds => f.write_str(
                "it applies a CRD, and the cluster's controllers cannot be restarted to find it",
            ),
            Self::AlphaHpa => f.write_str("it needs an alpha feature of the HPA"),
            Self::RealTimeHpaController => f.write_str(
                "the cluster's HPA controller keeps real time; run it with --time-scale 1",
            ),
        }
    }
}
