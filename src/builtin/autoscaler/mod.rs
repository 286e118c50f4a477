//! The node autoscaler.
//!
//! ```text
//! mirrors + provider ─> Snapshot ─> Planner (no I/O) ─> Plan ─> Actuator ─> provider, events, status
//! ```

mod actuator;
mod fit;
mod plan;
mod provider;
mod settings;
mod snapshot;
mod status;

use std::convert::Infallible;

pub use self::settings::{Flags, Settings, SettingsError};
use self::{actuator::Actuator, plan::Planner, provider::Provider, snapshot::Snapshot};
use super::{Environment, describe, exporter::Loops};
use crate::api::{kube::KubeError, mirror::Mirror};

#[derive(Debug, thiserror::Error)]
pub enum AutoscalerError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error(transparent)]
    Provider(#[from] provider::ProviderError),
    #[error(transparent)]
    Actuator(#[from] actuator::ActuatorError),
}

pub async fn run_with_args(
    env: Environment,
    args: Vec<String>,
    aws_endpoint: Option<String>,
) -> Result<Infallible, AutoscalerError> {
    run(env, Flags::from_args(&args)?.settings, aws_endpoint, Loops::default()).await
}

/// Runs until dropped. `aws_endpoint` is where the AWS provider finds Auto Scaling.
pub async fn run(
    mut env: Environment,
    settings: Settings,
    aws_endpoint: Option<String>,
    loops: Loops,
) -> Result<Infallible, AutoscalerError> {
    env.log.verbosity = settings.verbosity;
    env.log.info(1, format!("Plimsoll autoscaler {}", env!("CARGO_PKG_VERSION")));

    let kube = &env.kube;
    let (nodes, pods, budgets) =
        tokio::try_join!(Mirror::start(kube), Mirror::start(kube), Mirror::start(kube))?;
    let provider = Provider::start(&env, &settings, aws_endpoint).await?;
    let mut actuator = Actuator::start(&env, &settings, provider).await?;
    let mut planner = Planner::new(settings.clone(), env.faults.clone(), env.log.clone());
    loop {
        env.actor.sleep(settings.scan_interval).await;
        kube.freshness.catch_up().await;
        env.log.info(4, "Starting main loop");
        let groups = match actuator.provider.groups(&nodes.all()).await {
            Ok(groups) => groups,
            Err(error) => {
                env.log.error(format!("Failed to refresh the node groups: {}", describe(&error)));
                continue;
            }
        };
        let snapshot = Snapshot::new(groups, &nodes.all(), &pods.all(), budgets.all());
        let now = env.actor.clock().now();
        let plan = planner.plan(&snapshot, now);
        for action in plan.actions {
            if let Err(error) = actuator.perform(&action).await {
                env.log.error(describe(&error));
                planner.note_failure(&action, &describe(&error), now);
            }
        }
        actuator.write_status(plan.status).await;
        loops.count_one();
    }
}
