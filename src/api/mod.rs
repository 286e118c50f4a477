//! What the harness and the built-in components both know of Kubernetes: resource types,
//! well-known names, and the means to read, write and serve them.

pub mod autoscaling;
pub mod aws;
pub mod config;
pub mod crds;
pub mod error;
pub mod externalgrpc;
pub mod freshness;
pub mod hpa;
pub mod http;
pub mod kube;
pub mod machine;
pub mod manifest;
pub mod metal;
pub mod metrics;
pub mod mirror;
pub mod names;
pub mod node;
pub mod object;
pub mod pasted;
pub mod pod;
pub mod prometheus;
pub mod quantity;
pub mod quota;
pub mod removed;
pub mod requests;
pub mod schema;
pub mod selector;
pub mod spelling;
pub mod tenancy;

pub use self::crds::standard_crds;
