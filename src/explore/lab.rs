//! Running sketches on one subject, side by side.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{ExploreError, sketch::Sketch};
use crate::{
    k8s::pod::PodExt,
    record::View,
    session::{Outcome, Pool, Session, SessionMode},
    steps::Vocabulary,
    suite::{self, Scenario, Source},
};

/// Something that can be counted when a scenario has ended. Two builds are compared in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    RunningPods(&'static str),
    TotalSize,
    Size(&'static str),
}

/// One run of one sketch.
pub struct Trial {
    pub outcome: Outcome,
    pub measures: BTreeMap<Measure, usize>,
}

/// The clusters of one subject.
pub struct Lab<'a> {
    pub pool: Pool,
    pub workers: usize,
    pub runtime: &'a Handle,
    pub vocabulary: &'a Vocabulary,
}

/// Reads a generated feature as if it were the file at `path`.
pub fn read(
    path: &Path,
    text: &str,
    vocabulary: &Vocabulary,
) -> Result<Vec<Arc<Scenario>>, ExploreError> {
    let scenarios = suite::load(&[Source::on_disk(path, text.to_owned())], vocabulary);
    let scenarios =
        scenarios.map_err(|mut problems| ExploreError::Unreadable(problems.remove(0)))?;
    Ok(scenarios.into_iter().map(Arc::new).collect())
}

impl Lab<'_> {
    /// Runs each sketch once.
    pub fn try_out(&self, sketches: &[Sketch]) -> Result<Vec<Trial>, ExploreError> {
        let provider = self.pool.config.provider;
        let texts = sketches
            .iter()
            .enumerate()
            .map(|(place, it)| it.scenario(&place.to_string(), provider));
        let text = format!("Feature: Trials\n{}", texts.collect::<String>());
        self.run(sketches, &read(Path::new("trials.feature"), &text, self.vocabulary)?)
    }

    /// Runs each scenario once. It is the reading of the sketch at the same place.
    pub fn run(
        &self,
        sketches: &[Sketch],
        scenarios: &[Arc<Scenario>],
    ) -> Result<Vec<Trial>, ExploreError> {
        // The slowest are taken first, so that no worker is left with one while the others idle.
        let mut queue = Vec::from_iter(0..sketches.len());
        queue.sort_by_key(|it| (scenarios[*it].needs.stake(), sketches[*it].patience()));
        let (queue, trials) = (Mutex::new(queue), Mutex::new(BTreeMap::new()));
        let next = || queue.lock().pop();
        let work = || {
            while let Some(place) = next() {
                let run = self.run_one(&sketches[place], &scenarios[place]);
                let trial = self.runtime.block_on(Box::pin(run));
                if trial.is_err() {
                    queue.lock().clear();
                }
                trials.lock().insert(place, trial);
            }
        };
        // Steps are not `Send`, so each worker has a thread of its own.
        std::thread::scope(|scope| (0..self.workers).for_each(|_| _ = scope.spawn(work)));
        if self.pool.interrupted.is_cancelled() {
            return Err(ExploreError::Interrupted);
        }
        trials.into_inner().into_values().collect()
    }

    async fn run_one(&self, sketch: &Sketch, scenario: &Scenario) -> Result<Trial, ExploreError> {
        let mut lease = self.pool.lease(&drop).await?.ok_or(ExploreError::Interrupted)?;
        let mode = SessionMode::Judged { fault: None };
        let mut session = match Session::start(&self.pool, &mut lease, &scenario.needs, mode).await
        {
            Ok(session) => session,
            Err(outcome) => return Ok(Trial { outcome: *outcome, measures: BTreeMap::new() }),
        };
        for (index, step) in scenario.steps.iter().enumerate() {
            session.step(index, step).await;
        }
        let measures = measure(sketch, session.world.view());
        Ok(Trial { outcome: session.finish(&mut lease, Some(scenario), false).await, measures })
    }
}

fn measure(sketch: &Sketch, view: &View) -> BTreeMap<Measure, usize> {
    let running = |name| {
        let own = view.pods().filter(|pod| pod.labels().get("app").is_some_and(|app| app == name));
        own.filter(|pod| pod.is_running()).count()
    };
    let sizes = sketch
        .groups
        .iter()
        .filter_map(|it| Some((Measure::Size(it.name), view.group(it.name).ok()?.size as usize)));
    let pods = sketch.workloads.iter().map(|it| (Measure::RunningPods(it.name), running(it.name)));
    let total = view.groups().map(|group| group.size as usize).sum();
    sizes.chain(pods).chain([(Measure::TotalSize, total)]).collect()
}

impl Measure {
    /// The step that expects this to be `count`.
    pub fn expectation(self, count: usize, sketch: &Sketch) -> String {
        let state = match self {
            Self::RunningPods(name) => {
                format!(
                    "{} has {count} running pod{}",
                    sketch.label(name),
                    if count == 1 { "" } else { "s" }
                )
            }
            Self::TotalSize => format!("the node groups have a total size of {count}"),
            Self::Size(name) => format!("node group \"{name}\" has size {count}"),
        };
        format!("{state} for the next 1 minute")
    }
}
