//! Kubelets that run no containers, with the duties of the node-lifecycle controller.

mod access;
mod endpoint;
mod logs;
mod nodes;
mod pages;
mod pods;
mod script;
mod status;
mod usage;

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock, Weak},
};

use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;

pub use self::{
    endpoint::KubeletOutage,
    nodes::NodeConfig,
    script::{Effect, Load, Rule},
};
use super::Context;
use crate::time::Waker;

/// A stand-in for the container runtime, which really runs the few pods that stand for a program.
pub trait Runtime: Send + Sync {
    /// Receives all running pods, oldest first, whenever they may have changed.
    fn run(&self, pods: &[Arc<Pod>]);
}

/// A handle to the simulated kubelets of all nodes.
#[derive(Clone)]
pub struct Kubelets {
    context: Context,
    script: Arc<Mutex<script::Script>>,
    meters: Arc<Mutex<usage::Meters>>,
    /// Each node's HTTPS server, keyed by node name.
    endpoints: Arc<Mutex<HashMap<String, endpoint::Endpoint>>>,
    /// The runtime to tell of running pods. The reference is weak because it holds the kubelets
    /// too.
    runtime: Arc<OnceLock<Weak<dyn Runtime>>>,
    waker: Waker,
}

impl Kubelets {
    pub(super) fn start(context: &Context) -> Self {
        let actor = context.clock.actor("the kubelets");
        context.reflectors.pods.wakes(&actor);
        context.reflectors.nodes.wakes(&actor);
        let kubelets = Self {
            context: context.clone(),
            script: Arc::default(),
            meters: Arc::default(),
            endpoints: Arc::default(),
            runtime: Arc::default(),
            waker: actor.waker(),
        };
        context.simulate("kubelets", actor, pods::PodWorker::new(kubelets.clone()));
        kubelets
    }

    /// From now on, tells `runtime` of the pods that run.
    pub fn report_pods_to(&self, runtime: Weak<dyn Runtime>) {
        self.runtime.get_or_init(|| runtime);
        self.waker.wake();
    }

    pub fn add_rule(&self, rule: Rule) {
        self.script.lock().0.push(rule);
        self.waker.wake();
    }
}
