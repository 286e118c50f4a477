//! Finding a dump's node groups, in the objects of one provider or else in the nodes' labels.

mod cluster_api;
mod karpenter;
mod labels;
mod machine_api;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Taint;
use serde_json::Value;

use super::{Context, DumpError, names::unique, rows::Size};
use crate::{
    k8s::{names::annotation, object::Labels},
    providers::Provider,
    record::Bounds,
    sim::Hardware,
    time::duration::parse_go,
};

/// The longest name that a group can have on every provider.
const LONGEST_NAME: usize = 51;
/// The highest bound that a table takes.
const HIGHEST_BOUND: u32 = 100_000;
/// The least maximum that is guessed.
const GUESSED_MAXIMUM: u32 = 10;
/// After so many minutes with no node, a machine is taken never to get one.
const HOPELESS_MINUTES: u32 = 60;

/// The node groups of a dump.
#[derive(Default)]
pub struct Fleet {
    /// The provider whose own table makes the groups. With `None`, any provider can.
    pub provider: Option<Provider>,
    pub groups: Vec<Group>,
    /// The steps that go before the table of groups, and after it.
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// Whether the autoscaler picks a type for each node, so that a group has no size of node.
    pub has_types: bool,
    /// Whether an operator can manage the groups.
    pub has_operator: bool,
    /// Whether nothing in the dump stands behind the one group.
    pub is_invented: bool,
    /// The labels that the real provider's autoscaler overlooks when it compares groups.
    pub per_group_labels: Vec<String>,
}

#[derive(Default)]
pub struct Group {
    /// Its name in the output.
    pub name: String,
    /// What the real autoscaler calls it.
    pub id: String,
    /// The real names of its nodes.
    pub nodes: Vec<String>,
    /// How many nodes it is meant to have.
    pub replicas: usize,
    pub bounds: Option<Bounds>,
    pub template: Template,
    /// How its launches fail, in the words of the step that says so.
    pub failure: Option<&'static str>,
    /// The cells under its provider's own columns.
    pub own_cells: Vec<(&'static str, String)>,
    /// For each node, another whose size the simulation gives it, if not the group's usual one.
    pub models: BTreeMap<String, String>,
    /// The size of its next node, and the labels that come with that, if it has instance types.
    pub next_node: Option<(Size, Labels)>,
    /// Whether a limit that no oracle knows of may keep it from growing.
    pub may_be_full: bool,
    /// Whether its own rules may keep an empty node.
    pub may_keep_nodes: bool,
    /// The longest of its own timers, in minutes.
    pub patience: u32,
}

/// What a group's object says of its next node.
#[derive(Default)]
pub struct Template {
    pub hardware: Option<Hardware>,
    pub labels: Labels,
    pub taints: Vec<Taint>,
}

/// A machine with no node: its phase, and when it was made.
type Newcomer<'a> = (&'a str, Option<Timestamp>);

pub fn find(cx: &mut Context<'_>) -> Result<Fleet, DumpError> {
    let mut fleet = of_objects(cx)?.unwrap_or_else(|| labels::find(cx));
    let is_autoscaled = fleet.groups.iter().any(|group| group.bounds.is_some());
    for group in &mut fleet.groups {
        group.settle_bounds(
            cx,
            is_autoscaled && (fleet.has_operator || fleet.provider.is_some()) && !fleet.has_types,
        );
    }
    fleet.groups.retain(|group| group.bounds != Some((0, 0)) || !group.nodes.is_empty());
    Ok(if fleet.groups.is_empty() { labels::invent(cx) } else { fleet })
}

/// The groups of the first provider that has one which can grow. A scenario has only one autoscaler.
fn of_objects(cx: &mut Context<'_>) -> Result<Option<Fleet>, DumpError> {
    let mut found = Vec::new();
    for find in [machine_api::find, karpenter::find, cluster_api::find] {
        let mut own = cx.clone();
        found.extend(find(&mut own)?.filter(|it| !it.groups.is_empty()).map(|it| (it, own)));
    }
    let can_grow = |group: &Group| group.bounds.is_some_and(|(min, max)| min < max);
    found.sort_by_key(|(fleet, _)| !fleet.groups.iter().any(can_grow));
    let mut found = found.into_iter();
    let Some((fleet, own)) = found.next() else { return Ok(None) };
    *cx = own;
    for group in found.flat_map(|(other, _)| other.groups) {
        let name = cx.names.of("group", group.id.rsplit('/').next().unwrap_or_default());
        cx.notes.about(
            "A scenario has one kind of group, so these are left out, and their nodes stand alone",
            name,
        );
    }
    Ok(Some(fleet))
}

impl Group {
    /// How many nodes it begins with. A dump with no nodes at all is taken at the group's word.
    pub fn size(&self, cx: &Context<'_>) -> usize {
        if cx.dump.nodes.is_empty() { self.replicas } else { self.nodes.len() }
    }

