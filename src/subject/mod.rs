//! What is under test: an autoscaler, its operator and its metrics pipeline.

mod aggregation;
mod components;

pub use self::components::{Components, SubjectError};
use crate::builtin::autoscaler::{Settings, SettingsError};
pub use crate::builtin::{Fault, Faults};

/// What the built-in components offer beyond the core.
const CAPABILITIES: [&str; 1] = ["upstream-logs"];

#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub faults: Faults,
}

impl Subject {
    pub fn has_capability(&self, capability: &str) -> bool {
        CAPABILITIES.contains(&capability)
    }
}

/// Whether a scenario's setting has a known name and a well-formed value.
pub fn check_setting(name: &str, value: &str) -> Result<(), SettingsError> {
    Settings::from_args(&[format!("--{name}={value}")]).map(drop)
}
