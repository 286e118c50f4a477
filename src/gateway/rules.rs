//! The ways in which the API server misbehaves towards a component, and which of them are in force.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::calls::{Call, Calls, Verb};
use crate::record::{Change, Disruption, Reach, Record};

/// What becomes of a chosen call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misbehaviour {
    /// It is answered with 500.
    Refusal,
    /// It is answered with 429, and a `Retry-After`.
    Throttling,
    /// It is answered with 409.
    Conflict,
    /// It is carried out, and answered with 504.
    LostReply,
    /// It is answered with 503, and the watches that are open end.
    Outage,
    /// It is carried out, and if it is the last that the rule counts, its component is killed.
    Kill,
    /// The watch delivers nothing until the rule is lifted.
    Delay,
    /// The watch ends, and the next on its collection is answered with 410.
    Expiry,
}

/// One misbehaviour towards some calls of some components.
#[derive(Clone, Debug)]
pub struct Rule {
    pub components: Vec<Arc<str>>,
    /// Whether they play the autoscaler's role.
    pub is_of_autoscaler: bool,
    pub calls: Calls,
    pub misbehaviour: Misbehaviour,
    /// How many more calls it takes. With `None` it stands until it is lifted.
    pub count: Option<u32>,
}

impl Rule {
    fn reach(&self) -> Reach {
        match self.is_of_autoscaler {
            false => Reach::Elsewhere,
            true if self.calls.verbs.contains(&Verb::Watch) => Reach::Reads,
            true => Reach::Writes,
        }
    }

    fn is_for(&self, component: &str) -> bool {
        self.components.iter().any(|own| **own == *component)
    }

    fn covers(&self, component: &str, call: &Call) -> bool {
        self.is_for(component) && self.calls.contains(call)
    }
}

/// Tells one scenario's rules apart.
pub type RuleId = usize;

/// One scenario's rules.
pub struct Rules {
    record: Arc<OnceLock<Record>>,
    state: Mutex<State>,
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    /// Every rule so far. Its place is its id.
    all: Vec<Rule>,
    in_force: BTreeMap<RuleId, Rule>,
    /// The rules that have had an effect on a call.
    effective: HashSet<RuleId>,
    /// The rule that has expired each component's watch, keyed by the component and the path.
    expired: BTreeMap<(Arc<str>, String), RuleId>,
}

impl Rules {
    pub(super) fn new(record: Arc<OnceLock<Record>>) -> Self {
        Self { record, state: Mutex::default(), changes: watch::Sender::default() }
    }

    pub fn add(&self, rule: Rule) -> RuleId {
        let mut state = self.state.lock();
        let id = state.all.len();
        state.all.push(rule.clone());
        if rule.misbehaviour != Misbehaviour::Expiry {
            self.note(rule.count.is_none().then(|| Disruption::Began(rule.reach())));
            state.in_force.insert(id, rule);
        }
        self.changes.send_replace(());
        id
    }

    pub fn lift(&self, id: RuleId) {
        let lifted = self.state.lock().in_force.remove(&id);
        self.note(
            lifted.filter(|rule| rule.count.is_none()).map(|it| Disruption::Ended(it.reach())),
        );
        self.changes.send_replace(());
    }

    /// Ends all misbehaviour towards these components, and leaves that towards others.
    pub fn lift_for(&self, components: &[Arc<str>]) {
        let mut emptied = Vec::new();
        for (id, rule) in &mut self.state.lock().in_force {
            rule.components.retain(|own| !components.contains(own));
            emptied.extend(rule.components.is_empty().then_some(*id));
        }
        emptied.into_iter().for_each(|id| self.lift(id));
        self.changes.send_replace(());
    }

    pub fn has_had_effect(&self, id: RuleId) -> bool {
        self.state.lock().effective.contains(&id)
    }

