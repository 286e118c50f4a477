//! Finding references to node groups and objects that no step of the scenario has made.

use std::collections::{BTreeMap, BTreeSet};

use super::Notes;
use crate::{
    input::{
        manifest::ObjectRef,
        placement::NodeRef,
        spelling::{is_near_miss, near_miss},
    },
    k8s::{
        names::{MACHINE_NAMESPACE, WORKLOAD_NAMESPACE},
        object::Key,
    },
    providers::Provider,
    record::Role,
    sim::{Hosts, Platform},
    steps::{
        facts::{Fact, Name, Prerequisite, UPSTREAM_TAINTS, WORKLOAD_KINDS, upstream_annotations},
        known_reasons,
    },
    subject::Subject,
    suite::{PlacedStep, Scenario},
};

const HOST: &str = "BareMetalHost";
const MACHINE_SET: &str = "MachineSet";
const MACHINE_AUTOSCALER: &str = "MachineAutoscaler";
/// The most known names that an error message lists.
const NAMES_SHOWN: usize = 8;

/// What the steps so far have made.
#[derive(Default)]
struct Made {
    /// The provider of each node group, including those made by manifests. It is `None` where
    /// `--provider` decides.
    groups: BTreeMap<String, Option<Provider>>,
    /// The number of nodes with which each group of a table begins.
    sizes: BTreeMap<String, u32>,
    /// The objects' namespaces and names, keyed by kind.
    objects: BTreeMap<String, BTreeSet<Key>>,
    /// The API groups in which each kind and key has been made. `objects` cannot tell them apart
    /// for a kind that the harness does not know, which is spelt without its group.
    api_groups: BTreeMap<(String, Key), BTreeSet<String>>,
    /// The number of spare hosts.
    spares: u32,
    is_on_bare_metal: bool,
    /// Whether each MachineSet gets a MachineAutoscaler of the same name.
    has_machine_autoscalers: bool,
    has_autoscaler: bool,
}

pub fn check(scenario: &Scenario, subject: &Subject, notes: &mut Notes<'_>) {
    let mut made = Made::default();
    subject.manifests.iter().for_each(|manifest| made.add(&manifest.object));
    let others_may_create = subject.external_roles().any(|role| scenario.needs.starts(role));
    let mut absent = Vec::new();
    for placed in &scenario.steps {
        for fact in &placed.step.facts {
            let problem = match fact {
                Fact::RunsOwnCode => return,
                Fact::Names(Name::Group(name)) => made.missing_group(name, placed),
                Fact::NamesNode(node) => made.missing_node(node, placed),
                Fact::Names(Name::Object(object)) => made.missing_object(object, false),
                // An existing cluster may have the workload already.
                Fact::Awaits(object) => made.missing_object(
                    object,
                    others_may_create || WORKLOAD_KINDS.contains(&object.kind.as_str()),
                ),
                Fact::Requires(prerequisite) => made.missing_prerequisite(*prerequisite),
                Fact::Denies(Name::Object(object)) => {
                    absent.push((placed.line, object));
                    None
                }
                Fact::Names(name) | Fact::Denies(name) => {
                    misspelling_warning(name)
                        .into_iter()
                        .for_each(|warning| notes.warn(placed.line, warning));
                    None
                }
                _ => None,
            };
            match problem {
                Some(problem) => notes.error(placed.line, problem),
                None => made.note(fact),
            }
        }
    }
    // A scenario may check that an object is absent before it makes or tries it.
    for (_, fact) in scenario.facts() {
        if let Fact::Tries(object) = fact {
            made.add(object);
        }
    }
    for (line, object) in absent {
        // It is fair to check that an operator makes none of its own kinds unasked.
        let others_may_create = others_may_create
            || matches!(object.kind.as_str(), MACHINE_AUTOSCALER | "ClusterAutoscaler")
                && scenario.needs.starts(Role::Operator);
        made.missing_object(object, others_may_create)
            .into_iter()
            .for_each(|problem| notes.error(line, problem));
    }
}

