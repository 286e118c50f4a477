//! The invariant that a request whose reply was lost is not counted twice.

use std::{collections::HashSet, time::Duration};

use crate::{
    k8s::{node::NodeExt, object::Object, pod::PodExt},
    record::{Change, Disruption, Entry, GroupFact, Reach, View},
    time::{
        Moment,
        duration::parse_go,
        timeouts::{REPEATED_REQUEST, TIMER_LATENESS},
    },
};

/// Judges the resizes that follow one whose outcome the subject never learnt.
#[derive(Default)]
pub struct RepetitionRule {
    /// When a write was last carried out with no reply.
    unanswered: Option<Moment>,
    growth: Option<Growth>,
    shrinkage: Option<Shrinkage>,
}

/// A growth that got no reply.
struct Growth {
    until: Moment,
    /// How many machines it and the later growths have asked for.
    ordered: usize,
    /// The uids of the pods that have waited since. None of them can need more than one node.
    waiting: HashSet<String>,
}

/// A shrinkage that got no reply, by a subject that marks a node before it removes it.
struct Shrinkage {
    until: Moment,
    group: String,
    /// The names of the nodes that have been marked since.
    marked: HashSet<String>,
    is_repeated: bool,
}

impl RepetitionRule {
    /// Takes in an entry, and describes it if it repeats a request. `view` is from just before it,
    /// and a write shows in the record within `grace`.
    pub fn observe(
        &mut self,
        entry: &Entry,
        view: &View,
        is_of_step: bool,
        grace: Duration,
    ) -> Option<String> {
        self.growth.take_if(|it| entry.at >= it.until || view.disruption_reaches(Reach::Reads));
        self.shrinkage.take_if(|it| entry.at >= it.until);
        match &entry.change {
            Change::Disruption(Disruption::Call { is_carried_out: true, reach, .. })
                if *reach != Reach::Elsewhere =>
            {
                self.unanswered = Some(entry.at);
            }
            Change::Pod(update) if update.object.node_name().is_none() => {
                self.growth
                    .iter_mut()
                    .for_each(|it| _ = it.waiting.insert(update.object.id().to_owned()));
            }
            Change::Node(update) if update.object.is_leaving() => {
                let name = update.object.name();
                self.shrinkage.iter_mut().for_each(|it| _ = it.marked.insert(name.to_owned()));
            }
            Change::Group { .. } if is_of_step => (self.growth, self.shrinkage) = (None, None),
            Change::Group { name, facts } => {
                let is_unanswered =
                    self.unanswered.is_some_and(|at| entry.at <= at + TIMER_LATENESS + grace);
                let resize = Resize { at: entry.at, group: name, facts, view, is_unanswered };
                return self.judge_growth(&resize).or_else(|| self.judge_shrinkage(&resize));
            }
            _ => {}
        }
        None
    }

    fn judge_growth(&mut self, resize: &Resize<'_>) -> Option<String> {
        let Resize { at, group, facts, view, is_unanswered } = *resize;
        if facts.iter().any(frees_the_subject) {
            self.growth = None;
            return None;
        }
        let (from, to) = resize.sizes()?;
        let grown = view.group(group).ok()?;
        if to < from || from < grown.bounds.map_or(0, |it| it.0) || view.may_grow_unasked(grown) {
            self.growth = None;
            return None;
        }
        let ordered = (to - from) as usize;
        let Some(growth) = &mut self.growth else {
            let is_displaced = |node| view.node(node).is_none_or(NodeExt::is_leaving);
            let waiting = view.pods().filter(|pod| pod.node_name().is_none_or(is_displaced));
            let waiting: HashSet<_> = waiting.map(|pod| pod.id().to_owned()).collect();
            let until = at + sure_wait(view);
            self.growth = (is_unanswered && !waiting.is_empty()).then_some(Growth {
                until,
                ordered,
                waiting,
            });
            return None;
        };
        let coming = view.groups().map(|it| {
            let size = if it.name == group { to } else { it.size };
            let first = it.bounds.map_or(0, |(min, _)| min as usize);
            (size as usize).saturating_sub(view.nodes_of(it).len().max(first))
        });
        // Machines that were asked for earlier may be for pods that have gone since.
        growth.ordered += ordered;
        let (coming, pods) = (coming.sum::<usize>().min(growth.ordered), growth.waiting.len());
        (coming > pods).then(|| {
            format!(
                "node group \"{group}\" went from {from} to {to} after a request that got no reply, \
                 which makes {coming} machines on their way where the waiting pods number {pods}"
            )
        })
    }

    fn judge_shrinkage(&mut self, resize: &Resize<'_>) -> Option<String> {
        let Resize { at, group, facts, view, is_unanswered } = *resize;
        if let Some((from, to)) = resize.sizes() {
            match self.shrinkage.as_mut().filter(|it| it.group == group) {
                Some(shrinkage) => shrinkage.is_repeated |= to < from,
                None if to < from && is_unanswered => {
                    let marked = view.nodes().filter(|node| node.is_leaving());
                    let marked: HashSet<_> = marked.map(|node| node.name().to_owned()).collect();
                    let (until, group) = (at + REPEATED_REQUEST, group.to_owned());
                    self.shrinkage = (!marked.is_empty()).then_some(Shrinkage {
                        until,
                        group,
                        marked,
                        is_repeated: false,
                    });
                }
                None => {}
            }
            return None;
        }
        let shrinkage = self.shrinkage.as_ref().filter(|it| it.is_repeated && it.group == group)?;
        facts.iter().find_map(|fact| {
            let GroupFact::Removal { description, provider_id, .. } = fact else { return None };
            let node = view.node_with_provider_id(provider_id.as_ref()?)?;
            (node.is_ready() && !shrinkage.marked.contains(node.name())).then(|| {
                format!(
                    "node group \"{group}\" shrank again after a request that got no reply, and \
                     {description}, whose node was never marked for removal"
                )
            })
        })
    }
}

/// The time for which any autoscaler waits for a machine that it has asked for.
pub(super) fn sure_wait(view: &View) -> Duration {
    let provision_time = view.setting("max-node-provision-time").and_then(|it| parse_go(it).ok());
    provision_time.map_or(REPEATED_REQUEST, |it| it.min(REPEATED_REQUEST))
}

/// One entry about a group, which may resize it.
struct Resize<'a> {
    at: Moment,
    group: &'a str,
    facts: &'a [GroupFact],
    view: &'a View,
    is_unanswered: bool,
}

impl Resize<'_> {
    /// The sizes before and after, if they differ.
    fn sizes(&self) -> Option<(u32, u32)> {
        let from = self.view.group(self.group).ok()?.size;
        self.facts.iter().find_map(|fact| match fact {
            GroupFact::Size { size, .. } if *size != from => Some((from, *size)),
            _ => None,
        })
    }
}

/// Whether the fact gives the subject a reason of its own to ask for another machine.
fn frees_the_subject(fact: &GroupFact) -> bool {
    match fact {
        GroupFact::Machine(machine) => machine.state.as_deref() == Some("Failed"),
        GroupFact::Replacing(count) => *count > 0,
        GroupFact::Removal { .. } | GroupFact::MachineGone(_) => true,
        _ => false,
    }
}
