//! How the record names the components of a subject.

use std::{fmt, sync::Arc};

/// The part of a subject that a component is credited to.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, clap::ValueEnum, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Autoscaler,
    Operator,
    Metrics,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Autoscaler, Self::Operator, Self::Metrics];

    /// The role's name in a subject file.
    pub fn key(self) -> &'static str {
        match self {
            Self::Autoscaler => "autoscaler",
            Self::Operator => "operator",
            Self::Metrics => "metrics",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Metrics { "metrics pipeline" } else { self.key() })
    }
}

/// One component of the subject. Its name is unique within the subject, and also names its log
/// file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComponentId {
    pub name: Arc<str>,
    pub role: Role,
}

/// The component that is named after its role, as each built-in one is.
impl From<Role> for ComponentId {
    fn from(role: Role) -> Self {
        Self { name: role.key().into(), role }
    }
}

/// Names the component as a message does after "the": `autoscaler`, or `component NAME`.
impl fmt::Display for ComponentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self.name == *self.role.key() {
            true => self.role.fmt(f),
            false => write!(f, "component {}", self.name),
        }
    }
}

/// The ways in which a component can stop working.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crash {
    Exited,
    Panicked,
    NeverReady,
    Hung,
    FloodedLog,
    IgnoredSigterm,
}
