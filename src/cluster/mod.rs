//! The real control plane: where its programs come from, and how it is started and reset.

mod bootstrap;
mod credentials;
mod download;
mod etcd;
mod flags;
pub mod front_proxy;
mod ledger;
mod local;
mod programs;
mod version;
mod workdir;

pub use bootstrap::{CONTROL_PLANE_NODE, apply};
pub use credentials::Credentials;
pub use ledger::LedgerError;
pub use local::{Access, ClusterError, LocalCluster};
pub use programs::{ProgramSource, Programs};
pub use version::Version;
pub use workdir::WorkDir;