/// Returns a warning if a name is a near miss of an upstream name. It is no error, because a vendor
/// may use that spelling. The review after the run checks the name against the record.
fn misspelling_warning(name: &Name) -> Option<String> {
    let (written, meant) = match name {
        Name::EventReason(reason) => (reason, near_miss(reason, known_reasons())?),
        Name::Taint(key) => (key, near_miss(key, UPSTREAM_TAINTS)?),
        Name::MachineAnnotation(key) => (key, near_miss(key, upstream_annotations())?),
        _ => return None,
    };
    Some(format!("\"{written}\" looks misspelt; the usual name is \"{meant}\""))
}

impl Made {
    /// Adds whatever the fact says that its step makes.
    fn note(&mut self, fact: &Fact) {
        match fact {
            Fact::MakesGroup { name, size, table } => {
                self.groups.insert(name.clone(), table.provider);
                self.sizes.insert(name.clone(), *size);
                self.is_on_bare_metal |= table.platform == Some(Platform::BareMetal);
                if let Some(kind) = table.provider.unwrap_or_default().group_kind {
                    self.add_to_machine_api(kind, name);
                }
                for index in (0..*size).take(if self.is_on_bare_metal { usize::MAX } else { 0 }) {
                    self.add_to_machine_api(
                        HOST,
                        &format!("{}{index}", Hosts::name_prefix_for_set(name)),
                    );
                }
            }
            Fact::MakesSpareHosts(count) => {
                for index in self.spares..self.spares + count {
                    self.add_to_machine_api(HOST, &format!("spare-{index}"));
                }
                self.spares += count;
            }
            Fact::Makes(object) | Fact::Awaits(object) => self.add(object),
            Fact::MakesMachineAutoscalers => self.has_machine_autoscalers = true,
            Fact::StartsAutoscaler => self.has_autoscaler = true,
            _ => {}
        }
    }

    fn add(&mut self, object: &ObjectRef) {
        let key = object.presumed_key();
        let provider = Provider::of_group_kind(&object.kind);
        // Steps name the Machine API's groups only in its usual namespace.
        if provider.is_some() && (object.kind != MACHINE_SET || key.namespace == MACHINE_NAMESPACE)
        {
            self.groups.entry(key.name.clone()).or_insert(provider);
        }
        let groups = self.api_groups.entry((object.kind.clone(), key.clone())).or_default();
        groups.extend(object.group.clone());
        self.objects.entry(object.kind.clone()).or_default().insert(key);
    }

