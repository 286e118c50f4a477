//! The rules by which a scenario sets its pods' load, readiness, restarts and ends.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use serde::Deserialize;

use super::commands;
use crate::{
    k8s::{
        pod::{PodExt, PodSet},
        quantity::Amount,
    },
    time::Moment,
};

/// The least that a pod runs. With no time at all, a controller that replaces it would keep a stepped
/// clock from ever moving.
pub const SHORTEST_RUN: Duration = Duration::from_secs(1);

/// An amount of CPU or memory that a set of pods uses.
#[derive(Clone, Copy, Debug)]
pub enum Load {
    /// Each pod uses this amount.
    Each(Amount),
    /// The ready pods share this amount equally.
    Total(Amount),
}

impl Load {
    /// The amount that `pod` uses, when `ready` pods share the load. Returns `None` for an unready
    /// pod under a total load.
    pub fn on(self, pod: &Pod, ready: usize) -> Option<Amount> {
        match self {
            Self::Each(amount) => Some(amount),
            Self::Total(amount) => pod.is_ready().then(|| amount.share(ready)),
        }
    }
}

/// How a kubelet reports what a container uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Samples {
    /// The samples are correct.
    #[default]
    Sound,
    Missing,
    /// The last correct sample is repeated, with its old timestamp.
    Stale,
    #[serde(rename = "NaN")]
    NotANumber,
    Negative,
    /// The counter of CPU time runs backwards.
    Falling,
}

/// How a pod ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    /// Its containers exit with this code.
    Failed(i32),
    /// The kubelet ends it after its `activeDeadlineSeconds`.
    DeadlineExceeded,
}

/// What a rule does to the containers that it covers.
#[derive(Clone, Copy, Debug)]
pub enum Effect {
    Cpu(Load),
    Memory(Load),
    /// The container uses this much CPU for this long after each of its starts.
    StartUpCpu(Amount, Duration),
    Samples(Samples),
    Ready(bool),
    Restart,
    /// The pod ends at once.
    End(Outcome),
    /// The pod ends this long after its containers have started.
    EndAfter(Duration, Outcome),
    /// The pod takes this long to stop once it is deleted.
    StopTime(Duration),
}

/// An effect on the containers of some pods.
#[derive(Clone, Debug)]
pub struct Rule {
    pub pods: PodSet,
    /// The name of the container that the rule covers. `None` covers all containers.
    pub container: Option<String>,
    pub effect: Effect,
    /// The moment at which the rule takes effect.
    pub from: Moment,
}

impl Rule {
    pub fn covers(&self, pod: &Pod, container: &str) -> bool {
        self.container.as_ref().is_none_or(|own| own == container) && self.pods.contains(pod)
    }
}

/// The scenario's rules, in the order given. Among those that are due, a later rule overrides an
/// earlier one.
#[derive(Clone, Default)]
pub struct Script(pub Vec<Rule>);

impl Script {
    /// What `read` makes of the last rule for the pod of which it makes anything.
    fn last<T>(&self, pod: &Pod, read: impl Fn(&Rule) -> Option<T>) -> Option<T> {
        self.0.iter().rev().find_map(|rule| read(rule).filter(|_| rule.pods.contains(pod)))
    }

    /// Whether the pod is ready, if a rule says so.
    pub fn readiness(&self, pod: &Pod) -> Option<bool> {
        self.last(pod, |rule| match rule.effect {
            Effect::Ready(ready) => Some(ready),
            _ => None,
        })
    }

    /// When and how the pod ends, by a rule or else by its commands. Its containers start at `start`.
    pub fn end(&self, pod: &Pod, start: Moment) -> Option<(Moment, Outcome)> {
        let after = |(time, outcome): (Duration, _)| (start + time.max(SHORTEST_RUN), outcome);
        let by_rule = self.last(pod, |rule| match rule.effect {
            Effect::End(outcome) => Some((rule.from, outcome)),
            Effect::EndAfter(time, outcome) => Some(after((time, outcome))),
            _ => None,
        });
        by_rule.or_else(|| commands::run_time(pod).map(after))
    }

    /// Whether a rule says when the pod ends or whether it is ready, which overrides its commands.
    pub fn overrides_commands(&self, pod: &Pod) -> bool {
        let is_of_life = |it: &Rule| {
            matches!(it.effect, Effect::End(_) | Effect::EndAfter(..) | Effect::Ready(true))
        };
        self.last(pod, |rule| is_of_life(rule).then_some(())).is_some()
    }

    /// How long the pod takes to stop, by a rule or else by its `preStop` hooks.
    pub fn stop_time(&self, pod: &Pod) -> Duration {
        let by_rule = self.last(pod, |rule| match rule.effect {
            Effect::StopTime(time) => Some(time),
            _ => None,
        });
        by_rule.unwrap_or_else(|| commands::stop_time(pod))
    }

    /// The moment of each restart of the container.
    pub fn restarts(&self, pod: &Pod, container: &str) -> impl Iterator<Item = Moment> {
        let restarts = self.0.iter().filter(|rule| matches!(rule.effect, Effect::Restart));
        restarts.filter(move |rule| rule.covers(pod, container)).map(|rule| rule.from)
    }
}
