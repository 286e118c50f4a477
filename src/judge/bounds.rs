//! The invariant that no node group is resized to beyond its minimum or maximum.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    record::{Bounds, BoundsOrigin, Change, Entry, GroupFact, Source},
    time::{
        Moment,
        duration::short,
        timeouts::{RELIST, REPLACEMENT, SLOW_SUCCESSOR},
    },
};

/// Tracks the bounds that the scenario has given each group, and judges resizes by them.
pub struct BoundsRule {
    /// How long the subject may go on acting on bounds that have been replaced.
    grace: Duration,
    groups: BTreeMap<String, Limits>,
    /// Whether a step has stopped the autoscaler, which can then end no replacement.
    is_stopped: bool,
}

/// What the rule knows of one group.
#[derive(Default)]
struct Limits {
    size: Option<u32>,
    /// How many machines are being replaced, which the maximum does not count.
    replacing: u32,
    /// Whether a machine has yet to enter service.
    is_starting: bool,
    /// It is set while the group is beyond its maximum for a replacement.
    excess: Option<Excess>,
    /// The first entry is the one in force.
    bounds: BTreeMap<BoundsOrigin, Bounds>,
    /// The bounds that stand on objects, whoever wrote them.
    written: BTreeMap<BoundsOrigin, Bounds>,
    /// The bounds that the subject was told before the last change, and when they were replaced.
    former: Option<(Bounds, Moment)>,
    /// Whether the API server has misbehaved ever since that change.
    is_unheard: bool,
    /// When a subject that it has kept from hearing of the change has had time to.
    heard_by: Moment,
}

/// A group's time beyond its maximum, for a replacement.
struct Excess {
    /// The maximum that it has gone beyond, and when.
    max: u32,
    since: Moment,
    /// Whether the subject has been restarted, or the successor was slow. If the subject then gives
    /// the replacement up, pods may come to need both machines, and no autoscaler takes theirs away.
    may_be_given_up: bool,
    /// Since when the subject could have ended the replacement.
    due_since: Option<Moment>,
}

impl BoundsRule {
    pub fn new(grace: Duration) -> Self {
        Self { grace, groups: BTreeMap::new(), is_stopped: false }
    }

    /// Takes in an entry, and describes it if it is a resize that the bounds forbid.
    ///
    /// Bounds on objects count only if `is_of_step`, because a subject could widen its own bounds,
    /// and a faulty operator writes wrong ones. While the API server `is_disrupted`, the subject may
    /// not hear of new bounds.
    pub fn observe(
        &mut self,
        entry: &Entry,
        is_disrupted: bool,
        is_of_step: bool,
    ) -> Option<String> {
        if let Change::Autoscaler(arguments) = &entry.change {
            self.is_stopped = arguments.is_none();
        }
        for group in self.groups.values_mut() {
            group.is_unheard &= is_disrupted;
            if group.is_unheard {
                group.heard_by = entry.at + RELIST;
            }
            if matches!(entry.change, Change::Autoscaler(_) | Change::Disruption(_)) {
                if let Some(excess) = &mut group.excess {
                    (excess.may_be_given_up, excess.due_since) = (true, None);
                }
                group.time_replacement(entry.at, self.is_stopped);
            }
        }
        let Change::Group { name, facts } = &entry.change else { return None };
        let (group, mut violation) = (self.groups.entry(name.clone()).or_default(), None);
        // One write can remove bounds and then set them, so each fact is compared with these.
        let (counted, written) = (group.bounds.clone(), group.written.clone());
        for fact in facts {
            let former = group
                .former
                .filter(|(_, replaced)| entry.at < (*replaced).max(group.heard_by) + self.grace)
                .map(|(bounds, _)| bounds);
            let found = match *fact {
                GroupFact::RefusedSize { from, to, bounds } => {
                    Some((format!("was asked to go from {from} to {to}"), bounds))
                }
                GroupFact::Size { size: to, .. } => {
                    let from = group.size.replace(to);
                    if !is_of_step && group.replacing > 0 && from.is_some_and(|from| to > from) {
                        let since = entry.at;
                        let new =
                            |max| Excess { max, since, may_be_given_up: false, due_since: None };
                        group.excess = group.excess.take().or(group.max().map(new));
                    }
                    from.and_then(|from| group.judge(from, to, former))
                }
                GroupFact::PartResized { from, to } => group.judge(from, to, former),
                GroupFact::Bounds { origin, bounds } if origin.is_on_object() => {
                    set(&mut group.written, origin, bounds);
                    if is_of_step {
                        let counted = counted.get(&origin).or(counted.values().next());
                        let bounds = bounds.map(|new| adopt(new, written.get(&origin), counted));
                        group.set_bounds(origin, bounds, entry.at, former.is_some());
                    }
                    None
                }
                GroupFact::Replacing(count) => {
                    group.replacing = count;
                    None
                }
                GroupFact::Starting(is_starting) => {
                    if let Some(excess) = group.excess.as_mut().filter(|_| !is_starting) {
                        excess.may_be_given_up |= entry.at > excess.since + SLOW_SUCCESSOR;
                    }
                    group.is_starting = is_starting;
                    None
                }
                GroupFact::PolicyApplied(bounds) => {
                    let origin = BoundsOrigin::Policy;
                    group.set_bounds(origin, Some(bounds), entry.at, former.is_some());
                    None
                }
                GroupFact::Bounds { origin, bounds } => {
                    group.set_bounds(origin, bounds, entry.at, former.is_some());
                    None
                }
                // A subject that deletes a group has emptied it, and if it makes the group again it has
                // resized it. The end of a deletion that began earlier may be a step's doing.
                GroupFact::Deleted if !is_of_step => {
                    let is_sudden =
                        matches!(&entry.source, Source::Write(it) if it.begins_deletion());
                    group.size.filter(|_| is_sudden).and_then(|from| group.judge(from, 0, former))
                }
                GroupFact::Deleted => {
                    group.size = None;
                    None
                }
                GroupFact::Machine(_)
                | GroupFact::Removal { .. }
                | GroupFact::DrainSkipped(_)
                | GroupFact::Leak(_)
                | GroupFact::Malformed(_)
                | GroupFact::Options(_)
                | GroupFact::Limits(_)
                | GroupFact::MachineGone(_) => None,
            };
            violation = violation.or(found);
        }
        if is_disrupted && group.former.is_some_and(|(_, replaced)| replaced == entry.at) {
            (group.is_unheard, group.heard_by) = (true, entry.at + RELIST);
        }
        group.time_replacement(entry.at, self.is_stopped);
        let (resize, (min, max)) = violation?;
        Some(format!("node group \"{name}\" {resize}, and its bounds are {min} and {max}"))
    }

