//! Groups from Karpenter's NodePools, and instance types from their nodes.

mod twins;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Fleet, Group, GroupNames, Template};
use crate::{
    import::{
        Context, DumpError,
        dump::{NodeRecord, PodRecord},
        fields::{amounts, list, only, scalar, strings, tidied},
        rows::{self, Row, Size},
    },
    k8s::{
        crds::karpenter::{CAPACITY_TYPE_LABEL, MIN_SIZE, POOL_LABEL},
        names::label,
        object::{self, Key, Labels},
        quantity::{Amount, Resources},
    },
    providers::karpenter::{FIRST_NODES_COLUMN, ON_DEMAND, Offering, PROVIDER, TYPES_COLUMN},
    sim::Hardware,
    suite::writing,
    time::duration::parse_go,
};

const API: &str = "karpenter.sh";
/// The most types that a pool gets from its requirements, beside those of its nodes.
const MOST_LISTED_TYPES: usize = 10;

/// An instance type, and the zones in which it is sold.
#[derive(Clone)]
struct Type {
    size: Size,
    architecture: Option<String>,
    zones: BTreeSet<String>,
    /// The name of the node that tells its size, if there is one.
    model: Option<String>,
}

impl Type {
    fn architecture(&self) -> &str {
        self.architecture.as_deref().unwrap_or("amd64")
    }

    /// Its size, and the labels that a node of it has in a pool. `zone` is the pool's only one.
    fn next_node(&self, name: &str, pool: &str, zone: Option<&String>) -> (Size, Labels) {
        let mut given = object::labels([
            (label::INSTANCE_TYPE, name),
            (label::ARCH, self.architecture()),
            (POOL_LABEL, pool),
        ]);
        given.extend(zone.map(|it| (label::ZONE.to_owned(), it.clone())));
        (self.size.clone(), given)
    }
}

/// Adds a type that nothing in the dump names, and returns its name.
fn guess_type(
    types: &mut BTreeMap<String, Type>,
    hardware: &Hardware,
    architecture: Option<&String>,
) -> String {
    let name = format!("guessed-{}", types.len() + 1);
    let (size, architecture) = (Size::from(hardware), architecture.cloned());
    types.insert(name.clone(), Type { size, architecture, zones: BTreeSet::new(), model: None });
    name
}

pub fn find(cx: &mut Context<'_>) -> Result<Option<Fleet>, DumpError> {
    let dump = cx.dump;
    let mut pools = BTreeMap::<&str, Vec<&String>>::from_iter(
        dump.all(API, "NodePool").map(|it| (&*it.0.name, Vec::new())),
    );
    let mut types = BTreeMap::new();
    for (name, node) in &dump.nodes {
        let Some(pool) = node.labels.get(POOL_LABEL) else { continue };
        pools.entry(pool).or_default().push(name);
        let (architecture, model) = (node.labels.get(label::ARCH).cloned(), Some(name.clone()));
        let new = || Type { size: Size::of(node), architecture, zones: BTreeSet::new(), model };
        types.entry(type_of(node).to_owned()).or_insert_with(new).zones.insert(zone_of(node));
    }
    if pools.is_empty() {
        return Ok(None);
    }
    // Only on-demand capacity is sold, so the real label goes on as an ordinary one.
    let has_spot =
        |it: &NodeRecord| it.labels.get(CAPACITY_TYPE_LABEL).is_some_and(|it| it != ON_DEMAND);
    let wants_spot = |it: &PodRecord| it.node.is_none() && it.template.spec.contains("\"spot\"");
    if dump.nodes.values().any(has_spot) || dump.pods.values().any(wants_spot) {
        cx.names
            .other_keys
            .insert(CAPACITY_TYPE_LABEL.to_owned(), "example.com/capacity-type".to_owned());
        cx.notes.add(
            "Spot nodes are simulated as on-demand ones, with the label example.com/capacity-type",
        );
    }
    let (mut fleet, mut names) = (
        Fleet { provider: Some(PROVIDER), has_types: true, ..Fleet::default() },
        GroupNames::default(),
    );
    for (name, nodes) in pools {
        let key = Key::new("", name);
        let pool = dump.get(API, "NodePool", &key).unwrap_or(&Value::Null);
        let taints = NodeRecord::taints_in(&pool["spec"]["template"]["spec"]["taints"]);
        let taints = taints
            .ok_or_else(|| dump.bad_field(API, "NodePool", &key, "a taint that is not valid"))?;
        let [min, max] =
            [&pool["metadata"]["annotations"][MIN_SIZE], &pool["spec"]["limits"]["nodes"]]
                .map(|it| scalar(it)?.parse().ok());
        let mut group = Group {
            name: names.of(cx, name),
            id: name.to_owned(),
            nodes: nodes.into_iter().cloned().collect(),
            template: Template { hardware: None, labels: labels(pool), taints },
            ..Group::default()
        };
        // A pool with no limit on its nodes can grow by one for each pod.
        group.bounds = Some((
            min.unwrap_or(0),
            max.unwrap_or((group.nodes.len() + dump.pods.len()).max(100) as u32),
        ));
        choose_types(cx, &mut group, pool, &mut types);
        fleet.after.extend(patch(cx, &mut group, pool, &types));
        fleet.groups.push(group);
    }
    twins::add(cx, &mut fleet, &mut types, &mut names);
    cx.notes.add(
        "Each pool can launch only the instance types that its nodes or its requirements \
         show, at prices that are guessed from their size",
    );
    fleet.before.push(format!("instance types:\n{}", catalog(cx, &types)));
    Ok(Some(fleet))
}

