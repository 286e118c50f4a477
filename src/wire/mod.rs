//! The protocols that the simulators serve and the built-in components speak.

pub mod aws;
pub mod externalgrpc;
pub mod kwok;
pub mod prometheus;
