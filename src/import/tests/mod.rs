//! Imports of small made-up dumps. Each result must also pass the lint.

mod groups;
mod privacy;
mod workloads;

use serde_json::{Value, json};

use super::*;
use crate::{
    input::manifest::documents,
    steps::Vocabulary,
    subject::Subject,
    suite::{self, Sources},
};

const NOW: &str = "2026-03-01T12:00:00Z";

fn with(mut object: Value, patch: Value) -> Value {
    match patch {
        Value::Object(fields) => {
            fields.into_iter().for_each(|(key, it)| object[&key] = with(object[&key].take(), it));
            object
        }
        whole => whole,
    }
}

/// An object whose name may follow its namespace and a slash.
fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let (namespace, name) = name.split_once('/').map_or((None, name), |it| (Some(it.0), it.1));
    let metadata = json!({"name": name, "namespace": namespace});
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}), rest)
}

/// A ready node of the EKS group `a`.
fn node(name: &str, rest: Value) -> Value {
    let labels = json!({"eks.amazonaws.com/nodegroup": "a", "kubernetes.io/hostname": name});
    let status = json!({
        "capacity": {"cpu": "4", "memory": "16Gi"},
        "allocatable": {"cpu": "3500m", "memory": "16Gi"},
        "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": NOW}],
    });
    with(
        object("v1", "Node", name, json!({"metadata": {"labels": labels}, "status": status})),
        rest,
    )
}

fn owned_by(api_version: &str, kind: &str, name: &str) -> Value {
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "controller": true});
    json!({"metadata": {"ownerReferences": [owner]}})
}

/// A pod of the Deployment `shop/web` that asks for one CPU. With no node, it is unschedulable.
fn pod(name: &str, node: Option<&str>, rest: Value) -> Value {
    let container = json!({"name": "c", "resources": {"requests": {"cpu": "1"}}});
    let refusal =
        json!({"type": "PodScheduled", "status": if node.is_some() { "True" } else { "False" }});
    let own = json!({
        "metadata": {"labels": {"app": "web", "pod-template-hash": "7f"}},
        "spec": {"nodeName": node, "containers": [container]},
        "status": {"conditions": [refusal]},
    });
    let pod =
        object("v1", "Pod", &format!("shop/{name}"), owned_by("apps/v1", "ReplicaSet", "web-7f"));
    with(with(pod, own), rest)
}

fn autoscaler(args: &[&str]) -> Value {
    let container = json!({"name": "c", "command": ["./cluster-autoscaler"], "args": args});
    let spec = json!({"replicas": 1, "template": {"spec": {"containers": [container]}}});
    object("apps/v1", "Deployment", "kube-system/cluster-autoscaler", json!({"spec": spec}))
}

struct Imported {
    /// The feature, with one space between words.
    feature: String,
    /// The text of all files, and of the notes.
    all: String,
    objects: Vec<Value>,
}

fn imported(objects: &[Value]) -> Imported {
    imported_with(objects, &Options::default())
}

fn imported_with(objects: &[Value], options: &Options) -> Imported {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("dump.json");
    std::fs::write(
        &path,
        json!({"apiVersion": "v1", "items": objects, "kind": "List"}).to_string(),
    )
    .unwrap();
    let Import { files, notes, .. } = import(&[path], options).unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let all = String::from_iter(files.iter().map(|(_, text)| text.clone()).chain(notes));
    let sources = Sources::find(&[folder.path().join(FILE_NAME)]).unwrap();
    let (scenarios, mut problems) = suite::read(&sources.files, &Vocabulary::standard().unwrap());
    let findings = suite::check(&scenarios, &Subject::default());
    problems.extend(findings.errors.into_iter().chain(findings.warnings));
    assert!(problems.is_empty(), "{problems:?}\n{all}");
    let objects = files[1..].iter().flat_map(|(_, text)| documents(text).unwrap()).map(|it| it.1);
    let words = files[0].1.split_whitespace().filter(|word| *word != "#");
    Imported { feature: Vec::from_iter(words).join(" "), all, objects: objects.collect() }
}

impl Imported {
    #[track_caller]
    fn says(&self, text: &str) -> &Self {
        assert!(self.feature.contains(text), "no {text:?} in:\n{}", self.all);
        self
    }

    #[track_caller]
    fn lacks(&self, text: &str) -> &Self {
        assert!(
            !self.all.contains(text) && !self.feature.contains(text),
            "{text:?} in:\n{}",
            self.all
        );
        self
    }

    #[track_caller]
    fn object(&self, kind: &str, name: &str) -> &Value {
        let found =
            self.objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
        found.unwrap_or_else(|| panic!("no {kind} {name} in:\n{}", self.all))
    }

    #[track_caller]
    fn starts(&self, kind: &str, name: &str) -> &Value {
        &self.object(kind, name)["metadata"]["annotations"]["plimsoll.dev/starts-on"]
    }
}
