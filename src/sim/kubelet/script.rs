//! What a scenario has said of its pods.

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

#[derive(Clone, Copy, Debug)]
pub enum Load {
    Each(Amount),
    /// Shared among the ready pods.
    Total(Amount),
}

impl Load {
    /// `None` for a pod that takes no part. `ready` counts those that do.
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
    #[default]
    Sound,
    Missing,
    /// The last sound sample comes again and again, with its old time.
    Stale,
    #[serde(rename = "NaN")]
    NotANumber,
    Negative,
    /// The counter of CPU time runs backwards.
    Falling,
}

#[derive(Clone, Copy, Debug)]
pub enum Effect {
    Cpu(Load),
    Memory(Load),
    /// For this long after each start of the container.
    StartUpCpu(Amount, Duration),
    Samples(Samples),
    Ready(bool),
    Restart,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub pods: PodSet,
    /// `None` for all of them.
    pub container: Option<String>,
    pub effect: Effect,
    pub from: Moment,
}

impl Rule {
    pub fn covers(&self, pod: &Pod, container: &str) -> bool {
        self.container.as_ref().is_none_or(|own| own == container) && self.pods.contains(pod)
    }
}

/// Of the rules that are due, a later one overrides an earlier one.
#[derive(Clone, Default)]
pub struct Script(pub Vec<Rule>);

impl Script {
    pub fn is_ready(&self, pod: &Pod) -> bool {
        let mut verdicts = self.0.iter().filter_map(|rule| match rule.effect {
            Effect::Ready(ready) if rule.pods.contains(pod) => Some(ready),
            _ => None,
        });
        verdicts.next_back().unwrap_or(true)
    }

    /// When the container was restarted, each time.
    pub fn restarts(&self, pod: &Pod, container: &str) -> impl Iterator<Item = Moment> {
        let restarts = self.0.iter().filter(|rule| matches!(rule.effect, Effect::Restart));
        restarts.filter(move |rule| rule.covers(pod, container)).map(|rule| rule.from)
    }
}
