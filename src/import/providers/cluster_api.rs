//! Groups from the MachineDeployments, MachinePools and lone MachineSets of Cluster API.

use std::collections::{BTreeMap, BTreeSet};

use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::Value;

use super::{Fleet, Group, GroupNames, NodeIndex, Template, annotated_bounds, newcomer};
use crate::{
    import::{
        Context, DumpError,
        dump::Owner,
        fields::{list, strings},
    },
    k8s::{
        cluster_api::{GROUP, annotation, is_node_label, label},
        object::{Key, Labels},
    },
    providers::cluster_api::{Blueprint, PROVIDER},
};

const DEPLOYMENT: &str = "MachineDeployment";
/// Each kind of group, with the label that names one on its Machines.
const KINDS: [(&str, &str); 3] = [
    (DEPLOYMENT, label::DEPLOYMENT_NAME),
    ("MachinePool", label::POOL_NAME),
    ("MachineSet", label::SET_NAME),
];

pub fn find(cx: &mut Context<'_>) -> Result<Option<Fleet>, DumpError> {
    let (dump, index) = (cx.dump, NodeIndex::new(cx));
    let mut machines = BTreeMap::<_, Vec<_>>::new();
    for (key, machine) in dump.all(GROUP, "Machine") {
        let named = KINDS.iter().find_map(|(kind, label)| {
            Some((*kind, machine["metadata"]["labels"][label].as_str()?))
        });
        named.into_iter().for_each(|(kind, name)| {
            machines.entry((kind, Key::new(&key.namespace, name))).or_default().push(machine)
        });
    }
    let (mut fleet, mut names) =
        (Fleet { provider: Some(PROVIDER), ..Fleet::default() }, GroupNames::default());
    let all = KINDS
        .iter()
        .flat_map(|(kind, _)| dump.all(GROUP, kind).map(move |(key, it)| (*kind, key, it)));
    let all = all.filter(|(.., it)| Owner::of(it).is_none_or(|owner| owner.kind != DEPLOYMENT));
    let all = all.map(|(kind, key, object)| {
        let own = machines.remove(&(kind, key.clone())).unwrap_or_default();
        let listed = list(&object["spec"]["providerIDList"])
            .iter()
            .filter_map(|id| index.0.get(id.as_str()?).copied());
        let nodes =
            BTreeSet::from_iter(own.iter().filter_map(|it| index.node_of(it)).chain(listed));
        (kind, key, object, own, nodes)
    });
    let all = Vec::from_iter(all);
    // A management cluster also holds the groups of other clusters, whose nodes are not in its dump.
    let cluster_of = |key: &Key, object: &Value| {
        (key.namespace.clone(), object["spec"]["clusterName"].to_string())
    };
    let (mut present, mut absent) = (BTreeSet::new(), BTreeSet::new());
    for (_, key, object, _, nodes) in
        all.iter().filter(|it| it.2["status"]["readyReplicas"] != 0 || !it.4.is_empty())
    {
        match nodes.is_empty() {
            true if dump.nodes.is_empty() || object["spec"]["replicas"] == 0 => false,
            true => absent.insert(cluster_of(key, object)),
            false => present.insert(cluster_of(key, object)),
        };
    }
    for (kind, key, object, own, nodes) in all {
        let (name, cluster) = (names.of(cx, &key.name), cluster_of(key, object));
        if !present.contains(&cluster) && (absent.contains(&cluster) || !present.is_empty()) {
            cx.notes.about(
                "Left out, because no node of their cluster is in the dump, or no Machine \
                 names one",
                name,
            );
            continue;
        }
        let annotations = strings(&object["metadata"]["annotations"]);
        let bounds = annotated_bounds(&annotations, [annotation::MIN_SIZE, annotation::MAX_SIZE]);
        let is_paused = annotations.contains_key(annotation::PAUSED);
        let mut group = Group {
            name,
            id: format!("{kind}/{key}"),
            replicas: object["spec"]["replicas"].as_u64().unwrap_or(1) as usize,
            bounds: if is_paused { Some((nodes.len() as u32, nodes.len() as u32)) } else { bounds },
            nodes: nodes.into_iter().map(str::to_owned).collect(),
            template: template(cx, key, object, &annotations),
            own_cells: Vec::from_iter((kind != DEPLOYMENT).then(|| ("kind", kind.to_owned()))),
            ..Group::default()
        };
        if is_paused {
            cx.notes.about("Held at their size, because they are paused", &group.name);
        }
        let newcomers = own.into_iter().filter(|it| index.node_of(it).is_none()).map(|machine| {
            let (phase, made) = newcomer(machine);
            let has_failed =
                machine["status"]["deprecated"]["v1beta1"]["failureMessage"].is_string();
            (if has_failed { "Failed" } else { phase }, made)
        });
        group.judge_launches(cx, &Vec::from_iter(newcomers));
        fleet.after.extend(group.options(&annotations, annotation::OPTIONS));
        fleet.groups.push(group);
    }
    Ok((!fleet.groups.is_empty()).then_some(fleet))
}

fn template(cx: &Context<'_>, key: &Key, group: &Value, annotations: &Labels) -> Template {
    let machine = &group["spec"]["template"]["spec"];
    let referred = |reference: &Value| {
        let api_group = reference["apiGroup"]
            .as_str()
            .or(reference["apiVersion"].as_str())?
            .split('/')
            .next()?;
        let key = Key::new(&key.namespace, reference["name"].as_str()?);
        DynamicObject::deserialize(cx.dump.get(api_group, reference["kind"].as_str()?, &key)?).ok()
    };
    let (infrastructure, bootstrap) =
        (referred(&machine["infrastructureRef"]), referred(&machine["bootstrap"]["configRef"]));
    let Ok(mut blueprint) =
        Blueprint::new(machine, infrastructure.as_ref(), bootstrap.as_ref(), annotations)
    else {
        return Template::default();
    };
    let stated = strings(&group["spec"]["template"]["metadata"]["labels"]);
    blueprint.labels.extend(stated.into_iter().filter(|(key, _)| is_node_label(key)));
    Template {
        hardware: Some(blueprint.hardware),
        labels: blueprint.labels,
        taints: blueprint.taints,
    }
}
