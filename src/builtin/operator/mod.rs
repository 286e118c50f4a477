//! The autoscaler's operator: a ClusterAutoscaler becomes a Deployment, and a MachineAutoscaler
//! becomes annotations on its MachineSet.

mod arguments;
mod bounds;
mod deployment;
mod health;
mod validation;
mod webhooks;

use std::{convert::Infallible, time::Duration};

use k8s_openapi::api::apps::v1::Deployment;

pub use self::{arguments::arguments, webhooks::Webhooks};
use super::{Environment, describe, events::Events};
use crate::k8s::{
    client::{KubeError, unless_stale},
    crds::{
        autoscaling::{ClusterAutoscaler, MachineAutoscaler},
        config::{ClusterOperator, Infrastructure},
        machine::MachineSet,
    },
    reflector::{Reflector, Watchable},
};

const COMPONENT: &str = "cluster-autoscaler-operator";
const RETRY_TIME: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum OperatorError {
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error("could not serve the webhooks")]
    Serve(#[from] std::io::Error),
}

/// The state of the operator's reconcile loop.
struct Operator {
    env: Environment,
    events: Events,
    cluster_autoscalers: Reflector<ClusterAutoscaler>,
    machine_autoscalers: Reflector<MachineAutoscaler>,
    machine_sets: Reflector<MachineSet>,
    deployments: Reflector<Deployment>,
    infrastructures: Reflector<Infrastructure>,
    cluster_operators: Reflector<ClusterOperator>,
    /// The last write of the autoscaler's Deployment, kept so that it is not repeated needlessly.
    applied: Option<deployment::Applied>,
}

/// Runs the operator, and serves its webhooks if there are any, until the future is dropped.
pub async fn run(
    env: Environment,
    webhooks: Option<Webhooks>,
) -> Result<Infallible, OperatorError> {
    let (cluster_autoscalers, machine_autoscalers, machine_sets) =
        tokio::try_join!(watch(&env), watch(&env), watch(&env))?;
    let (deployments, infrastructures, cluster_operators) =
        tokio::try_join!(watch(&env), watch(&env), watch(&env))?;
    if webhooks.is_some() {
        Webhooks::register(&env.kube).await?;
    }
    let (events, event_writer) = Events::start(&env, COMPONENT);
    let faults = env.faults.clone();
    let operator = Operator {
        env,
        events,
        cluster_autoscalers,
        machine_autoscalers,
        machine_sets,
        deployments,
        infrastructures,
        cluster_operators,
        applied: None,
    };
    Ok(tokio::select! {
        never = operator.reconcile() => never,
        never = event_writer => never,
        Some(served) = async { Some(webhooks?.serve(faults).await) } => served?,
    })
}

impl Operator {
    /// Reconciles all objects whenever a watched one changes, and retries after an error.
    async fn reconcile(mut self) -> Infallible {
        loop {
            self.env.kube.freshness.catch_up().await;
            let deployed = self.reconcile_deployment().await;
            let reported = self.report_health(deployed.as_ref()).await;
            let mut results = vec![deployed.map(drop), reported];
            for autoscaler in self.machine_autoscalers.all() {
                results.push(self.reconcile_bounds(&autoscaler).await);
            }
            let Environment { log, actor, .. } = &self.env;
            let errors: Vec<_> =
                results.into_iter().filter_map(|result| unless_stale(result).err()).collect();
            errors.iter().for_each(|error| log.error(describe(error)));
            actor.wait((!errors.is_empty()).then(|| actor.clock().now() + RETRY_TIME)).await;
        }
    }
}

/// Starts a reflector whose changes wake the operator.
async fn watch<K: Watchable<DynamicType = ()>>(
    env: &Environment,
) -> Result<Reflector<K>, KubeError> {
    Reflector::start(&env.kube).await.inspect(|reflector| reflector.wakes(&env.actor))
}
