//! The built-in autoscaler, operator and metrics pipeline.
//!
//! Each reaches the API server through the gateway, and a cloud or a kubelet over its protocol, as
//! a vendor's program does. The harness also sees when they are busy, so that it can step the
//! clock.

pub mod autoscaler;
mod events;
pub mod exporter;
mod fault;
mod klog;
pub mod metrics;
pub mod operator;

pub use self::{
    fault::{Fault, Faults},
    klog::Log,
};
use crate::{k8s::client::Kube, sys::error::describe, time::Actor};

/// What a component is started with.
pub struct Environment {
    pub kube: Kube,
    pub actor: Actor,
    pub log: Log,
    pub faults: Faults,
}
