//! Adding nodes that are in no group, and changing the nodes and Machines that there are now.

use std::{collections::HashSet, time::Duration};

use k8s_openapi::api::{
    admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding},
    core::v1::{Node, Taint},
};
use serde_json::{Value, json};

use super::{StepError, StepResult};
use crate::{
    k8s::{
        client::Target,
        names::annotation::TAINTS_LOCKED as LOCKED,
        node::{NodeExt, taint},
        object::{Labels, Object},
        quantity::Resources,
    },
    sim::{
        Hardware, Launch,
        kubelet::{KubeletOutage, NodeConfig},
    },
    world::{groups::make_room_for_residents, objects::Objects},
};

const POLL: Duration = Duration::from_millis(20);

/// A node that belongs to no group.
pub struct LoneNode {
    pub name: String,
    pub provider_id: Option<String>,
    pub hardware: Hardware,
    pub labels: Labels,
    pub taints: Vec<Taint>,
}

/// What one node is given beside what it has.
pub struct NodeChange {
    pub labels: Labels,
    pub annotations: Labels,
    pub taints: Vec<Taint>,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub states: Vec<NodeState>,
}

#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeState {
    Cordoned,
    Unready,
    Dead,
}

/// Nodes as a step names them.
pub enum NodeChoice {
    /// The oldest nodes of this group, or all of them.
    OfGroup(String, Option<u32>),
    Lone(String),
}

/// The handle for the nodes and the Machines of a group.
pub struct Nodes<'a> {
    pub(super) objects: Objects<'a>,
    /// The names of the nodes that steps have made die. No step brings back a lost server's node.
    pub(super) dead: &'a mut HashSet<String>,
}

