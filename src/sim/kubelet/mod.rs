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

use std::{collections::HashMap, sync::Arc};

use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;

pub use self::{
    endpoint::Outage,
    nodes::NodeConfig,
    script::{Effect, Load, Rule},
};
use super::Context;
use crate::time::Waker;

/// Really runs the few pods that stand for a program.
pub trait Runtime: Send + Sync {
    /// Told of all running pods, oldest first, whenever they may have changed.
    fn run(&self, pods: &[Arc<Pod>]);
}

#[derive(Clone)]
pub struct Kubelets {
    context: Context,
    script: Arc<Mutex<script::Script>>,
    meters: Arc<Mutex<usage::Meters>>,
    /// Each node's HTTPS server.
    endpoints: Arc<Mutex<HashMap<String, endpoint::Endpoint>>>,
    waker: Waker,
}

impl Kubelets {
    pub(super) fn start(context: &Context, runtime: Arc<dyn Runtime>) -> Self {
        let actor = context.clock.actor("the kubelets");
        context.reflectors.pods.wakes(&actor);
        context.reflectors.nodes.wakes(&actor);
        let kubelets = Self {
            context: context.clone(),
            script: Arc::default(),
            meters: Arc::default(),
            endpoints: Arc::default(),
            waker: actor.waker(),
        };
        context.simulate("kubelets", actor, pods::PodWorker::new(kubelets.clone(), runtime));
        kubelets
    }

    pub fn add_rule(&self, rule: Rule) {
        self.script.lock().0.push(rule);
        self.waker.wake();
    }
}