    /// Whether a watch of the component on this resource is kept from catching up.
    pub(super) fn withholds(&self, component: &str, api_group: &str, resource: &str) -> bool {
        self.state.lock().in_force.values().any(|rule| {
            rule.count.is_none()
                && rule.is_for(component)
                && rule.calls.verbs.contains(&Verb::Watch)
                && rule.calls.resources.contains(api_group, resource)
        })
    }

    /// Decides what becomes of a new call. The newest rule that covers it has the say.
    pub(super) fn decide(&self, component: &Arc<str>, call: &Call) -> Option<Misbehaviour> {
        let state = &mut *self.state.lock();
        let mut rules = state.in_force.iter_mut().rev();
        let found = rules.find(|(_, rule)| {
            rule.misbehaviour != Misbehaviour::Delay && rule.covers(component, call)
        });
        let Some((&id, rule)) = found else {
            let key = (component.clone(), call.path.clone());
            let is_expired = call.verb == Verb::Watch && state.expired.remove(&key).is_some();
            return is_expired.then_some(Misbehaviour::Expiry);
        };
        let misbehaviour = rule.misbehaviour;
        rule.count = rule.count.map(|count| count - 1);
        if rule.count == Some(0) {
            state.in_force.remove(&id);
        } else if misbehaviour == Misbehaviour::Kill {
            return None;
        }
        self.note_effect(state, id, component, call);
        Some(misbehaviour)
    }

    /// The id that the next rule will have. Only later rules end a watch that opens now.
    pub(super) fn next_id(&self) -> RuleId {
        self.state.lock().all.len()
    }

    /// Whether a rule from `first` on ends this watch.
    pub(super) fn ends_watch(&self, first: RuleId, component: &Arc<str>, watch: &Call) -> bool {
        let state = &mut *self.state.lock();
        let ends = |id: &RuleId| {
            let rule = &state.all[*id];
            matches!(rule.misbehaviour, Misbehaviour::Outage | Misbehaviour::Expiry)
                && rule.covers(component, watch)
        };
        let Some(id) = (first..state.all.len()).rfind(ends) else { return false };
        if state.all[id].misbehaviour == Misbehaviour::Expiry {
            state.expired.insert((component.clone(), watch.path.clone()), id);
        }
        self.note_effect(state, id, component, watch);
        true
    }

    /// Whether what this watch has to deliver must wait.
    pub(super) fn delays(&self, component: &Arc<str>, watch: &Call, is_news: bool) -> bool {
        let state = &mut *self.state.lock();
        let mut rules = state.in_force.iter();
        let found = rules.find(|(_, rule)| {
            rule.misbehaviour == Misbehaviour::Delay && rule.covers(component, watch)
        });
        let Some((&id, _)) = found else { return false };
        if is_news {
            self.note_effect(state, id, component, watch);
        }
        true
    }

    /// Signals each time that a rule is added or lifted.
    pub(super) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    fn note_effect(&self, state: &mut State, id: RuleId, component: &Arc<str>, call: &Call) {
        state.effective.insert(id);
        let misbehaviour = state.all[id].misbehaviour;
        let how = match misbehaviour {
            Misbehaviour::Refusal => "was refused",
            Misbehaviour::Throttling => "was throttled",
            Misbehaviour::Conflict => "met a conflict",
            Misbehaviour::LostReply => "lost its reply",
            Misbehaviour::Outage => "found the API server away",
            Misbehaviour::Kill => "was the last before a kill",
            Misbehaviour::Delay => "was delayed",
            Misbehaviour::Expiry => "expired",
        };
        self.note(Some(Disruption::Call {
            component: component.clone(),
            description: format!("{call} {how}"),
            is_carried_out: matches!(misbehaviour, Misbehaviour::LostReply | Misbehaviour::Kill),
            reach: state.all[id].reach(),
        }));
    }

    fn note(&self, disruption: Option<Disruption>) {
        if let Some((record, disruption)) = self.record.get().zip(disruption) {
            record.push(Change::Disruption(disruption));
        }
    }
}
