//! Well-known namespaces, labels, annotations and tags.

pub const WORKLOAD_NAMESPACE: &str = "default";
pub const MACHINE_NAMESPACE: &str = "openshift-machine-api";

/// The name of the autoscaler's container and program in the operator's Deployment.
pub const AUTOSCALER_PROGRAM: &str = "cluster-autoscaler";
pub const GPU_RESOURCE: &str = "nvidia.com/gpu";
pub const DISK_RESOURCE: &str = "ephemeral-storage";
pub const STATUS_CONFIG_MAP: &str = "cluster-autoscaler-status";

pub mod label {
    pub const HOSTNAME: &str = "kubernetes.io/hostname";
    pub const OS: &str = "kubernetes.io/os";
    pub const BETA_OS: &str = "beta.kubernetes.io/os";
    pub const ARCH: &str = "kubernetes.io/arch";
    pub const BETA_ARCH: &str = "beta.kubernetes.io/arch";
    pub const ZONE: &str = "topology.kubernetes.io/zone";
    pub const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
    pub const REGION: &str = "topology.kubernetes.io/region";
    pub const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";
    pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
    pub const BETA_INSTANCE_TYPE: &str = "beta.kubernetes.io/instance-type";
    pub const AWS_ZONE_ID: &str = "topology.k8s.aws/zone-id";
    pub const AWS_EBS_ZONE: &str = "topology.ebs.csi.aws.com/zone";
    pub const MASTER: &str = "node-role.kubernetes.io/master";
    pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
    /// The mark of the one node that the harness has of its own.
    pub const HARNESS_NODE: &str = "plimsoll.dev/harness-node";
    pub const MACHINE_SET: &str = "machine.openshift.io/cluster-api-machineset";
    /// The type of a node's GPUs, for the Machine API and for AWS.
    pub const ACCELERATOR: &str = "cluster-api/accelerator";
    pub const AWS_ACCELERATOR: &str = "k8s.amazonaws.com/accelerator";

    /// The labels that a Linux kubelet on x86-64 gives its node.
    pub const PLATFORM: [(&str, &str); 4] =
        [(OS, "linux"), (BETA_OS, "linux"), (ARCH, "amd64"), (BETA_ARCH, "amd64")];

    /// All labels of the harness's node. With a host name or an architecture, it would count as an
    /// empty domain of a spread.
    pub const OF_HARNESS_NODE: [(&str, &str); 4] =
        [(OS, "linux"), (BETA_OS, "linux"), (MASTER, ""), (HARNESS_NODE, "")];

    /// Labels that AWS and its tools give different values in groups that are otherwise alike.
    pub const AWS_PER_GROUP: [&str; 7] = [
        AWS_EBS_ZONE,
        "lifecycle",
        "k8s.amazonaws.com/eniConfig",
        "eks.amazonaws.com/nodegroup",
        "alpha.eksctl.io/nodegroup-name",
        "alpha.eksctl.io/instance-id",
        AWS_ZONE_ID,
    ];
}

pub mod annotation {
    pub const MIN_SIZE: &str = "machine.openshift.io/cluster-api-autoscaler-node-group-min-size";
    pub const MAX_SIZE: &str = "machine.openshift.io/cluster-api-autoscaler-node-group-max-size";
    pub const MACHINE_AUTOSCALER: &str = "autoscaling.openshift.io/machineautoscaler";
    /// On a node, the `namespace/name` of its Machine.
    pub const MACHINE: &str = "machine.openshift.io/machine";
    /// Both spellings of the mark on a Machine that its MachineSet should delete first.
    pub const DELETE_MACHINE: [&str; 2] =
        ["machine.openshift.io/delete-machine", "machine.openshift.io/cluster-api-delete-machine"];
    /// On a node, says that the API server will not change its taints.
    pub const TAINTS_LOCKED: &str = "plimsoll.dev/taints-locked";
    /// On a workload, the nodes on which its first pods start.
    pub const STARTS_ON: &str = "plimsoll.dev/starts-on";
    /// On the harness's node under `plimsoll up`, the scenario's settings as a JSON list of flags.
    pub const SETTINGS: &str = "plimsoll.dev/autoscaler-settings";
    pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    pub const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
    pub const SCALE_UP_DELAY: &str = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay";
    pub const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
    pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
    /// On the pod that stands for a kubelet's static pod.
    pub const MIRROR: &str = "kubernetes.io/config.mirror";
    pub const SKIP_DRAIN: &str = "machine.openshift.io/exclude-node-draining";
    /// On a Machine, the `namespace/name` of its BareMetalHost.
    pub const HOST: &str = "metal3.io/BareMetalHost";

