//! The rules by which a scenario sets its pods' load, readiness and restarts.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use serde::Deserialize;

use crate::{
    k8s::{
        pod::{PodExt, PodSet},
        quantity::Amount,
    },
    time::Moment,
};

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
    /// Whether the rules let the pod be ready, as they do by default.
    pub fn is_ready(&self, pod: &Pod) -> bool {
        let mut verdicts = self.0.iter().filter_map(|rule| match rule.effect {
            Effect::Ready(ready) if rule.pods.contains(pod) => Some(ready),
            _ => None,
        });
        verdicts.next_back().unwrap_or(true)
    }

    /// The moment of each restart of the container.
    pub fn restarts(&self, pod: &Pod, container: &str) -> impl Iterator<Item = Moment> {
        let restarts = self.0.iter().filter(|rule| matches!(rule.effect, Effect::Restart));
        restarts.filter(move |rule| rule.covers(pod, container)).map(|rule| rule.from)
    }
}