fn type_of(node: &NodeRecord) -> &str {
    node.labels.get(label::INSTANCE_TYPE).map_or("unknown", String::as_str)
}

fn zone_of(node: &NodeRecord) -> String {
    node.labels
        .get(label::ZONE)
        .cloned()
        .unwrap_or_else(|| Hardware::default().aws_zone().to_owned())
}

/// The values that a pool allows for a label, if it lists them.
fn allowed(pool: &Value, key: &str) -> Vec<String> {
    let mut rules = list(&pool["spec"]["template"]["spec"]["requirements"]).iter();
    let rule = rules.find(|it| it["key"] == key && it["operator"] == "In");
    rule.into_iter().flat_map(|it| list(&it["values"])).filter_map(scalar).collect()
}

/// The labels of the pool's template, and those of a user's that its requirements leave one value.
fn labels(pool: &Value) -> Labels {
    let keys = list(&pool["spec"]["template"]["spec"]["requirements"])
        .iter()
        .filter_map(|it| it["key"].as_str());
    let fixed = keys.filter(|key| rows::is_users_label(key)).filter_map(|key| {
        match &allowed(pool, key)[..] {
            [only] => Some((key.to_owned(), only.clone())),
            _ => None,
        }
    });
    fixed.chain(strings(&pool["spec"]["template"]["metadata"]["labels"])).collect()
}

/// Fills in the pool's own cells, and puts its types on sale in its zones.
fn choose_types(
    cx: &mut Context<'_>,
    group: &mut Group,
    pool: &Value,
    types: &mut BTreeMap<String, Type>,
) {
    let nodes = Vec::from_iter(group.nodes.iter().map(|name| &cx.dump.nodes[name]));
    let mut own = BTreeSet::from_iter(nodes.iter().map(|node| type_of(node).to_owned()));
    for name in allowed(pool, label::INSTANCE_TYPE).into_iter().take(MOST_LISTED_TYPES) {
        let stated =
            Hardware::from_provider_spec(&json!({"instanceType": name}), &Labels::new()).ok();
        if !types.contains_key(&name) && stated.is_none() && !own.is_empty() {
            continue;
        } else if !types.contains_key(&name) && stated.is_none() {
            let name = cx.names.value(label::INSTANCE_TYPE, &name);
            cx.notes
                .about("Nothing tells the size of these instance types, so it is guessed", name);
        }
        let hardware = stated.unwrap_or_default();
        let (size, architecture) = (Size::from(&hardware), hardware.architecture);
        types.entry(name.clone()).or_insert(Type {
            size,
            architecture,
            zones: BTreeSet::new(),
            model: None,
        });
        own.insert(name);
    }
    if own.is_empty() {
        let wanted = allowed(pool, label::ARCH);
        let is_allowed =
            |it: &Type| wanted.is_empty() || wanted.iter().any(|own| own == it.architecture());
        own.extend(types.iter().filter(|(_, it)| is_allowed(it)).map(|(name, _)| name.clone()));
        if own.is_empty() {
            own.insert(guess_type(types, &Hardware::default(), wanted.first()));
        }
    }
    let mut zones = BTreeSet::from_iter(
        nodes.iter().map(|node| zone_of(node)).chain(allowed(pool, label::ZONE)),
    );
    if zones.is_empty() {
        zones.extend(types.values().flat_map(|it| it.zones.clone()));
        zones.extend(zones.is_empty().then(|| Hardware::default().aws_zone().to_owned()));
    }
    own.iter().for_each(|name| {
        types.get_mut(name).into_iter().for_each(|it| it.zones.extend(zones.clone()))
    });

    // The built-in autoscaler and the oracles go by the first type, so the largest comes first.
    let mut own = Vec::from_iter(own);
    own.sort_by_key(|name| {
        std::cmp::Reverse(["cpu", "memory"].map(|it| types[name].size.allocatable.get(it)))
    });
    let is_uniform = zones.len() == 1 && nodes.iter().all(|node| type_of(node) == own[0]);
    let first = nodes.iter().filter(|_| !is_uniform).map(|node| {
        format!(
            "{} in {}",
            cx.names.value(label::INSTANCE_TYPE, type_of(node)),
            cx.names.value(label::ZONE, &zone_of(node))
        )
    });
    let first = Vec::from_iter(first).join(", ");
    let zone = zones.first().filter(|_| zones.len() == 1);
    let (size, mut given) = types[&own[0]].next_node(&own[0], &group.id, zone);
    if !cx.names.other_keys.contains_key(CAPACITY_TYPE_LABEL) {
        given.insert(CAPACITY_TYPE_LABEL.to_owned(), ON_DEMAND.to_owned());
    }
    group.next_node = Some((size, given));
    let zone = zone.map(|it| cx.names.value(label::ZONE, it));
    let own =
        Vec::from_iter(own.iter().map(|it| cx.names.value(label::INSTANCE_TYPE, it))).join(", ");
    group.own_cells =
        vec![(TYPES_COLUMN, own), ("zone", zone.unwrap_or_default()), (FIRST_NODES_COLUMN, first)];
    let models = group
        .nodes
        .iter()
        .zip(nodes)
        .filter_map(|(name, node)| Some((name.clone(), types[type_of(node)].model.clone()?)));
    group.models = models.collect();
}

