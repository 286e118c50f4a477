//! Known bugs that can be put back into the built-in components.
//!
//! Each fault restores its bug's cause in one branch of the code, and the symptom follows from
//! that.

use std::{fmt, str::FromStr};

/// The description of a fault, as `plimsoll faults` lists it.
pub struct About {
    pub name: &'static str,
    /// The built-in component that has the fault: `autoscaler`, `operator` or `metrics`.
    pub component: &'static str,
    /// The id of the original bug, as in a feature's `@bug:ID` tag.
    pub bug: &'static str,
    /// What the component does wrong while the fault is on.
    pub cause: &'static str,
}

/// Defines `Fault` from rows of the form `Variant = "name" in component for "bug": "cause"`.
macro_rules! registry {
    ($($fault:ident = $name:literal in $component:ident for $bug:literal: $cause:literal,)*) => {
        /// A known bug that can be switched on in a built-in component.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Fault {
            $($fault,)*
        }

        impl Fault {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$fault),*];

            pub fn about(self) -> About {
                match self {
                    $(Self::$fault => About {
                        name: $name,
                        component: stringify!($component),
                        bug: $bug,
                        cause: $cause,
                    },)*
                }
            }
        }
    };
}

registry! {
    ProvisionTimeNotExposed = "provision-time-not-exposed" in operator for "1861642":
        "spec.maxNodeProvisionTime never reaches the autoscaler",
    EstimateNamesOneGroup = "estimate-names-one-group" in autoscaler for "1633944":
        "the estimate is logged for the best group, whichever groups grow",
    ZoneIdNotIgnored = "zone-id-not-ignored" in operator for "OCPBUGS-35952":
        "AWS's zone-id label is not among those that balancing ignores",
    UnreadyNodesCountAsUpcoming = "unready-nodes-count-as-upcoming" in autoscaler for "1880930":
        "any young unready node is taken for one that is about to be ready",
    InitContainerWithoutCpu = "init-container-without-cpu" in metrics for "1897313":
        "a container with no CPU series is listed with no cpu value",
    NoPrioritiesNoOptions = "no-priorities-no-options" in autoscaler for "kubernetes/autoscaler#5246":
        "without its ConfigMap, the priority expander discards every group",
    TemplateTaintsIgnored = "template-taints-ignored" in autoscaler for "OCPBUGS-27509":
        "the taints of a MachineSet's template are not read",
    EbsZoneNotInTemplate = "ebs-zone-not-in-template" in autoscaler for "kubernetes/autoscaler#6090":
        "an empty auto scaling group's node lacks the EBS driver's zone label",
    BadTemplateEndsLoop = "bad-template-ends-loop" in autoscaler for "kubernetes/autoscaler#8402":
        "a group whose node cannot be foreseen fails the whole refresh",
    MemoryToleranceFixed = "memory-tolerance-fixed" in autoscaler for "1824215":
        "similar groups' memory may differ by 256 KB, whatever its size",
    BalancingIgnoresQuotas = "balancing-ignores-quotas" in autoscaler for "kubernetes/autoscaler#9494":
        "a scale-up is shared out with no regard to quotas",
    SoftTaintOutlivesCandidates = "soft-taint-outlives-candidates" in autoscaler for "kubernetes/autoscaler#7954":
        "soft taints are left as they are while no node is unneeded",
    ScalePatchOmitsZero = "scale-patch-omits-zero" in autoscaler for "kubernetes/autoscaler#8412":
        "a size of 0 is left out of the patch",
    SoftTaintTimeUnread = "soft-taint-time-unread" in autoscaler for "kubernetes/autoscaler#8057":
        "a new process does not read how long a node has been unneeded",
    NodeLimitUnannounced = "node-limit-unannounced" in autoscaler for "kubernetes/autoscaler#7667":
        "a scale-up that the node limit stops sends no event",
    FailedNodesCountAsUpcoming = "failed-nodes-count-as-upcoming" in autoscaler for "kubernetes/autoscaler#9360":
        "an instance that could not be launched is still awaited",
    NoProviderIdNeverOverdue = "no-provider-id-never-overdue" in autoscaler for "kubernetes/autoscaler#5418":
        "the provision time does not apply to a Machine with no provider id",
    FailedLaunchesUnread = "failed-launches-unread" in autoscaler for "kubernetes/autoscaler#4489":
        "a group's scaling activities are not read",
    StalePlaceholdersRemoved = "stale-placeholders-removed" in autoscaler for "kubernetes/autoscaler#6911":
        "a group shrinks by the launches that had failed at the last refresh",
    GroupNamesNotBatched = "group-names-not-batched" in autoscaler for "kubernetes/autoscaler#1228":
        "all groups are named in one request",
    RefreshAfterEachRemoval = "refresh-after-each-removal" in autoscaler for "kubernetes/autoscaler#3797":
        "all groups are read again whenever one has shrunk",
    AnyFailureMessageIsFinal = "any-failure-message-is-final" in autoscaler for "kubernetes/autoscaler#10001":
        "a Machine with a failure message counts as failed, whatever its phase",
    TemplateInPreferredVersion = "template-in-preferred-version" in autoscaler for "kubernetes/autoscaler#9458":
        "an infrastructure template is sought only in its API group's preferred version",
    TemplateLabelsUnread = "template-labels-unread" in autoscaler for "kubernetes/autoscaler#9966":
        "the labels of a MachineDeployment's template are not read",
    FalseSettingsDropped = "false-settings-dropped" in operator for "1854907":
        "a field that is false yields no argument",
    DeletionTimestampIgnored = "deletion-timestamp-ignored" in operator for "1986090":
        "a ClusterAutoscaler that is being deleted still gets a Deployment",
    PlatformReadLate = "platform-read-late" in operator for "OCPBUGS-57041":
        "the platform is read to update the Deployment, but not to create it",
    GpuTypeUnchecked = "gpu-type-unchecked" in operator for "1943194":
        "the webhook does not look at a GPU limit's type",
    UnmeasuredContainerLeftOut = "unmeasured-container-left-out" in metrics for "kubernetes-sigs/metrics-server#807":
        "a pod is listed without a container that has no rate yet",
    FallingCounterTrusted = "falling-counter-trusted" in metrics for "kubernetes-sigs/prometheus-adapter#431":
        "a rate is taken across a fall of the counter",
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.about().name)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("there is no fault \"{0}\"; `plimsoll faults` lists them")]
pub struct UnknownFault(String);

impl FromStr for Fault {
    type Err = UnknownFault;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|fault| fault.about().name == name)
            .ok_or_else(|| UnknownFault(name.to_owned()))
    }
}

/// The faults that are switched on.
#[derive(Clone, Debug, Default)]
pub struct Faults(pub Vec<Fault>);

impl Faults {
    pub fn has(&self, fault: Fault) -> bool {
        self.0.contains(&fault)
    }
}
