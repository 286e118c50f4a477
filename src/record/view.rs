//! The state of the cluster and the simulators at one point of the record.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use k8s_openapi::api::{
    apps::v1::Deployment,
    autoscaling::v2::HorizontalPodAutoscaler,
    core::v1::{Node, Pod},
};
use kube::{Resource, api::DynamicObject};

use super::{
    Change, Disruption, Entry, Reach, Replicas, Reply,
    groups::{Group, Groups},
};
use crate::k8s::{
    crds::{
        machine::{Machine, MachineSet},
        metal::BareMetalHost,
    },
    kinds::GroupKind,
    names::MACHINE_NAMESPACE,
    node::NodeExt,
    object::{Key, Object},
    pod::{PodExt, PodSet},
    reflector::Update,
};

type Objects<K> = BTreeMap<Key, Arc<K>>;

/// The state that results from applying the record's entries in order.
#[derive(Default)]
pub struct View {
    nodes: Objects<Node>,
    pods: Objects<Pod>,
    deployments: Objects<Deployment>,
    machine_sets: Objects<MachineSet>,
    machines: Objects<Machine>,
    groups: Groups,
    /// The objects of the kinds that steps have named.
    objects: HashMap<GroupKind, Objects<DynamicObject>>,
    pub hpas: Objects<HorizontalPodAutoscaler>,
    pub hosts: Objects<BareMetalHost>,
    /// Whether each host is powered on according to its BMC, keyed by host name.
    pub power: BTreeMap<String, bool>,
    /// The metrics APIs' latest reply to each request path.
    pub replies: HashMap<String, Arc<Reply>>,
    pub replicas: Replicas,
    /// The arguments of the running autoscaler, or `None` if none runs.
    pub autoscaler_args: Option<Vec<String>>,
    pub autoscaler_has_run: bool,
    /// The reach of each misbehaviour of the API server that stands.
    standing_disruptions: Vec<Reach>,
    /// The names of all nodes seen so far, including deleted ones.
    pub nodes_ever: HashSet<String>,
    /// All pods seen so far, including deleted ones, keyed by UID.
    pub pods_ever: HashMap<String, Arc<Pod>>,
    /// Objects of the kinds that steps have named, deleted ones too.
    pub objects_ever: HashSet<(GroupKind, Key)>,
}

fn store<K: Resource>(objects: &mut Objects<K>, update: &Update<K>) {
    if update.deleted {
        objects.remove(&update.object.key());
    } else {
        objects.insert(update.object.key(), update.object.clone());
    }
}

impl View {
    /// Applies an entry, and returns whether any state may have changed. Log lines, events and
    /// calls change none.
    pub fn apply(&mut self, Entry { at, change, .. }: &Entry) -> bool {
        match change {
            Change::Node(update) => {
                self.nodes_ever.insert(update.object.name().to_owned());
                store(&mut self.nodes, update);
            }
            Change::Pod(update) => {
                self.pods_ever.insert(update.object.id().to_owned(), update.object.clone());
                store(&mut self.pods, update);
            }
            Change::Deployment(update) => {
                let count =
                    update.object.spec.as_ref().and_then(|spec| spec.replicas?.try_into().ok());
                self.replicas.note(&GroupKind::of::<Deployment>(), update, count, *at);
                store(&mut self.deployments, update);
            }
            Change::Hpa(update) => store(&mut self.hpas, update),
            Change::MachineSet(update) => {
                let count = update.object.spec.replicas.into();
                self.replicas.note(&GroupKind::of::<MachineSet>(), update, Some(count), *at);
                store(&mut self.machine_sets, update);
            }
            Change::Machine(update) => store(&mut self.machines, update),
            Change::Host(update) => store(&mut self.hosts, update),
            Change::Object { kind, update } => {
                // Those two kinds are watched from the start, so their histories are whole.
                if !kind.is::<Deployment>() && !kind.is::<MachineSet>() {
                    self.replicas.note(
                        kind,
                        update,
                        update.object.data["spec"]["replicas"].as_u64(),
                        *at,
                    );
                }
                self.objects_ever.insert((kind.clone(), update.object.key()));
                store(self.objects.entry(kind.clone()).or_default(), update);
            }
            Change::Autoscaler(args) => {
                self.autoscaler_has_run |= args.is_some();
                self.autoscaler_args.clone_from(args);
            }
            Change::Reply { path, reply } => _ = self.replies.insert(path.clone(), reply.clone()),
            Change::Power { host, on } => _ = self.power.insert(host.clone(), *on),
            Change::Group { name, facts } => self.groups.apply(name, facts),
            Change::Disruption(Disruption::Began(reach)) => self.standing_disruptions.push(*reach),
            Change::Disruption(Disruption::Ended(reach)) => {
                let place = self.standing_disruptions.iter().position(|own| own == reach);
                place.into_iter().for_each(|place| _ = self.standing_disruptions.remove(place));
            }
            Change::Log(_)
            | Change::Disruption(Disruption::Call { .. })
            | Change::Action
            | Change::StopTime { .. }
            | Change::Notice(_)
            | Change::Event(_)
            | Change::Boot { .. }
            | Change::BmcCall { .. }
            | Change::CloudCall(_)
            | Change::CloudObject { .. }
            | Change::ApiCall(_) => {
                return false;
            }
        }
        true
    }