    /// `is_left_alone` says that a group with no bounds is known not to be autoscaled.
    fn settle_bounds(&mut self, cx: &mut Context<'_>, is_left_alone: bool) {
        let size = self.size(cx) as u32;
        let (note, bounds) = match self.bounds.filter(|(min, max)| min <= max) {
            _ if self.nodes.is_empty()
                && self.template.hardware.is_none()
                && self.own_cells.iter().all(|it| it.0 == "kind") =>
            {
                (
                    "Left out, because nothing tells an autoscaler the size of their nodes, \
                     so it cannot grow them from zero",
                    (0, 0),
                )
            }
            Some((min, max)) => {
                return self.bounds = Some((min.min(HIGHEST_BOUND), max.min(HIGHEST_BOUND)));
            }
            None if is_left_alone && size == 0 => {
                ("Left out, because they are empty and not autoscaled", (0, 0))
            }
            None if is_left_alone => (
                "Held at their size, because they have no bounds and so are not autoscaled",
                (size, size),
            ),
            None => (
                "The dump has no bounds for these groups, so theirs are guessed",
                (size.min(1), GUESSED_MAXIMUM.max(2 * size)),
            ),
        };
        cx.notes.about(note, &self.name);
        self.bounds = Some(bounds);
    }

    /// Takes the launches to fail if the group's latest machines have come to nothing.
    fn judge_launches(&mut self, cx: &mut Context<'_>, newcomers: &[Newcomer<'_>]) {
        let last_join = self.nodes.iter().filter_map(|name| cx.dump.nodes[name].created).max();
        let mut latest =
            newcomers.iter().filter(|(_, made)| *made >= last_join && !cx.dump.nodes.is_empty());
        self.failure = latest.find_map(|(phase, made)| match *phase {
            "Failed" => Some("fail to launch"),
            _ if cx.minutes_since(*made)? < HOPELESS_MINUTES => None,
            "Provisioned" => Some("never join"),
            "Provisioning" | "Pending" => Some("never launch"),
            _ => None,
        });
        if self.failure.is_some() {
            cx.notes.about(
                "The latest machines of these groups got no node, so new ones are taken to \
                 get none",
                &self.name,
            );
            cx.capabilities.insert("backoff");
        } else if self.replicas > self.size(cx) {
            cx.notes.about(
                "Machines that have no node yet are left out, so the autoscaler may ask for \
                 them again, in",
                &self.name,
            );
        }
    }

    /// The steps that give the group its own settings, from the annotations with this prefix.
    fn options(&mut self, annotations: &Labels, prefix: &str) -> Vec<String> {
        let known = [
            "maxnodeprovisiontime",
            "scaledownunneededtime",
            "scaledownunreadytime",
            "scaledownutilizationthreshold",
            "scaledowngpuutilizationthreshold",
            "ignoredaemonsetsutilization",
        ];
        let step = |option: &str| {
            let value = annotations.get(&format!("{prefix}{option}"))?;
            match (value.parse::<f64>(), value.parse::<bool>(), parse_go(value)) {
                (Ok(_), ..) => self.may_keep_nodes = true,
                (_, Ok(_), _) => {}
                (.., time) => {
                    self.patience = self.patience.max(time.ok()?.as_secs().div_ceil(60) as u32)
                }
            }
            Some(format!(
                "node group \"{}\" is annotated with \"autoscaling-options-{option}={value}\"",
                self.name
            ))
        };
        known.into_iter().filter_map(step).collect()
    }
}

/// Gives out the groups' names.
#[derive(Default)]
struct GroupNames(BTreeSet<String>);

impl GroupNames {
    fn of(&mut self, cx: &mut Context<'_>, real: &str) -> String {
        let wanted = cx.names.of("group", real);
        unique(
            if wanted.contains(char::is_alphanumeric) { &wanted } else { "group" },
            LONGEST_NAME,
            &mut self.0,
        )
    }
}

fn annotated_bounds(annotations: &Labels, keys: [&str; 2]) -> Option<Bounds> {
    let [min, max] = keys.map(|key| annotations.get(key)?.parse().ok());
    min.zip(max)
}

/// Whether a group's annotations tell an autoscaler the size of its nodes.
fn advertises_size(annotations: &Labels) -> bool {
    [annotation::CAPACITY_CPU, annotation::LEGACY_CPU]
        .iter()
        .any(|key| annotations.contains_key(*key))
}

fn newcomer(machine: &Value) -> Newcomer<'_> {
    let made = machine["metadata"]["creationTimestamp"].as_str().and_then(|it| it.parse().ok());
    (machine["status"]["phase"].as_str().unwrap_or("Provisioning"), made)
}

/// Finds the dump's node for a Machine of either API.
struct NodeIndex<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> NodeIndex<'a> {
    fn new(cx: &Context<'a>) -> Self {
        let by_id = cx
            .dump
            .nodes
            .iter()
            .filter_map(|(name, it)| Some((it.provider_id.as_deref()?, &**name)));
        Self(cx.dump.nodes.keys().map(|name| (&**name, &**name)).chain(by_id).collect())
    }

    fn node_of(&self, machine: &Value) -> Option<&'a str> {
        let hints = [&machine["status"]["nodeRef"]["name"], &machine["spec"]["providerID"]];
        hints.into_iter().find_map(|hint| self.0.get(hint.as_str()?).copied())
    }
}
