//! The status ConfigMap's content, in upstream's YAML form.

use serde_json::{Value, json};

use super::plan::NodeCounts;

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub cluster: Section,
    pub groups: Vec<GroupStatus>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GroupStatus {
    pub name: String,
    pub min: u32,
    pub max: u32,
    pub target: u32,
    pub section: Section,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    pub is_healthy: bool,
    pub counts: NodeCounts,
    pub scale_up: ScaleUp,
    pub candidates: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ScaleUp {
    NoActivity,
    InProgress,
    Backoff { code: &'static str, message: String },
}

/// `None` is the status of an autoscaler that has yet to look.
pub fn render(status: Option<&Status>, time: &str) -> Result<String, serde_saphyr::SerializeError> {
    let Some(status) = status else {
        return serde_saphyr::to_string(&json!({"time": time, "autoscalerStatus": "Initializing"}));
    };
    let groups = status.groups.iter().map(|group| {
        let mut value = group.section.to_value();
        value["name"] = json!(group.name);
        value["health"]["cloudProviderTarget"] = json!(group.target);
        value["health"]["minSize"] = json!(group.min);
        value["health"]["maxSize"] = json!(group.max);
        value
    });
    serde_saphyr::to_string(&json!({
        "time": time,
        "autoscalerStatus": "Running",
        "clusterWide": status.cluster.to_value(),
        "nodeGroups": groups.collect::<Vec<_>>(),
    }))
}

impl Section {
    fn to_value(&self) -> Value {
        let counts = self.counts;
        json!({
            "health": {
                "status": if self.is_healthy { "Healthy" } else { "Unhealthy" },
                "nodeCounts": {
                    "registered": {
                        "total": counts.registered(),
                        "ready": counts.ready,
                        "notStarted": counts.starting,
                        "beingDeleted": counts.deleting,
                        "unready": {"total": counts.unready},
                    },
                    "unregistered": counts.unregistered,
                    "longUnregistered": counts.long_unregistered,
                },
            },
            "scaleUp": match &self.scale_up {
                ScaleUp::NoActivity => json!({"status": "NoActivity"}),
                ScaleUp::InProgress => json!({"status": "InProgress"}),
                ScaleUp::Backoff { code, message } => {
                    json!({
                        "status": "Backoff",
                        "backoffInfo": {"errorCode": code, "errorMessage": message},
                    })
                }
            },
            "scaleDown": {
                "status": if self.candidates > 0 { "CandidatesPresent" } else { "NoCandidates" },
                "candidates": self.candidates,
            },
        })
    }
}