    /// Whether the API server misbehaves until further notice.
    pub fn is_disrupted(&self) -> bool {
        !self.standing_disruptions.is_empty()
    }

    /// Whether it does so with at least this reach.
    pub fn disruption_reaches(&self, least: Reach) -> bool {
        self.standing_disruptions.iter().any(|reach| *reach >= least)
    }

    /// The value of a setting among the running autoscaler's arguments. A bare flag is `true`.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.autoscaler_args.iter().flatten().rev().find_map(|arg| {
            let (flag, value) = arg.split_once('=').unwrap_or((arg, "true"));
            (flag.trim_start_matches('-') == name).then_some(value)
        })
    }

    /// Whether the autoscaler is set to grow the group with no pod waiting, and by an amount that the
    /// record does not tell. A NodePool's minimum is always 0 here.
    pub fn may_grow_unasked(&self, group: Group<'_>) -> bool {
        let is_on = |name| self.setting(name) == Some("true");
        is_on("enable-proactive-scaleup")
            || (is_on("enforce-node-group-min-size") && group.bounds.is_none_or(|it| it.0 == 0))
    }

    /// The group whose machine the node is, if there is one.
    pub fn group_of(&self, node: &Node) -> Option<Group<'_>> {
        let id = node.provider_id()?;
        self.groups().find(|group| group.machines().any(|it| it.provider_id.as_deref() == Some(id)))
    }

    pub fn groups(&self) -> impl Iterator<Item = Group<'_>> {
        self.groups.all()
    }

    pub fn group(&self, name: &str) -> Result<Group<'_>, String> {
        let found = self.groups().find(|group| group.name == name);
        found.ok_or_else(|| missing("node group", name, self.groups().map(|group| group.name)))
    }

    pub fn machines(&self) -> impl Iterator<Item = &Machine> {
        self.machines.values().map(Arc::as_ref)
    }

    /// The MachineSet behind a node group, if the group is one.
    pub fn machine_set(&self, group: &str) -> Option<&MachineSet> {
        self.machine_sets.get(&Key::new(MACHINE_NAMESPACE, group)).map(Arc::as_ref)
    }

    pub fn machines_of<'a>(&'a self, set: &'a MachineSet) -> impl Iterator<Item = &'a Machine> {
        self.machines.values().map(Arc::as_ref).filter(move |machine| machine.is_owned_by(set))
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().map(Arc::as_ref)
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.get(&Key::new("", name)).map(Arc::as_ref)
    }

    pub fn node_with_provider_id(&self, id: &str) -> Option<&Node> {
        self.nodes.values().map(Arc::as_ref).find(|node| node.provider_id() == Some(id))
    }

    pub fn nodes_of(&self, group: Group<'_>) -> Vec<&Node> {
        let ids: HashSet<_> = group.machines().filter_map(|it| it.provider_id.as_deref()).collect();
        let nodes = self.nodes.values().map(Arc::as_ref);
        nodes.filter(|node| node.provider_id().is_some_and(|id| ids.contains(id))).collect()
    }

    pub fn deployment(&self, key: &Key) -> Result<&Deployment, String> {
        let found = self.deployments.get(key).map(Arc::as_ref);
        found.ok_or_else(|| {
            missing("deployment", &key.name, self.deployments.keys().map(|key| key.name.as_str()))
        })
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values().map(Arc::as_ref)
    }

    /// The set's pods that are neither finished nor being deleted.
    pub fn pods_in<'a>(&'a self, set: &'a PodSet) -> impl Iterator<Item = &'a Pod> {
        self.pods.values().map(Arc::as_ref).filter(|pod| pod.is_active() && set.contains(pod))
    }

    pub fn pods_on<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a Pod> {
        self.pods.values().map(Arc::as_ref).filter(move |pod| pod.node_name() == Some(node))
    }

    pub fn objects_of(&self, kind: &GroupKind) -> impl Iterator<Item = &DynamicObject> + use<'_> {
        self.objects.get(kind).into_iter().flat_map(|objects| objects.values().map(Arc::as_ref))
    }

    pub fn object(&self, kind: &GroupKind, key: &Key) -> Option<&DynamicObject> {
        self.objects.get(kind)?.get(key).map(Arc::as_ref)
    }
}

/// The message for a name that was not found, with the names that do exist.
fn missing<'a>(what: &str, name: &str, others: impl Iterator<Item = &'a str>) -> String {
    match others.collect::<Vec<_>>().join(", ").as_str() {
        "" => format!("there is no {what} \"{name}\""),
        others => format!("there is no {what} \"{name}\" (there are: {others})"),
    }
}