/// The step that gives the pool those of its rules that a table does not.
fn patch(
    cx: &mut Context<'_>,
    group: &mut Group,
    pool: &Value,
    types: &BTreeMap<String, Type>,
) -> Option<String> {
    let (spec, is_simulated) =
        (&pool["spec"], pool["metadata"]["annotations"][MIN_SIZE].is_string());
    let limits = amounts(&spec["limits"]).unwrap_or_default();
    let limits: Resources = limits.iter().filter(|(name, _)| *name != "nodes").collect();
    let waiting = cx.dump.pods.values().filter(|pod| pod.node.is_none() && !pod.has_ended).count();
    group.may_be_full = limits.iter().any(|(name, most)| {
        let used: Amount = group.nodes.iter().map(|it| cx.dump.nodes[it].capacity.get(name)).sum();
        let largest = types.values().map(|it| it.size.capacity.get(name)).max().unwrap_or_default();
        waiting > 0 && used + largest.times(waiting + 1) > most
    });
    cx.capabilities.extend(group.may_be_full.then_some("pool-limits"));

    // A simulated pool has the budgets that stand for its bounds, and the time from the settings.
    let rules = if is_simulated { &Value::Null } else { &spec["disruption"] };
    let policy = ["WhenEmpty", "WhenEmptyOrUnderutilized"]
        .into_iter()
        .find(|it| rules["consolidationPolicy"] == *it);
    let after =
        rules["consolidateAfter"].as_str().filter(|it| *it == "Never" || parse_go(it).is_ok());
    let budgets = list(&rules["budgets"])
        .iter()
        .map(|it| only(it, &["nodes", "reasons", "schedule", "duration"]));
    let budgets = Vec::from_iter(budgets);
    group.patience =
        after.and_then(|it| parse_go(it).ok()).map_or(0, |it| it.as_secs().div_ceil(60) as u32);
    group.may_keep_nodes = after == Some("Never")
        || budgets.iter().any(|it| it["nodes"] == "0" || it["nodes"] == "0%");
    if !is_simulated && !spec["template"]["spec"]["expireAfter"].is_null() {
        cx.notes.add("The pools' expireAfter is left out, since the nodes' ages are not simulated");
    }
    let disruption =
        json!({"consolidationPolicy": policy, "consolidateAfter": after, "budgets": budgets});
    let limits = cx.names.resources(&limits).to_api();
    let patch = tidied(
        json!({"spec": {"weight": spec["weight"].as_u64(), "limits": limits, "disruption": disruption}}),
    );
    let step = format!("NodePool \"{}\" is patched with", group.name);
    (patch != json!({})).then(|| writing::with_doc_string(&step, &writing::yaml(&[patch])))
}

fn catalog(cx: &mut Context<'_>, types: &BTreeMap<String, Type>) -> String {
    let mut rows = Vec::new();
    for (name, Type { size, architecture, zones, .. }) in types {
        let [cpu, memory] = ["cpu", "memory"].map(|it| size.capacity.get(it));
        let gpus = size.capacity.get(crate::k8s::names::GPU_RESOURCE);
        let price = Offering::new(
            name,
            &Hardware { cpu, memory, gpus, ..Hardware::default() },
            &Labels::new(),
            None,
        )
        .price;
        for zone in zones {
            let mut row = Row::from([("name", cx.names.value(label::INSTANCE_TYPE, name))]);
            row.extend(size.cells(&mut cx.names));
            row.push(("zone", cx.names.value(label::ZONE, zone)));
            let architecture =
                architecture.as_deref().filter(|it| *it != "amd64").unwrap_or_default();
            row.push(("architecture", cx.names.value(label::ARCH, architecture)));
            row.push(("price", price.as_f64().to_string()));
            rows.push(row);
        }
    }
    rows::table(&rows)
}
