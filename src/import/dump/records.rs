//! The little that is kept of the objects of which a cluster has many.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Taint;
use serde_json::Value;

use super::Origin;
use crate::{
    import::{
        fields::{amounts, list, strings},
        pod_spec,
    },
    k8s::{
        kinds::GroupKind,
        names::{AUTOSCALER_PROGRAM, WORKLOAD_NAMESPACE, annotation},
        node::{is_label_key, is_label_value, taint},
        object::{Key, Labels, is_dns_name},
        quantity::Resources,
    },
};

/// What is wrong with an object, as the end of "this Pod has …".
type Flaw = &'static str;

/// The beginnings of the annotations that autoscalers read on a pod.
const POD_ANNOTATIONS: [&str; 3] =
    ["cluster-autoscaler.kubernetes.io/", annotation::DO_NOT_DISRUPT, annotation::MIRROR];
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

/// An object with no namespace is in the default one, if its kind has any.
pub fn key_of(object: &Value) -> Result<Key, Flaw> {
    let metadata = &object["metadata"];
    let name = metadata["name"].as_str().filter(|it| is_dns_name(it)).ok_or("no valid name")?;
    let is_in_namespace = ["template", "containers", "selector", "scaleTargetRef"]
        .iter()
        .any(|field| !object["spec"][field].is_null());
    let is_in_namespace =
        is_in_namespace && object["kind"] != "NodePool" && object["kind"] != "CapacityQuota";
    let usual = if is_in_namespace { WORKLOAD_NAMESPACE } else { "" };
    match metadata["namespace"].as_str().unwrap_or(usual) {
        namespace if namespace.is_empty() || is_dns_name(namespace) => {
            Ok(Key::new(namespace, name))
        }
        _ => Err("no valid namespace"),
    }
}

fn labels_of(metadata: &Value) -> Result<Labels, Flaw> {
    let labels = strings(&metadata["labels"]);
    let are_valid = labels.iter().all(|(key, value)| is_label_key(key) && is_label_value(value));
    are_valid.then_some(labels).ok_or("a label that is not valid")
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    list(&object["status"]["conditions"])
        .iter()
        .find(|it| it["type"] == kind)
        .unwrap_or(&Value::Null)
}

pub struct NodeRecord {
    pub labels: Labels,
    pub annotations: Labels,
    pub taints: Vec<Taint>,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub provider_id: Option<String>,
    pub is_cordoned: bool,
    /// The status of its condition Ready, and since when it has had that.
    pub readiness: (String, Option<Timestamp>),
    pub created: Option<Timestamp>,
    pub last_heartbeat: Option<Timestamp>,
}

impl NodeRecord {
    pub(super) fn of(node: &Value) -> Result<Self, Flaw> {
        let (ready, mut annotations) =
            (condition(node, "Ready"), strings(&node["metadata"]["annotations"]));
        annotations.retain(|key, value| value.len() <= 253 || key == annotation::SETTINGS);
        Ok(Self {
            labels: labels_of(&node["metadata"])?,
            annotations,
            taints: Self::taints_in(&node["spec"]["taints"]).ok_or("a taint that is not valid")?,
            capacity: amounts(&node["status"]["capacity"]).ok_or("a capacity that is not valid")?,
            allocatable: (amounts(&node["status"]["allocatable"])
                .filter(|_| node["status"].is_object()))
            .ok_or("no status, or an allocatable amount that is not valid")?,
            provider_id: node["spec"]["providerID"]
                .as_str()
                .filter(|it| !it.is_empty())
                .map(str::to_owned),
            is_cordoned: node["spec"]["unschedulable"] == true,
            readiness: (
                ready["status"].as_str().unwrap_or("True").to_owned(),
                time(&ready["lastTransitionTime"]),
            ),
            created: time(&node["metadata"]["creationTimestamp"]),
            last_heartbeat: time(&ready["lastHeartbeatTime"]),
        })
    }

    pub fn taints_in(taints: &Value) -> Option<Vec<Taint>> {
        let read = |one: &Value| {
            let [key, value, effect] =
                ["key", "value", "effect"].map(|it| one[it].as_str().unwrap_or_default());
            (is_label_key(key) && is_label_value(value) && EFFECTS.contains(&effect))
                .then(|| taint(key, value, effect))
        };
        list(taints).iter().map(read).collect()
    }

    pub fn is_ready(&self) -> bool {
        self.readiness.0 == "True"
    }
}

/// The kind and the name of an object's controller.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub kind: String,
    pub name: String,
}

impl Owner {
    pub fn of(object: &Value) -> Option<Self> {
        let owner = list(&object["metadata"]["ownerReferences"])
            .iter()
            .find(|it| it["controller"] == true)?;
        let name = owner["name"].as_str().filter(|it| is_dns_name(it))?;
        let kind =
            GroupKind::from_api_version(owner["apiVersion"].as_str()?, owner["kind"].as_str()?);
        // A namesake of another API group, such as OpenKruise's DaemonSet, is a custom controller.
        let is_namesake =
            Controller::KINDS.iter().any(|it| it.1 == kind.kind) && !Controller::is_kind(&kind);
        let kind = if is_namesake { format!("{}.{}", kind.kind, kind.group) } else { kind.kind };
        Some(Self { kind, name: name.to_owned() })
    }
}

