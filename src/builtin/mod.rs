//! The built-in autoscaler, operator and metrics pipeline.
//!
//! They have no back door: each reaches the world through the Kubernetes API, the AWS protocol or
//! the kubelets' HTTPS endpoints, and shares only the clock with the harness.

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
