//! The errors of starting, resetting and running a cluster.

use std::io;

use super::{
    credentials::CredentialsError, etcd::EtcdError, guest::GuestError, kind::KindError,
    scheduler::SchedulerError,
};
use crate::{k8s::client::KubeError, participants::Defect, time::timeouts::CLUSTER_START};

#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("could not set up the control plane's folder or ports")]
    Prepare(#[from] io::Error),
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
    #[error("could not make a client for the control plane")]
    Client(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("could not start {name}; check that it is a program for this machine")]
    Spawn { name: &'static str, source: io::Error },
    #[error(
        "{name} died ({status}). Run again; if it recurs, check the free memory and disk, lower \
         --jobs, or check the programs in --bin-dir. Its log ends:\n{log}"
    )]
    Died { name: &'static str, status: String, log: String },
    #[error("{name} was stopped by a signal. Run again, and let the control plane run undisturbed")]
    Stopped { name: &'static str },
    #[error("{name} {defect}; use --clock scaled")]
    OffClock { name: &'static str, defect: Defect },
    #[error(
        "{name} was not ready after {CLUSTER_START:?}; lower --jobs on a busy machine. Its log ends:\n{log}"
    )]
    Slow { name: &'static str, log: String },
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error(transparent)]
    Etcd(#[from] EtcdError),
    #[error("the subject's manifests cannot be applied: {0}")]
    Manifest(String),
    #[error(transparent)]
    Kind(#[from] KindError),
    #[error(transparent)]
    Guest(#[from] GuestError),
    #[error(transparent)]
    SchedulerTracker(#[from] SchedulerError),
    #[error("the run was interrupted")]
    Interrupted,
}

impl ClusterError {
    pub(super) fn client(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Client(Box::new(error))
    }
}
