//! The autoscaler's operator: a ClusterAutoscaler becomes a Deployment, and a MachineAutoscaler
//! becomes annotations on its MachineSet.

mod arguments;
mod bounds;
mod deployment;

use std::{convert::Infallible, time::Duration};

pub use self::arguments::arguments;
use super::{Environment, describe, events::Events};
use crate::api::{
    autoscaling::{ClusterAutoscaler, MachineAutoscaler},
    config::Infrastructure,
    kube::{KubeError, unless_stale},
    machine::MachineSet,
    mirror::{Mirror, Watchable},
};
use k8s_openapi::api::apps::v1::Deployment;

const COMPONENT: &str = "cluster-autoscaler-operator";
const RETRY_TIME: Duration = Duration::from_secs(10);

struct Operator {
    env: Environment,
    events: Events,
    cluster_autoscalers: Mirror<ClusterAutoscaler>,
    machine_autoscalers: Mirror<MachineAutoscaler>,
    machine_sets: Mirror<MachineSet>,
    deployments: Mirror<Deployment>,
    infrastructures: Mirror<Infrastructure>,
    applied: Option<deployment::Applied>,
}

/// Runs until dropped.
pub async fn run(env: Environment) -> Result<Infallible, KubeError> {
    let (cluster_autoscalers, machine_autoscalers, machine_sets, deployments, infrastructures) =
        tokio::try_join!(watch(&env), watch(&env), watch(&env), watch(&env), watch(&env))?;
    let events = Events::new(COMPONENT);
    let mut operator = Operator {
        env,
        events,
        cluster_autoscalers,
        machine_autoscalers,
        machine_sets,
        deployments,
        infrastructures,
        applied: None,
    };
    loop {
        operator.env.kube.freshness.catch_up().await;
        let mut results = vec![operator.reconcile_deployment().await];
        for autoscaler in operator.machine_autoscalers.all() {
            results.push(operator.reconcile_bounds(&autoscaler).await);
        }
        let Environment { log, actor, .. } = &operator.env;
        let errors: Vec<_> =
            results.into_iter().filter_map(|result| unless_stale(result).err()).collect();
        errors.iter().for_each(|error| log.error(describe(error)));
        actor.wait((!errors.is_empty()).then(|| actor.clock().now() + RETRY_TIME)).await;
    }
}

async fn watch<K: Watchable<DynamicType = ()>>(env: &Environment) -> Result<Mirror<K>, KubeError> {
    Mirror::start(&env.kube).await.inspect(|mirror| mirror.wakes(&env.actor))
}
