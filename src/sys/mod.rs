//! Plumbing that knows nothing of Kubernetes: processes, containers, panics, HTTP and printing.

pub mod containers;
pub mod error;
pub mod http;
pub mod load;
mod loopback;
pub mod owner;
pub mod process;
pub mod raw;
pub mod relatives;
pub mod runtime;
pub mod stdio;
pub mod task;
pub mod threads;
pub mod unwind;
pub mod vdso;
