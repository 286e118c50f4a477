//! The status ConfigMap, in upstream's YAML form.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};
use serde_json::{Value, json};

use super::{COMPONENT, Settings, plan::NodeCounts};
use crate::{
    builtin::{Environment, describe},
    k8s::{
        client::{KubeError, Target},
        names::STATUS_CONFIG_MAP,
    },
};

const LAST_UPDATED: &str = "cluster-autoscaler.kubernetes.io/last-updated";

#[derive(Debug, thiserror::Error)]
pub enum StatusError {
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error("could not write the status as YAML")]
    Yaml(#[from] serde_saphyr::SerializeError),
}

/// The content of the status ConfigMap, without its timestamps.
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

/// The health, scale-up and scale-down status of one node group or of the whole cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    pub is_healthy: bool,
    pub counts: NodeCounts,
    pub scale_up: ScaleUp,
    /// The number of unneeded nodes, which are the candidates for scale-down.
    pub candidates: usize,
}

/// The value of a section's `scaleUp` field.
#[derive(Clone, Debug, PartialEq)]
pub enum ScaleUp {
    NoActivity,
    InProgress,
    Backoff { code: &'static str, message: String },
}

/// Writes the status ConfigMap.
pub struct Publisher<'a> {
    env: &'a Environment,
    /// The ConfigMap to write. `None` if a setting turns the status off.
    target: Option<Target>,
    /// A reference to the status ConfigMap once it exists, for events to be attached to.
    pub config_map: Option<ObjectReference>,
    /// The last status that was written successfully.
    written: Option<Status>,
    /// The current status and `lastTransitionTime` of each aspect (`health`, `scaleUp` or
    /// `scaleDown`), keyed by group name and aspect. The whole cluster has the empty name.
    transitions: HashMap<(String, String), (Value, String)>,
}

fn target(settings: &Settings) -> Option<Target> {
    let config_map = || Target::new::<ConfigMap>(&settings.namespace, STATUS_CONFIG_MAP);
    settings.write_status_configmap.then(config_map)
}

impl<'a> Publisher<'a> {
    pub async fn start(env: &'a Environment, settings: &Settings) -> Result<Self, StatusError> {
        let mut publisher = Self {
            env,
            target: target(settings),
            config_map: None,
            written: None,
            transitions: HashMap::new(),
        };
        publisher.write(json!({"autoscalerStatus": "Initializing"})).await?;
        Ok(publisher)
    }

    /// Writes the status if it has changed, so that an idle loop writes nothing.
    pub async fn publish(&mut self, status: &Status) {
        if self.written.as_ref() != Some(status) {
            let document = self.render(status);
            match self.write(document).await {
                Ok(()) => self.written = Some(status.clone()),
                Err(error) => self.env.log.error(describe(&error)),
            }
        }
    }

    fn render(&mut self, status: &Status) -> Value {
        let now = self.env.actor.clock().timestamp().to_string();
        let mut earlier = std::mem::take(&mut self.transitions);
        let mut dated = |name: &str, section: &Section| {
            let mut aspects = section.to_value();
            for (aspect, fields) in aspects.as_object_mut().into_iter().flatten() {
                let key = (name.to_owned(), aspect.clone());
                let unchanged = earlier.remove(&key).filter(|(was, _)| *was == fields["status"]);
                let transition = unchanged.unwrap_or((fields["status"].clone(), now.clone()));
                fields["lastProbeTime"] = json!(now);
                fields["lastTransitionTime"] = json!(transition.1);
                self.transitions.insert(key, transition);
            }
            aspects
        };
        let cluster = dated("", &status.cluster);
        let groups = status.groups.iter().map(|group| {
            let mut value = dated(&group.name, &group.section);
            value["name"] = json!(group.name);
            value["health"]["cloudProviderTarget"] = json!(group.target);
            value["health"]["minSize"] = json!(group.min);
            value["health"]["maxSize"] = json!(group.max);
            value
        });
        let groups: Vec<_> = groups.collect();
        json!({"autoscalerStatus": "Running", "clusterWide": cluster, "nodeGroups": groups})
    }

    async fn write(&mut self, mut document: Value) -> Result<(), StatusError> {
        let Some(target) = &self.target else { return Ok(()) };
        let time = self.env.actor.clock().timestamp().strftime("%Y-%m-%d %H:%M:%S%.f +0000 UTC");
        document["time"] = json!(time.to_string());
        let object = json!({
            "metadata": {"annotations": {LAST_UPDATED: document["time"]}},
            "data": {"status": serde_saphyr::to_string(&document)?},
        });
        let written = self.env.kube.apply(COMPONENT, target, object).await?;
        let Target { resource, key } = target.clone();
        self.config_map = Some(ObjectReference {
            api_version: Some(resource.api_version),
            kind: Some(resource.kind),
            namespace: Some(key.namespace),
            name: Some(key.name),
            uid: written["metadata"]["uid"].as_str().map(str::to_owned),
            ..ObjectReference::default()
        });
        Ok(())
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_config_map_can_be_turned_off() {
        for is_on in [true, false] {
            let settings = Settings::from_args(&[format!("--write-status-configmap={is_on}")]);
            assert_eq!(target(&settings.unwrap()).is_some(), is_on);
        }
    }
}
