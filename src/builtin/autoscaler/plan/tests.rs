use std::{sync::Arc, time::Duration};

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::{
    api::{object::Object, quantity::Amount},
    builtin::{
        Fault,
        autoscaler::snapshot::{Instance, InstanceState},
    },
    clock::{Clock, Pace},
};

/// A cluster in which nothing happens unless a test makes it.
struct Bench {
    planner: Planner,
    groups: Vec<Group>,
    nodes: Vec<Arc<Node>>,
    pods: Vec<Arc<Pod>>,
}

impl Bench {
    fn new(args: &[&str]) -> Self {
        let log = Log::new(&Clock::new(Pace::Stepped), drop);
        let planner = Planner::new(Settings::from_args(args).unwrap(), Faults::default(), log);
        Self { planner, groups: vec![], nodes: vec![], pods: vec![] }
    }

    /// An empty group of 4-CPU nodes.
    fn group(&mut self, id: &str, max: u32, memory: &str) -> &mut Group {
        let capacity: crate::api::quantity::Resources = [
            ("cpu", Amount::whole(4)),
            ("memory", memory.parse().unwrap()),
            ("pods", Amount::whole(110)),
        ]
        .into_iter()
        .collect();
        let advertised =
            Some(Machinery { allocatable: capacity.clone(), capacity, ..Machinery::default() });
        self.groups.push(Group {
            id: id.into(),
            min: 0,
            max,
            target: 0,
            instances: vec![],
            advertised,
        });
        self.groups.last_mut().unwrap()
    }

    /// Adds an instance to the first group, with a node if `ready` is given.
    fn instance(&mut self, name: &str, ready: Option<&str>) {
        let group = &mut self.groups[0];
        group.instances.push(Instance {
            id: name.into(),
            node: ready.map(|_| name.into()),
            state: InstanceState::Live,
        });
        group.target = group.instances.len() as u32;
        let capacity = json!({"cpu": "4", "memory": "16Gi", "pods": "110"});
        let status = json!({"capacity": capacity, "allocatable": capacity, "conditions": [{"type": "Ready", "status": ready}]});
        let node =
            json!({"metadata": {"name": name, "uid": format!("node-{name}")}, "status": status});
        self.nodes.extend(ready.map(|_| Arc::new(serde_json::from_value(node).unwrap())));
    }

    fn pod(&mut self, millicores: u32, node: Option<&str>) {
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "r", "uid": "r"});
        let pod = json!({
            "metadata": {"uid": self.pods.len().to_string(), "ownerReferences": [owner]},
            "spec": {"nodeName": node, "containers": [{"name": "c", "resources": {"requests": {"cpu": format!("{millicores}m")}}}]},
            "status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]},
        });
        self.pods.push(Arc::new(serde_json::from_value(pod).unwrap()));
    }

    fn plan(&mut self, second: u64) -> Vec<Action> {
        let snapshot = Snapshot::new(self.groups.clone(), &self.nodes, &self.pods, vec![]);
        self.planner.plan(&snapshot, Duration::from_secs(second)).actions
    }

    /// The plan in words, without its events.
    fn at(&mut self, second: u64) -> Vec<String> {
        let words = |action| match action {
            Action::Grow { group, to, .. } => Some(format!("grow {group} to {to}")),
            Action::LowerTarget { group, to } => Some(format!("lower {group} to {to}")),
            Action::Remove { instances, .. } => Some(format!("remove {}", instances.join(" "))),
            Action::SetDeletionTaint { node, present } => {
                Some(format!("taint {} {present}", node.name()))
            }
            Action::Evict(_) | Action::Announce(..) => None,
        };
        self.plan(second).into_iter().filter_map(words).collect()
    }

    /// What it does about pods that it has seen once before.
    fn decide(&mut self) -> Vec<String> {
        assert_eq!(self.at(0), NOTHING);
        self.at(10)
    }
}

const NOTHING: [&str; 0] = [];

#[test]
fn large_pods_are_packed_first() {
    let mut bench = Bench::new(&[]);
    bench.group("a", 9, "16Gi");
    [1000, 1000, 3000, 3000].into_iter().for_each(|cpu| bench.pod(cpu, None));
    assert_eq!(bench.decide(), ["grow a to 2"]);
}

