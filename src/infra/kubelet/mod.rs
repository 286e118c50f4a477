//! Kubelets that run no containers, with the duties of the node-lifecycle controller.

mod endpoint;
mod nodes;
mod pods;
mod status;
mod usage;

use std::{collections::HashMap, sync::Arc};

use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;
use tokio::task::AbortHandle;

pub use self::{
    nodes::NodeConfig,
    usage::{Load, Workload},
};
use super::Context;
use crate::clock::Waker;

/// Really runs the few pods that stand for a program.
pub trait Runtime: Send + Sync {
    /// Told of all running pods, oldest first, whenever they may have changed.
    fn run(&self, pods: &[Arc<Pod>]);
}

#[derive(Clone)]
pub struct Kubelets {
    context: Context,
    meters: Arc<Mutex<usage::Meters>>,
    /// Each node's HTTPS server.
    endpoints: Arc<Mutex<HashMap<String, AbortHandle>>>,
    waker: Waker,
}

impl Kubelets {
    pub(super) fn start(context: &Context, runtime: Arc<dyn Runtime>) -> Self {
        let actor = context.clock.actor("the kubelets");
        context.mirrors.pods.wakes(&actor);
        context.mirrors.nodes.wakes(&actor);
        let kubelets = Self {
            context: context.clone(),
            meters: Arc::default(),
            endpoints: Arc::default(),
            waker: actor.waker(),
        };
        context.simulate("kubelets", actor, pods::PodWorker::new(kubelets.clone(), runtime));
        kubelets
    }

    /// A later load on the same container and resource replaces an earlier one.
    pub fn add_load(&self, workload: Workload, load: Load) {
        self.meters.lock().add_load(workload, load);
        self.waker.wake();
    }
}