impl Nodes<'_> {
    fn require_nodes(&mut self, group: &str) -> Result<Vec<Node>, StepError> {
        let view = self.objects.driver.view();
        let nodes = view.nodes_of(view.group(group).map_err(StepError::missing)?);
        if nodes.is_empty() {
            return Err(StepError::missing(format!("node group \"{group}\" has no nodes")));
        }
        Ok(nodes.into_iter().cloned().collect())
    }

    pub async fn add(&mut self, nodes: &[LoneNode]) -> StepResult {
        let testbed = self.objects.testbed;
        for LoneNode { name, provider_id, hardware, labels, taints } in nodes {
            if testbed.kube().get::<Value>(&Target::new::<Node>("", name)).await?.is_some() {
                return Err(StepError::Invalid(format!(
                    "there already is a node \"{name}\"; give this one another name"
                )));
            }
            let (mut hardware, mut labels, mut taints) =
                (hardware.clone(), labels.clone(), taints.clone());
            make_room_for_residents(testbed, &mut hardware, &mut labels, &mut taints);
            let config = NodeConfig {
                name,
                group: None,
                provider_id: provider_id.as_deref().unwrap_or_default(),
                hardware: &hardware,
                launch: Launch::Existing,
                labels: &labels,
                annotations: Labels::new(),
                taints: &taints,
            };
            testbed.simulators.kubelets.register(config).await?;
        }
        Ok(())
    }

    pub async fn change(&mut self, name: &str, change: &NodeChange) -> StepResult {
        let (testbed, target) = (self.objects.testbed, Target::new::<Node>("", name));
        let NodeChange { labels, annotations, capacity, allocatable, states, .. } = change;
        let status = json!({"capacity": capacity.to_api(), "allocatable": allocatable.to_api()});
        testbed
            .kube()
            .merge_status(&target, status)
            .await
            .map_err(StepError::from_scenario_write)?;
        let mut patch = json!({"metadata": {"labels": labels, "annotations": annotations}});
        if states.contains(&NodeState::Cordoned) {
            patch["spec"]["unschedulable"] = json!(true);
        }
        if !change.taints.is_empty() {
            let own = testbed.kube().get::<Node>(&target).await?.unwrap_or_default();
            patch["spec"]["taints"] = json!([own.taints(), &change.taints].concat());
        }
        testbed.kube().merge(&target, patch).await.map_err(StepError::from_scenario_write)?;
        if states.contains(&NodeState::Dead) {
            testbed.simulators.kubelets.set_powered(name, false).await?;
            self.dead.insert(name.to_owned());
        } else if states.contains(&NodeState::Unready) {
            testbed.simulators.kubelets.set_ready(name, false).await?;
        }
        Ok(())
    }

    /// Switches the servers of the chosen nodes off or on.
    pub async fn set_powered(&mut self, choice: &NodeChoice, is_on: bool) -> StepResult {
        let kubelets = &self.objects.testbed.simulators.kubelets;
        let (mut nodes, count, place) = match choice {
            NodeChoice::OfGroup(group, count) => {
                (self.require_nodes(group)?, *count, format!("node group \"{group}\" has"))
            }
            NodeChoice::Lone(name) => {
                let node = self.objects.driver.view().node(name).cloned();
                let node = node.filter(|_| kubelets.has_node(name)).ok_or_else(|| {
                    StepError::Invalid(format!(
                        "there is no simulated node \"{name}\"; make it with `nodes outside any group`"
                    ))
                })?;
                (vec![node], None, format!("under the name \"{name}\" there are"))
            }
        };
        nodes.retain(|node| match is_on {
            true => self.dead.contains(node.name()),
            false => !kubelets.is_silent(node.name()),
        });
        nodes.sort_by_key(|node| node.metadata.creation_timestamp.clone());
        let count = count.map_or(nodes.len().max(1), |count| count as usize);
        let chosen = nodes.get(..count).ok_or_else(|| {
            let state = if is_on { "that a step has made die" } else { "that are alive" };
            StepError::missing(format!("{place} {} nodes {state}", nodes.len()))
        })?;
        for node in chosen {
            kubelets.set_powered(node.name(), is_on).await?;
            _ = if is_on {
                self.dead.remove(node.name())
            } else {
                self.dead.insert(node.name().to_owned())
            };
        }
        Ok(())
    }

    /// Has the kubelets of the group report their nodes as ready or not.
    pub async fn set_ready(&mut self, group: &str, ready: bool) -> StepResult {
        let kubelets = &self.objects.testbed.simulators.kubelets;
        for node in self.require_nodes(group)? {
            if kubelets.is_silent(node.name()) {
                return Err(StepError::Invalid(format!(
                    "node {} is dead, so its kubelet can report nothing; make it come back first",
                    node.name()
                )));
            }
            kubelets.set_ready(node.name(), ready).await?;
        }
        Ok(())
    }

    /// Starts an outage of the kubelets of the group's nodes. `None` ends it.
    pub fn set_kubelet_outage(&mut self, group: &str, outage: Option<KubeletOutage>) -> StepResult {
        self.require_nodes(group)?.iter().for_each(|node| {
            self.objects.testbed.simulators.kubelets.set_outage(node.name(), outage)
        });
        Ok(())
    }

    pub async fn patch_nodes(&mut self, group: &str, patch: &Value) -> StepResult {
        let nodes = self.require_nodes(group)?.iter().map(Target::of).collect();
        self.objects.patch_each(nodes, patch).await
    }

    pub async fn patch_machines(&mut self, group: &str, patch: &Value) -> StepResult {
        let view = self.objects.driver.view();
        view.group(group).map_err(StepError::missing)?;
        let machines = view.machine_set(group).into_iter().flat_map(|set| view.machines_of(set));
        let machines: Vec<_> = machines.map(Target::of).collect();
        if machines.is_empty() {
            return Err(StepError::missing(format!("node group \"{group}\" has no Machines")));
        }
        self.objects.patch_each(machines, patch).await
    }

    pub async fn unlock_taints(&mut self, group: &str) -> StepResult {
        self.patch_nodes(group, &json!({"metadata": {"annotations": {LOCKED: null}}})).await
    }

    /// Makes the API server refuse any change to the taints of the group's nodes. Returns when that
    /// is enforced, which takes up to a second.
    pub async fn lock_taints(&mut self, group: &str) -> StepResult {
        let first = self.require_nodes(group)?.remove(0);
        self.patch_nodes(group, &json!({"metadata": {"annotations": {LOCKED: "true"}}})).await?;

        // A unique name tells this policy from an earlier scenario's, which may still be cached.
        let (kube, name) = (&self.objects.testbed.context.kube, format!("taints-{}", first.id()));
        let is_allowed = format!(
            "!('{LOCKED}' in oldObject.metadata.?annotations.orValue({{}})) \
             || object.spec.?taints == oldObject.spec.?taints"
        );
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"], "operations": ["UPDATE"]});
        let policy = json!({"spec": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": is_allowed, "message": "this node cannot be tainted"}],
        }});
        let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
        kube.apply("plimsoll", &Target::new::<ValidatingAdmissionPolicy>("", &name), policy)
            .await?;
        kube.apply(
            "plimsoll",
            &Target::new::<ValidatingAdmissionPolicyBinding>("", &name),
            binding,
        )
        .await?;

        let trial = json!({"spec": {"taints": [taint(LOCKED, "", "NoSchedule")]}});
        while !kube.would_refuse(&Target::of(&first), trial.clone(), &name).await? {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }
}
