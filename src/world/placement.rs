//! Starting a workload's first pods on the nodes that its annotation names.
//!
//! No scheduler can be told where to put a pod. So the harness makes those pods itself, already
//! bound, and then their workload, whose controller adopts them.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{apps::v1::ReplicaSet, core::v1::Pod, policy::v1::PodDisruptionBudget};
use kube::{ResourceExt, api::DeleteParams};
use serde_json::{Value, json};

use super::{StepError, StepResult, groups::Groups, objects::Objects};
use crate::{
    input::{
        manifest::Manifest,
        placement::{self, NodeRef, Start},
    },
    k8s::{
        client::Target,
        cluster_api::string_map,
        names::annotation,
        node::NodeExt,
        object::{Key, Labels, Object},
        pod::{PodExt, containers_in},
        quantity::Resources,
        requests::requests,
    },
    record::{Change, GroupFact},
    sim::kubelet::rejection,
};

/// The `pod-template-hash` of the ReplicaSet that a placed Deployment adopts.
const FIRST_HASH: &str = "first";
const HASH_LABEL: &str = "pod-template-hash";
/// The name of the disruption budget that shows how far the controllers have read.
const MARKER: &str = "plimsoll-marker";
const POLL: Duration = Duration::from_millis(5);
const WRITES_AT_ONCE: usize = 16;

/// The names of the nodes that a scenario can refer to, and that still exist.
pub struct NodeNames(BTreeMap<NodeRef, String>);

impl NodeNames {
    pub fn of(&self, node: &NodeRef) -> Result<&str, StepError> {
        self.0.get(node).map(String::as_str).ok_or_else(|| {
            StepError::Invalid(format!(
                "there is no node {node}; name one that a table has made and that is still there"
            ))
        })
    }
}

/// A workload as it will be applied, and where its first pods start.
struct Placed {
    target: Target,
    manifest: Manifest,
    starts: Vec<Start>,
}

impl Groups<'_> {
    /// Numbers each group's first nodes in the order in which their machines were made.
    pub fn node_names(&mut self) -> NodeNames {
        let mut first = self.first_machines();
        let mut machines = BTreeMap::<String, Vec<String>>::new();
        for entry in self.objects.driver.entries() {
            let Change::Group { name, facts } = &entry.change else { continue };
            for fact in facts.iter().filter(|_| !name.is_empty()) {
                if let GroupFact::Machine(machine) = fact {
                    machines.entry(name.clone()).or_default().extend(first.take(&machine.name));
                }
            }
        }
        let view = self.objects.driver.view();
        let mut others: HashMap<_, _> =
            view.nodes().map(|it| (it.provider_id().unwrap_or(it.name()), it.name())).collect();
        let mut names = BTreeMap::new();
        for group in view.groups() {
            let order = machines.remove(group.name).unwrap_or_default();
            for machine in group.machines() {
                let node = machine.provider_id.as_deref().and_then(|id| others.remove(id));
                if let Some((node, place)) =
                    node.zip(order.iter().position(|it| *it == machine.name))
                {
                    names.insert(NodeRef::First(group.name.to_owned(), place + 1), node.to_owned());
                }
            }
        }
        names.extend(others.into_values().map(|it| (NodeRef::Lone(it.to_owned()), it.to_owned())));
        NodeNames(names)
    }

    /// Applies the manifests. If any says where its pods start, those pods get their room first,
    /// then the DaemonSets, and then all other pods.
    pub async fn apply_with_pods_in_place(&mut self, manifests: &[Manifest]) -> StepResult {
        let starts = |manifest: &Manifest| placement::of(manifest).unwrap_or_default();
        if manifests.iter().all(|it| starts(it).is_empty()) {
            return self.objects.apply_all(manifests).await;
        }
        let (workloads, surroundings): (Vec<_>, Vec<_>) =
            manifests.iter().cloned().partition(|it| !containers_in(&it.body).is_empty());
        self.objects.apply_all(&surroundings).await?;
        let (nodes, objects) = (self.node_names(), &mut self.objects);
        let (mut placed, mut pods) = (Vec::new(), Vec::new());
        for manifest in workloads.iter().filter(|it| !starts(it).is_empty()) {
            objects.require_new(manifest).await?;
            let starts = starts(manifest);
            let (target, manifest) = objects.prepare(manifest).await?;
            let workload = Placed { target, manifest, starts };
            pods.extend(workload.bound_pods(&nodes)?);
            placed.push(workload);
        }
        objects.create_bound_pods(pods).await?;

        let is_made =
            |it: &Manifest| it.object.kind == "Pod" && matches!(starts(it)[..], [Start::On(_)]);
        let (daemons, mut others): (Vec<_>, Vec<_>) =
            workloads.into_iter().partition(|it| it.object.kind == "DaemonSet");
        others.retain(|it| !is_made(it));
        objects.apply_all(&daemons).await?;
        objects.driver.settle().await?;
        for (target, set) in placed.iter().filter_map(Placed::replica_set) {
            let made = objects.testbed.kube().apply("plimsoll", &target, set).await;
            made.map_err(StepError::from_scenario_write)?;
        }
        // A Deployment that had yet to hear of its ReplicaSet would make another.
        objects.driver.settle().await?;
        objects.apply_all(&others).await?;
        objects.driver.settle().await?;
        placed.iter().try_for_each(|workload| objects.require_pending(workload))
    }
}

