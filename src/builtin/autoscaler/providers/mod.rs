//! Where node groups come from.

mod aws;
mod choice;
mod discovery;
mod externalgrpc;
mod machine_api;

use k8s_openapi::api::core::v1::Taint;

pub use self::{
    choice::{CloudProvider, Clouds},
    discovery::Discovery,
};
use super::{Settings, fit::Machinery, group::Group};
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
    #[error("{0}")]
    Configuration(&'static str),
    #[error("{0} is gone")]
    Gone(String),
}

pub enum Provider {
    MachineApi(machine_api::MachineApi),
    Aws(Box<aws::Aws>),
    ExternalGrpc(externalgrpc::ExternalGrpc),
}

impl Provider {
    pub async fn start(
        env: &Environment,
        settings: &Settings,
        clouds: Clouds,
    ) -> Result<Self, ProviderError> {
        Ok(match settings.cloud_provider {
            CloudProvider::MachineApi | CloudProvider::OpenShift => {
                Self::MachineApi(machine_api::MachineApi::start(env, settings).await?)
            }
            CloudProvider::Aws => Self::Aws(Box::new(aws::Aws::new(env, settings, clouds.aws)?)),
            CloudProvider::ExternalGrpc => {
                Self::ExternalGrpc(externalgrpc::ExternalGrpc::new(env, clouds.grpc_address)?)
            }
        })
    }

    /// A group that cannot be read is logged and left out, so that the others still scale.
    pub async fn groups(&mut self) -> Result<Vec<Group>, ProviderError> {
        match self {
            Self::MachineApi(provider) => Ok(provider.groups()),
            Self::Aws(provider) => provider.groups().await,
            Self::ExternalGrpc(provider) => provider.groups().await,
        }
    }

    pub async fn set_size(&mut self, group: &str, size: u32) -> Result<(), ProviderError> {
        match self {
            Self::MachineApi(provider) => provider.set_size(group, size).await,
            Self::Aws(provider) => provider.set_size(group, size).await,
            Self::ExternalGrpc(provider) => provider.set_size(group, size).await,
        }
    }

    /// Removes these very instances, and lowers the group's target by as many.
    pub async fn remove(&mut self, group: &str, instances: &[&str]) -> Result<(), ProviderError> {
        match self {
            Self::MachineApi(provider) => provider.remove(group, instances).await,
            Self::Aws(provider) => provider.remove(group, instances).await,
            Self::ExternalGrpc(provider) => provider.remove(group, instances).await,
        }
    }

    /// Undoes what an interrupted `remove` has done to an instance that stays after all.
    pub async fn keep(&mut self, group: &str, instance: &str) -> Result<(), ProviderError> {
        match self {
            Self::MachineApi(provider) => provider.keep(group, instance).await,
            Self::Aws(_) | Self::ExternalGrpc(_) => Ok(()),
        }
    }
}

/// A node that does not exist yet. Without its CPU and memory there is nothing to plan with.
fn advertised(
    mut capacity: Resources,
    own_labels: Labels,
    taints: Vec<Taint>,
) -> Option<Machinery> {
    if capacity.get("pods") == Amount::ZERO {
        capacity.set("pods", Amount::whole(MAX_PODS));
    }
    // Pods select the stable OS and architecture labels as well as the beta ones (bug 1891551).
    let mut labels = labels(label::PLATFORM);
    labels.extend(own_labels);
    let is_known = ["cpu", "memory"].iter().all(|name| capacity.get(name) > Amount::ZERO);
    is_known.then(|| Machinery {
        labels,
        taints,
        allocatable: capacity.clone(),
        capacity,
        ..Machinery::default()
    })
}
