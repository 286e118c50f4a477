//! Kubelets that run no containers.
//!
//! They also keep the timers of the node-lifecycle and taint-eviction controllers, whose own follow
//! the scenario's clock only at a high cost, and never on the scaled clock.

mod access;
mod admission;
mod attachments;
mod commands;
mod endpoint;
mod health;
mod logs;
mod nodes;
mod pages;
mod plugins;
mod pods;
mod restarts;
mod script;
mod status;
mod taint_eviction;
mod usage;

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;

pub use self::{
    admission::rejection,
    commands::stop_time,
    endpoint::KubeletOutage,
    nodes::{LateHardware, NodeConfig},
    script::{Effect, Load, Outcome, Rule},
};
use super::Context;
use crate::{
    cluster::Version,
    time::{Moment, Waker},
};

/// A stand-in for the container runtime, which really runs the few pods that stand for a program.
pub trait Runtime: Send + Sync {
    /// Receives all running pods, oldest first, whenever they may have changed.
    fn run(&self, pods: &[Arc<Pod>]);
}

/// What the kubelets must know of the control plane.
#[derive(Clone, Copy)]
pub struct ControlPlane {
    pub version: Option<Version>,
    /// Whether its own controller evicts the pods of a tainted node in scenario time.
    pub evicts_on_time: bool,
    /// Whether the autoscaler is a program, which may react to each change to a pod. It would miss
    /// that a pod was terminating if the pod were gone in the same instant, as no real one is.
    pub has_watching_program: bool,
    /// Whether somebody may ask it for a container's log. It sends the kubelets no token, so anybody
    /// who can reach them can then read that log.
    pub serves_logs: bool,
}

/// A handle to the simulated kubelets of all nodes.
#[derive(Clone)]
pub struct Kubelets {
    context: Context,
    control_plane: ControlPlane,
    /// The state of each registered node, keyed by its name.
    nodes: Arc<Mutex<HashMap<String, nodes::NodeState>>>,
    /// How long after it is ready a new node offers some hardware, keyed by group.
    delays: Arc<Mutex<HashMap<(String, LateHardware), Duration>>>,
    script: Arc<Mutex<script::Script>>,
    meters: Arc<Mutex<usage::Meters>>,
    /// Each node's HTTPS server, keyed by node name.
    endpoints: Arc<Mutex<HashMap<String, endpoint::Endpoint>>>,
    /// The runtime to tell of running pods. The reference is weak because it holds the kubelets
    /// too.
    runtime: Arc<OnceLock<Weak<dyn Runtime>>>,
    /// When the last pod will have gone that stays only for a program to see it stop.
    brief_stops_end: Arc<Mutex<Moment>>,
    waker: Waker,
    node_waker: Waker,
}

impl Kubelets {
    pub(super) fn start(context: &Context, control_plane: ControlPlane) -> Self {
        let actor = context.clock.actor("the kubelets");
        context.reflectors.pods.wakes(&actor);
        context.reflectors.nodes.wakes(&actor);
        let node_actor = context.clock.actor("the nodes");
        context.reflectors.nodes.wakes(&node_actor);
        context.reflectors.storage_classes.wakes(&node_actor);
        context.reflectors.volumes.wakes(&node_actor);
        let kubelets = Self {
            context: context.clone(),
            control_plane,
            nodes: Arc::default(),
            delays: Arc::default(),
            script: Arc::default(),
            meters: Arc::default(),
            endpoints: Arc::default(),
            runtime: Arc::default(),
            brief_stops_end: Arc::default(),
            waker: actor.waker(),
            node_waker: node_actor.waker(),
        };
        context.simulate("nodes", node_actor, nodes::NodeWorker(kubelets.clone()));
        context.simulate("kubelets", actor, pods::PodWorker::new(kubelets.clone()));
        kubelets
    }

    /// From now on, tells `runtime` of the pods that run.
    pub fn report_pods_to(&self, runtime: Weak<dyn Runtime>) {
        self.runtime.get_or_init(|| runtime);
        self.waker.wake();
    }

    /// How long it will be until the pods that have no time to stop of their own are gone.
    pub fn brief_stops_left(&self) -> Duration {
        self.brief_stops_end.lock().saturating_sub(self.context.clock.now())
    }

    pub fn add_rule(&self, rule: Rule) {
        self.script.lock().0.push(rule);
        self.waker.wake();
    }
}