    fn add_to_machine_api(&mut self, kind: &str, name: &str) {
        self.objects.entry(kind.to_owned()).or_default().insert(Key::new(MACHINE_NAMESPACE, name));
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Key> + Clone {
        let follows_sets = kind == MACHINE_AUTOSCALER && self.has_machine_autoscalers;
        let sets = self.objects.get(MACHINE_SET).filter(|_| follows_sets);
        self.objects.get(kind).into_iter().chain(sets).flatten()
    }

    /// Returns an error if no step has made the group, or if the step is for another provider's
    /// groups.
    fn missing_group(&self, name: &str, placed: &PlacedStep) -> Option<String> {
        let Some(own) = self.groups.get(name) else {
            let advice = advice_for(name, self.groups.keys().map(String::as_str));
            return Some(format!("no earlier step makes the node group \"{name}\"; {advice}"));
        };
        let (own, needed) = (own.as_ref()?, placed.step.needs.providers());
        let other = needed.first().filter(|_| !needed.contains(own))?;
        Some(format!(
            "\"{name}\" is {}, and this step is about {}; make it with `{}`, or use another step",
            own.a_group, other.groups, other.table_step
        ))
    }

    fn missing_node(&self, node: &NodeRef, placed: &PlacedStep) -> Option<String> {
        match node {
            NodeRef::First(group, number) => self.missing_group(group, placed).or_else(|| {
                let size = self.sizes.get(group).copied().unwrap_or_default();
                (*number > size as usize).then(|| {
                    format!("there is no node {node}, since a table gives \"{group}\" {size}; name one of those")
                })
            }),
            NodeRef::Lone(name) => {
                let mut names = self.of_kind("Node").map(|own| own.name.as_str());
                let advice = advice_for(name, names.clone());
                (!names.any(|own| own == name))
                    .then(|| format!("no earlier step makes the node \"{name}\"; {advice}"))
            }
        }
    }

    /// Returns an error if the step names an object that no step has made. If `others_may_create`,
    /// a name that is far from all known ones is accepted.
    fn missing_object(&self, object: &ObjectRef, others_may_create: bool) -> Option<String> {
        let (kind, key) = (object.kind.as_str(), object.presumed_key());
        let is_scenarios = object.is_made_by_steps();
        let is_malformed = |part: &str| {
            part.is_empty() || part.trim() != part || part.contains(['/', '*', '?', '|', '{', '$'])
        };
        if is_malformed(&object.name) || object.namespace.as_deref().is_some_and(is_malformed) {
            return Some(format!("this names no {kind}; write \"name\" or \"namespace/name\""));
        } else if self.of_kind(kind).any(|own| *own == key) {
            let (named, made) = (object.group.as_ref()?, self.api_groups.get(&(kind.into(), key))?);
            let (other, name) = (made.first().filter(|_| !made.contains(named))?, &object.name);
            return Some(format!(
                "no step makes the {kind}.{named} \"{name}\"; write {kind}.{other}"
            ));
        } else if let Some(namesake) = self.kind_in_other_api_group(object) {
            return Some(format!("no step makes the {kind} \"{}\"; write {namesake}", key.name));
        } else if let Some(problem) = self.named_after_owner(kind, &key.name) {
            return Some(problem);
        } else if kind == "Namespace" {
            let own = self.of_kind(kind).map(|own| own.name.as_str());
            let meant = near_miss(&key.name, own.chain([WORKLOAD_NAMESPACE, MACHINE_NAMESPACE]))?;
            return Some(format!(
                "no step makes the namespace \"{}\"; write \"{meant}\"",
                key.name
            ));
        }
        let twin = self.of_kind(kind).find(|own| own.name == key.name);
        let names = self.of_kind(kind).map(|own| own.name.as_str());
        let is_wrong_namespace = twin.is_some_and(|twin| {
            is_scenarios
                || WORKLOAD_KINDS.contains(&kind) && is_near_miss(&key.namespace, &twin.namespace)
        });
        let is_refused = is_wrong_namespace
            || is_scenarios
                && (!others_may_create || near_miss(&key.name, names.clone()).is_some());
        let advice =
            twin.map_or_else(|| advice_for(&key.name, names), |twin| format!("write \"{twin}\""));
        is_refused.then(|| format!("no earlier step makes the {kind} \"{key}\"; {advice}"))
    }

    /// The kind under which the scenario has made an object of this name, if that kind has the same
    /// bare name and is of another API group.
    fn kind_in_other_api_group(&self, object: &ObjectRef) -> Option<&str> {
        let mut kinds = self.objects.iter().filter(|(kind, _)| {
            **kind != object.kind && kind.split('.').next() == Some(object.bare_kind())
        });
        kinds
            .find(|(_, keys)| keys.iter().any(|key| key.name == object.name))
            .map(|(kind, _)| kind.as_str())
    }

    /// Returns an error if `name` belongs to the object's owner, such as a Deployment's name given
    /// for a Pod. A controller adds a suffix to the name of what it makes.
    fn named_after_owner(&self, kind: &str, name: &str) -> Option<String> {
        let owner = match kind {
            "Pod" | "ReplicaSet" => "Deployment",
            "Machine" | "Node" => MACHINE_SET,
            _ => return None,
        };
        self.of_kind(owner).any(|own| own.name == name).then(|| {
            format!("\"{name}\" is a {owner}, and no {kind} has its name; name the {owner}")
        })
    }

    /// Returns an error if no step so far has provided the prerequisite.
    fn missing_prerequisite(&self, prerequisite: Prerequisite) -> Option<String> {
        let (is_there, what) = match prerequisite {
            Prerequisite::Group => (!self.groups.is_empty(), "makes a node group"),
            Prerequisite::Host => (self.of_kind(HOST).next().is_some(), "makes a host"),
            Prerequisite::Autoscaler => (self.has_autoscaler, "starts an autoscaler"),
        };
        (!is_there).then(|| format!("no earlier step {what}; add one above this step"))
    }
}

/// The advice for an unknown name: the known name that it narrowly misses, or else to make it
/// first.
fn advice_for<'a>(written: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    match (near_miss(written, known.clone()), Vec::from_iter(known.take(NAMES_SHOWN))) {
        (Some(meant), _) => format!("write \"{meant}\""),
        (None, names) if names.is_empty() => "make it first".to_owned(),
        (None, names) => format!("make it first, or name one of: {}", names.join(", ")),
    }
}
