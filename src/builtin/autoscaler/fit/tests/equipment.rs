//! Compares the simulation's verdicts on volumes and devices with those of the real kube-scheduler.
//!
//! Each case is a pod that is pinned to one of a pair of nodes. A pod that fits stays, so that the
//! later cases of its pair meet its volumes and its allocated devices.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use k8s_openapi::api::{
    core::v1::{Namespace, Node, PersistentVolumeClaim, Pod},
    resource::v1::{DeviceClass, ResourceClaim, ResourceSlice},
    storage::v1::{CSINode, StorageClass},
};
use kube::Resource;
use rand::{RngExt, rngs::StdRng};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    super::*,
    context,
    generate::{maybe, maybe_one, one_or_two, pick, without_nulls},
    scheduler::{Oracle, cases_and_dice, kind_of},
};
use crate::k8s::{client::Target, object::Object, pod::PodExt};

const CASES_PER_PAIR: usize = 20;
const DISKS: [&str; 2] = ["disk.example.com", "tape.example.com"];
const GPUS: [&str; 2] = ["gpu.example.com", "nic.example.com"];
/// The bound claims of each pair. The first is `ReadWriteOncePod`.
const BOUND_CLAIMS: usize = 6;
const SELECTORS: [&str; 10] = [
    "device.attributes['example.com'].numa == 0",
    "device.attributes['example.com'].numa > 0 || device.driver.startsWith('nic')",
    "device.attributes[device.driver].model in ['a', 'b']",
    "has(device.attributes['gpu.example.com'].model)",
    "'gpu.example.com' in device.attributes && device.attributes['gpu.example.com'].model != 'a'",
    "device.capacity['example.com'].memory.compareTo(quantity('16Gi')) >= 0",
    "device.attributes['example.com'].firmware.isLessThan(semver('1.10.0'))",
    "cel.bind(own, device.attributes['example.com'], own.firmware.minor() == 10 && !own.isSlow)",
    "device.attributes[device.driver].model.upperAscii().matches('^[BC]$')",
    "device.attributes['example.com'].absent == 1",
];

fn slice(dice: &mut StdRng, node: &str, driver: &str) -> Value {
    let count = dice.random_range(1..=6);
    let device = |index| {
        let attributes = json!({
            "model": {"string": pick(dice, &["a", "b", "c"])},
            "example.com/numa": {"int": pick(dice, &[0, 1])},
            "example.com/isSlow": {"bool": dice.random::<bool>()},
            "example.com/firmware": {"version": pick(dice, &["1.9.0", "1.10.0-rc.1", "1.10.0"])},
        });
        let capacity =
            json!({"example.com/memory": {"value": pick(dice, &["16G", "16Gi", "80Gi"])}});
        json!({"name": format!("d{index}"), "attributes": attributes, "capacity": capacity})
    };
    let devices: Vec<_> = (0..count).map(device).collect();
    json!({"metadata": {"name": format!("{node}-{driver}")}, "spec": {
        "driver": driver, "nodeName": node, "devices": devices,
        "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
    }})
}

fn device_claim(dice: &mut StdRng) -> Value {
    let exact = |dice: &mut StdRng, index| {
        let count = pick(dice, &[None, Some(1), Some(1), Some(1), Some(1), Some(2), Some(3)]);
        json!({
            "name": format!("s{index}"),
            "deviceClassName": pick(dice, &[GPUS[0], GPUS[1], "any"]),
            "allocationMode": if count.is_some() { "ExactCount" } else { "All" },
            "count": count,
            "selectors": maybe(dice, 50, |dice| json!([{"cel": {"expression": pick(dice, &SELECTORS)}}])),
        })
    };
    let request = |dice: &mut StdRng, index| {
        let mut only = exact(dice, 0);
        only["name"] = Value::Null;
        match dice.random_ratio(1, 4) {
            true => {
                json!({"name": format!("r{index}"), "firstAvailable": [exact(dice, 0), exact(dice, 1)]})
            }
            false => json!({"name": format!("r{index}"), "exactly": only}),
        }
    };
    let constraint = |dice: &mut StdRng| json!([{"matchAttribute": "example.com/numa", "requests": maybe(dice, 30, |_| json!(["r0"]))}]);
    without_nulls(
        json!({"requests": one_or_two(dice, request), "constraints": maybe(dice, 25, constraint)}),
    )
}

