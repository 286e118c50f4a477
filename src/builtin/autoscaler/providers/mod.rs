//! The cloud providers, through which the autoscaler lists and resizes node groups.

mod annotations;
mod aws;
mod choice;
mod cluster_api;
mod discovery;
mod externalgrpc;
mod karpenter;
mod machine_api;

use k8s_openapi::api::core::v1::Taint;

pub use self::{
    choice::{CloudEndpoints, CloudProvider},
    discovery::Discovery,
};
use super::{Settings, fit::NodeShape, group::Group};
use crate::{
    builtin::Environment,
    k8s::{
        client::KubeError,
        names::label,
        node::MAX_PODS,
        object::{Labels, labels},
        quantity::{Amount, Resources},
    },
};

#[derive(Debug, thiserror::Error)]
pub enum ProviderError {
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error(transparent)]
    Aws(#[from] aws::AwsError),
    #[error(transparent)]
    Grpc(#[from] tonic::Status),
    #[error("the instance types cannot be read")]
    InstanceTypes(#[source] serde_json::Error),
    #[error("{0}")]
    Configuration(&'static str),
    /// The node group with this id no longer exists.
    #[error("{0} is gone")]
    Gone(String),
}

/// The client of the cloud provider that `--cloud-provider` selects.
pub enum Provider {
    MachineApi(machine_api::MachineApi),
    ClusterApi(Box<cluster_api::ClusterApi>),
    Aws(Box<aws::Aws>),
    ExternalGrpc(externalgrpc::ExternalGrpc),
    Karpenter(karpenter::Karpenter),
}

impl Provider {
    pub async fn start(
        env: &Environment,
        settings: &Settings,
        clouds: CloudEndpoints,
    ) -> Result<Self, ProviderError> {
        Ok(match settings.cloud_provider {
            CloudProvider::MachineApi | CloudProvider::OpenShift => {
                Self::MachineApi(machine_api::MachineApi::start(env, settings).await?)
            }
            CloudProvider::ClusterApi => {
                Self::ClusterApi(Box::new(cluster_api::ClusterApi::start(env, settings).await?))
            }
            CloudProvider::Aws => Self::Aws(Box::new(aws::Aws::new(env, settings, clouds.aws)?)),
            CloudProvider::ExternalGrpc => {
                Self::ExternalGrpc(externalgrpc::ExternalGrpc::new(env, clouds.grpc_address)?)
            }
            CloudProvider::Karpenter => {
                Self::Karpenter(karpenter::Karpenter::start(env, clouds.instance_types).await?)
            }
        })
    }

    /// Lists the node groups. A group that cannot be read is logged and left out, so that the
    /// others still scale.
    pub async fn groups(&mut self) -> Result<Vec<Group>, ProviderError> {
        match self {
            Self::MachineApi(provider) => Ok(provider.groups()),
            Self::ClusterApi(provider) => provider.groups().await,
            Self::Aws(provider) => provider.groups().await,
            Self::ExternalGrpc(provider) => provider.groups().await,
            Self::Karpenter(provider) => provider.groups().await,
        }
    }

    pub async fn set_size(&mut self, group: &str, size: u32) -> Result<(), ProviderError> {
        match self {
            Self::MachineApi(provider) => provider.set_size(group, size).await,
            Self::ClusterApi(provider) => provider.set_size(group, size).await,
            Self::Aws(provider) => provider.set_size(group, size).await,
            Self::ExternalGrpc(provider) => provider.set_size(group, size).await,
            Self::Karpenter(provider) => provider.set_size(group, size).await,
        }
    }

    /// Removes exactly these instances, and lowers the group's target by their number.
    pub async fn remove(&mut self, group: &str, instances: &[&str]) -> Result<(), ProviderError> {
        match self {
            Self::MachineApi(provider) => provider.remove(group, instances).await,
            Self::ClusterApi(provider) => provider.remove(group, instances).await,
            Self::Aws(provider) => provider.remove(group, instances).await,
            Self::ExternalGrpc(provider) => provider.remove(group, instances).await,
            Self::Karpenter(provider) => provider.remove(instances).await,
        }
    }

    /// Undoes what an interrupted `remove` has done to an instance that stays after all.
    pub async fn keep(&mut self, group: &str, instance: &str) -> Result<(), ProviderError> {
        match self {
            Self::MachineApi(provider) => provider.keep(group, instance).await,
            Self::ClusterApi(provider) => provider.keep(group, instance).await,
            Self::Aws(_) | Self::ExternalGrpc(_) | Self::Karpenter(_) => Ok(()),
        }
    }
}

/// Builds the shape of a group's future node, with defaults for the pod capacity and the platform
/// labels. Returns `None` if the CPU or the memory is unknown, since planning needs both.
fn advertised(
    mut capacity: Resources,
    own_labels: Labels,
    taints: Vec<Taint>,
) -> Option<NodeShape> {
    if capacity.get("pods") == Amount::ZERO {
        capacity.set("pods", Amount::whole(MAX_PODS));
    }
    // Pods select the stable OS and architecture labels as well as the beta ones (bug 1891551).
    let mut labels = labels(label::PLATFORM);
    labels.extend(own_labels);
    let old_names = [
        (label::ZONE, label::BETA_ZONE),
        (label::REGION, label::BETA_REGION),
        (label::INSTANCE_TYPE, label::BETA_INSTANCE_TYPE),
    ];
    for (name, old_name) in old_names {
        labels.extend(labels.get(name).cloned().map(|value| (old_name.to_owned(), value)));
    }
    let is_known = ["cpu", "memory"].iter().all(|name| capacity.get(name) > Amount::ZERO);
    is_known.then(|| NodeShape {
        labels,
        taints,
        allocatable: capacity.clone(),
        capacity,
        ..NodeShape::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_advertised_node_has_the_old_names_of_its_labels_too() {
        let capacity = ["cpu", "memory"].map(|name| (name, Amount::whole(1))).into_iter().collect();
        let node = advertised(capacity, labels([(label::ZONE, "a")]), Vec::new()).unwrap();
        assert_eq!(node.labels[label::BETA_ZONE], "a");
    }
}
