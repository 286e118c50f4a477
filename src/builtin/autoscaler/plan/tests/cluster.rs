//! An in-memory cluster for the planner's tests, which changes only when a test changes it.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};

use super::super::*;
use crate::{
    builtin::autoscaler::{
        digest::{BudgetInfo, DaemonSetInfo, NodeInfo},
        fit::{NodeShape, ShapeInterner, tests::context},
        group::{Instance, InstanceState},
        workload::WorkloadInfo,
    },
    k8s::{names::taint::DELETION_CANDIDATE, object::Object},
    time::{Clock, Pace},
};

pub struct Cluster {
    pub planner: Planner,
    pub groups: Vec<Group>,
    pub nodes: Vec<Value>,
    pub pods: Vec<Value>,
    /// The DaemonSets and workloads, and the objects of storage and devices, each with its `kind`.
    pub objects: Vec<Value>,
    budgets: Vec<Arc<BudgetInfo>>,
    pods_made: usize,
}

fn typed<'a, K: Deserialize<'a>>(object: &'a Value) -> K {
    K::deserialize(object).unwrap()
}

fn workload(object: &Value) -> Option<WorkloadInfo> {
    Some(match object["kind"].as_str()? {
        "ReplicaSet" => WorkloadInfo::of_replica_set(typed(object)),
        "ReplicationController" => WorkloadInfo::of_replication_controller(typed(object)),
        "StatefulSet" => WorkloadInfo::of_stateful_set(typed(object)),
        "Job" => WorkloadInfo::of_job(typed(object)),
        _ => return None,
    })
}

impl Cluster {
    pub fn new(args: &[impl AsRef<str>]) -> Self {
        let log = Log::new(&Clock::new(Pace::Stepped), drop);
        let planner = Planner::new(Settings::from_args(args).unwrap(), Faults::default(), log);
        Self {
            planner,
            groups: vec![],
            nodes: vec![],
            pods: vec![],
            objects: vec![],
            budgets: vec![],
            pods_made: 0,
        }
    }

    pub fn restart(&mut self) {
        self.planner = Planner::new(
            self.planner.settings.clone(),
            Faults::default(),
            self.planner.log.clone(),
        );
    }

    /// Adds an empty group.
    pub fn group(&mut self, id: &str, max: u32, cpu: u32, memory: &str) {
        let capacity = json!({"cpu": cpu.to_string(), "memory": memory, "pods": "110"});
        let node = json!({"status": {"capacity": capacity, "allocatable": capacity}});
        let advertised = Some(NodeShape::of(&typed(&node)));
        self.groups.push(Group { id: id.into(), max, advertised, ..Group::default() });
    }

    /// Adds an instance, with a node if its readiness is given.
    pub fn instance(&mut self, group: usize, name: &str, ready: Option<bool>) {
        let group = &mut self.groups[group];
        group.instances.push(Instance::new(name.into(), Some(name.into()), InstanceState::Live));
        group.target = group.target.max(group.instances.len() as u32);
        let capacity = group.advertised.as_ref().unwrap().capacity.to_api();
        self.nodes.extend(ready.map(|ready| {
            let condition = json!({"type": "Ready", "status": if ready { "True" } else { "False" }});
            json!({
                "metadata": {"name": name, "uid": format!("node-{name}"), "labels": {"kubernetes.io/hostname": name}},
                "spec": {"providerID": name},
                "status": {"capacity": capacity, "allocatable": capacity, "conditions": [condition]},
            })
        }));
    }

