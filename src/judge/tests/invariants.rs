use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{
    k8s::{
        journal::{Revision, Writes},
        reflector::Update,
    },
    record::{
        Bounds,
        BoundsOrigin::{self, Annotation, Policy, Scenario},
        GroupMachine,
    },
    time::timeouts::{REPLACEMENT, SLOW_SUCCESSOR},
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
        self.invariants.check_action(&self.entries, &Writes::default()).unwrap();
    }

    /// Returns the identity of the invariant that the entry breaks.
    fn subject(&mut self, entry: Arc<Entry>) -> Option<String> {
        let now = entry.at;
        self.entries.push(entry);
        self.wait_until(now)
    }

    fn wait_until(&mut self, now: Moment) -> Option<String> {
        self.invariants.check(&self.entries, now).err().map(identity)
    }
}

fn identity(violation: Violation) -> String {
    match violation {
        Violation::BySubject(failure) => failure.check.to_string(),
        Violation::ByStep(_) => "invalid".to_owned(),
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
fn a_step_that_changes_one_bound_does_not_adopt_the_subjects_other_bound() {
    let resized_after = |changed| {
        let mut run = Run::new([size(s(0), 2), bounds(s(0), Policy, (1, 3))]);
        assert_eq!(run.subject(bounds(s(1), Policy, (1, 9))), None);
        let facts =
            [None, Some(changed)].map(|bounds| GroupFact::Bounds { origin: Policy, bounds });
        run.step(entry(s(2), Change::Group { name: "a".into(), facts: facts.into() }));
        run.subject(size(s(2) + GRACE, 4))
    };
    assert_eq!(resized_after((2, 9)).unwrap(), "invariant/bounds");
    assert_eq!(resized_after((1, 8)), None);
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

fn removal(provider_id: &str, drains: bool) -> Arc<Entry> {
    let (description, provider_id) = ("it went".to_owned(), Some(provider_id.to_owned()));
    fact(s(0), GroupFact::Removal { description, provider_id, drains })
}

#[test]
fn a_pod_opts_out_of_a_drain_only_by_tolerating_the_mark_that_its_node_has() {
    let removed = |key: &str, tolerations: Value| {
        let node = json!({"metadata": {"name": "n"}, "spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}});
        let pod = json!({
            "metadata": {"name": "p", "uid": "1"},
            "spec": {"nodeName": "n", "tolerations": tolerations, "containers": []},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        });
        let changes = [Change::Pod(update(pod, false)), Change::Node(update(node.clone(), false))];
        Run::new(changes.map(|it| entry(s(0), it)))
            .subject(entry(s(0), Change::Node(update(node, true))))
    };
    let all = || json!([{"operator": "Exists"}]);
    assert_eq!(removed("karpenter.sh/disrupted", all()), None);
    assert!(removed("karpenter.sh/disrupted", json!([])).is_some());
    assert!(removed("ToBeDeletedByClusterAutoscaler", all()).is_some());
}

#[test]
fn a_group_may_exceed_its_maximum_by_the_machines_that_are_being_replaced() {
    let mut run = Run::new([
        size(s(0), 1),
        bounds(s(0), Annotation, (0, 1)),
        fact(s(0), GroupFact::Replacing(1)),
    ]);
    assert_eq!(run.subject(size(s(1), 2)), None);
    assert_eq!(run.subject(size(s(2), 3)).unwrap(), "invariant/bounds");
}

/// A group that is one beyond its maximum for a successor, which is in service after 1,000 s.
fn replacing() -> Run {
    replacing_from(s(900))
}

fn replacing_from(launch: Moment) -> Run {
    let mut run = Run::new([size(s(0), 1), bounds(s(0), Annotation, (0, 1))]);
    for entry in [
        fact(s(1), GroupFact::Replacing(1)),
        size(launch, 2),
        fact(launch, GroupFact::Starting(true)),
        fact(s(1000), GroupFact::Starting(false)),
    ] {
        assert_eq!(run.subject(entry), None);
    }
    run
}

#[test]
fn a_replacement_must_end_soon_after_the_successor_is_in_service() {
    let (deadline, late) = (s(1000) + REPLACEMENT + GRACE, Some("invariant/bounds".to_owned()));
    assert_eq!(replacing().wait_until(deadline), None);
    assert_eq!(replacing().wait_until(deadline + NANOSECOND), late);
    assert_eq!(replacing().subject(size(deadline + NANOSECOND, 1)), late);
    let (mut ended, mut unmarked) = (replacing(), replacing());
    assert_eq!([ended.subject(size(deadline, 1)), ended.wait_until(s(9000))], [None, None]);
    assert_eq!(unmarked.subject(fact(s(1001), GroupFact::Replacing(0))), None);
    assert_eq!(unmarked.wait_until(s(9000)), late);
}

#[test]
fn a_replacement_may_be_given_up_after_a_restart_or_for_a_slow_successor() {
    let (slow, mut restarted) = (replacing_from(s(999) - SLOW_SUCCESSOR), replacing());
    restarted.step(entry(s(1000), Change::Autoscaler(Some(Vec::new()))));
    for mut run in [slow, restarted] {
        assert_eq!(run.subject(fact(s(1001), GroupFact::Replacing(0))), None);
        assert_eq!(run.subject(fact(s(5000), GroupFact::Replacing(1))), None);
        assert!(run.wait_until(s(9000)).is_some());
    }
}

#[test]
fn what_a_step_does_makes_no_replacement_overdue() {
    let (mut stopped, mut raised, mut lowered) = (replacing(), replacing(), replacing());
    stopped.step(entry(s(1001), Change::Autoscaler(None)));
    stopped.step(entry(s(5000), Change::Autoscaler(Some(Vec::new()))));
    assert_eq!(stopped.wait_until(s(5000) + REPLACEMENT), None);
    assert!(stopped.wait_until(s(9000)).is_some());
    raised.step(bounds(s(1001), Annotation, (0, 2)));
    lowered.step(bounds(s(1001), Annotation, (0, 0)));
    assert_eq!(lowered.subject(size(s(1002), 1)), None);
    assert_eq!([raised.wait_until(s(9000)), lowered.wait_until(s(9000))], [None, None]);
}

#[test]
fn a_leak_or_a_malformed_group_is_held_against_whoever_made_it() {
    let (leak, malformed) = (
        fact(s(0), GroupFact::Leak(String::new())),
        fact(s(0), GroupFact::Malformed(String::new())),
    );
    assert_eq!(Run::new([leak.clone()]).subject(leak).unwrap(), "invariant/leak");
    assert_eq!(Run::new([]).subject(malformed.clone()).unwrap(), "invariant/admission");
    let of_step = Invariants::new(GRACE).check_action(&[malformed], &Writes::default());
    assert_eq!(identity(of_step.unwrap_err()), "invalid");
}

#[test]
fn a_machine_with_a_running_pod_must_be_drained_by_somebody() {
    let busy = || Run::new([node(false, false), pod(0, false)]);
    assert_eq!(busy().subject(node(false, true)).unwrap(), "invariant/drain");
    assert_eq!(busy().subject(removal("cloud:///1", false)).unwrap(), "invariant/drain");
    assert_eq!(busy().subject(removal("cloud:///2", false)), None);
    assert_eq!(busy().subject(removal("cloud:///1", true)), None);
    let mut drained = busy();
    assert_eq!([pod(0, true), node(false, true)].map(|entry| drained.subject(entry)), [None, None]);
}

#[test]
fn a_pod_that_is_slow_to_stop_must_be_waited_for_until_its_grace_period_ends() {
    let removed_at = |seconds, stop_seconds: Option<u64>| {
        let ready = json!({
            "metadata": {"name": "n", "uid": "n"},
            "spec": {"providerID": "cloud:///1"},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        let deleted = "2020-01-01T00:00:00Z";
        let evicted = json!({
            "metadata": {"name": "p", "uid": "p", "deletionTimestamp": deleted, "deletionGracePeriodSeconds": 30},
            "spec": {"nodeName": "n", "containers": []},
            "status": {"phase": "Running"},
        });
        let mut run = Run::new([entry(s(0), Change::Node(update(ready, false)))]);
        if let Some(time) = stop_seconds.map(s) {
            run.subject(entry(s(0), Change::StopTime { pod: "p".to_owned(), time }));
        }
        run.subject(entry(s(100), Change::Pod(update(evicted, false))));
        let (description, provider_id) = (String::new(), Some("cloud:///1".to_owned()));
        run.subject(fact(
            s(seconds),
            GroupFact::Removal { description, provider_id, drains: false },
        ))
    };
    assert_eq!(removed_at(129, Some(600)).unwrap(), "invariant/drain");
    assert_eq!(removed_at(130, Some(600)), None);
    assert_eq!(removed_at(109, Some(10)).unwrap(), "invariant/drain");
    assert_eq!(removed_at(110, Some(10)), None);
    assert_eq!(removed_at(100, None), None);
}

#[test]
fn pods_that_no_drain_must_move_do_not_count() {
    assert_eq!(Run::new([node(false, false), pod(-11, false)]).subject(node(false, true)), None);
    assert!(Run::new([node(false, false), pod(-10, false)]).subject(node(false, true)).is_some());
    assert_eq!(Run::new([node(true, false), pod(0, false)]).subject(node(true, true)), None);
}

#[test]
fn the_node_of_an_instance_that_a_step_ended_may_go_later() {
    let mut run = Run::new([node(false, false), pod(0, false), removal("cloud:///1", false)]);
    assert_eq!(run.subject(node(false, true)), None);
}

fn skipped_drain() -> Arc<Entry> {
    fact(s(0), GroupFact::DrainSkipped("cloud:///1".to_owned()))
}

#[test]
fn a_skipped_drain_is_held_against_whoever_asked_for_it_whenever_the_node_goes() {
    let busy = || Run::new([node(false, false), pod(0, false)]);
    let (mut by_step, mut by_subject) = (busy(), busy());
    by_step.step(skipped_drain());
    assert_eq!(by_step.subject(node(false, true)), None);
    assert_eq!(by_subject.subject(skipped_drain()), None);
    let broken = during_action(by_subject, [(Source::Harness, node(false, true))]);
    assert_eq!(broken.unwrap(), "invariant/drain");
}

#[test]
fn a_step_that_deletes_a_machine_does_not_excuse_the_subjects_deletion_of_its_node() {
    let mut run = Run::new([node(false, false), pod(0, false), removal("cloud:///1", true)]);
    assert_eq!(run.subject(node(false, true)).unwrap(), "invariant/drain");
}

#[test]
fn removing_a_finalizer_explains_the_end_of_a_deletion_and_not_the_request() {
    let mut writes = Writes::default();
    writes.add_finalization("machine");
    let machine = |deleted_at: Value, deleted| {
        let meta = json!({"uid": "machine", "deletionTimestamp": deleted_at});
        update::<kube::api::DynamicObject>(json!({"metadata": meta}), deleted)
    };
    let deleting = |deleted| machine(json!("2026-01-01T00:00:00Z"), deleted);
    let request = Update { before: Some(machine(Value::Null, false).object), ..deleting(false) };
    let end = Update { before: Some(deleting(false).object), ..deleting(true) };
    assert_eq!([request, end].map(|it| writes.explain(&Revision::of(&it))), [false, true]);
}

/// Judges entries that all come during one action, in which the harness writes version 5 of the
/// object "set" and deletes the object "owner".
fn during_action(
    mut run: Run,
    entries: impl IntoIterator<Item = (Source, Arc<Entry>)>,
) -> Option<String> {
    let mut writes = Writes::default();
    writes.add_version("set", 5);
    writes.add_deletion("owner");
    for (source, entry) in entries {
        run.entries.push(Arc::new(Entry { source, ..Arc::into_inner(entry).unwrap() }));
    }
    run.invariants.check_action(&run.entries, &writes).err().map(identity)
}

/// A write to the object "set", which belongs to `owner`.
fn write(from: u64, to: u64, owner: &str, deleted: bool) -> Source {
    let owners = json!([{"apiVersion": "v1", "kind": "Any", "name": "any", "uid": owner}]);
    let [before, after] = [from, to].map(|version| {
        let meta = json!({"uid": "set", "resourceVersion": version.to_string(), "ownerReferences": owners});
        update::<kube::api::DynamicObject>(json!({"metadata": meta}), deleted)
    });
    Source::Write(Revision::of(&Update { before: Some(before.object), ..after }).into())
}

#[test]
fn only_the_harnesss_own_resize_is_excused_during_an_action() {
    let is_excused = |source| {
        let run = Run::new([size(s(0), 1), bounds(s(0), Scenario, (1, 3))]);
        during_action(run, [(source, size(s(1), 9))]).is_none()
    };
    assert!(is_excused(Source::Harness));
    assert!(!is_excused(Source::CloudClient));
    let versions = [(3, 4), (4, 5), (4, 6), (5, 6)];
    assert_eq!(
        versions.map(|(from, to)| is_excused(write(from, to, "owner", false))),
        [false, true, true, false]
    );
}

#[test]
fn bounds_that_an_operator_writes_during_an_action_do_not_count() {
    let resized_after = |source| {
        let entries =
            [(source, bounds(s(1), Policy, (1, 9))), (Source::CloudClient, size(s(1), 9))];
        during_action(Run::new([size(s(0), 1), bounds(s(0), Policy, (1, 3))]), entries)
    };
    assert_eq!(resized_after(write(4, 5, "owner", false)), None);
    assert_eq!(resized_after(write(5, 6, "owner", false)).unwrap(), "invariant/bounds");
}

#[test]
fn a_removal_during_an_action_is_held_against_whoever_caused_it() {
    let breaks = |entries: Vec<_>| {
        let busy = Run::new([size(s(0), 2), node(false, false), pod(0, false)]);
        during_action(busy, entries).is_some_and(|check| check == "invariant/drain")
    };
    let ended = |id| (Source::Harness, removal(id, false));
    let shrunk = |source| (source, size(s(0), 1));
    assert!(!breaks(vec![shrunk(Source::Harness), ended("cloud:///1")]));
    assert!(breaks(vec![shrunk(Source::CloudClient), ended("cloud:///1")]));
    assert!(!breaks(vec![shrunk(Source::CloudClient), ended("cloud:///2"), ended("cloud:///1")]));
    let chosen = || (Source::CloudClient, removal("cloud:///2", false));
    assert!(!breaks(vec![chosen(), shrunk(Source::CloudClient), ended("cloud:///1")]));
    let new = GroupMachine {
        name: "new".into(),
        group_id: "a".into(),
        label: String::new(),
        provider_id: None,
        state: None,
    };
    let replaced = (Source::Harness, fact(s(0), GroupFact::Machine(new)));
    assert!(breaks(vec![chosen(), replaced, shrunk(Source::CloudClient), ended("cloud:///1")]));

    let node_goes_after_deletion_of = |owner| {
        let machine = (write(5, 6, owner, true), skipped_drain());
        vec![machine, (Source::Harness, node(false, true))]
    };
    assert!(!breaks(node_goes_after_deletion_of("owner")));
    assert!(breaks(node_goes_after_deletion_of("other")));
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
