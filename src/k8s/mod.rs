//! What the harness and the built-in components both know of Kubernetes: the client, watches,
//! resource types, quantities and well-known names.

pub mod claims;
pub mod client;
pub mod cluster_api;
pub mod crds;
pub mod discovery;
pub mod freshness;
pub mod hpa;
pub mod journal;
pub mod kinds;
pub mod metrics;
pub mod names;
pub mod node;
pub mod object;
pub mod pod;
pub mod ports;
pub mod quantity;
pub mod reflector;
pub mod requests;
pub mod selector;
pub mod suitability;
pub mod tenancy;
pub mod workload;
