//! The replica counts that objects have had.

use std::collections::HashMap;

use kube::Resource;

use crate::{
    k8s::{
        kinds::GroupKind,
        object::{Key, Object},
        reflector::Update,
    },
    time::Moment,
};

struct History {
    counts: Vec<(Moment, u64)>,
    /// Whether the object had already changed when its kind was first watched.
    is_partial: bool,
}

/// The history of `spec.replicas` for each existing object that has the field.
#[derive(Default)]
pub struct Replicas(HashMap<(GroupKind, Key), History>);

impl Replicas {
    pub(super) fn note<K: Resource>(
        &mut self,
        kind: &GroupKind,
        update: &Update<K>,
        count: Option<u64>,
        at: Moment,
    ) {
        let key = (kind.clone(), update.object.key());
        let Some(count) = count.filter(|_| !update.deleted) else {
            self.0.remove(&key);
            return;
        };
        let is_partial = update.object.meta().generation > Some(1);
        let counts =
            &mut self.0.entry(key).or_insert(History { counts: Vec::new(), is_partial }).counts;
        if counts.last().is_none_or(|(_, last)| *last != count) {
            counts.push((at, count));
        }
    }

    /// The object's current replica count. The error is a message for the user.
    pub fn now(&self, kind: &GroupKind, key: &Key) -> Result<u64, String> {
        Ok(self.of(kind, key)?.counts.last().map_or(0, |(_, count)| *count))
    }

    /// Each replica count since the object was created, with the moment at which it took effect.
    pub fn ever(&self, kind: &GroupKind, key: &Key) -> Result<&[(Moment, u64)], String> {
        let history = self.of(kind, key)?;
        if history.is_partial {
            return Err(format!(
                "{kind} \"{key}\" had changed before a step named its kind, so its history is unknown"
            ));
        }
        Ok(&history.counts)
    }

    fn of(&self, kind: &GroupKind, key: &Key) -> Result<&History, String> {
        let found = self.0.get(&(kind.clone(), key.clone()));
        found.ok_or_else(|| format!("there is no {kind} \"{key}\" with `spec.replicas`"))
    }
}
