//! Running sketches on one subject, side by side.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use kube::ResourceExt;

use super::{ExploreError, sketch::Sketch};
use crate::{
    k8s::pod::PodExt,
    record::View,
    runner,
    session::Outcome,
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
    pub clusters: runner::Lab<'a>,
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
        let provider = self.clusters.config().provider;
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
        let length = |place: usize| sketches[place].patience();
        let trials =
            self.clusters.run(scenarios, length, |it, view| measure(&sketches[it], view))?;
        Ok(trials.into_iter().map(|(outcome, measures)| Trial { outcome, measures }).collect())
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