/// The pod of a case. It uses either volumes or devices, because the scheduler writes no allocation
/// while it waits for a volume.
fn pod(dice: &mut StdRng, pair: &str, case: usize, node: &str) -> Value {
    let mut spec =
        json!({"containers": [{"name": "c", "image": "c"}], "nodeSelector": {"name": node}});
    if dice.random_ratio(2, 5) {
        spec["volumes"] = one_or_two(dice, |dice, index| {
            let bound = format!("bound-{}", dice.random_range(0..BOUND_CLAIMS));
            let name = if dice.random_ratio(1, 5) { format!("late-{case}") } else { bound };
            json!({"name": format!("v{index}"), "persistentVolumeClaim": {"claimName": name}})
        });
        // The scheduler conflicts with itself over a waiting claim that a pod names twice.
        let volumes = spec["volumes"].as_array_mut().unwrap();
        volumes.dedup_by_key(|volume| volume["persistentVolumeClaim"].clone());
    } else {
        spec["resourceClaims"] = one_or_two(dice, |dice, index| {
            let claim = if index == 0 { case } else { dice.random_range(0..case.max(1)) };
            json!({"name": format!("c{index}"), "resourceClaimName": format!("claim-{claim}")})
        });
        // The scheduler allocates a claim twice if a pod names it twice, and then fails to bind the pod.
        let claims = spec["resourceClaims"].as_array_mut().unwrap();
        claims.dedup_by_key(|claim| claim["resourceClaimName"].clone());
    }
    json!({"metadata": {"name": format!("case-{case}"), "namespace": pair}, "spec": spec})
}

/// Two nodes, and the objects that their cases use, in a namespace of their own.
struct Pair {
    name: String,
    nodes: Vec<Node>,
    objects: Vec<Value>,
}

impl Oracle {
    async fn make<K>(&self, object: Value) -> Value
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + Serialize,
    {
        json!(self.create::<K>(object).await)
    }

    async fn make_classes(&self) -> Vec<Value> {
        let mut classes =
            vec![self.make::<DeviceClass>(json!({"metadata": {"name": "any"}, "spec": {}})).await];
        for (gpu, disk) in GPUS.into_iter().zip(DISKS) {
            let selectors = json!([{"cel": {"expression": format!("device.driver == '{gpu}'")}}]);
            let class = json!({"metadata": {"name": gpu}, "spec": {"selectors": selectors}});
            classes.push(self.make::<DeviceClass>(class).await);
            let class = json!({"metadata": {"name": disk}, "provisioner": disk, "volumeBindingMode": "WaitForFirstConsumer"});
            classes.push(self.make::<StorageClass>(class).await);
        }
        classes
    }

    async fn make_pair(&self, dice: &mut StdRng, name: String) -> Pair {
        self.create::<Namespace>(json!({"metadata": {"name": name}})).await;
        let (mut nodes, mut objects, size) = (Vec::new(), Vec::new(), json!({"storage": "1Gi"}));
        let modes = |index| [if index == 0 { "ReadWriteOncePod" } else { "ReadWriteMany" }];
        for index in 0..BOUND_CLAIMS {
            // The last two volumes are one disk.
            let disk = index.min(BOUND_CLAIMS - 2);
            let source =
                json!({"driver": DISKS[disk % 2], "volumeHandle": format!("{name}-{disk}")});
            let spec = json!({"capacity": size, "accessModes": modes(index), "csi": source});
            let volume = json!({"metadata": {"name": format!("{name}-{index}")}, "spec": spec});
            objects.push(json!(self.create_volume(volume).await));
        }
        for node in ["a", "b"].map(|end| format!("{name}-{end}")) {
            let status = json!({"capacity": {"pods": "110"}, "allocatable": {"pods": "110"}});
            let metadata = json!({"name": node, "labels": {"name": node}});
            nodes.push(self.create(json!({"metadata": metadata, "status": status})).await);
            let drivers = DISKS.map(|name| {
                let limit = maybe(dice, 85, |dice| json!({"count": pick(dice, &[0, 1, 1, 2, 2])}));
                without_nulls(json!({"name": name, "nodeID": node, "allocatable": limit}))
            });
            objects.push(
                self.make::<CSINode>(json!({"metadata": metadata, "spec": {"drivers": drivers}}))
                    .await,
            );
            for driver in
                [json!(GPUS[0]), maybe_one(dice, 70, &GPUS[1..])].iter().filter_map(Value::as_str)
            {
                objects.push(self.make::<ResourceSlice>(slice(dice, &node, driver)).await);
            }
        }
        let named = |kind, index| json!({"name": format!("{kind}-{index}"), "namespace": name});
        for index in 0..BOUND_CLAIMS {
            let spec = json!({"volumeName": format!("{name}-{index}"), "accessModes": modes(index), "resources": {"requests": size}});
            let mut claim = json!({"metadata": named("bound", index), "spec": spec});
            claim["metadata"]["annotations"] = json!({"pv.kubernetes.io/bind-completed": "yes"});
            objects.push(self.make::<PersistentVolumeClaim>(claim).await);
        }
        for case in 0..CASES_PER_PAIR {
            let spec = json!({"storageClassName": pick(dice, &DISKS), "accessModes": modes(1), "resources": {"requests": size}});
            objects.push(
                self.make::<PersistentVolumeClaim>(
                    json!({"metadata": named("late", case), "spec": spec}),
                )
                .await,
            );
            let spec = json!({"devices": device_claim(dice)});
            self.create::<ResourceClaim>(json!({"metadata": named("claim", case), "spec": spec}))
                .await;
        }
        Pair { name, nodes, objects }
    }

