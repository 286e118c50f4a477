//! Groups from the MachineSets of OpenShift's Machine API.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Fleet, Group, GroupNames, NodeIndex, Template, advertises_size, annotated_bounds, newcomer,
};
use crate::{
    import::{
        Context, DumpError,
        dump::{NodeRecord, Owner},
        fields::strings,
    },
    k8s::{
        kinds::{MACHINE_API, OPERATOR_API},
        names::annotation,
        node::{parse_labels, parse_taints},
        object::{Key, Labels},
    },
    record::Bounds,
    sim::Hardware,
};

pub fn find(cx: &mut Context<'_>) -> Result<Option<Fleet>, DumpError> {
    let (dump, index) = (cx.dump, NodeIndex::new(cx));
    let (mut nodes, mut newcomers) =
        (BTreeMap::<Key, BTreeSet<_>>::new(), BTreeMap::<Key, Vec<_>>::new());
    for (key, machine) in dump.all(MACHINE_API, "Machine") {
        let Some(set) = Owner::of(machine).map(|it| Key::new(&key.namespace, &it.name)) else {
            continue;
        };
        match index.node_of(machine) {
            Some(node) => _ = nodes.entry(set).or_default().insert(node),
            None => newcomers.entry(set).or_default().push(newcomer(machine)),
        }
    }
    // A dump may lack the Machines. Each node names its own, which is named after its set.
    for (name, node) in
        dump.nodes.iter().filter(|_| dump.all(MACHINE_API, "Machine").next().is_none())
    {
        let machine = node.annotations.get(annotation::MACHINE).and_then(|it| it.split_once('/'));
        if let Some((namespace, (set, _))) =
            machine.and_then(|it| Some((it.0, it.1.rsplit_once('-')?)))
        {
            nodes.entry(Key::new(namespace, set)).or_default().insert(name);
        }
    }
    let (mut fleet, mut names) =
        (Fleet { has_operator: true, ..Fleet::default() }, GroupNames::default());
    for (key, set) in dump.all(MACHINE_API, "MachineSet") {
        let annotations = strings(&set["metadata"]["annotations"]);
        let template = template(&set["spec"]["template"]["spec"], &annotations);
        let mut group = Group {
            name: names.of(cx, &key.name),
            id: format!("MachineSet/{key}"),
            nodes: nodes.remove(key).into_iter().flatten().map(str::to_owned).collect(),
            replicas: set["spec"]["replicas"].as_u64().unwrap_or(1) as usize,
            bounds: annotated_bounds(&annotations, [annotation::MIN_SIZE, annotation::MAX_SIZE])
                .or(policy(cx, key)),
            template: template.ok_or_else(|| {
                dump.bad_field(MACHINE_API, "MachineSet", key, "a taint that is not valid")
            })?,
            ..Group::default()
        };
        if group.replicas == 0 && !advertises_size(&annotations) {
            group.template.hardware = None;
        }
        group.judge_launches(cx, &newcomers.remove(key).unwrap_or_default());
        fleet.after.extend(group.options(&annotations, annotation::OPTIONS));
        fleet.groups.push(group);
    }
    Ok((!fleet.groups.is_empty()).then_some(fleet))
}

/// The bounds that a MachineAutoscaler gives the set, which its operator would write on it.
fn policy(cx: &Context<'_>, set: &Key) -> Option<Bounds> {
    cx.dump.all(OPERATOR_API, "MachineAutoscaler").find_map(|(key, policy)| {
        let spec = &policy["spec"];
        let [min, max] =
            ["minReplicas", "maxReplicas"].map(|it| u32::try_from(spec[it].as_u64()?).ok());
        min.zip(max).filter(|_| {
            key.namespace == set.namespace && spec["scaleTargetRef"]["name"] == *set.name
        })
    })
}

fn template(machine: &Value, annotations: &Labels) -> Option<Template> {
    let advertised = |key| annotations.get(key).map_or("", String::as_str);
    let mut labels = parse_labels(advertised(annotation::CAPACITY_LABELS)).unwrap_or_default();
    labels.extend(strings(&machine["metadata"]["labels"]));
    let mut taints = NodeRecord::taints_in(&machine["taints"])?;
    let more = parse_taints(advertised(annotation::CAPACITY_TAINTS)).unwrap_or_default();
    taints.extend(Vec::from_iter(more.into_iter().filter(|it| !taints.contains(it))));
    let hardware =
        Hardware::from_provider_spec(&machine["providerSpec"]["value"], annotations).ok();
    Some(Template { hardware, labels, taints })
}
