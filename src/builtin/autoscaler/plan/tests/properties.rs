//! Property tests of the rules that every plan must keep, in any cluster and across restarts.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{super::*, cluster::Cluster};
use crate::k8s::object::Object;

/// Three apps, whose disruption budgets allow no eviction, one eviction, and any number.
const APPS: [&str; 3] = ["frozen", "careful", "web"];
const PARALLEL: usize = 3;
const PARALLEL_DRAINS: usize = 2;

#[derive(Clone, Debug)]
enum Event {
    Nothing,
    Restart,
    Pods {
        count: usize,
        millicores: u32,
        app: usize,
    },
    /// Ends every pod whose index is a multiple of this number.
    Lull(usize),
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        12 => Just(Event::Nothing),
        1 => Just(Event::Restart),
        2 => (1..6usize, 1..12u32, 0..3usize).prop_map(|(count, size, app)| Event::Pods { count, millicores: size * 250, app }),
        2 => (1..4usize).prop_map(Event::Lull),
    ]
}

/// The minimum and maximum of nodes, cores and GiB. Each node here has 4 GiB for each core.
#[derive(Debug)]
struct Bounds([(u32, u32); 3]);

impl Bounds {
    fn args(&self) -> Vec<String> {
        let [(_, nodes), cores, memory] = self.0;
        vec![
            format!("--max-nodes-total={nodes}"),
            format!("--cores-total={}:{}", cores.0, cores.1),
            format!("--memory-total={}:{}", memory.0, memory.1),
            format!("--max-scale-down-parallelism={PARALLEL}"),
            format!("--max-drain-parallelism={PARALLEL_DRAINS}"),
            "--scale-down-unneeded-time=20s".to_owned(),
            "--scale-down-delay-after-add=0".to_owned(),
            "--scale-down-delay-after-failure=0".to_owned(),
            "--enforce-node-group-min-size".to_owned(),
        ]
    }
}

fn totals(cluster: &Cluster) -> [u32; 3] {
    let cores =
        |group: &Group| group.advertised.as_ref().unwrap().capacity.get("cpu").as_f64() as u32;
    let cores = cluster.groups.iter().map(|group| group.target * cores(group)).sum();
    [cluster.groups.iter().map(|group| group.target).sum(), cores, 4 * cores]
}

fn is_leaving(node: &Value) -> bool {
    node["spec"]["taints"][0]["key"] == TO_BE_DELETED
}

fn pods_on<'a>(cluster: &'a Cluster, node: &'a Value) -> impl Iterator<Item = &'a Value> {
    cluster.pods.iter().filter(|pod| pod["spec"]["nodeName"] == node["metadata"]["name"])
}

fn millicores(pod: &Value) -> u32 {
    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]
        .as_str()
        .unwrap()
        .trim_end_matches('m')
        .parse()
        .unwrap()
}

/// The provider gives each group one missing node, and the scheduler places what it can.
fn let_time_pass(cluster: &mut Cluster, step: usize) {
    for group in 0..cluster.groups.len() {
        if cluster.groups[group].instances.len() < cluster.groups[group].target as usize {
            cluster.instance(group, &format!("n-{group}-{step}"), Some(true));
        }
    }
    for index in 0..cluster.pods.len() {
        let has_room = |node: &&Value| {
            let cores: u32 = node["status"]["capacity"]["cpu"].as_str().unwrap().parse().unwrap();
            pods_on(cluster, node).chain([&cluster.pods[index]]).map(millicores).sum::<u32>()
                <= 1000 * cores
        };
        if cluster.pods[index]["spec"]["nodeName"].is_null() {
            let open = cluster.nodes.iter().filter(|node| !is_leaving(node)).filter(has_room);
            let emptiest = open.min_by_key(|node| pods_on(cluster, node).count());
            cluster.pods[index]["spec"]["nodeName"] =
                json!(emptiest.map(|node| &node["metadata"]["name"]));
        }
    }
}