impl Objects<'_> {
    async fn require_new(&self, manifest: &Manifest) -> StepResult {
        let kube = self.testbed.kube();
        match manifest.target(kube).await? {
            Some(target) if kube.get::<Value>(&target).await?.is_some() => {
                Err(StepError::Invalid(format!(
                    "{target} exists, so its pods have started; patch it, or remove its annotation"
                )))
            }
            _ => Ok(()),
        }
    }

    /// Returns when the controllers know of all these pods, and so would make none in their place.
    async fn create_bound_pods(&mut self, mut pods: Vec<(Target, Value)>) -> StepResult {
        let kube = self.testbed.kube();
        let create = |(target, pod): (Target, Value)| async move {
            kube.apply("plimsoll", &target, pod).await.map_err(StepError::from_scenario_write)
        };
        let keys: HashSet<_> = pods.iter().map(|(target, _)| target.key.clone()).collect();
        let Some(last) = pods.pop() else { return Ok(()) };
        let namespace = last.0.key.namespace.clone();
        let earlier = stream::iter(pods).map(create).buffer_unordered(WRITES_AT_ONCE);
        earlier.map_ok(drop).try_collect::<()>().await?;
        create(last).await?;
        self.driver.settle().await?;
        self.require_admitted(&keys)?;

        // The controllers share one ordered cache of pods. It has them all once it has the last.
        let marker = Target::new::<PodDisruptionBudget>(&namespace, MARKER);
        let mut budget =
            kube.create(&marker, json!({"spec": {"minAvailable": 0, "selector": {}}})).await?;
        while budget["status"]["expectedPods"].as_u64().unwrap_or_default()
            < self.driver.view().pods().filter(|pod| pod.ns() == namespace).count() as u64
        {
            tokio::time::sleep(POLL).await;
            budget = kube.get(&marker).await?.unwrap_or_default();
        }
        Ok(kube.delete(&marker, &DeleteParams::default()).await?)
    }

    /// Refuses a placement that a kubelet would reject, since the scenario would then begin in
    /// another state than it says.
    fn require_admitted(&mut self, placed: &HashSet<Key>) -> StepResult {
        let (view, mut used) = (self.driver.view(), HashMap::<&str, Resources>::new());
        let (new, old): (Vec<_>, Vec<_>) = view.pods().partition(|pod| placed.contains(&pod.key()));
        let old = old.into_iter().filter(|pod| !pod.is_finished()).map(|pod| (pod, false));
        for (pod, is_new) in old.chain(new.into_iter().map(|pod| (pod, true))) {
            let Some(node) = pod.node_name().and_then(|name| view.node(name)) else { continue };
            let wanted = pod.spec.as_ref().map(requests).unwrap_or_default();
            let used = used.entry(node.name()).or_default();
            if let Some(reason) = rejection(pod, &wanted, node, used).filter(|_| is_new) {
                return Err(StepError::Invalid(format!(
                    "the kubelet of {} rejects pod {} as {reason}; start a pod elsewhere, or \
                     `anywhere`",
                    node.name(),
                    pod.key()
                )));
            }
            used.add(&wanted);
        }
        Ok(())
    }

    /// Refuses a workload whose pods were to be pending and have found nodes. Any autoscaler would pass
    /// a scenario that has lost what made them wait.
    fn require_pending(&mut self, workload: &Placed) -> StepResult {
        let waiting = workload.starts.iter().filter(|it| **it == Start::Pending).count();
        if waiting == 0 {
            return Ok(());
        }
        let own = self.driver.view().pods().filter(|pod| workload.owns(pod));
        let unbound = own.filter(|pod| pod.node_name().is_none()).count();
        let made = self.driver.view().pods().filter(|pod| workload.owns(pod)).count();
        // A StatefulSet makes a pod only when those before it are ready.
        if unbound + workload.starts.len().saturating_sub(made) >= waiting {
            return Ok(());
        }
        Err(StepError::Invalid(format!(
            "a pod of {} was to start pending, and has found a node at once; add the pods or claims \
             that made it wait, or write `anywhere` for `pending` in its annotation",
            workload.target
        )))
    }
}

