//! Facts about node groups and their machines, in words that name no provider.
//!
//! Each provider reports its own objects as these facts. The steps on node groups, the invariants
//! and the charts read nothing else, so they work alike on every provider.

use std::collections::BTreeMap;

use crate::k8s::{object::Labels, quantity::Resources};

/// A group's minimum and maximum size.
pub type Bounds = (u32, u32);

/// One thing that has become true of a node group.
#[derive(Clone, Debug, PartialEq)]
pub enum GroupFact {
    /// The group exists, and has this desired size.
    Size {
        size: u32,
        /// Tells the group from an earlier one of the same name, whose machines may still be there.
        id: String,
        /// The name of the group's provider.
        provider: &'static str,
        /// Whether steps can name the group. The invariants cover the other groups too.
        is_addressable: bool,
    },
    Deleted,
    /// The bounds from this origin were set, or were removed if `bounds` is `None`.
    Bounds {
        origin: BoundsOrigin,
        bounds: Option<Bounds>,
    },
    /// The group's own values for settings of the autoscaler, keyed by their names without hyphens.
    Options(BTreeMap<String, String>),
    /// The most of each resource that the group's nodes may have together.
    Limits(Resources),
    /// The harness is applying a policy with these bounds. The policy's own `Bounds` fact does not
    /// say who wrote it.
    PolicyApplied(Bounds),
    /// The provider has refused a size that no bounds of the group have ever allowed.
    RefusedSize {
        from: u32,
        to: i64,
        bounds: Bounds,
    },
    /// Somebody other than the provider has resized a part of the group, such as a MachineDeployment's
    /// MachineSet. The numbers are the sums of all its parts.
    PartResized {
        from: u32,
        to: u32,
    },
    /// So many of the machines that count towards the size will go when their successors are ready.
    /// They do not count towards the maximum.
    Replacing(u32),
    /// Whether any machine that counts towards the size has yet to enter service. Only a provider
    /// that reports `Replacing` says this.
    Starting(bool),
    /// A machine has been added to the group, or has changed.
    Machine(GroupMachine),
    /// The removal of a machine has been asked for.
    Removal {
        /// A sentence such as `instance i-1 was terminated`.
        description: String,
        /// The `spec.providerID` of the machine's node.
        provider_id: Option<String>,
        /// Whether the provider drains the node. If not, whoever asked must have drained it.
        drains: bool,
    },
    /// The machine with this provider id will go with no drain: its provider has been told to leave
    /// that out, or a step has doomed its server.
    DrainSkipped(String),
    /// The machine with this name has left the group.
    MachineGone(String),
    /// A machine has left the group in a way that leaves its server running. The sentence says how.
    Leak(String),
    /// The group has been written as its provider's admission webhooks would not let it be. The
    /// sentence names the object and the cure.
    Malformed(String),
}

impl GroupFact {
    /// The group's options, if an update has changed its annotations that begin with `prefix`.
    pub fn options<T: kube::Resource>(before: Option<&T>, after: &T, prefix: &str) -> Option<Self> {
        let of = |it: &T| Self::options_among(it.meta().annotations.iter().flatten(), prefix);
        Some(of(after)).filter(|new| *new != before.map_or(Self::Options(Labels::new()), of))
    }

    /// The options in those of a group's annotations or tags that begin with `prefix`.
    pub fn options_among<'a>(
        all: impl IntoIterator<Item = (&'a String, &'a String)>,
        prefix: &str,
    ) -> Self {
        let option =
            |(key, it): (&String, &String)| Some((key.strip_prefix(prefix)?.into(), it.clone()));
        Self::Options(all.into_iter().filter_map(option).collect())
    }

    /// The leak of a machine that still exists, and that `group` no longer counts. There is none if
    /// the name is empty, as when a group adopts a machine.
    pub fn taken_out(machine: &GroupMachine, group: &str) -> Option<Self> {
        (!group.is_empty()).then(|| {
            Self::Leak(format!("{} was taken out of node group \"{group}\"", machine.label))
        })
    }
}

