//! The methods of the cluster autoscaler's external gRPC protocol.

use std::future::{Ready, ready};

use axum::{Router, extract::Request, response::IntoResponse};
use prost::Message;
use tonic::{
    Response, Status,
    server::{Grpc, UnaryService},
};
use tonic_prost::ProstCodec;

use crate::{
    k8s::names::label,
    providers::aws::{
        Group,
        account::{Account, SharedAccount},
        group::GroupError,
    },
    wire::{
        aws::Lifecycle,
        externalgrpc as wire,
        externalgrpc::{InstanceState, Name, Nodes, Resize},
    },
};

type Outcome<T> = Result<T, Status>;

pub fn routes(account: SharedAccount) -> Router {
    Router::new().fallback(async move |request: Request| {
        let path = request.uri().path().to_owned();
        let call = Incoming { account: account.clone(), request };
        match path.strip_prefix(&format!("/{}/", wire::SERVICE)).unwrap_or_default() {
            "Refresh" | "Cleanup" | "GetAvailableGPUTypes" => call.answer(|_, ()| Ok(())).await,
            "GPULabel" => {
                call.answer(|_, ()| Ok(Name { name: label::ACCELERATOR.to_owned() })).await
            }
            "NodeGroups" => call.answer(groups).await,
            "NodeGroupForNode" => call.answer(group_of_node).await,
            "NodeGroupTargetSize" => call.answer(target_size).await,
            "NodeGroupIncreaseSize" => call.answer(increase).await,
            "NodeGroupDecreaseTargetSize" => call.answer(decrease).await,
            "NodeGroupDeleteNodes" => call.answer(delete).await,
            "NodeGroupNodes" => call.answer(instances).await,
            "NodeGroupTemplateNodeInfo" => call.answer(template).await,
            "NodeGroupGetOptions" => call.answer(options).await,
            // This includes the pricing methods, which the protocol leaves optional.
            _ => Status::unimplemented(format!("there is no method {path}")).into_http(),
        }
    })
}

/// A gRPC request that is not yet decoded, with the account that it acts on.
struct Incoming {
    account: SharedAccount,
    request: Request,
}

/// Adapts a function on the account to tonic's `UnaryService`.
struct Method<I, O>(SharedAccount, fn(&mut Account, I) -> Outcome<O>);

impl Incoming {
    async fn answer<I, O>(
        self,
        method: fn(&mut Account, I) -> Outcome<O>,
    ) -> axum::response::Response
    where
        I: Message + Default + 'static,
        O: Message + 'static,
    {
        Grpc::new(ProstCodec::default())
            .unary(Method(self.account, method), self.request)
            .await
            .into_response()
    }
}

impl<I, O> UnaryService<I> for Method<I, O> {
    type Response = O;
    type Future = Ready<Outcome<Response<O>>>;

    fn call(&mut self, request: tonic::Request<I>) -> Self::Future {
        ready(self.0.serve(|account| self.1(account, request.into_inner())).map(Response::new))
    }
}

impl From<GroupError> for Status {
    fn from(error: GroupError) -> Self {
        Self::failed_precondition(error.to_string())
    }
}

fn find<'a>(account: &'a mut Account, name: &str) -> Outcome<&'a mut Group> {
    account
        .groups
        .get_mut(name)
        .ok_or_else(|| Status::not_found(format!("there is no node group {name}")))
}

fn summary(group: &Group) -> wire::Group {
    let config = &group.config;
    let debug = format!("{} ({}:{})", config.name, config.min, config.max);
    wire::Group {
        id: config.name.clone(),
        min_size: config.min as i32,
        max_size: config.max as i32,
        debug,
    }
}

/// The prefix of the placeholder ids of a group's instances that could not be launched.
fn failed_prefix(group: &Group) -> String {
    format!("failed:///{}/", group.config.name)
}

fn groups(account: &mut Account, (): ()) -> Outcome<wire::Groups> {
    Ok(wire::Groups { groups: account.groups.values().map(summary).collect() })
}