impl Placed {
    fn kind(&self) -> &str {
        &self.manifest.object.kind
    }

    fn owns(&self, pod: &Pod) -> bool {
        let labels: Labels =
            string_map(&self.manifest.body["spec"]["template"]["metadata"]["labels"]);
        match self.kind() {
            "Pod" => pod.key() == self.target.key,
            _ => {
                pod.ns() == self.target.key.namespace
                    && labels.iter().all(|(key, value)| pod.labels().get(key) == Some(value))
            }
        }
    }

    /// The template of the first pods, which a Deployment would give a hash.
    fn template(&self) -> Value {
        let mut template = self.manifest.body["spec"]["template"].clone();
        if let Some(Value::Object(labels)) = template.pointer_mut("/metadata/labels")
            && self.kind() == "Deployment"
        {
            labels.insert(HASH_LABEL.to_owned(), json!(FIRST_HASH));
        }
        template
    }

    /// The ReplicaSet that a Deployment takes for its own, because the two have one template.
    fn replica_set(&self) -> Option<(Target, Value)> {
        let (key, spec) = (&self.target.key, &self.manifest.body["spec"]);
        let mut selector =
            spec["selector"].as_object().filter(|_| self.kind() == "Deployment")?.clone();
        let labels = selector.entry("matchLabels").or_insert(json!({})).as_object_mut()?;
        labels.insert(HASH_LABEL.to_owned(), json!(FIRST_HASH));
        let template = self.template();
        let set = json!({
            "metadata": {"labels": template["metadata"]["labels"]},
            "spec": {"replicas": spec["replicas"], "selector": selector, "template": template},
        });
        Some((
            Target::new::<ReplicaSet>(&key.namespace, &format!("{}-{FIRST_HASH}", key.name)),
            set,
        ))
    }

    fn bound_pods(&self, nodes: &NodeNames) -> Result<Vec<(Target, Value)>, StepError> {
        let (key, mut pods) = (&self.target.key, Vec::new());
        for (ordinal, start) in self.starts.iter().enumerate() {
            let Start::On(node) = start else { continue };
            let (name, mut pod) = match self.kind() {
                "Pod" => (key.name.clone(), self.manifest.body.clone()),
                "Deployment" => (format!("{}-{FIRST_HASH}-{ordinal}", key.name), self.template()),
                "StatefulSet" => (format!("{}-{ordinal}", key.name), self.template()),
                kind => {
                    (format!("{}-{}-{ordinal}", key.name, kind.to_lowercase()), self.template())
                }
            };
            let Some(spec) = pod.get_mut("spec").and_then(Value::as_object_mut) else {
                return Err(StepError::Invalid(format!(
                    "{} has no pod spec; add one",
                    self.target
                )));
            };
            spec.insert("nodeName".to_owned(), json!(nodes.of(node)?));
            let claims = self.manifest.body["spec"]["volumeClaimTemplates"].as_array();
            for claim in
                claims.into_iter().flatten().filter_map(|it| it["metadata"]["name"].as_str())
            {
                let source = json!({"claimName": format!("{claim}-{name}")});
                if let Value::Array(volumes) = spec.entry("volumes").or_insert(json!([])) {
                    volumes.push(json!({"name": claim, "persistentVolumeClaim": source}));
                }
            }
            // It tells the kubelet that the pod was admitted before the scenario began.
            pod["metadata"]["annotations"][annotation::STARTS_ON] = json!(nodes.of(node)?);
            pods.push((Target::new::<Pod>(&key.namespace, &name), pod));
        }
        Ok(pods)
    }
}