/// Where a group's bounds are stated. If it has several, the first of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BoundsOrigin {
    /// The bounds are in a separate object, such as a MachineAutoscaler.
    Policy,
    /// The bounds are on the group itself.
    Annotation,
    /// The bounds are in a table or a step of the scenario.
    Scenario,
}

impl BoundsOrigin {
    /// Whether the bounds stand on an object, which the subject can read and write.
    pub fn is_on_object(self) -> bool {
        self != Self::Scenario
    }
}

/// A Machine, an instance, or whatever else a provider turns into a node.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupMachine {
    /// The machine's name, which is unique within its group.
    pub name: String,
    /// The `id` of the group that the machine belongs to.
    pub group_id: String,
    /// What a chart calls the machine.
    pub label: String,
    /// The `spec.providerID` that its node has or will have.
    pub provider_id: Option<String>,
    /// The machine's phase or state, in its provider's words.
    pub state: Option<String>,
}

/// A node group at one point of its history.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub name: &'a str,
    /// The name of the group's provider.
    pub provider: &'static str,
    /// The desired size.
    pub size: u32,
    /// The bounds in force, if the group has any.
    pub bounds: Option<Bounds>,
    /// The most of each resource that the group's nodes may have together.
    pub limits: &'a Resources,
    id: &'a str,
    machines: &'a BTreeMap<String, GroupMachine>,
    options: &'a BTreeMap<String, String>,
}

impl<'a> Group<'a> {
    /// The value that this group has in place of the autoscaler's setting.
    pub fn option(self, setting: &str) -> Option<&'a str> {
        self.options.get(&setting.replace('-', "")).map(String::as_str)
    }

    pub fn machines(self) -> impl Iterator<Item = &'a GroupMachine> {
        self.machines.values().filter(move |machine| machine.group_id == self.id)
    }
}

/// The current state of each node group according to the facts so far, keyed by group name.
#[derive(Default)]
pub(super) struct Groups(BTreeMap<String, GroupState>);

#[derive(Default)]
struct GroupState {
    /// The group's id, provider and size. It is `None` if the group is deleted, is not addressable,
    /// or has so far reported only its machines.
    head: Option<(String, &'static str, u32)>,
    machines: BTreeMap<String, GroupMachine>,
    bounds: BTreeMap<BoundsOrigin, Bounds>,
    options: BTreeMap<String, String>,
    limits: Resources,
}

impl Groups {
    pub fn apply(&mut self, name: &str, facts: &[GroupFact]) {
        let group = self.0.entry(name.to_owned()).or_default();
        for fact in facts {
            match fact {
                GroupFact::Size { size, id, provider, is_addressable } => {
                    group.head = is_addressable.then(|| (id.clone(), *provider, *size));
                }
                GroupFact::Deleted => group.head = None,
                GroupFact::Machine(machine) => {
                    group.machines.insert(machine.name.clone(), machine.clone());
                }
                GroupFact::MachineGone(name) => _ = group.machines.remove(name),
                GroupFact::Bounds { origin, bounds: Some(bounds) } => {
                    group.bounds.insert(*origin, *bounds);
                }
                GroupFact::Bounds { origin, bounds: None } => _ = group.bounds.remove(origin),
                GroupFact::Options(options) => group.options.clone_from(options),
                GroupFact::Limits(limits) => group.limits.clone_from(limits),
                GroupFact::PolicyApplied(_)
                | GroupFact::PartResized { .. }
                | GroupFact::Replacing(_)
                | GroupFact::Starting(_)
                | GroupFact::Leak(_)
                | GroupFact::Malformed(_)
                | GroupFact::RefusedSize { .. }
                | GroupFact::DrainSkipped(_)
                | GroupFact::Removal { .. } => {}
            }
        }
    }

    /// The groups that steps can name.
    pub fn all(&self) -> impl Iterator<Item = Group<'_>> {
        self.0.iter().filter_map(
            |(name, GroupState { head, machines, bounds, options, limits })| {
                let (id, provider, size) = head.as_ref()?;
                let bounds = bounds.values().next().copied();
                Some(Group { name, provider, size: *size, bounds, limits, id, machines, options })
            },
        )
    }
}