    /// Describes a group whose replacement should have ended before `now`, with the moment when.
    pub fn overdue(&self, now: Moment) -> Option<(Moment, String)> {
        self.groups.iter().find_map(|(name, group)| {
            let deadline = group.excess.as_ref()?.due_since? + REPLACEMENT + self.grace;
            let (size, max) = group.size.zip(group.max()).filter(|_| deadline < now)?;
            let seen = format!(
                "node group \"{name}\" still had size {size}, {} after the successors of its \
                 machines were in service, and its maximum is {max}",
                short(REPLACEMENT)
            );
            Some((deadline, seen))
        })
    }
}

impl Limits {
    fn max(&self) -> Option<u32> {
        self.bounds.values().next().map(|(_, max)| *max)
    }

    /// Starts or stops the time that the subject has to bring the group back to its maximum. If a
    /// step has changed that meanwhile, the higher one counts.
    fn time_replacement(&mut self, now: Moment, is_stopped: bool) {
        let in_force = self.size.zip(self.max());
        self.excess.take_if(|it| in_force.is_none_or(|(size, max)| size <= max.max(it.max)));
        let Some(excess) = &mut self.excess else { return };
        let is_given_up = excess.may_be_given_up && self.replacing == 0;
        let is_due = !self.is_starting && !is_stopped && !is_given_up;
        excess.due_since = is_due.then(|| excess.due_since.unwrap_or(now));
    }

    /// Describes a resize that both the bounds in force and the `former` ones forbid.
    fn judge(&self, from: u32, to: u32, former: Option<Bounds>) -> Option<(String, Bounds)> {
        let bounds = *self.bounds.values().next()?;
        let forbids =
            |(min, max): Bounds| forbids((min, max.saturating_add(self.replacing)), from, to);
        (forbids(bounds) && former.is_none_or(forbids))
            .then(|| (format!("went from {from} to {to}"), bounds))
    }

    /// If a step changes the bounds several times within the grace period, the former bounds stay
    /// those from before the first change, since the subject acted on those.
    fn set_bounds(
        &mut self,
        origin: BoundsOrigin,
        bounds: Option<Bounds>,
        at: Moment,
        is_in_grace: bool,
    ) {
        let told = self.told();
        set(&mut self.bounds, origin, bounds);
        if told != self.told() && !is_in_grace {
            self.former = told.map(|bounds| (bounds, at));
        }
    }

    /// The bounds in force, unless they stand only in the scenario, where no subject has seen them.
    fn told(&self) -> Option<Bounds> {
        let (origin, bounds) = self.bounds.first_key_value()?;
        origin.is_on_object().then_some(*bounds)
    }
}

fn set(all: &mut BTreeMap<BoundsOrigin, Bounds>, origin: BoundsOrigin, bounds: Option<Bounds>) {
    match bounds {
        Some(bounds) => all.insert(origin, bounds),
        None => all.remove(&origin),
    };
}

/// The bounds that count after a step has changed those on an object from `old` to `new`. A bound
/// that the step has left alone may be the subject's, so the one that `counted` stays.
fn adopt(new: Bounds, old: Option<&Bounds>, counted: Option<&Bounds>) -> Bounds {
    let Some((old, counted)) = old.zip(counted) else { return new };
    (if new.0 == old.0 { counted.0 } else { new.0 }, if new.1 == old.1 { counted.1 } else { new.1 })
}

/// A group that already is beyond its bounds may move towards them.
fn forbids((min, max): Bounds, from: u32, to: u32) -> bool {
    (to > max && to > from) || (to < min && to < from)
}
