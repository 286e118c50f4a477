//! The node groups of an external gRPC provider.

use std::collections::HashMap;

use prost::Message;
use tonic::{
    Code, Request, Status,
    client::Grpc,
    transport::{Channel, Endpoint},
};
use tonic_prost::ProstCodec;

use super::{ProviderError, advertised};
use crate::{
    builtin::{
        Environment, Log,
        autoscaler::{
            fit::NodeShape,
            group::{Group, Instance, InstanceState},
        },
    },
    time::timeouts::HTTP_REQUEST,
    wire::{externalgrpc as wire, externalgrpc::Name},
};

pub struct ExternalGrpc {
    client: Grpc<Channel>,
    log: Log,
    /// The last known target size of each group. The protocol resizes by a delta, not to a size.
    targets: HashMap<String, u32>,
}

impl ExternalGrpc {
    pub fn new(env: &Environment, address: Option<String>) -> Result<Self, ProviderError> {
        let endpoint =
            address.and_then(|address| Endpoint::from_shared(format!("http://{address}")).ok());
        let endpoint = endpoint.ok_or(ProviderError::Configuration(
            "the externalgrpc provider needs --cloud-config, a file with `address: HOST:PORT`",
        ))?;
        let client = Grpc::new(endpoint.timeout(HTTP_REQUEST).connect_lazy());
        Ok(Self { client, log: env.log.clone(), targets: HashMap::new() })
    }

    pub async fn groups(&mut self) -> Result<Vec<Group>, ProviderError> {
        self.call::<()>("Refresh", ()).await?;
        let (listed, mut groups) = (self.call::<wire::Groups>("NodeGroups", ()).await?, Vec::new());
        for wire::Group { id, min_size, max_size, .. } in listed.groups {
            let name = Name { name: id.clone() };
            let size: wire::Size = self.call("NodeGroupTargetSize", name.clone()).await?;
            let members: wire::Instances = self.call("NodeGroupNodes", name.clone()).await?;
            let [min, max, target] =
                [min_size, max_size, size.size].map(|size| size.max(0).unsigned_abs());
            let advertised = self.template(name).await.unwrap_or_else(|why| {
                self.log.error(format_args!("{id} cannot grow from zero: {why}"));
                None
            });
            self.targets.insert(id.clone(), target);
            let instances = members.instances.into_iter().map(instance).collect();
            groups.push(Group { id, min, max, target, instances, advertised, ..Group::default() });
        }
        Ok(groups)
    }

    pub async fn set_size(&mut self, group: &str, size: u32) -> Result<(), ProviderError> {
        let target =
            *self.targets.get(group).ok_or_else(|| ProviderError::Gone(group.to_owned()))?;
        let delta = size.wrapping_sub(target).cast_signed();
        let method =
            if delta > 0 { "NodeGroupIncreaseSize" } else { "NodeGroupDecreaseTargetSize" };
        self.call::<()>(method, wire::Resize { delta, group: group.to_owned() }).await?;
        self.targets.insert(group.to_owned(), size);
        Ok(())
    }

    pub async fn remove(&mut self, group: &str, instances: &[&str]) -> Result<(), ProviderError> {
        let nodes =
            instances.iter().map(|id| wire::NodeReference { provider_id: (*id).to_owned() });
        Ok(self
            .call(
                "NodeGroupDeleteNodes",
                wire::Nodes { nodes: nodes.collect(), group: group.to_owned() },
            )
            .await?)
    }

    /// Asks for the group's template node. Returns `None` if the server offers no usable one.
    async fn template(&mut self, group: Name) -> Result<Option<NodeShape>, String> {
        let template: wire::Template = match self.call("NodeGroupTemplateNodeInfo", group).await {
            Err(status) if status.code() == Code::Unimplemented => return Ok(None),
            result => result.map_err(|status| status.to_string())?,
        };
        let Some(node) = template.newer.or(template.older) else { return Ok(None) };
        let allocatable = node.allocatable().map_err(|error| error.to_string())?;
        Ok(advertised(allocatable, node.labels().clone(), node.taints()))
    }

    async fn call<O: Message + Default + 'static>(
        &mut self,
        method: &str,
        request: impl Message + 'static,
    ) -> Result<O, Status> {
        let path = format!("/{}/{method}", wire::SERVICE)
            .parse()
            .map_err(|_| Status::invalid_argument(method))?;
        self.client.ready().await.map_err(|error| Status::from_error(error.into()))?;
        Ok(self
            .client
            .unary(Request::new(request), path, ProstCodec::default())
            .await?
            .into_inner())
    }
}

fn instance(listed: wire::Instance) -> Instance {
    let status = listed.status.unwrap_or_default();
    let state = match (status.state(), status.error) {
        (wire::InstanceState::Deleting, _) => InstanceState::Deleting,
        (_, Some(error)) if !error.code.is_empty() => InstanceState::Failed(error.message),
        _ => InstanceState::Live,
    };
    Instance::new(listed.provider_id.clone(), Some(listed.provider_id), state)
}
