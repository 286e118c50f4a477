//! What the harness can fail at while it runs a subject.

use crate::{
    k8s::{client::KubeError, object::Key},
    sys::containers::EngineError,
};

#[derive(Debug, thiserror::Error)]
pub enum SubjectError {
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error("could not set up the subject's folder or ports")]
    Prepare(#[from] std::io::Error),
    #[error("could not make an HTTP client")]
    Client(#[from] reqwest::Error),
    #[error("Prometheus failed: {0}")]
    Prometheus(String),
    #[error("Prometheus {0}")]
    PrometheusOffClock(crate::participants::Defect),
    #[error("the subject has no program for the autoscaler")]
    NoProgram,
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(
        "the cluster has no Deployment {0}; install it, or add it to the subject's `manifests`"
    )]
    NoDeployment(Key),
    #[error("the subject's Deployment must be idle; run `kubectl scale --replicas=0 --namespace {} deployment/{}`", .0.namespace, .0.name)]
    DeploymentRuns(Key),
    #[error("the subject's pod cannot start: {0}; check its image and its Deployment")]
    Pod(String),
    #[error(
        "the API server cannot reach the metrics pipeline ({0}); check this machine's firewall, and --host-address"
    )]
    OutOfReach(String),
    #[error("the connection to the subject's log broke while it ran; run it again")]
    LogLost,
}
