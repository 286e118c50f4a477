//! The three metrics APIs that an HPA reads.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::ObjectMeta};
use serde::Serialize;

pub const API_VERSION: &str = "metrics.k8s.io/v1beta1";
pub const PATH: &str = "/apis/metrics.k8s.io/v1beta1";
pub const ALL_PODS: &str = "/apis/metrics.k8s.io/v1beta1/pods";
pub const ALL_NODES: &str = "/apis/metrics.k8s.io/v1beta1/nodes";

/// The simulated exporter's page of custom metrics. Each series names its object in a label whose
/// name is the kind in lower case.
pub const CUSTOM_PAGE: &str = "/custom";
/// The simulated exporter's page of external metrics.
pub const EXTERNAL_PAGE: &str = "/external";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MetricsApi {
    Resource,
    Custom,
    External,
}

impl MetricsApi {
    pub const ALL: [Self; 3] = [Self::Resource, Self::Custom, Self::External];

    pub fn group(self) -> &'static str {
        match self {
            Self::Resource => "metrics.k8s.io",
            Self::Custom => "custom.metrics.k8s.io",
            Self::External => "external.metrics.k8s.io",
        }
    }

    pub fn versions(self) -> &'static [&'static str] {
        match self {
            Self::Custom => &["v1beta1", "v1beta2"],
            Self::Resource | Self::External => &["v1beta1"],
        }
    }

    /// The capability that a subject must claim before it is asked for this API, if one is needed.
    pub fn capability(self) -> Option<&'static str> {
        match self {
            Self::Resource => None,
            Self::Custom => Some("custom-metrics"),
            Self::External => Some("external-metrics"),
        }
    }

    /// The metrics API that serves this path of the API server.
    pub fn of_path(path: &str) -> Option<Self> {
        let (group, rest) = path.strip_prefix("/apis/")?.split_once('/')?;
        let version = rest.split(['/', '?']).next()?;
        Self::ALL.into_iter().find(|api| api.group() == group && api.versions().contains(&version))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PodMetrics {
    pub metadata: ObjectMeta,
    pub timestamp: String,
    pub window: String,
    pub containers: Vec<ContainerMetrics>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ContainerMetrics {
    pub name: String,
    pub usage: BTreeMap<String, Quantity>,
}