/// What a pod and the template of one have in common.
pub struct Template {
    pub labels: Labels,
    pub annotations: Labels,
    /// What bears on scaling of the spec, as JSON text, which takes a twentieth of the memory.
    pub spec: String,
    /// The command line of its cluster autoscaler, if it runs one.
    pub autoscaler_command: Option<Vec<String>>,
    pub origin: Origin,
}

impl Template {
    fn of(pod: &Value, origin: &Origin) -> Result<Self, Flaw> {
        let mut annotations = strings(&pod["metadata"]["annotations"]);
        annotations.retain(|key, _| POD_ANNOTATIONS.iter().any(|it| key.starts_with(it)));
        let spec = pod_spec::lean(&pod["spec"], &annotations)?.to_string();
        let autoscaler_command =
            list(&pod["spec"]["containers"]).iter().find_map(autoscaler_command);
        Ok(Self {
            labels: labels_of(&pod["metadata"])?,
            annotations,
            spec,
            autoscaler_command,
            origin: origin.clone(),
        })
    }
}

fn autoscaler_command(container: &Value) -> Option<Vec<String>> {
    let given = ["command", "args"]
        .into_iter()
        .flat_map(|it| list(&container[it]))
        .filter_map(Value::as_str);
    let is_named = container["name"].as_str().is_some_and(|it| it.ends_with(AUTOSCALER_PROGRAM));
    if !is_named && !given.clone().any(|word| word.contains(AUTOSCALER_PROGRAM)) {
        return None;
    }
    // A shell's script is one argument, which holds the command line.
    let words = given.flat_map(|word| match word.starts_with('-') && !word.contains(" -") {
        true => vec![word.to_owned()],
        false => shlex::split(word).unwrap_or_default(),
    });
    let words = Vec::from_iter(words);
    let program = words.iter().position(|word| word.rsplit('/').next() == Some(AUTOSCALER_PROGRAM));
    program.map(|at| words[at + 1..].to_vec()).or(is_named.then_some(words))
}

pub struct PodRecord {
    pub template: Template,
    pub owner: Option<Owner>,
    pub node: Option<String>,
    pub created: Option<Timestamp>,
    pub has_ended: bool,
    pub is_terminating: bool,
    pub is_ready: bool,
    /// Whether the scheduler has found no node for it, and for a reason that does not pass by itself.
    pub is_unschedulable: bool,
    /// Whether the scheduler has refused it because a claim of it does not exist.
    pub lacks_claim: bool,
}

impl PodRecord {
    pub(super) fn of(pod: &Value, origin: &Origin) -> Result<Self, Flaw> {
        let refusal = condition(pod, "PodScheduled")["message"].as_str().unwrap_or_default();
        Ok(Self {
            template: Template::of(pod, origin)?,
            owner: Owner::of(pod),
            node: pod["spec"]["nodeName"].as_str().filter(|it| !it.is_empty()).map(str::to_owned),
            created: time(&pod["metadata"]["creationTimestamp"]),
            has_ended: matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed")),
            is_terminating: !pod["metadata"]["deletionTimestamp"].is_null(),
            is_ready: condition(pod, "Ready")["status"] != "False",
            is_unschedulable: condition(pod, "PodScheduled")["status"] == "False"
                && pod["status"]["nominatedNodeName"].as_str().is_none_or(str::is_empty)
                && !refusal.contains("unbound immediate"),
            lacks_claim: refusal.contains("persistentvolumeclaim \"")
                && refusal.contains("\" not found"),
        })
    }
}

/// An object that makes pods.
pub struct Controller {
    pub owner: Option<Owner>,
    /// How many pods it wants at once.
    pub replicas: usize,
    /// It is `None` for an old revision, of which a cluster has many.
    pub template: Option<Template>,
    /// A StatefulSet's `volumeClaimTemplates` as JSON text, and whether it starts its pods together.
    pub claim_templates: String,
    pub is_parallel: bool,
}

impl Controller {
    /// Each kind, after its API group.
    pub(super) const KINDS: [(&str, &str); 9] = [
        ("", "ReplicationController"),
        ("apps", "DaemonSet"),
        ("apps", "Deployment"),
        ("apps", "ReplicaSet"),
        ("apps", "StatefulSet"),
        ("batch", "Job"),
        ("extensions", "DaemonSet"),
        ("extensions", "Deployment"),
        ("extensions", "ReplicaSet"),
    ];

    pub(super) fn is_kind(kind: &GroupKind) -> bool {
        Self::KINDS.contains(&(&kind.group, &kind.kind))
    }

    pub(super) fn of(object: &Value, origin: &Origin) -> Result<Self, Flaw> {
        let (spec, owner) = (&object["spec"], Owner::of(object));
        let has_ended =
            ["Complete", "Failed"].iter().any(|it| condition(object, it)["status"] == "True");
        let stated = [&spec["replicas"], &spec["parallelism"]].into_iter().find(|it| !it.is_null());
        let count =
            stated.map_or(Some(1), Value::as_u64).ok_or("replicas that are no whole number")?;
        let replicas = if has_ended || spec["suspend"] == true { 0 } else { count as usize };
        let is_current = !has_ended && (replicas > 0 || owner.is_none());
        Ok(Self {
            owner,
            replicas,
            template: is_current.then(|| Template::of(&spec["template"], origin)).transpose()?,
            claim_templates: spec["volumeClaimTemplates"].to_string(),
            is_parallel: spec["podManagementPolicy"] == "Parallel",
        })
    }
}
