use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{
    k8s::reflector::Update,
    record::{
        Bounds,
        BoundsOrigin::{self, Annotation, Policy, Scenario},
    },
};

const GRACE: Duration = Duration::from_secs(20);

/// A record in which each entry is a step's doing or the subject's.
struct Run {
    invariants: Invariants,
    entries: Vec<Arc<Entry>>,
}

impl Run {
    fn new(set_up: impl IntoIterator<Item = Arc<Entry>>) -> Self {
        let mut run = Self { invariants: Invariants::new(GRACE), entries: Vec::new() };
        set_up.into_iter().for_each(|entry| run.step(entry));
        run
    }

    fn step(&mut self, entry: Arc<Entry>) {
        self.entries.push(entry);
        self.invariants.excuse(&self.entries);
    }

    /// Returns the identity of the invariant that the entry breaks.
    fn subject(&mut self, entry: Arc<Entry>) -> Option<String> {
        self.entries.push(entry);
        self.invariants.check(&self.entries).err().map(|failure| failure.check.to_string())
    }
}

fn bounds(at: Moment, origin: BoundsOrigin, bounds: Bounds) -> Arc<Entry> {
    fact(at, GroupFact::Bounds { origin, bounds: Some(bounds) })
}

#[test]
fn a_subject_cannot_widen_its_own_bounds() {
    for origin in [Annotation, Policy] {
        let mut run = Run::new([size(s(0), 1), bounds(s(0), origin, (1, 3))]);
        assert_eq!(run.subject(bounds(s(1), origin, (1, 9))), None);
        assert_eq!(run.subject(size(s(2), 4)).unwrap(), "invariant/bounds");
    }
}

#[test]
fn a_policy_that_the_harness_applies_counts_outside_a_step_too() {
    let mut run = Run::new([size(s(0), 1), bounds(s(0), Policy, (1, 2))]);
    assert_eq!(run.subject(fact(s(1), GroupFact::PolicyApplied((1, 3)))), None);
    assert_eq!(run.subject(size(s(1) + GRACE, 3)), None);
    assert!(run.subject(size(s(2) + GRACE, 4)).is_some());
}

#[test]
fn a_subject_cannot_leave_the_bounds_by_making_the_group_anew() {
    let made = || Run::new([size(s(0), 1), bounds(s(0), Scenario, (1, 3))]);
    let (mut by_subject, mut by_step) = (made(), made());
    assert_eq!(by_subject.subject(fact(s(1), GroupFact::Deleted)), None);
    assert!(by_subject.subject(size(s(2), 5)).is_some());
    by_step.step(fact(s(1), GroupFact::Deleted));
    assert_eq!(by_step.subject(size(s(2), 5)), None);
}

#[test]
fn a_policy_goes_before_the_scenarios_bounds_while_it_exists() {
    let mut run =
        Run::new([size(s(0), 1), bounds(s(0), Scenario, (1, 3)), bounds(s(0), Policy, (1, 5))]);
    assert_eq!(run.subject(size(s(1), 4)), None);
    run.step(fact(s(2), GroupFact::Bounds { origin: Policy, bounds: None }));
    assert!(run.subject(size(s(2) + GRACE, 5)).is_some());
}

#[test]
fn replaced_bounds_excuse_a_resize_only_during_the_grace() {
    let resized_at = |moment| {
        let narrowed = [bounds(s(10), Policy, (1, 4)), bounds(s(10), Policy, (1, 2))];
        Run::new([size(s(0), 1), bounds(s(0), Policy, (1, 5))].into_iter().chain(narrowed))
            .subject(size(moment, 5))
    };
    assert_eq!(resized_at(s(10) + GRACE - NANOSECOND), None);
    assert!(resized_at(s(10) + GRACE).is_some());
}

#[test]
fn a_size_that_the_provider_refused_counts_as_an_attempt() {
    let refused = fact(s(1), GroupFact::RefusedSize { from: 1, to: 9, bounds: (1, 3) });
    assert_eq!(Run::new([size(s(0), 1)]).subject(refused).unwrap(), "invariant/bounds");
}

fn update<K: serde::de::DeserializeOwned>(object: Value, deleted: bool) -> Update<K> {
    Update { before: None, object: Arc::new(serde_json::from_value(object).unwrap()), deleted }
}

fn node(is_cordoned: bool, deleted: bool) -> Arc<Entry> {
    let node = json!({"metadata": {"name": "n"}, "spec": {"providerID": "cloud:///1", "unschedulable": is_cordoned}});
    entry(s(0), Change::Node(update(node, deleted)))
}

fn pod(priority: i32, deleted: bool) -> Arc<Entry> {
    let pod = json!({
        "metadata": {"name": "p", "namespace": "default", "uid": "1"},
        "spec": {"nodeName": "n", "priority": priority, "containers": []},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    });
    entry(s(0), Change::Pod(update(pod, deleted)))
}

fn removal(undrained: Option<&str>) -> Arc<Entry> {
    fact(
        s(0),
        GroupFact::Removal {
            description: "it went".to_owned(),
            undrained: undrained.map(str::to_owned),
        },
    )
}

#[test]
fn a_machine_with_a_running_pod_must_be_drained_by_somebody() {
    let busy = || Run::new([node(false, false), pod(0, false)]);
    assert_eq!(busy().subject(node(false, true)).unwrap(), "invariant/drain");
    assert_eq!(busy().subject(removal(Some("cloud:///1"))).unwrap(), "invariant/drain");
    assert_eq!(busy().subject(removal(Some("cloud:///2"))), None);
    assert_eq!(busy().subject(removal(None)), None);
    let mut drained = busy();
    assert_eq!([pod(0, true), node(false, true)].map(|entry| drained.subject(entry)), [None, None]);
}

#[test]
fn pods_that_no_drain_must_move_do_not_count() {
    assert_eq!(Run::new([node(false, false), pod(-11, false)]).subject(node(false, true)), None);
    assert!(Run::new([node(false, false), pod(-10, false)]).subject(node(false, true)).is_some());
    assert_eq!(Run::new([node(true, false), pod(0, false)]).subject(node(true, true)), None);
}

#[test]
fn the_node_of_an_instance_that_a_step_ended_may_go_later() {
    let mut run = Run::new([node(false, false), pod(0, false), removal(Some("cloud:///1"))]);
    assert_eq!(run.subject(node(false, true)), None);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_resize_is_allowed_unless_it_leads_further_from_the_bounds(from in 0..9u32, to in 0..9u32) {
        let mut run = Run::new([size(s(0), from), bounds(s(0), Scenario, (3, 5))]);
        let is_allowed = (from.min(3)..=from.max(5)).contains(&to);
        prop_assert_eq!(run.subject(size(s(1), to)).is_none(), is_allowed);
    }
}
