//! Keeping a cluster up, with a scenario's set-up, until the user interrupts.

use std::{collections::HashSet, rc::Rc};

use tokio_util::sync::CancellationToken;

use super::{Config, Outcome, Verdict, scenario::conclude};
use crate::{
    cluster::{Access, Cluster},
    k8s::{hpa, metrics::MetricsApi, object::Labels},
    record::{Change, Cursor, LogLine, Record},
    suite::Scenario,
    sys::error::describe,
    time::{Moment, Pace},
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
    let start = async {
        let Some(programs) = interrupted.run_until_cancelled(config.provide(true)).await else {
            return Ok(None);
        };
        config.start_cluster(&programs?, 1, interrupted, &|text| tell(News::Step(&text))).await
    };
    let cluster = match start.await {
        Ok(cluster) => Rc::new(cluster?),

        Err(error) => return Some(Outcome::new(error.into())),
    };
    let outcome = keep_up(scenario, config, &cluster, interrupted, &tell).await;
    let stopped = cluster.stop().await.map_err(|error| describe(&error));
    match stopped.and(config.subject.remove_containers().await.map_err(|error| describe(&error))) {
        Ok(()) => outcome.unwrap_or_else(|verdict| Some(Outcome::new(verdict))),
        Err(why) => Some(Outcome::new(Verdict::Error(why))),
    }
}

/// The user may make any HPA by hand, so all that one needs is there too, if the cluster can give it.
fn needs_of(
    scenario: Option<&Scenario>,
    config: &Config,
    cluster: &Access,
) -> Result<Needs, Verdict> {
    let (own, since) =
        scenario.map(|scenario| (scenario.needs.clone(), scenario.since)).unwrap_or_default();
    let mut more = own.clone();
    more.include_kind(hpa::KIND);
    let is_served =
        |api: &MetricsApi| api.capability().is_some_and(|name| config.subject.has_capability(name));
    more.metrics_apis = MetricsApi::ALL.into_iter().filter(is_served).collect();
    match config.lack_of_cluster(&own, since, cluster) {
        Some(why) => Err(Verdict::Skipped(why)),
        None if config.lack_of_cluster(&more, since, cluster).is_some() => Ok(own),
        None => Ok(more),
    }
}

async fn keep_up(
    scenario: Option<&Scenario>,
    config: &Config,
    cluster: &Rc<Cluster>,
    interrupted: &CancellationToken,
    tell: &impl Fn(News<'_>),
) -> Result<Option<Outcome>, Verdict> {
    let needs = needs_of(scenario, config, cluster.access())?;
    let (hosts, scale) = (needs.hosts_to_rack(), config.time_scale_for(&needs));
    if hosts > 0 {
        tell(News::Step(&config.bmc.describe()));
    }
    let world = WorldConfig {
        subject: &config.subject,
        needs: &needs,
        provider: config.provider,
        pace: Pace::Scaled(scale),
        emulator: config.bmc.launch(hosts, scale).await.map_err(StepError::from)?,
        earlier_objects: HashSet::new(),
    };
    let Some(world) = interrupted.run_until_cancelled(World::start(cluster.clone(), world)).await
    else {
        return Ok(None);
    };
    let mut world = world?;

    let record = world.record().clone();
    let set_up = async {
        world.open_to_kubectl().await?;
        world.prepare(&needs).await?;
        let steps = scenario.iter().flat_map(|scenario| &scenario.steps).enumerate();
        for (index, placed) in steps
            .take_while(|(_, placed)| !placed.is_outcome)
            .filter(|(_, placed)| !placed.step.is_condition)
        {
            tell(News::Step(&placed.text));
            world.begin_step(index);
            placed.step.run(&mut world).await?;
        }
        let mut environment = world.cloud_environment();
        environment
            .insert("KUBECONFIG".to_owned(), cluster.access().kubeconfig.display().to_string());
        tell(News::Up(environment));
        record.troubled().await;
        Ok::<_, StepError>(())
    };
    let mut cursor = Cursor::new(&record);
    let error = tokio::select! {
        result = set_up => result.err(),
        death = cluster.failure() => Some(death.into()),
        () = relay(&record, &mut cursor, tell) => None,
        () = interrupted.cancelled() => None,
    };
    let verdict =
        record.trouble().map(StepError::from).or(error).map_or(Verdict::Passed, Verdict::from);
    let mut outcome = (!interrupted.is_cancelled()).then(|| conclude(&world, verdict));
    world.stop().await;
    // A program's last lines often say why it has ended.
    tell_news(&mut cursor, tell);
    outcome.iter_mut().for_each(|outcome| outcome.hide(&record.secrets()));
    Ok(outcome)
}

async fn relay(record: &Record, cursor: &mut Cursor, tell: &impl Fn(News<'_>)) {
    let mut growth = record.growth();
    while growth.changed().await.is_ok() {
        tell_news(cursor, tell);
    }
}

fn tell_news(cursor: &mut Cursor, tell: &impl Fn(News<'_>)) {
    while let Some(entry) = cursor.next_until(Moment::MAX) {
        match &entry.change {
            Change::Notice(text) => tell(News::Notice(text)),
            Change::Log(line) => tell(News::Log(line)),
            _ => {}
        }
    }
}
