//! Putting a dump's pods together into workloads.

mod family;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use self::family::Family;
use super::{
    Context, ImportError,
    dump::{Controller, Origin, Owner, PodRecord, Template},
    fields::list,
    names::unique,
    providers::Fleet,
    settings::Settings,
    sites::is_control_plane,
};
use crate::{
    input::placement::Start,
    k8s::{
        names::{AUTOSCALER_PROGRAM, MACHINE_NAMESPACE, WORKLOAD_NAMESPACE, annotation, label},
        object::{Key, Labels},
    },
};

/// The longest name that leaves room for what controllers add to it.
const LONGEST_NAME: usize = 52;
/// What stands for a StatefulSet's pod in the names of its claims.
pub const OWN_POD: &str = "<pod>";
const STATIC: &str = "Node";

/// Pods that are alike, and what makes them. Its labels, annotations and spec have their real names.
pub struct Workload<'a> {
    /// The kind that it is written as.
    pub kind: &'static str,
    /// Its namespace and its name in the output.
    pub key: Key,
    /// The real namespace, and the kind and the name of the real controller.
    pub source: (&'a str, Owner),
    pub controller: Option<&'a Controller>,
    pub shape: Shape,
    pub origin: Origin,
    pub pods: Vec<(&'a Key, &'a PodRecord)>,
    pub replicas: usize,
    /// Where each of `pods` starts.
    pub starts: Vec<Start>,
    /// Whether its controller had pods that were terminating, which its new ones may have waited for.
    pub has_terminating_pods: bool,
    /// Whether its pods are there only for the room that they take.
    pub is_left_out: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub labels: Labels,
    pub annotations: Labels,
    spec: String,
}

impl Shape {
    fn of(cx: &Context<'_>, Template { labels, annotations, spec, .. }: &Template) -> Self {
        let (labels, mut annotations) = (cx.rules.needed(labels), annotations.clone());
        annotations
            .get_mut(annotation::MIRROR)
            .into_iter()
            .for_each(|hash| *hash = "true".to_owned());
        Self { labels, annotations, spec: spec.clone() }
    }

    pub fn new(annotations: Labels, spec: &Value) -> Self {
        Self { labels: Labels::new(), annotations, spec: spec.to_string() }
    }

    pub fn spec(&self) -> Value {
        self.spec.parse().expect("it was written as JSON")
    }
}

pub fn find<'a>(
    cx: &mut Context<'a>,
    settings: &Settings,
    fleet: &Fleet,
    namespaces: &[String],
) -> Result<Vec<Workload<'a>>, ImportError> {
    let (dump, mut families) = (cx.dump, BTreeMap::<(&str, Owner), Vec<_>>::new());
    let mut ending = BTreeSet::new();
    for (key, pod) in dump.pods.iter().filter(|(_, pod)| !pod.has_ended) {
        let source = (key.namespace.as_str(), top_owner(cx, key, pod));
        if pod.is_terminating {
            cx.notes.add("Pods that were terminating are left out");
            ending.insert(source);
        } else {
            families.entry(source).or_default().push((key, pod));
        }
    }
    for ((kind, key), controller) in &dump.controllers {
        let is_top = controller.owner.is_none() || !kind.starts_with("Replica");
        if is_top && controller.template.is_some() && (kind != "Job" || controller.replicas > 0) {
            families
                .entry((&key.namespace, Owner { kind: kind.clone(), name: key.name.clone() }))
                .or_default();
        }
    }
    let is_operators = |(namespace, owner): &(&str, Owner)| {
        *namespace == MACHINE_NAMESPACE && owner.name == format!("{AUTOSCALER_PROGRAM}-default")
    };
    families.retain(|source, _| !(settings.is_operated && is_operators(source)));
    if let Some(absent) = namespaces.iter().find(|name| families.keys().all(|it| it.0 != *name)) {
        return Err(ImportError::NoNamespace(absent.clone()));
    }
    let with_pods = BTreeSet::from_iter(dump.pods.keys().map(|key| key.namespace.as_str()));
    let moves_strangers =
        fleet.has_types || settings.get("skip-nodes-with-custom-controller-pods") == Some("false");
    let (mut all, mut taken) = (Vec::new(), BTreeMap::<String, BTreeSet<String>>::new());
    for (source, pods) in families {
        let is_wanted = namespaces.is_empty() || namespaces.iter().any(|it| it == source.0);
        let is_on_masters =
            !pods.is_empty() && pods.iter().all(|(_, pod)| is_on_closed_master(cx, pod));
        let family = Family {
            controller: dump
                .controllers
                .get(&(source.1.kind.clone(), Key::new(source.0, &source.1.name))),
            source,
            pods,
        };
        let is_dumped = with_pods.contains(family.source.0);
        let own = family.workloads(cx, moves_strangers, is_dumped);
        for (place, mut workload) in own.into_iter().enumerate() {
            workload.has_terminating_pods = ending.contains(&workload.source);
            let is_needed = is_wanted
                || workload.kind == "DaemonSet"
                || cx.rules.depend_on(workload.source.0, &workload.shape.labels);
            workload.is_left_out = is_on_masters || !is_needed;
            if is_on_masters {
                cx.notes.add("Workloads that run only on the control plane's nodes are left out");
            } else if !workload.is_left_out {
                let namespace = cx.names.of("namespace", workload.source.0);
                let name = cx.names.of("workload", &workload.key.name);
                workload.key = Key::new(
                    &namespace,
                    &unique(&name, LONGEST_NAME, taken.entry(namespace.clone()).or_default()),
                );
                workload.note_guesses(cx, place > 0, is_dumped);
                if !is_wanted && workload.kind != "DaemonSet" {
                    let note = "These workloads of other namespaces stay, because a pod affinity \
                         selects them";
                    cx.notes.about(note, &workload.key);
                }
            }
            all.push(workload);
        }
    }
    Ok(all)
}