fn carry_out(cluster: &mut Cluster, bounds: &Bounds, action: &Action) -> Result<(), TestCaseError> {
    let before = totals(cluster);
    cluster.perform(action);
    for ((before, after), (min, max)) in before.into_iter().zip(totals(cluster)).zip(bounds.0) {
        prop_assert!(
            after <= max.max(before) && after >= min.min(before),
            "{before} to {after}: {action:?}"
        );
    }
    match action {
        Action::Grow(Growth { group, from, to, .. }) => {
            prop_assert!(from < to && *to <= cluster.find(group).max)
        }
        Action::Remove { group, instances } => {
            prop_assert!(cluster.find(group).target >= cluster.find(group).min);
            for (id, _) in instances {
                prop_assert!(
                    cluster.pods.iter().all(|pod| pod["spec"]["nodeName"] != **id),
                    "{id} has pods"
                );
            }
        }
        Action::Evict(pod) => {
            prop_assert_ne!(&pod.shape.labels["app"], APPS[0]);
            let own =
                cluster.pods.iter_mut().find(|own| own["metadata"]["uid"] == pod.id()).unwrap();
            (own["spec"]["nodeName"], own["metadata"]["uid"]) =
                (Value::Null, json!(format!("{}'", pod.id())));
        }
        _ => {}
    }
    Ok(())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_plan_breaks_a_bound_a_limit_or_a_budget(
        groups in prop::collection::vec((0..3u32, 0..5u32, 0..5u32, 1..4u32), 1..4),
        (nodes, cores, memory) in (1..14u32, (0..12u32, 0..50u32), (0..48u32, 0..200u32)),
        balances: bool,
        events in prop::collection::vec(event(), 40),
    ) {
        let bounds = Bounds([(0, nodes), (cores.0, cores.0 + cores.1), (memory.0, memory.0 + memory.1)]);
        let mut cluster = Cluster::new(&[bounds.args(), vec![format!("--balance-similar-node-groups={balances}")]].concat());
        for (index, (min, span, size, shape)) in groups.into_iter().enumerate() {
            cluster.group(&index.to_string(), min + span, 2 * shape, &format!("{}Gi", 8 * shape));
            cluster.groups[index].min = min;
            (0..size).for_each(|node| cluster.instance(index, &format!("first-{index}-{node}"), Some(true)));
        }
        cluster.budget(APPS[0], 0);
        cluster.budget(APPS[1], 1);

        for (step, event) in events.into_iter().enumerate() {
            match event {
                Event::Nothing => {}
                Event::Restart => cluster.restart(),
                Event::Pods { count, millicores, app } => (0..count)
                    .for_each(|_| cluster.pod(millicores, None)["metadata"]["labels"]["app"] = json!(APPS[app])),
                Event::Lull(every) => {
                    let mut numbers = 0..;
                    cluster.pods.retain(|_| numbers.next().unwrap() % every != 0);
                }
            }
            let_time_pass(&mut cluster, step);
            for action in cluster.plan(10 * step as u64).actions {
                carry_out(&mut cluster, &bounds, &action)?;
            }
            let leaving = || cluster.nodes.iter().filter(|node| is_leaving(node));
            let with = |app: Option<&str>| {
                let is_its = |pod: &Value| app.is_none_or(|app| pod["metadata"]["labels"]["app"] == app);
                leaving().filter(|node| pods_on(&cluster, node).any(is_its)).count()
            };
            prop_assert!(leaving().count() <= PARALLEL && with(None) <= PARALLEL_DRAINS);
            prop_assert!(with(Some(APPS[0])) == 0 && with(Some(APPS[1])) <= 1);
        }
    }

    #[test]
    fn a_balanced_plan_takes_all_the_room_it_needs_and_is_even(
        maxima in prop::collection::vec(0..6u32, 1..4),
        total in 0..10u32,
        pods in 0..15u32,
    ) {
        let mut cluster = Cluster::new(&["--balance-similar-node-groups", &format!("--max-nodes-total={total}")]);
        maxima.iter().enumerate().for_each(|(index, max)| cluster.group(&index.to_string(), *max, 4, "16Gi"));
        (0..pods).for_each(|_| _ = cluster.pod(3000, None));
        cluster.decide();
        let sizes: Vec<_> = cluster.groups.iter().map(|group| group.target).collect();
        let room = maxima.iter().sum::<u32>().min(if total == 0 { u32::MAX } else { total });
        prop_assert_eq!(sizes.iter().sum::<u32>(), pods.min(room));
        let largest = *sizes.iter().max().unwrap();
        for (size, max) in sizes.iter().zip(&maxima) {
            prop_assert!(size == max || (size < max && size + 1 >= largest));
        }
    }
}
