//! The things that a scenario can require.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use crate::{
    cluster::Version,
    k8s::{hpa::TimeUnit, metrics::MetricsApi},
    participants::Stake,
    providers::Provider,
    record::Role,
    subject::{FixedTimer, Setting},
};

/// One thing that a scenario requires of the subject, the provider, the BMCs or the cluster.
#[derive(Clone, Debug, PartialEq)]
pub enum Requirement {
    /// This part of the subject is started.
    Role(Role),
    /// The subject claims this capability, which a `@requires:` tag names.
    Capability(String),
    /// The subject's pipeline serves this metrics API.
    MetricsApi(MetricsApi),
    /// This part of the subject reaches the API server through the gateway.
    Gateway(Role),
    /// The API server calls the operator's admission webhooks.
    Webhooks,
    /// The autoscaler heeds this row of a table of settings.
    Setting { line: usize, setting: Setting },
    /// The autoscaler heeds this setting, which a field of a ClusterAutoscaler stands for.
    ImpliedSetting(Setting),
    /// The default of this setting follows the scenario's clock. A `@timer:` tag names it.
    DefaultTimer(String),
    /// The autoscaler is not held up by this wait, which no flag shortens.
    FixedTimer(FixedTimer),
    /// The pipeline scrapes each kubelet separately, because a step breaks only some kubelets.
    ScrapePerKubelet,

    /// Groups are made on whichever provider `--provider` names.
    RunProvider,
    /// A step makes or asks about the groups of this provider.
    Provider(Provider),
    /// The groups are made of Machine objects. If the run's provider has none, the default provider
    /// stands in for it.
    Machines,
    /// The groups' machines run on bare-metal hosts.
    BareMetal,
    /// Hosts boot from virtual media.
    VirtualMedia,

    /// The control plane has at least this version, which a `@since-kubernetes:` tag names.
    Kubernetes(Version),
    /// The scenario runs pods.
    Pods,
    /// The scenario spells out an object of this kind, which may make an ignored setting matter.
    ObjectOf(String),
    /// The selector matches no real node, because this thing counts all the nodes that it matches.
    NoRealNodes { counter: &'static str, selector: LabelSelector },
    /// The control plane marks an evicted pod, so that a step can tell eviction from deletion.
    MarkedEvictions,
    /// The harness can sign certificates as the authority of the API server's front proxy.
    FrontProxyKey,
    /// The cluster's controllers find the kinds whose CRDs the scenario applies.
    NewKinds,
    /// The HPA controller runs.
    HpaController,
    /// The time scale divides this unit of the times in an HPA's `behavior`.
    HpaTimes(TimeUnit),
    /// The control plane has the HPA's alpha features turned on.
    AlphaHpa,
    /// The scenario's clock is not sped up past this thing, which no flag makes faster.
    RealTime(&'static str),
    /// The scenario uses a real field that no simulator reads or writes. This is never met.
    UnsimulatedField { line: usize, kind: String, field: String },

    /// The verdict depends on the timers of programs, which must follow the scenario's clock.
    Stake(Stake),
    /// A user-defined step may write through a client that the harness does not see.
    OwnCode,
}
