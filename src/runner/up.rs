//! Keeping a cluster up, with a scenario's set-up, until the user interrupts.

use std::{collections::HashSet, path::PathBuf, rc::Rc};

use super::{Config, Outcome, Verdict, scenario::conclude};
use crate::{
    api::error::describe,
    clock::{Moment, Pace},
    cluster::{LocalCluster, Programs},
    record::{Change, Cursor, LogLine, Record, Role},
    suite::Scenario,
    world::{Needs, StepError, World, WorldConfig},
};

pub enum News<'a> {
    Step(&'a str),
    Up { kubeconfig: PathBuf },
    Notice(&'a str),
    Log(&'a LogLine),
}

/// Returns only if something goes wrong. Dropping it takes the cluster down.
pub async fn up(scenario: Option<&Scenario>, config: &Config, tell: impl Fn(News<'_>)) -> Outcome {
    let start = async {
        let programs = Programs::find(&config.programs, config.subject.needs_prometheus())
            .await
            .map_err(|error| Verdict::Error(describe(&error)))?;
        let cluster = Rc::new(
            LocalCluster::start(&programs, config.time_scale, &config.subject.manifests)
                .await
                .map_err(StepError::from)?,
        );
        let (subject, pace) = (&config.subject, Pace::Scaled(config.time_scale));
        let world = World::start(
            cluster.clone(),
            WorldConfig {
                subject,
                provider: config.provider,
                pace,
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
        world.prepare(&Needs { roles: [Role::Metrics].into(), ..Needs::default() }).await?;
        let steps = scenario.iter().flat_map(|scenario| &scenario.steps).enumerate();
        for (index, placed) in steps
            .take_while(|(_, placed)| !placed.is_outcome)
            .filter(|(_, placed)| !placed.step.is_condition)
        {
            tell(News::Step(&placed.text));
            world.step = index;
            placed.step.run(&mut world).await?;
        }
        tell(News::Up { kubeconfig: cluster.kubeconfig() });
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