/// Whether the pod runs on a node of the control plane that ordinary pods are kept off.
fn is_on_closed_master(cx: &Context<'_>, pod: &PodRecord) -> bool {
    let node = pod
        .node
        .as_ref()
        .and_then(|name| cx.dump.nodes.get(name))
        .filter(|it| is_control_plane(it));
    node.is_some_and(|node| {
        node.taints.iter().any(|it| {
            [label::MASTER, label::CONTROL_PLANE].contains(&&*it.key)
                && it.effect != "PreferNoSchedule"
        })
    })
}

/// The controller that a user would name for the pod. A pod that has none stands for itself.
fn top_owner(cx: &Context<'_>, key: &Key, pod: &PodRecord) -> Owner {
    let owner = |kind: &str, name: &str| Owner { kind: kind.to_owned(), name: name.to_owned() };
    if pod.template.annotations.contains_key(annotation::MIRROR) {
        let node = format!("-{}", pod.node.as_deref().unwrap_or_default());
        return owner(STATIC, key.name.strip_suffix(&node).unwrap_or(&key.name));
    }
    let Some(own) = &pod.owner else { return owner("Pod", &key.name) };
    let known = cx.dump.controllers.get(&(own.kind.clone(), Key::new(&key.namespace, &own.name)));
    let hash = pod.template.labels.get("pod-template-hash");
    let deployment = hash.and_then(|hash| own.name.strip_suffix(hash)?.strip_suffix('-'));
    match (own.kind.starts_with("Replica"), known, deployment) {
        (true, Some(set), _) => set.owner.clone().unwrap_or_else(|| own.clone()),
        (true, None, Some(name)) => owner("Deployment", name),
        _ => own.clone(),
    }
}

impl Workload<'_> {
    /// The workload as a step names it.
    pub fn label(&self) -> String {
        let kind = if self.kind == "Deployment" { "deployment" } else { self.kind };
        let is_usual = self.key.namespace == WORKLOAD_NAMESPACE;
        format!(
            "{kind} \"{}\"",
            if is_usual { self.key.name.clone() } else { self.key.to_string() }
        )
    }

    /// Whether the scheduler has to place any of its pods.
    pub fn has_unplaced_pods(&self) -> bool {
        self.starts.len() < self.replicas
            || self.starts.iter().any(|it| !matches!(it, Start::On(_)))
    }

    fn note_guesses(&self, cx: &mut Context<'_>, is_variant: bool, is_dumped: bool) {
        let (real, spec) = (self.source.1.kind.as_str(), self.shape.spec());
        let wanted = self
            .controller
            .map(|it| it.replicas)
            .filter(|_| !["DaemonSet", "Job", "Pod"].contains(&self.kind));
        let notes = [
            (
                is_variant && self.kind != "Pod",
                "These stand for pods that differ from the others of their controller, as in a rollout",
            ),
            (
                self.kind == "DaemonSet" && real == STATIC,
                "These DaemonSets stand for static pods that every worker had",
            ),
            (
                self.kind == "DaemonSet" && real != STATIC && self.controller.is_none(),
                "The dump has the pods of these DaemonSets and not their objects, so any \
                 node affinity is lost",
            ),
            (
                self.kind == "Pod" && ![STATIC, "Pod"].contains(&real),
                "These pods of custom controllers are bare pods, which keep their nodes just as well",
            ),
            (self.kind == "Job", "The pods of these Jobs never finish"),
            (
                !is_dumped && self.replicas > 0,
                "The dump has no pods of these workloads, so they come from their templates \
                 and start anywhere",
            ),
            (
                is_dumped && !is_variant && wanted > Some(self.replicas),
                "These workloads want more pods than the dump has of them, and keep those that it has",
            ),
            (
                spec["schedulerName"].as_str().is_some_and(|it| it != "default-scheduler"),
                "These workloads had another scheduler, and get the default one",
            ),
            (
                !list(&spec["resourceClaims"]).is_empty(),
                "The claims of these workloads on devices are left out",
            ),
        ];
        notes
            .into_iter()
            .filter(|(applies, _)| *applies)
            .for_each(|(_, note)| cx.notes.about(note, &self.key));
    }
}
