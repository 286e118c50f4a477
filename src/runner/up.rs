//! Keeping a cluster up, with a scenario's set-up, until the user interrupts.

use std::{collections::HashSet, rc::Rc};

use tokio_util::sync::CancellationToken;

use super::{Config, Outcome, Verdict, scenario::conclude};
use crate::{
    api::{error::describe, hpa, metrics::MetricsApi, object::Labels},
    clock::{Moment, Pace},
    cluster::{LocalCluster, Programs},
    infra::bmc::Emulator,
    record::{Change, Cursor, LogLine, Record},
    subject::Subject,
    suite::Scenario,
    world::{Needs, StepError, World, WorldConfig},
};

pub enum News<'a> {
    Step(&'a str),
    /// With the environment that reaches the cluster and its cloud.
    Up(Labels),
    Notice(&'a str),
    Log(&'a LogLine),
}

/// Returns what went wrong, or nothing if the user interrupted. The cluster is down by then.
pub async fn up(
    scenario: Option<&Scenario>,
    config: &Config,
    interrupted: &CancellationToken,
    tell: impl Fn(News<'_>),
) -> Option<Outcome> {
    let needs = needs_of(scenario, &config.subject);
    let (hosts, scale) = (needs.hosts_to_rack(), config.time_scale_for(&needs));
    if hosts > 0 {
        tell(News::Step(&config.bmc.describe()));
    }
    let emulator = async {
        config.bmc.check().await?;
        config.bmc.launch(hosts, scale).await
    };
    match emulator.await {
        Ok(emulator) => {
            interrupted.run_until_cancelled(keep_up(scenario, &needs, config, emulator, tell)).await
        }
        Err(error) => Some(Outcome::new(Verdict::Error(describe(&error)))),
    }
}

/// The user may make any HPA by hand.
fn needs_of(scenario: Option<&Scenario>, subject: &Subject) -> Needs {
    let mut needs = scenario.map(|scenario| scenario.needs.clone()).unwrap_or_default();
    needs.include_kind(hpa::KIND);
    let is_served =
        |api: &MetricsApi| api.capability().is_some_and(|name| subject.has_capability(name));
    needs.metrics_apis = MetricsApi::ALL.into_iter().filter(is_served).collect();
    needs
}

async fn keep_up(
    scenario: Option<&Scenario>,
    needs: &Needs,
    config: &Config,
    emulator: Option<Emulator>,
    tell: impl Fn(News<'_>),
) -> Outcome {
    let start = async {
        let programs = Programs::find(&config.programs, config.subject.needs_prometheus())
            .await
            .map_err(|error| Verdict::Error(describe(&error)))?;
        let cluster = Rc::new(
            LocalCluster::start(&programs, &config.subject.manifests)
                .await
                .map_err(StepError::from)?,
        );
        let (subject, pace) = (&config.subject, Pace::Scaled(config.time_scale_for(needs)));
        let world = World::start(
            cluster.clone(),
            WorldConfig {
                subject,
                needs,
                provider: config.provider,
                pace,
                emulator,
                earlier_objects: HashSet::new(),
            },
        )
        .await?;
        Ok::<_, Verdict>((cluster, world))
    };
    let (cluster, mut world) = match start.await {
        Ok(started) => started,
        Err(verdict) => return Outcome::new(verdict),
    };

    let record = world.record().clone();
    let set_up = async {
        world.open_to_kubectl().await?;
        world.prepare(needs).await?;
        let steps = scenario.iter().flat_map(|scenario| &scenario.steps).enumerate();
        for (index, placed) in steps
            .take_while(|(_, placed)| !placed.is_outcome)
            .filter(|(_, placed)| !placed.step.is_condition)
        {
            tell(News::Step(&placed.text));
            world.step = index;
            placed.step.run(&mut world).await?;
        }
        let mut environment = world.cloud_environment();
        environment.insert("KUBECONFIG".to_owned(), cluster.kubeconfig().display().to_string());
        tell(News::Up(environment));
        record.troubled().await;
        Ok::<_, StepError>(())
    };
    let error = tokio::select! {
        result = set_up => result.err(),
        death = cluster.failure() => Some(death.into()),
        () = relay(&record, &tell) => None,
    };
    conclude(
        &world,
        record.trouble().map(StepError::from).or(error).map_or(Verdict::Passed, Verdict::from),
    )
}

async fn relay(record: &Record, tell: &impl Fn(News<'_>)) {
    let (mut cursor, mut growth) = (Cursor::new(record), record.growth());
    while growth.changed().await.is_ok() {
        while let Some(entry) = cursor.next_until(Moment::MAX) {
            match &entry.change {
                Change::Notice(text) => tell(News::Notice(text)),
                Change::Log(line) => tell(News::Log(line)),
                _ => {}
            }
        }
    }
}
