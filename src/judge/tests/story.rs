//! Writing the record of a small cluster, whose one group is "a", event by event.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::{
    k8s::{names::taint::TO_BE_DELETED, reflector::Update},
    record::{BoundsOrigin, Disruption, GroupMachine},
};

#[derive(Default)]
pub struct Story {
    pub entries: Vec<Arc<Entry>>,
    pub now: Moment,
    objects: HashMap<String, Value>,
}

impl Story {
    /// A group with the bounds 1 and 9 and these ready nodes, and an autoscaler with these arguments.
    pub fn new(nodes: &[&str], args: &[&str]) -> Self {
        let mut story = Self::default();
        story.resize(nodes.len() as u32);
        story.fact(GroupFact::Bounds { origin: BoundsOrigin::Scenario, bounds: Some((1, 9)) });
        nodes.iter().for_each(|name| _ = story.launch(name).join(name));
        story.note(Change::Autoscaler(Some(args.iter().map(ToString::to_string).collect())));
        story.note(Change::Action).wait(60);
        story
    }

    pub fn wait(&mut self, seconds: u64) -> &mut Self {
        self.now += s(seconds);
        self
    }

    pub fn note(&mut self, change: Change) -> &mut Self {
        self.entries.push(entry(self.now, change));
        self
    }

    pub fn fact(&mut self, fact: GroupFact) -> &mut Self {
        self.entries.push(super::fact(self.now, fact));
        self
    }

    pub fn resize(&mut self, to: u32) -> &mut Self {
        self.entries.push(size(self.now, to));
        self
    }

    pub fn launch(&mut self, name: &str) -> &mut Self {
        self.fact(GroupFact::Machine(GroupMachine {
            name: name.to_owned(),
            group_id: String::new(),
            label: name.to_owned(),
            provider_id: Some(name.to_owned()),
            state: None,
        }))
    }

    pub fn terminate(&mut self, name: &str) -> &mut Self {
        let (description, provider_id) = (format!("{name} went"), Some(name.to_owned()));
        self.fact(GroupFact::Removal { description, provider_id, drains: true })
    }

    pub fn lose_reply(&mut self) -> &mut Self {
        let (component, description) = ("autoscaler".into(), String::new());
        self.note(Change::Disruption(Disruption::Call {
            component,
            description,
            is_carried_out: true,
            reach: crate::record::Reach::Writes,
        }))
    }

    pub fn join(&mut self, name: &str) -> &mut Self {
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        self.node(name, json!({"spec": {"providerID": name}, "status": status}))
    }

    pub fn mark(&mut self, name: &str) -> &mut Self {
        self.node(
            name,
            json!({"spec": {"taints": [{"key": TO_BE_DELETED, "effect": "NoSchedule"}]}}),
        )
    }

    pub fn node(&mut self, name: &str, patch: Value) -> &mut Self {
        let update = self.patch(name, patch, false);
        self.note(Change::Node(update))
    }

    /// A pod that the scheduler has no node for. Its controller is named by its first letter.
    pub fn pend(&mut self, name: &str) -> &mut Self {
        let owner = json!({"apiVersion": "", "kind": "ReplicaSet", "name": "r", "uid": name[..1]});
        let refusal = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "full"});
        let status = json!({"phase": "Pending", "conditions": [refusal]});
        self.pod(name, json!({"metadata": {"ownerReferences": [owner]}, "spec": {"containers": []}, "status": status}))
    }

    pub fn bind(&mut self, name: &str, node: &str) -> &mut Self {
        let status =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        self.pod(name, json!({"spec": {"nodeName": node}, "status": status}))
    }

    pub fn pod(&mut self, name: &str, patch: Value) -> &mut Self {
        let update = self.patch(name, patch, false);
        self.note(Change::Pod(update))
    }

    pub fn evict(&mut self, name: &str) -> &mut Self {
        let mark = json!({"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"});
        let update = self.patch(name, json!({"status": {"conditions": [mark]}}), true);
        self.note(Change::Pod(update))
    }

    fn patch<K: DeserializeOwned>(&mut self, name: &str, patch: Value, deleted: bool) -> Update<K> {
        let read = |object: &Value| Arc::new(serde_json::from_value(object.clone()).unwrap());
        let before = self.objects.get(name).map(read);
        let new = json!({"metadata": {"name": name, "uid": name}});
        let object = self.objects.entry(name.to_owned()).or_insert(new);
        merge(object, patch);
        Update { before, object: read(object), deleted }
    }
}

fn merge(object: &mut Value, patch: Value) {
    match patch {
        Value::Object(fields) => {
            fields.into_iter().for_each(|(key, it)| merge(&mut object[key], it))
        }
        whole => *object = whole,
    }
}
