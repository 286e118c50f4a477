//! The workloads that stand for the pods of one real controller.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{OWN_POD, STATIC, Shape, Workload, is_on_closed_master};
use crate::{
    import::{
        Context,
        dump::{Controller, Origin, Owner, PodRecord},
        pod_spec::REQUIRED,
        sites::is_control_plane,
    },
    k8s::{
        names::{WORKLOAD_NAMESPACE, annotation, label},
        object::Key,
    },
};

/// The pods of one real controller.
pub struct Family<'a> {
    pub source: (&'a str, Owner),
    pub controller: Option<&'a Controller>,
    pub pods: Vec<(&'a Key, &'a PodRecord)>,
}

impl<'a> Family<'a> {
    /// `is_dumped` says that the dump has the pods of this namespace.
    pub fn workloads(
        mut self,
        cx: &Context<'a>,
        moves_strangers: bool,
        is_dumped: bool,
    ) -> Vec<Workload<'a>> {
        let owner = self.pods.first().and_then(|(_, pod)| pod.owner.as_ref());
        let kind = match self.source.1.kind.as_str() {
            "DaemonSet" => return Vec::from_iter(self.daemon_set(cx)),
            STATIC if self.is_on_every_worker(cx) => return Vec::from_iter(self.daemon_set(cx)),
            STATIC | "Pod" => "Pod",
            "StatefulSet" => "StatefulSet",
            "Job" => "Job",
            "ReplicaSet" | "ReplicationController" => "ReplicaSet",
            "Deployment" => "Deployment",
            _ if owner.is_some_and(|it| it.kind.starts_with("Replica")) => "Deployment",
            _ if moves_strangers => "ReplicaSet",
            _ => "Pod",
        };
        let wanted = self.controller.map_or(0, |it| it.replicas);
        if self.pods.is_empty() {
            let template = self.controller.and_then(|it| it.template.as_ref());
            let replicas = if is_dumped { 0 } else { wanted };
            let workload = template.map(|it| Workload {
                replicas,
                ..self.workload(kind, Shape::of(cx, it), &it.origin, Vec::new())
            });
            return Vec::from_iter(workload.filter(|_| kind != "Job" || replicas > 0));
        }
        self.pods.sort_by_key(|(key, _)| (key.name.len(), &key.name));
        let mut variants = BTreeMap::<_, Vec<_>>::new();
        for (key, pod) in std::mem::take(&mut self.pods) {
            let mut shape = Shape::of(cx, &pod.template);
            if kind == "StatefulSet" {
                shape.spec =
                    shape.spec.replace(&format!("-{}\"", key.name), &format!("-{OWN_POD}\""));
            }
            variants.entry(shape).or_default().push((key, pod));
        }
        let mut variants = Vec::from_iter(variants);
        variants.sort_by_key(|(_, pods)| {
            std::cmp::Reverse((pods.len(), pods.iter().map(|it| it.1.created).max()))
        });
        let (mut all, is_uniform) = (Vec::new(), variants.len() == 1);
        for (place, (shape, pods)) in variants.into_iter().enumerate() {
            let origin = &pods[0].1.template.origin;
            if kind == "Pod" || (kind == "StatefulSet" && place > 0) {
                let kind = if kind == "Pod" { kind } else { "ReplicaSet" };
                all.extend(pods.iter().map(|pod| {
                    let own =
                        self.workload(kind, Shape::of(cx, &pod.1.template), origin, vec![*pod]);
                    // A static pod is named after its node, whose name may be an address.
                    let is_static = self.source.1.kind == STATIC;
                    if is_static { own } else { Workload { key: pod.0.clone(), ..own } }
                }));
                continue;
            }
            // A StatefulSet makes each pod only when the one before is ready.
            let replicas = if kind == "StatefulSet" && is_uniform {
                wanted.max(pods.len())
            } else {
                pods.len()
            };
            all.push(Workload { replicas, ..self.workload(kind, shape, origin, pods) });
        }
        all
    }

    fn workload(
        &self,
        kind: &'static str,
        shape: Shape,
        origin: &Origin,
        pods: Vec<(&'a Key, &'a PodRecord)>,
    ) -> Workload<'a> {
        Workload {
            kind,
            key: Key::new(
                if self.source.0.is_empty() { WORKLOAD_NAMESPACE } else { self.source.0 },
                &self.source.1.name,
            ),
            source: self.source.clone(),
            controller: self.controller,
            shape,
            origin: origin.clone(),
            replicas: pods.len(),
            pods,
            starts: Vec::new(),
            has_terminating_pods: false,
            is_left_out: false,
        }
    }

    fn is_on_every_worker(&self, cx: &Context<'_>) -> bool {
        let homes = BTreeSet::from_iter(self.pods.iter().filter_map(|(_, pod)| pod.node.as_ref()));
        let mut workers = cx
            .dump
            .nodes
            .iter()
            .filter(|(_, node)| !is_control_plane(node) && node.is_ready())
            .peekable();
        workers.peek().is_some() && workers.all(|(name, _)| homes.contains(name))
    }

    /// A daemon's pod names its node in place of the affinity that its template has.
    fn daemon_set(&self, cx: &Context<'a>) -> Option<Workload<'a>> {
        let stated = self.controller.and_then(|it| it.template.as_ref());
        let newest =
            self.pods.iter().max_by_key(|(_, pod)| (!is_on_closed_master(cx, pod), pod.created));
        let template = newest.map(|(_, pod)| &pod.template).or(stated)?;
        let mut shape = Shape::of(cx, template);
        let mut spec = shape.spec();
        spec["affinity"]["nodeAffinity"] = stated
            .map_or(Value::Null, |it| Shape::of(cx, it).spec()["affinity"]["nodeAffinity"].take());
        spec["volumes"] = Value::Null;
        if shape.annotations.remove(annotation::MIRROR).is_some() {
            let rules = [label::MASTER, label::CONTROL_PLANE]
                .map(|key| json!({"key": key, "operator": "DoesNotExist"}));
            spec["affinity"]["nodeAffinity"] =
                json!({REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": rules}]}});
            spec["tolerations"] = json!([{"operator": "Exists"}]);
        }
        shape.spec = spec.to_string();
        Some(self.workload("DaemonSet", shape, &template.origin, self.pods.clone()))
    }
}
