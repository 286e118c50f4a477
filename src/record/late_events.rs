//! Keeping the events of earlier scenarios out of this one's record.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Event;

/// The scheduler's name in events. It writes a repeated event once more after 6 to 12 minutes, even
/// if the pod is long gone.
const SCHEDULER: &str = "default-scheduler";

/// Filters out the events that the control plane sends late, about objects of earlier scenarios.
#[derive(Default)]
pub struct EventGate {
    /// The UIDs of the previous scenario's objects.
    last_scenario: HashSet<String>,
    /// The UIDs of the objects seen in this scenario.
    this_scenario: HashSet<String>,
    /// The scheduler's events about pods not yet seen, keyed by pod UID. An event can overtake its
    /// pod.
    waiting: HashMap<String, Vec<Arc<Event>>>,
}

impl EventGate {
    pub fn new(last_scenario: HashSet<String>) -> Self {
        Self { last_scenario, ..Self::default() }
    }

    /// Returns the event if it is to be recorded now.
    pub fn admit(&mut self, event: Arc<Event>) -> Option<Arc<Event>> {
        let Some(uid) = &event.involved_object.uid else { return Some(event) };
        if self.last_scenario.contains(uid) {
            return None;
        }
        if event.reporting_component.as_deref() == Some(SCHEDULER)
            && !self.this_scenario.contains(uid)
        {
            self.waiting.entry(uid.clone()).or_default().push(event);
            return None;
        }
        Some(event)
    }

    /// Registers an object as this scenario's, and returns the events that waited for it.
    pub fn register(&mut self, uid: &str) -> Vec<Arc<Event>> {
        self.this_scenario.insert(uid.to_owned());
        self.waiting.remove(uid).unwrap_or_default()
    }

    /// The UIDs of the objects registered as this scenario's.
    pub fn registered_uids(&self) -> HashSet<String> {
        self.this_scenario.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(component: &str, uid: &str) -> Arc<Event> {
        let mut event = Event { reporting_component: Some(component.into()), ..Default::default() };
        event.involved_object.uid = Some(uid.into());
        Arc::new(event)
    }

    #[test]
    fn the_schedulers_event_counts_once_its_pod_is_seen() {
        let (mut gate, event) = (EventGate::default(), event(SCHEDULER, "pod"));
        assert_eq!(gate.admit(event.clone()), None);
        assert_eq!(gate.register("another"), []);
        assert_eq!(gate.register("pod"), std::slice::from_ref(&event));
        assert_eq!(gate.register("pod"), []);
        assert_eq!(gate.admit(event.clone()), Some(event));
    }

    #[test]
    fn other_events_count_unless_they_are_about_the_last_scenario() {
        let mut gate = EventGate::new(["old".to_owned()].into());
        assert_eq!(gate.admit(event("cluster-autoscaler", "old")), None);
        assert!(gate.admit(event("cluster-autoscaler", "unwatched")).is_some());
    }
}