fn group_of_node(account: &mut Account, request: Nodes) -> Outcome<wire::Groups> {
    let id =
        &request.nodes.first().ok_or_else(|| Status::invalid_argument("name a node"))?.provider_id;
    let owner = account.groups.values().find(|group| {
        id.starts_with(&failed_prefix(group))
            || group.instances.iter().any(|instance| instance.provider_id() == *id)
    });
    Ok(wire::Groups { groups: vec![owner.map(summary).unwrap_or_default()] })
}

fn target_size(account: &mut Account, group: Name) -> Outcome<wire::Size> {
    Ok(wire::Size { size: find(account, &group.name)?.config.desired as i32 })
}

fn increase(account: &mut Account, request: Resize) -> Outcome<()> {
    let group = find(account, &request.group)?;
    if request.delta <= 0 {
        return Err(Status::invalid_argument("the increase must be positive"));
    }
    Ok(group.set_desired(i64::from(group.config.desired) + i64::from(request.delta))?)
}

fn decrease(account: &mut Account, request: Resize) -> Outcome<()> {
    let group = find(account, &request.group)?;
    let size = i64::from(group.config.desired) + i64::from(request.delta);
    if request.delta >= 0 {
        return Err(Status::invalid_argument("the decrease must be negative"));
    } else if size < group.live().count() as i64 {
        return Err(Status::failed_precondition("a decrease must not delete instances"));
    }
    Ok(group.set_desired(size)?)
}

fn delete(account: &mut Account, request: Nodes) -> Outcome<()> {
    let group = find(account, &request.group)?;
    for id in request.nodes.iter().map(|node| &node.provider_id) {
        match group.instances.iter().find(|instance| instance.provider_id() == *id).cloned() {
            Some(instance) if instance.state.is_ending() => {}
            Some(instance) => _ = group.terminate_and_shrink(&instance.id)?,
            None if !id.starts_with(&failed_prefix(group)) => {
                return Err(Status::not_found(format!("{id} is not in {}", request.group)));
            }
            // The failed instance may have been launched after all, since the client listed it.
            None if group.live().count() >= group.config.desired as usize => {}
            None => group.set_desired(i64::from(group.config.desired) - 1)?,
        }
    }
    Ok(())
}

fn instances(account: &mut Account, group: Name) -> Outcome<wire::Instances> {
    let group = &*find(account, &group.name)?;
    let listed = |provider_id, state: InstanceState, error| wire::Instance {
        provider_id,
        status: Some(wire::InstanceStatus { state: state.into(), error }),
    };
    let real = group.instances.iter().map(|instance| {
        let state = match instance.state {
            Lifecycle::InService => InstanceState::Running,
            state if state.is_ending() => InstanceState::Deleting,
            _ => InstanceState::Creating,
        };
        listed(instance.provider_id(), state, None)
    });
    let unlaunched =
        (group.live().count()..group.config.desired as usize).filter(|_| group.retry_at.is_some());
    let failed = unlaunched.map(|number| {
        let (code, message) = (
            "InsufficientCapacity".to_owned(),
            "There is no capacity for this instance.".to_owned(),
        );
        let error = wire::InstanceError { code, message, class: wire::OUT_OF_RESOURCES };
        listed(format!("{}{number}", failed_prefix(group)), InstanceState::Creating, Some(error))
    });
    Ok(wire::Instances { instances: real.chain(failed).collect() })
}

fn template(account: &mut Account, group: Name) -> Outcome<wire::Template> {
    let config = &find(account, &group.name)?.config;
    let (name, mut labels) = (format!("{}-template", config.name), config.hardware.node_labels());
    labels.insert(label::HOSTNAME.to_owned(), name.clone());
    labels.extend(config.labels.clone());
    let (capacity, allocatable) = (config.hardware.capacity(), config.hardware.allocatable());
    let node = wire::Node::ready(name, labels, &config.taints, &capacity, &allocatable);
    Ok(wire::Template { older: Some(node.clone()), newer: Some(node) })
}

fn options(account: &mut Account, request: wire::OptionsRequest) -> Outcome<wire::Options> {
    find(account, &request.group)?;
    Ok(wire::Options { options: request.defaults })
}