    pub const CAPACITY_CPU: &str = "capacity.cluster-autoscaler.kubernetes.io/cpu";
    pub const CAPACITY_MEMORY: &str = "capacity.cluster-autoscaler.kubernetes.io/memory";
    pub const CAPACITY_GPUS: &str = "capacity.cluster-autoscaler.kubernetes.io/gpu-count";
    pub const CAPACITY_GPU_TYPE: &str = "capacity.cluster-autoscaler.kubernetes.io/gpu-type";
    pub const CAPACITY_PODS: &str = "capacity.cluster-autoscaler.kubernetes.io/maxPods";
    pub const CAPACITY_LABELS: &str = "capacity.cluster-autoscaler.kubernetes.io/labels";
    pub const CAPACITY_TAINTS: &str = "capacity.cluster-autoscaler.kubernetes.io/taints";
    pub const LEGACY_CPU: &str = "machine.openshift.io/vCPU";
    pub const LEGACY_MEMORY_MIB: &str = "machine.openshift.io/memoryMb";
    pub const LEGACY_GPUS: &str = "machine.openshift.io/GPU";
    pub const LEGACY_PODS: &str = "machine.openshift.io/maxPods";
    pub const CAPACITY_DISK: &str = "capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk";
    /// The prefix of a MachineSet's own autoscaler settings.
    pub const OPTIONS: &str = "machine.openshift.io/autoscaling-options-";
}

pub mod taint {
    /// Keeps new pods off a node that an autoscaler is removing.
    pub const TO_BE_DELETED: &str = "ToBeDeletedByClusterAutoscaler";
    /// Karpenter's mark on a node that it is about to drain.
    pub const DISRUPTED: &str = "karpenter.sh/disrupted";
    /// Steers new pods away from a node that an autoscaler finds unneeded.
    pub const DELETION_CANDIDATE: &str = "DeletionCandidateOfClusterAutoscaler";
    pub const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";
    pub const NOT_READY: &str = "node.kubernetes.io/not-ready";
    pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
}

/// The names that the simulated storage goes by, and the annotations by which claims are bound.
pub mod storage {
    /// The class of a claim that names none.
    pub const DEFAULT_CLASS: &str = "plimsoll";
    pub const DRIVER: &str = "disk.plimsoll.dev";
    pub const IS_DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";
    pub const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
    pub const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";
    /// On a claim, the provisioner that the binder waits for.
    pub const PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";
    /// On a claim, the node that the scheduler has chosen for its first pod.
    pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
}

/// Tags of an auto scaling group.
pub mod tag {
    pub const ENABLED: &str = "k8s.io/cluster-autoscaler/enabled";
    pub const TEMPLATE_LABEL: &str = "k8s.io/cluster-autoscaler/node-template/label/";
    pub const TEMPLATE_TAINT: &str = "k8s.io/cluster-autoscaler/node-template/taint/";
    pub const TEMPLATE_RESOURCE: &str = "k8s.io/cluster-autoscaler/node-template/resources/";
    pub const OPTIONS: &str = "k8s.io/cluster-autoscaler/node-template/autoscaling-options/";
}

/// Where the API server publishes what aggregated API servers need to authenticate its requests.
pub mod front_proxy {
    pub const NAMESPACE: &str = "kube-system";
    pub const CONFIG_MAP: &str = "extension-apiserver-authentication";
    pub const AUTHORITY: &str = "requestheader-client-ca-file";
    pub const ALLOWED_NAMES: &str = "requestheader-allowed-names";
}
