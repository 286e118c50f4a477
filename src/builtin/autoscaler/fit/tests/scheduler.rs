//! Compares the simulation's verdicts with those of the real kube-scheduler.
//!
//! A case is one pod and one node in a generated cluster. `FIT_CASES` and `FIT_SEED` vary the run.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use k8s_openapi::api::{
    core::v1::{Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod},
    node::v1::RuntimeClass,
};
use kube::{Resource, ResourceExt, api::DeleteParams};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{super::*, generate, typed};
use crate::{
    cluster::{CONTROL_PLANE_NODE, LocalCluster, ProgramSource, Programs, Wanted},
    k8s::{client::Target, object::Object, pod::PodExt},
};

const CASES_PER_CLUSTER: usize = 20;

pub struct Oracle(pub LocalCluster);

/// The number of cases to try, and the generator to draw them from.
pub fn cases_and_dice() -> (usize, StdRng) {
    let number =
        |name, default| std::env::var(name).map_or(default, |text| text.parse::<usize>().unwrap());
    (number("FIT_CASES", 400), StdRng::seed_from_u64(number("FIT_SEED", 1) as u64))
}

/// The name of a verdict's variant.
pub fn kind_of(verdict: &FitResult) -> String {
    let name = verdict.as_ref().map_or_else(|why| format!("{why:?}"), |()| "Fits".to_owned());
    name.split([' ', '(']).next().unwrap().to_owned()
}

impl Oracle {
    pub async fn start() -> Self {
        let programs =
            Programs::find(&ProgramSource::default(), Wanted::CONTROL_PLANE).await.unwrap();
        Self(LocalCluster::start(&programs, &[], None, false).await.unwrap())
    }

    pub async fn create<K: Resource<DynamicType = ()> + DeserializeOwned>(
        &self,
        object: Value,
    ) -> K {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
        typed(
            self.0
                .access
                .kube
                .create(&Target::new::<K>(namespace, ""), object.clone())
                .await
                .unwrap(),
        )
    }

    /// Creates the volume, and waits until its controller has seen it. That controller marks a bound
    /// claim as lost if it sees the claim first, and the scheduler then refuses the claim's pods.
    pub async fn create_volume(&self, volume: Value) -> PersistentVolume {
        let volume: PersistentVolume = self.create(volume).await;
        let (kube, target) = (&self.0.access.kube, Target::of(&volume));
        let phase = async || kube.get::<PersistentVolume>(&target).await.unwrap()?.status?.phase;
        while phase().await.is_none_or(|it| it == "Pending") {
            tokio::time::sleep(Duration::from_millis(3)).await;
        }
        volume
    }

    pub async fn delete(&self, object: &impl Resource<DynamicType = ()>, grace: u32) {
        self.0
            .access
            .kube
            .delete(&Target::of(object), &DeleteParams::default().grace_period(grace))
            .await
            .unwrap();
    }

    pub async fn read(&self, pod: &Pod) -> Pod {
        self.0.access.kube.get(&Target::of(pod)).await.unwrap().unwrap()
    }

    /// Waits until the scheduler has seen every change and tried every pod.
    async fn settle(&self) {
        self.0.access.kube.freshness.catch_up().await;
        self.0.access.scheduler.settle().await.unwrap();
    }

    /// Creates the RuntimeClass, namespaces and volumes that all generated clusters share.
    async fn furnish(&self) -> ClusterContext {
        let overhead = json!({"podFixed": {"cpu": "750m"}});
        let class = json!({"metadata": {"name": generate::RUNTIME_CLASS}, "handler": "h", "overhead": overhead});
        self.create::<RuntimeClass>(class).await;
        let (mut namespaces, mut claims, mut volumes) = (HashMap::new(), Vec::new(), Vec::new());
        for namespace in generate::NAMESPACES {
            let applied = self
                .0
                .access
                .kube
                .apply("test", &Target::new::<Namespace>("", namespace), json!({}))
                .await;
            namespaces.insert(
                namespace.to_owned(),
                typed::<Namespace>(applied.unwrap()).labels().clone(),
            );
            for claim in ["unbound"].into_iter().chain(generate::CLAIMS) {
                let (volume, claim) = volume_and_claim(namespace, claim);
                volumes.push(Arc::new(self.create_volume(volume).await));
                claims.push(Arc::new(self.create::<PersistentVolumeClaim>(claim).await));
            }
        }

        // Once the scheduler places a pod that uses the last claim, it has seen all the claims.
        let last = claims.last().unwrap();
        let mut spec = json!({"containers": [{"name": "c", "image": "c"}], "tolerations": [{"operator": "Exists"}]});
        spec["volumes"] =
            json!([{"name": "v", "persistentVolumeClaim": {"claimName": last.name()}}]);
        let canary: Pod = self
            .create(json!({"metadata": {"name": "canary", "namespace": last.ns()}, "spec": spec}))
            .await;
        while self.read(&canary).await.node_name().is_none() {
            self.settle().await;
        }
        self.delete(&canary, 0).await;
        self.0
            .access
            .kube
            .delete(&Target::new::<Node>("", CONTROL_PLANE_NODE), &DeleteParams::default())
            .await
            .unwrap();
        // The ledger only tracks the scheduler's progress while some pod is pending.
        spec["nodeSelector"] = json!({"no-such": "node"});
        self.create::<Pod>(
            json!({"metadata": {"name": "waiting", "namespace": last.ns()}, "spec": spec}),
        )
        .await;
        ClusterContext {
            namespaces,
            storage: Storage::new(claims, volumes, Vec::new()),
            ..ClusterContext::default()
        }
    }