    /// Adds a replica of the app "web", which is pending if `node` is `None`.
    pub fn pod(&mut self, millicores: u32, node: Option<&str>) -> &mut Value {
        let name = format!("pod-{}", self.pods_made);
        self.pods_made += 1;
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "r", "uid": "r", "controller": true});
        let container =
            json!({"name": "c", "resources": {"requests": {"cpu": format!("{millicores}m")}}});
        self.pods.push_mut(json!({
            "metadata": {"name": name, "uid": name, "labels": {"app": "web"}, "ownerReferences": [owner]},
            "spec": {"nodeName": node, "containers": [container]},
            "status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]},
        }))
    }

    pub fn budget(&mut self, app: &str, allowed: i32) {
        let status = json!({"disruptionsAllowed": allowed, "currentHealthy": 0, "desiredHealthy": 0, "expectedPods": 0});
        let budget = json!({"spec": {"selector": {"matchLabels": {"app": app}}}, "status": status});
        self.budgets.push(Arc::new(BudgetInfo::new(typed(&budget))));
    }

    /// The nodes and pods in the form in which the watches would hold them.
    pub fn digest(&self) -> (Vec<Arc<NodeInfo>>, Vec<Arc<PodInfo>>) {
        let mut shapes = ShapeInterner::default();
        let nodes = self.nodes.iter().map(|node| Arc::new(NodeInfo::new(typed(node))));
        let pods = self.pods.iter().map(|pod| Arc::new(PodInfo::new(typed(pod), &mut shapes)));
        (nodes.collect(), pods.collect())
    }

    pub fn plan(&mut self, second: u64) -> Plan {
        let (nodes, pods) = self.digest();
        let sets = self.objects.iter().filter(|object| object["kind"] == "DaemonSet");
        let workloads = self.objects.iter().filter_map(workload);
        let snapshot = Snapshot {
            workloads: workloads.map(|it| (it.id().to_owned(), Arc::new(it))).collect(),
            daemon_sets: sets.map(|set| Arc::new(DaemonSetInfo::new(typed(set)))).collect(),
            budgets: self.budgets.clone(),
            ..Snapshot::new(self.groups.clone(), &nodes, pods, context(&self.objects))
        };
        self.planner.plan(&snapshot, Duration::from_secs(second))
    }

    /// Plans at `second`, and applies every action but the evictions. Returns a short description
    /// of each action other than events.
    pub fn at(&mut self, second: u64) -> Vec<String> {
        self.plan(second).actions.iter().filter_map(|action| self.perform(action)).collect()
    }

    /// Runs two loops and returns the actions of the second. The first must do nothing, since the
    /// planner waits one loop for new pods.
    pub fn decide(&mut self) -> Vec<String> {
        assert_eq!(self.at(0), [""; 0]);
        self.at(10)
    }

    pub fn find(&mut self, group: &str) -> &mut Group {
        self.groups.iter_mut().find(|own| own.id == group).unwrap()
    }

    pub fn perform(&mut self, action: &Action) -> Option<String> {
        Some(match action {
            Action::Grow(Growth { group, to, .. }) => {
                self.find(group).target = *to;
                format!("grow {group} to {to}")
            }
            Action::LowerTarget { group, to } => {
                self.find(group).target = *to;
                format!("lower {group} to {to}")
            }
            Action::Remove { group, instances } => {
                let ids: Vec<_> = instances.iter().map(|(id, _)| id.as_str()).collect();
                self.find(group).instances.retain(|instance| !ids.contains(&instance.id.as_str()));
                self.find(group).target -= ids.len() as u32;
                self.nodes.retain(|node| ids.iter().all(|id| node["metadata"]["name"] != *id));
                format!("remove {}", ids.join(" "))
            }
            Action::Mark(node, mark) => {
                let (word, taints) = match mark {
                    Mark::None => ("None", json!([])),
                    Mark::Unneeded => (
                        "Unneeded",
                        json!([{"key": DELETION_CANDIDATE, "effect": "PreferNoSchedule"}]),
                    ),
                    Mark::Leaving { .. } => {
                        ("Leaving", json!([{"key": TO_BE_DELETED, "effect": "NoSchedule"}]))
                    }
                };
                let own = self.nodes.iter_mut().find(|own| own["metadata"]["name"] == node.name());
                own.unwrap()["spec"]["taints"] = taints;
                format!("mark {} {word}", node.name())
            }
            Action::Keep { instance, .. } => format!("keep {instance}"),
            Action::Evict(pod) => format!("evict {}", pod.name()),
            Action::Announce(..) => return None,
        })
    }
}
