//! Writing the record out as text files, which help to explain a failure.

use std::collections::BTreeMap;

use kube::Resource;
use serde::Serialize;
use serde_json::json;

use super::{ApiCall, Change, CloudCall, Disruption, Entry, GroupFact, Record, secrets::HIDDEN};
use crate::{k8s::reflector::Update, time::duration};

const EVENTS: &str = "events.txt";
const OBJECTS: &str = "objects.jsonl";
const CLOUD_CALLS: &str = "cloud-calls.txt";
const API_CALLS: &str = "api-calls.txt";
const BMC_CALLS: &str = "bmc-calls.txt";

/// The text of each evidence file, keyed by file name.
pub type Evidence = BTreeMap<String, String>;

impl Record {
    pub fn evidence(&self) -> Evidence {
        let mut files = Evidence::new();
        for (name, line) in self.entries().iter().filter_map(|entry| line_of(entry)) {
            files.entry(name).or_default().extend([line.as_str(), "\n"]);
        }
        files
    }
}

/// The name of the evidence file that an entry goes in, and its line there. Some entries go in
/// none.
fn line_of(Entry { at, change, .. }: &Entry) -> Option<(String, String)> {
    let timed =
        |file: &str, text: &str| (file.to_owned(), format!("{:>12}  {text}", duration::go(*at)));
    let object = |(kind, change, object): (&str, &str, serde_json::Value)| {
        let line = format!(
            r#"{{"seconds":{:.3},"kind":{},"change":"{change}","object":{object}}}"#,
            at.as_secs_f64(),
            json!(kind)
        );
        (OBJECTS.to_owned(), line)
    };
    Some(match change {
        Change::Node(update) => object(object_change("Node", update)),
        Change::Pod(update) => object(object_change("Pod", update)),
        Change::Deployment(update) => object(object_change("Deployment", update)),
        Change::Hpa(update) => object(object_change("HorizontalPodAutoscaler", update)),
        Change::MachineSet(update) => object(object_change("MachineSet", update)),
        Change::Machine(update) => object(object_change("Machine", update)),
        Change::Host(update) => object(object_change("BareMetalHost", update)),
        Change::Object { kind, update } => match kind.to_string().as_str() {
            kind if ALWAYS_RECORDED.contains(&kind) => return None,
            kind => object(object_change(kind, update)),
        },
        Change::CloudObject { kind, object: state } => object((kind, "changed", state.clone())),
        Change::Event(event) => {
            let about = &event.involved_object;
            let [level, reason, kind, name, message] =
                [&event.type_, &event.reason, &about.kind, &about.name, &event.message]
                    .map(|field| field.as_deref().unwrap_or_default());
            timed(EVENTS, &format!("{level} {reason} {kind}/{name}: {message}"))
        }
        Change::Log(line) => timed(&format!("{}.log", line.component.name), &line.text),
        Change::CloudCall(CloudCall { action, groups, desired_capacity, error }) => {
            let size = desired_capacity.map(|size| format!(" to {size}")).unwrap_or_default();
            let answer = error.as_deref().unwrap_or("done");
            timed(CLOUD_CALLS, &format!("{action} [{}]{size}: {answer}", groups.join(", ")))
        }
        Change::Group { name, facts } => facts.iter().find_map(|fact| match fact {
            GroupFact::Removal { description, provider_id: Some(_), drains: false } => {
                Some(timed(CLOUD_CALLS, &format!("{name}: {description}")))
            }
            _ => None,
        })?,
        Change::ApiCall(ApiCall { participant, method, path, status }) => {
            let answer = status.map_or("no answer".to_owned(), |status| status.to_string());
            timed(API_CALLS, &format!("{participant}: {method} {path}: {answer}"))
        }
        Change::BmcCall { host, request, answer } => {
            timed(BMC_CALLS, &format!("{host}: {request}: {answer}"))
        }
        Change::Reply { path, reply } => timed(
            "metrics-replies.txt",
            &match &**reply {
                Ok(body) => format!("{path}: {body}"),
                Err(refusal) => format!("{path}: {}", refusal.message),
            },
        ),
        Change::Disruption(Disruption::Call { component, description, .. }) => {
            timed(API_CALLS, &format!("{component}: {description}"))
        }
        Change::Notice(_)
        | Change::Action
        | Change::Disruption(_)
        | Change::StopTime { .. }
        | Change::Autoscaler(_)
        | Change::Power { .. }
        | Change::Boot { .. } => {
            return None;
        }
    })
}

/// The kinds that every scenario records. A step that names one has it recorded a second time.
pub const ALWAYS_RECORDED: [&str; 7] = [
    "Node",
    "Pod",
    "Deployment",
    "HorizontalPodAutoscaler",
    "MachineSet",
    "Machine",
    "BareMetalHost",
];

/// The kind, the type of change and the object's JSON, without `managedFields` or a Secret's data.
fn object_change<'a, K: Resource + Serialize>(
    kind: &'a str,
    update: &Update<K>,
) -> (&'a str, &'static str, serde_json::Value) {
    let mut object = json!(*update.object);
    if kind.split('.').next() == Some("Secret") {
        // `kubectl apply` keeps a copy of the data in an annotation.
        let metadata = update.object.meta();
        object = json!({"metadata": {"name": metadata.name, "namespace": metadata.namespace}, "data": HIDDEN});
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("managedFields");
        if let Some(annotations) = metadata.get_mut("annotations").and_then(|it| it.as_object_mut())
        {
            annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        }
    }
    let change = match update.before {
        _ if update.deleted => "deleted",
        Some(_) => "changed",
        None => "added",
    };
    (kind, change, object)
}