    async fn populate(
        &self,
        dice: &mut StdRng,
        simulation: &mut Simulation<'_>,
    ) -> (Vec<Node>, Vec<Pod>) {
        let (mut nodes, mut pods) = (Vec::<Node>::new(), Vec::new());
        for index in 0..dice.random_range(2..=5) {
            nodes.push(self.create(generate::node(dice, index)).await);
            simulation.add(SimulatedNode::new(
                Arc::new(NodeShape::of(&nodes[index])),
                Arc::default(),
                [],
            ));
        }
        for index in (0..dice.random_range(1..=7)).rev() {
            let (mut pod, node) = (
                generate::pod(dice, &format!("resident-{index}")),
                dice.random_range(0..nodes.len()),
            );
            pod["spec"]["nodeName"] = json!(nodes[node].name());
            let mut pod: Pod = self.create(pod).await;
            // The last pod is never made terminating: the ledger does not count updates, so the
            // creation of another pod must follow.
            if index > 0 && dice.random_ratio(1, 6) {
                self.delete(&pod, 600).await;
                pod = self.read(&pod).await;
            }
            simulation.force_place(&Arc::new(PodShape::of(&pod)), node);
            pods.push(pod);
        }
        (nodes, pods)
    }

    /// Creates the pod, lets the scheduler try it, and deletes it. Returns the pod as scheduled.
    async fn try_pod(&self, pod: Value) -> Pod {
        self.settle().await;
        let pod = self.create(pod).await;
        self.settle().await;
        let tried = self.read(&pod).await;
        self.delete(&pod, 0).await;
        tried
    }
}

fn volume_and_claim(namespace: &str, claim: &str) -> (Value, Value) {
    let (name, modes, size) =
        (format!("{namespace}-{claim}"), ["ReadWriteMany"], json!({"storage": "1Gi"}));
    let source = json!({"driver": "disk.example.com", "volumeHandle": name});
    let mut volume = json!({"metadata": {"name": name}, "spec": {"capacity": size, "accessModes": modes, "csi": source}});
    let mut bound = json!({
        "metadata": {"name": claim, "namespace": namespace, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"volumeName": name, "accessModes": modes, "resources": {"requests": size}},
    });
    let in_a =
        json!({"matchExpressions": [{"key": generate::ZONE, "operator": "In", "values": ["a"]}]});
    match claim {
        "by-affinity" => {
            volume["spec"]["nodeAffinity"] = json!({"required": {"nodeSelectorTerms": [in_a]}})
        }
        "by-label" => volume["metadata"]["labels"] = json!({generate::ZONE: "a__b"}),
        "by-beta-label" => {
            volume["metadata"]["labels"] = json!({"failure-domain.beta.kubernetes.io/zone": "b"})
        }
        "unbound" => {
            bound["metadata"]["annotations"] = json!({});
            bound["spec"]["volumeName"] = json!("no-such-volume");
        }
        _ => {}
    }
    (volume, bound)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it starts a control plane; ci/fit runs it"]
async fn our_verdicts_are_the_schedulers() {
    let ((cases, ref mut dice), oracle) = (cases_and_dice(), Oracle::start().await);
    let context = oracle.furnish().await;

    let (mut kinds, mut disagreements) = (BTreeMap::<String, usize>::new(), Vec::new());
    for _ in 0..cases.div_ceil(CASES_PER_CLUSTER) {
        let mut simulation = Simulation::new(&context);
        let (nodes, residents) = oracle.populate(dice, &mut simulation).await;
        for case in 0..CASES_PER_CLUSTER {
            let (mut pod, node) =
                (generate::pod(dice, &format!("case-{case}")), dice.random_range(0..nodes.len()));
            pod["spec"]["containers"][0]["resources"]["limits"][generate::pin(node)] = json!("1");
            let pod = oracle.try_pod(pod).await;
            let ours = simulation.check_fit(&Arc::new(PodShape::of(&pod)), node);
            assert_ne!(
                pod.node_name().is_some(),
                pod.is_unschedulable(),
                "no verdict: {}",
                json!(pod)
            );
            if ours.is_ok() == pod.is_unschedulable() {
                let case =
                    json!({"pod": pod, "node": node, "nodes": nodes, "residents": residents});
                disagreements.push(format!("we say {ours:?} of {case}"));
            }
            *kinds.entry(kind_of(&ours)).or_default() += 1;
        }
        for pod in &residents {
            oracle.delete(pod, 0).await;
        }
        for node in &nodes {
            oracle.delete(node, 0).await;
        }
    }
    oracle.0.stop().await;
    println!("{} disagreements; our verdicts: {kinds:?}", disagreements.len());
    assert!(disagreements.is_empty(), "{}", disagreements[0]);
    // The 15 kinds are a fit and every `FilterFailure` that needs no driver.
    assert_eq!(kinds.len(), 15, "the cases miss a kind of verdict");
}
