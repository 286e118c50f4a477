//! Starting a subject's programs once before their first scenario, to see whether they follow the
//! stepped clock. A scenario must know its clock beforehand, since a program's flags depend on it.

use std::{collections::HashSet, sync::Arc, time::Instant};

use tokio::sync::OnceCell;

use super::{
    Lease, Pool, Verdict, guard::Guard, log::HarnessLog, pool::ClusterCondition, unless_aborted,
};
use crate::{
    k8s::metrics::MetricsApi,
    participants::Stake,
    providers::Provider,
    record::{Abort, Role},
    time::{Pace, timeouts::HOLD},
    world::{Needs, Requirement, StepResult, Testbed, TestbedSpec, World},
};

/// What each role's trial has found. Clones share it, so a run tries each role once.
#[derive(Clone, Default)]
pub struct Trials(Arc<[OnceCell<Option<String>>; Role::ALL.len()]>);

impl Trials {
    /// Why the role's programs cannot follow the stepped clock, if a trial has shown that.
    pub fn obstacle(&self, role: Role) -> Option<String> {
        self.0[role as usize].get()?.clone()
    }
}

impl Pool {
    /// Holds the trials that a scenario with these needs still lacks. The cluster is clean after
    /// them. An error is the harness's own.
    pub async fn try_programs(&self, lease: &mut Lease, needs: &Needs) -> Result<(), Verdict> {
        for role in self.config.roles_at_stake(needs) {
            if self.config.timing(needs, Some(lease.access())).pace() != Pace::Stepped {
                break;
            }
            let trial = Box::pin(self.hold_trial(lease, role));
            self.config.trials.0[role as usize].get_or_try_init(|| trial).await?;
        }
        Ok(())
    }

    /// Why the scenarios that start this role get the scaled clock, if they do.
    pub async fn obstacle_of(&self, role: Role) -> Result<Option<String>, Verdict> {
        let mut needs = Needs::default();
        needs.require(Requirement::Role(role));
        let mut timing = self.config.timing(&needs, None);
        if timing.pace() == Pace::Stepped
            && let Some(mut lease) = self.lease(&drop).await?
        {
            self.try_programs(&mut lease, &needs).await?;
            timing = self.config.timing(&needs, Some(lease.access()));
        }
        Ok(timing.scaled_because().map(str::to_owned))
    }

    async fn hold_trial(&self, lease: &mut Lease, role: Role) -> Result<Option<String>, Verdict> {
        lease.pooled.condition = ClusterCondition::NeedsReplacement;
        let (config, cluster) = (&self.config, lease.pooled.cluster.clone());
        let guard = Guard {
            cluster: cluster.clone(),
            interrupted: self.interrupted.clone(),
            log: HarnessLog::new(),
            timeout: Some((config.timeout, Instant::now())),
        };
        let mut providers = [config.provider].into_iter().chain(Provider::ALL);
        let provider = providers.find(|it| config.subject.has_provider(*it)).unwrap_or_default();
        let spec = TestbedSpec {
            subject: config.subject.clone(),
            providers: [provider].into(),
            pace: Pace::Stepped,
            stake: Some(Stake::Programs),
            has_hpa_controller: false,
            serves_logs: false,
            emulator: None,
            earlier_objects: HashSet::new(),
        };
        let earlier_objects = &mut lease.pooled.earlier_objects;
        let trial = guard.run(Box::pin(async {
            let testbed = Testbed::start(cluster.clone(), spec).await?;
            let (context, mut world) =
                (testbed.context.clone(), World::new(testbed, &Needs::default(), provider));
            let started =
                unless_aborted(&mut world, async |it| start(it, role, provider).await).await;
            world.testbed.stop().await;
            drop(world);
            earlier_objects.extend(context.reflectors.uids());
            cluster.reset().await?;
            Ok(started.err().map(|_| match context.record.abort_reason() {
                Some(Abort::OffClock { program, defect }) => format!("{program} {defect}"),
                // Its scenarios will show whether it does better in real time.
                _ => format!("the {role} did not get ready in a trial on the stepped clock"),
            }))
        }));
        let obstacle = trial.await?;
        lease.pooled.condition = ClusterCondition::Clean;
        Ok(obstacle)
    }
}

/// Starts the role's programs. Each is checked when it is ready.
async fn start(world: &mut World, role: Role, provider: Provider) -> StepResult {
    let components = world.testbed.components.clone();
    match role {
        Role::Autoscaler => {
            components.start_autoscaler(provider, &[]);
            world.driver.await_ready(role).await?;
        }
        Role::Operator => world.operator.ensure_running(&mut world.driver).await?,
        Role::Metrics => {
            let is_claimed = |api: &MetricsApi| {
                api.capability().is_some_and(|name| components.subject.has_capability(name))
            };
            let apis = MetricsApi::ALL.into_iter().filter(is_claimed).collect();
            world.driver.start_metrics(apis).await?;
        }
    }
    // A program is told of a step by a signal, so a step shows whether it heeds that.
    world.driver.pass_time(HOLD).await
}
