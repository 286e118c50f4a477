//! The built-in node autoscaler, modelled on the Kubernetes Cluster Autoscaler ("upstream").
//!
//! ```text
//! Watches + Provider ─> Snapshot ─> Planner (no I/O) ─> Plan ─> Actuator ─> provider, nodes, pods
//!                                                         └─> events, status, metrics
//! ```

mod actuator;
mod digest;
mod drain_stages;
mod fit;
mod flags;
mod group;
mod plan;
mod providers;
mod series;
mod settings;
mod snapshot;
mod status;
mod watches;
mod workload;

use std::{convert::Infallible, time::Instant};

use self::{
    actuator::Actuator, plan::Planner, providers::Provider, series::Metrics, watches::Watches,
};
pub use self::{
    flags::{Flags, Support},
    providers::{CloudEndpoints, Discovery},
    settings::{DEFAULT_ARCH_VARIABLE, Settings, SettingsError},
};
use super::{Environment, describe, events::Events, exporter::Registry};
use crate::k8s::client::KubeError;

/// The source of the autoscaler's events, and its field manager in server-side applies.
const COMPONENT: &str = "cluster-autoscaler";

/// An error that stops the autoscaler from starting.
#[derive(Debug, thiserror::Error)]
pub enum AutoscalerError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error(transparent)]
    Provider(#[from] providers::ProviderError),
    #[error(transparent)]
    Status(#[from] status::StatusError),
    #[error("could not set up the metrics")]
    Metrics(#[from] prometheus::Error),
}

/// Parses `args` as flags, then calls [`run`] with a metrics registry of its own.
pub async fn run_with_args(
    env: Environment,
    args: Vec<String>,
    default_arch: Option<String>,
    clouds: CloudEndpoints,
) -> Result<Infallible, AutoscalerError> {
    run(env, Flags::from_args(&args)?, default_arch, clouds, Registry::new()).await
}

/// Runs the autoscaler until the future is dropped. `default_arch` is the value of
/// [`DEFAULT_ARCH_VARIABLE`], which `--scale-up-from-zero-default-arch` overrides.
pub async fn run(
    mut env: Environment,
    flags: Flags,
    default_arch: Option<String>,
    clouds: CloudEndpoints,
    registry: Registry,
) -> Result<Infallible, AutoscalerError> {
    flags.log_ignored(&env.log);
    let mut settings = flags.settings;
    let known_arch = default_arch.filter(|name| settings::ARCHITECTURES.contains(&name.as_str()));
    settings.scale_up_from_zero_default_arch =
        settings.scale_up_from_zero_default_arch.or(known_arch);
    env.log.verbosity = settings.verbosity;
    env.log.info(1, format_args!("Plimsoll autoscaler {}", env!("CARGO_PKG_VERSION")));

    let metrics = Metrics::new(&registry, &settings)?;
    let watches = Watches::start(&env, &settings).await?;
    let provider = Provider::start(&env, &settings, clouds).await?;
    let mut status = status::Publisher::start(&env, &settings).await?;
    let (events, event_writer) = Events::start(&env, COMPONENT);
    let mut actuator =
        Actuator { env: &env, settings: &settings, metrics: &metrics, provider, events };
    let mut planner = Planner::new(settings.clone(), env.faults.clone(), env.log.clone());
    planner.inherit_timers(&watches.nodes(), |then| env.actor.clock().since(then));

    let scans = async {
        loop {
            env.actor.sleep(settings.scan_interval).await;
            let began = Instant::now();
            if let Err(why) = watches.catch_up().await {
                env.log.warn(format_args!("Skipping a loop: {}", describe(&why)));
                continue;
            }
            env.log.info(4, "Starting main loop");
            let groups = match actuator.provider.groups().await {
                Ok(groups) => groups,
                Err(error) => {
                    env.log
                        .error(format!("Failed to refresh the node groups: {}", describe(&error)));
                    metrics.count_error("cloudProviderError");
                    continue;
                }
            };
            let (snapshot, now) =
                (watches.snapshot(groups, &settings).await, env.actor.clock().now());
            let plan = planner.plan(&snapshot, now);
            for action in &plan.actions {
                if let Err(error) = actuator.perform(action, status.config_map.as_ref()).await {
                    env.log.error(describe(&error));
                    planner.note_failure(action, &describe(&error), now);
                }
            }
            status.publish(&plan.status).await;
            metrics.record(&plan, began.elapsed(), env.actor.clock().timestamp());
        }
    };
    Ok(tokio::select! {
        never = scans => never,
        never = event_writer => never,
    })
}