#[test]
fn a_lost_instance_is_removed_on_time_and_the_pause_doubles() {
    let mut bench = Bench::new(&[]);
    bench.group("a", 9, "16Gi");
    bench.pod(3000, None);
    assert_eq!(bench.decide(), ["grow a to 1"]);
    let mut asked = 10;
    for pause in [300, 600, 1200, 1800, 1800] {
        bench.instance("slow", None);
        assert_eq!([bench.at(asked), bench.at(asked + 899)], [NOTHING, NOTHING]);
        assert_eq!(bench.at(asked + 900), ["remove slow"]);
        (bench.groups[0].instances, bench.groups[0].target) = (vec![], 0);
        asked += 900 + pause;
        assert_eq!([bench.at(asked - 2), bench.at(asked - 1)], [NOTHING, NOTHING]);
        assert_eq!(bench.at(asked), ["grow a to 1"]);
    }
}

#[test]
fn a_lost_instance_stays_at_the_minimum_size() {
    let mut bench = Bench::new(&[]);
    bench.group("a", 9, "16Gi").min = 1;
    bench.instance("slow", None);
    assert_eq!([bench.at(0), bench.at(2000)], [NOTHING, NOTHING]);
}

#[test]
fn a_target_that_brings_no_instance_is_lowered() {
    let mut bench = Bench::new(&[]);
    bench.group("a", 9, "16Gi").target = 2;
    assert_eq!([bench.at(0), bench.at(899)], [NOTHING, NOTHING]);
    assert_eq!(bench.at(900), ["lower a to 0"]);
}

#[test]
fn pods_wait_for_a_starting_node_but_not_for_a_broken_one() {
    let with_broken_node = |faults| {
        let mut bench = Bench::new(&[]);
        bench.planner.faults = Faults(faults);
        bench.group("a", 9, "16Gi");
        bench.instance("broken", Some("False"));
        bench.pod(3000, None);
        (bench.decide(), bench)
    };
    assert_eq!(with_broken_node(vec![Fault::UnreadyNodesCountAsUpcoming]).0, NOTHING);
    let (decision, mut bench) = with_broken_node(vec![]);
    assert_eq!(decision, ["grow a to 2"]);
    bench.instance("starting", Some("False"));
    assert_eq!([bench.at(20), bench.at(30)], [NOTHING, NOTHING]);
}

#[test]
fn memory_may_differ_by_one_and_a_half_percent() {
    for (memory, expected) in
        [("9850Mi", vec!["grow a to 1", "grow b to 1"]), ("9849Mi", vec!["grow a to 2"])]
    {
        let mut bench = Bench::new(&["--balance-similar-node-groups"]);
        bench.group("a", 9, "10000Mi");
        bench.group("b", 9, memory);
        (0..2).for_each(|_| bench.pod(3000, None));
        assert_eq!(bench.decide(), expected, "{memory}");
    }
}

#[test]
fn of_two_half_empty_nodes_only_one_goes_and_not_early() {
    let mut bench = Bench::new(&[]);
    bench.group("a", 9, "16Gi");
    for name in ["x", "y"] {
        bench.instance(name, Some("True"));
        bench.pod(1900, Some(name));
    }
    assert_eq!([bench.at(0), bench.at(599)], [NOTHING, NOTHING]);
    assert_eq!(bench.at(600), ["taint x true"]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_plan_keeps_every_limit_and_is_even(
        maxima in prop::collection::vec(0..6u32, 1..4),
        total in 0..10u32,
        pods in 0..15u32,
    ) {
        let mut bench = Bench::new(&["--balance-similar-node-groups", &format!("--max-nodes-total={total}")]);
        maxima.iter().enumerate().for_each(|(index, max)| _ = bench.group(&index.to_string(), *max, "16Gi"));
        (0..pods).for_each(|_| bench.pod(3000, None));
        bench.plan(0);
        let mut sizes = vec![0; maxima.len()];
        for action in bench.plan(10) {
            if let Action::Grow { group, to, .. } = action {
                sizes[group.parse::<usize>().unwrap()] = to;
            }
        }
        let room = maxima.iter().sum::<u32>().min(if total == 0 { u32::MAX } else { total });
        prop_assert_eq!(sizes.iter().sum::<u32>(), pods.min(room));
        let largest = *sizes.iter().max().unwrap();
        for (size, max) in sizes.iter().zip(&maxima) {
            prop_assert!(size == max || (size < max && size + 1 >= largest));
        }
    }
}
