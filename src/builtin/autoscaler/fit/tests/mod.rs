mod equipment;
mod generate;
mod scheduler;

use std::{convert::identity, sync::Arc};

use proptest::prelude::*;
use rand::{SeedableRng, rngs::StdRng};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::k8s::quantity::Amount;

fn typed<K: DeserializeOwned>(object: Value) -> K {
    serde_json::from_value(object).unwrap()
}

/// The context that has these objects of storage and devices, each of which names its `kind`.
pub fn context(objects: &[Value]) -> ClusterContext {
    fn all<K: DeserializeOwned, T>(
        objects: &[Value],
        kind: &str,
        digest: fn(K) -> T,
    ) -> Vec<Arc<T>> {
        let own = objects.iter().filter(|object| object["kind"] == kind);
        own.map(|object| Arc::new(digest(typed(object.clone())))).collect()
    }
    let csi_nodes = all(objects, "CSINode", |node| (attach_limits(&node), node.metadata.name));
    ClusterContext {
        namespaces: HashMap::new(),
        storage: Storage::new(
            all(objects, "PersistentVolumeClaim", identity),
            all(objects, "PersistentVolume", identity),
            all(objects, "StorageClass", identity),
        ),
        attach_limits: csi_nodes.iter().map(|it| (it.1.clone().unwrap(), it.0.clone())).collect(),
        devices: Devices::new(
            all(objects, "DeviceClass", ClassInfo::new),
            all(objects, "ResourceClaim", ClaimInfo::new),
            &all(objects, "ResourceSlice", SliceInfo::new),
        ),
    }
}

fn shape(pod: Value) -> Arc<PodShape> {
    Arc::new(PodShape::of(&typed(pod)))
}

fn simulated(node: Value) -> SimulatedNode {
    SimulatedNode::new(Arc::new(NodeShape::of(&typed(node))), Arc::default(), [])
}

fn cpu(amount: &str) -> Value {
    json!({"name": "c", "resources": {"requests": {"cpu": amount}}})
}

fn in_zone(zone: &str) -> SimulatedNode {
    let labels = json!({"topology.kubernetes.io/zone": zone});
    simulated(
        json!({"metadata": {"labels": labels}, "status": {"allocatable": {"cpu": "4", "pods": "2"}}}),
    )
}

#[test]
fn an_init_container_counts_beside_earlier_sidecars_only() {
    let mut sidecar = cpu("1");
    sidecar["restartPolicy"] = json!("Always");
    let needs = |init| {
        shape(json!({"spec": {"initContainers": init, "containers": [cpu("1")]}}))
            .requests
            .get("cpu")
    };
    assert_eq!(needs(json!([sidecar, cpu("3")])), Amount::whole(4));
    assert_eq!(needs(json!([cpu("3"), sidecar])), Amount::whole(3));
    assert_eq!(needs(json!([sidecar])), Amount::whole(2));
}

#[test]
fn a_node_fills_to_exactly_its_allocatable() {
    let context = ClusterContext::default();
    let mut simulation = Simulation::new(&context);
    let (node, asking) =
        (simulation.add(in_zone("a")), |n| shape(json!({"spec": {"containers": [cpu(n)]}})));
    assert_eq!(simulation.place(&asking("3"), 0), Some(node));
    assert_eq!(
        simulation.check_fit(&asking("1001m"), node).unwrap_err().to_string(),
        "Insufficient cpu"
    );
    assert_eq!(simulation.place(&asking("1"), 0), Some(node));
    assert_eq!(simulation.check_fit(&asking("0"), node).unwrap_err().to_string(), "Too many pods");
}

#[test]
fn a_claim_that_waits_for_its_pod_reaches_where_a_volume_is_or_can_be_made() {
    let zones = |provisioner: &str, spare_size: &str| {
        let only = |zone| json!([{"key": "topology.kubernetes.io/zone", "operator": "In", "values": [zone]}]);
        let class = json!({
            "metadata": {"name": "late"}, "provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer",
            "allowedTopologies": [{"matchLabelExpressions": only("a")}],
        });
        let spare = json!({"spec": {
            "storageClassName": "late", "capacity": {"storage": spare_size},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": only("b")}]}},
        }});
        let wish =
            json!({"storageClassName": "late", "resources": {"requests": {"storage": "2Gi"}}});
        let claim = json!({"metadata": {"name": "data"}, "spec": wish});
        let storage = Storage::new(
            vec![Arc::new(typed(claim))],
            vec![Arc::new(typed(spare))],
            vec![Arc::new(typed(class))],
        );
        let context = ClusterContext { storage, ..ClusterContext::default() };
        let volume = json!({"name": "v", "persistentVolumeClaim": {"claimName": "data"}});
        let (mut simulation, pod) = (
            Simulation::new(&context),
            shape(json!({"spec": {"containers": [], "volumes": [volume]}})),
        );
        ["a", "b", "c"].map(|zone| {
            let node = simulation.add(in_zone(zone));
            simulation.check_fit(&pod, node).is_ok()
        })
    };
    assert_eq!(zones("disk.example.com", "2Gi"), [true, true, false]);
    assert_eq!(zones("disk.example.com", "1Gi"), [true, false, false]);
    assert_eq!(zones("kubernetes.io/no-provisioner", "2Gi"), [false, true, false]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// The comparison with the real scheduler only uses fresh simulations. This test shows that one
    /// with caches and undone changes gives the same answers.
    #[test]
    fn a_simulation_with_a_history_judges_as_a_fresh_one(seed: u64) {
        let (dice, context) = (&mut StdRng::seed_from_u64(seed), ClusterContext::default());
        let shapes: Vec<_> = (0..3).map(|_| shape(generate::pod(dice, "p"))).collect();
        let (mut simulation, mut removed) = (Simulation::new(&context), Vec::new());
        for step in 0..30 {
            let (pod, end) = (&shapes[step / 5 % 3], simulation.next_id());
            let node = simulated(generate::node(dice, end));
            match generate::pick(dice, &[0, 0, 1, 2, 3, 3, 3, 3]) {
                0 => _ = simulation.add(node),
                1 if end > 0 => {
                    removed.push(step % end);
                    simulation.remove(step % end);
                }
                2 => simulation.dry_run(|simulation| {
                    let id = simulation.add(node);
                    simulation.force_place(pod, id);
                    simulation.drain(0);
                    simulation.place(&shapes[0], 0);
                }),
                _ => {
                    let present: Vec<_> = (0..end).filter(|id| !removed.contains(id)).collect();
                    let mut fresh = Simulation::new(&context);
                    present.iter().for_each(|id| _ = fresh.add(simulation.node(*id).clone()));
                    let fitting = present.iter().enumerate().filter(|(own, _)| fresh.check_fit(pod, *own).is_ok());
                    let fitting: Vec<_> = fitting.map(|(_, id)| *id).collect();
                    let placed = simulation.place(pod, 0);
                    prop_assert!(placed.map_or(fitting.is_empty(), |id| fitting.contains(&id)), "{placed:?} {fitting:?}");
                }
            }
        }
    }
}
