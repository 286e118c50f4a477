//! The flag `--cloud-provider`, and what else a provider needs in order to find its groups.

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::{
    builtin::autoscaler::fit::NodeShape,
    k8s::{
        cluster_api,
        crds::karpenter::{CLASS_LABEL, POOL_LABEL},
        names::label,
    },
    wire::{aws::ClientConfig, kwok},
};

/// The values of `--cloud-provider`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum CloudProvider {
    /// OpenShift's Machine API.
    #[value(name = "clusterapi")]
    MachineApi,
    /// The Machine API, as OpenShift's fork names it. It ignores --node-group-auto-discovery.
    #[value(name = "openshift")]
    OpenShift,
    /// Cluster API, as upstream's `clusterapi` is unless CAPI_GROUP names another API group.
    ClusterApi,
    Aws,
    #[value(name = "externalgrpc")]
    ExternalGrpc,
    /// Karpenter's NodePools, each as a group of its first instance type.
    Karpenter,
}

impl CloudProvider {
    /// The provider that this one stands for where the variable `CAPI_GROUP` has this value.
    pub fn for_api_group(self, group: Option<&str>) -> Self {
        match self {
            Self::MachineApi if group == Some(cluster_api::GROUP) => Self::ClusterApi,
            other => other,
        }
    }

    /// The label that names the type of a node's GPUs.
    pub fn accelerator_label(self) -> &'static str {
        match self {
            Self::Aws => label::AWS_ACCELERATOR,
            Self::MachineApi
            | Self::OpenShift
            | Self::ClusterApi
            | Self::ExternalGrpc
            | Self::Karpenter => label::ACCELERATOR,
        }
    }

    /// The labels that differ from group to group on this cloud, and that balancing ignores.
    pub fn per_group_labels(self) -> &'static [&'static str] {
        match self {
            Self::Aws => &label::AWS_PER_GROUP,
            // Two pools of one size have a class and a type each, unless they name the same.
            Self::Karpenter => {
                &[POOL_LABEL, CLASS_LABEL, label::INSTANCE_TYPE, label::BETA_INSTANCE_TYPE]
            }
            Self::MachineApi | Self::OpenShift | Self::ClusterApi | Self::ExternalGrpc => &[],
        }
    }

    /// Takes off a node's capacity what the provider has added to its hardware. Limits and quotas
    /// would count that, and the cluster's limit on cores would round it up to a whole one.
    pub(in crate::builtin::autoscaler) fn remove_padding(self, node: &mut NodeShape) {
        if self == Self::Karpenter && node.labels.contains_key(POOL_LABEL) {
            node.capacity.subtract(&kwok::overhead());
        }
    }
}

/// The endpoints and credentials of the providers that do not use the Kubernetes API.
pub struct CloudEndpoints {
    pub(super) aws: Option<ClientConfig>,
    /// The `externalgrpc` provider's address. The harness passes it in `GRPC_ADDRESS`, and a program
    /// that runs on its own takes it from `--cloud-config` alone.
    pub(super) grpc_address: Option<String>,
    /// The `karpenter` provider's instance types, as JSON.
    pub(super) instance_types: Option<String>,
}

/// The file that `--cloud-config` names could not be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {source}", path.display())]
pub struct CloudConfigError {
    path: PathBuf,
    source: Box<dyn std::error::Error>,
}

impl CloudEndpoints {
    /// Reads the endpoints and credentials from environment variables, which `variable` looks up.
    pub fn from_environment(variable: impl Fn(&str) -> Option<String>) -> Self {
        let aws = || {
            Some(ClientConfig {
                endpoint: variable("AWS_ENDPOINT_URL")?,
                region: variable("AWS_REGION")?,
                key_id: variable("AWS_ACCESS_KEY_ID")?,
                secret: variable("AWS_SECRET_ACCESS_KEY")?,
                session_token: variable("AWS_SESSION_TOKEN"),
            })
        };
        Self {
            aws: aws(),
            grpc_address: variable("GRPC_ADDRESS"),
            instance_types: variable(kwok::INSTANCE_TYPES),
        }
    }

    /// Replaces the gRPC provider's address with the one in the file at `path`, which is where
    /// upstream reads it. No other provider reads that file.
    pub fn with_cloud_config(
        self,
        provider: CloudProvider,
        path: Option<&Path>,
    ) -> Result<Self, CloudConfigError> {
        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        struct CloudConfig {
            address: String,
        }
        let read = |path: &Path| -> Result<CloudConfig, Box<dyn std::error::Error>> {
            Ok(serde_saphyr::from_str(&std::fs::read_to_string(path)?)?)
        };
        let path = path.filter(|_| provider == CloudProvider::ExternalGrpc);
        let config = path.map(|path| {
            read(path).map_err(|source| CloudConfigError { path: path.to_owned(), source })
        });
        Ok(Self { grpc_address: config.transpose()?.map(|config| config.address), ..self })
    }
}