    /// The pair's ResourceClaims, with the allocations that the scheduler has made.
    async fn device_claims(&self, pair: &Pair) -> Vec<Value> {
        let path = format!("/apis/resource.k8s.io/v1/namespaces/{}/resourceclaims", pair.name);
        let list: k8s_openapi::List<ResourceClaim> =
            self.0.access.kube.get_path(&path).await.unwrap();
        list.items.iter().map(|claim| json!(claim)).collect()
    }

    /// Whether the scheduler takes the pod. It binds no pod whose volume nobody provisions, so
    /// there its choice of a node for the claim is the verdict.
    async fn takes(&self, pod: &Pod) -> bool {
        let claim =
            Target::new::<PersistentVolumeClaim>(pod.ns(), &pod.name().replace("case", "late"));
        loop {
            let claim: PersistentVolumeClaim =
                self.0.access.kube.get(&claim).await.unwrap().unwrap();
            if claim.annotation("volume.kubernetes.io/selected-node").is_some() {
                return true;
            }
            if let Some(condition) = self.read(pod).await.condition("PodScheduled") {
                return condition.status == "True";
            }
            tokio::time::sleep(Duration::from_millis(3)).await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it starts a control plane; ci/fit runs it"]
async fn our_verdicts_are_the_schedulers_on_volumes_and_devices() {
    let ((cases, ref mut dice), oracle) = (cases_and_dice(), Oracle::start().await);
    let (classes, mut pairs) = (oracle.make_classes().await, Vec::new());
    // The scheduler does not tell what it has seen of these kinds, so all are made before any case.
    // The last pair has no cases, and only puts some dozens of writes after the one before it.
    for index in 0..=cases.div_ceil(CASES_PER_PAIR) {
        pairs.push(oracle.make_pair(dice, format!("pair-{index}")).await);
    }
    pairs.pop();

    let (mut kinds, mut disagreements) = (BTreeMap::<String, usize>::new(), Vec::new());
    for pair in pairs {
        let mut residents = [Vec::new(), Vec::new()];
        for case in 0..CASES_PER_PAIR {
            let claims = oracle.device_claims(&pair).await;
            let context = context(&[&classes[..], &pair.objects, &claims].concat());
            let mut simulation = Simulation::new(&context);
            for (node, pods) in pair.nodes.iter().zip(residents.clone()) {
                let equipment = Arc::new(context.equipment(node.name()));
                simulation.add(SimulatedNode::new(Arc::new(NodeShape::of(node)), equipment, pods));
            }
            let node = dice.random_range(0..2);
            let pod: Pod =
                oracle.create(pod(dice, &pair.name, case, pair.nodes[node].name())).await;
            let shape = Arc::new(PodShape::of(&pod));
            let (ours, is_taken) = (simulation.check_fit(&shape, node), oracle.takes(&pod).await);
            if ours.is_ok() != is_taken {
                let case = json!({"pod": oracle.read(&pod).await, "objects": pair.objects, "claims": claims, "residents": format!("{residents:?}")});
                disagreements.push(format!("we say {ours:?} of {case}"));
            }
            match is_taken {
                true => residents[node].push(shape),
                false => oracle.delete(&pod, 0).await,
            }
            *kinds.entry(kind_of(&ours)).or_default() += 1;
        }
    }
    oracle.0.stop().await;
    println!("{} disagreements; our verdicts: {kinds:?}", disagreements.len());
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    let all = ["ClaimInUse", "DevicesElsewhere", "Fits", "NoDevices", "Undecided", "VolumeCount"];
    assert!(kinds.keys().eq(all), "the cases miss a kind of verdict");
}
