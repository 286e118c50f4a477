//! The objects that a reflector holds, and the listeners that hear of their changes.

use std::{any::Any, collections::BTreeMap, sync::Arc};

use kube::{Resource, api::ObjectMeta};

use super::Update;
use crate::k8s::object::Key;

/// An object of any kind.
pub trait Stored: Any + Send + Sync {
    fn metadata(&self) -> &ObjectMeta;
}

impl<K: Resource + Send + Sync + 'static> Stored for K {
    fn metadata(&self) -> &ObjectMeta {
        self.meta()
    }
}

impl dyn Stored {
    pub fn key(&self) -> Key {
        let ObjectMeta { namespace, name, .. } = self.metadata();
        Key::new(namespace.as_deref().unwrap_or_default(), name.as_deref().unwrap_or_default())
    }

    pub fn uid(&self) -> &str {
        self.metadata().uid.as_deref().unwrap_or_default()
    }

    pub fn version(&self) -> u64 {
        version_number(self.metadata().resource_version.as_deref())
    }
}

pub fn version_number(resource_version: Option<&str>) -> u64 {
    resource_version.and_then(|text| text.parse().ok()).unwrap_or_default()
}

pub type Objects = BTreeMap<Key, Arc<dyn Stored>>;
type Listener = Box<dyn FnMut(&Update<dyn Stored>) + Send>;

#[derive(Default)]
pub struct Store {
    objects: Objects,
    listeners: Vec<Listener>,
}

impl Store {
    pub fn all(&self) -> impl Iterator<Item = &Arc<dyn Stored>> {
        self.objects.values()
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<dyn Stored>> {
        self.objects.get(key)
    }

    pub fn listen(&mut self, mut listener: Listener) {
        for object in self.objects.values() {
            listener(&Update { before: None, object: object.clone(), deleted: false });
        }
        self.listeners.push(listener);
    }

    pub fn apply(&mut self, object: Arc<dyn Stored>, deleted: bool) {
        let before = if deleted {
            self.objects.remove(&object.key())
        } else {
            self.objects.insert(object.key(), object.clone())
        };
        let update = Update { before, object, deleted };
        self.listeners.iter_mut().for_each(|listener| listener(&update));
    }

    /// Makes the store equal to a fresh list, and tells the listeners of each difference.
    pub fn replace(&mut self, listed: Objects) {
        for (key, old) in self.objects.clone() {
            if listed.get(&key).is_none_or(|new| new.uid() != old.uid()) {
                self.apply(old, true);
            }
        }
        for (key, new) in listed {
            if self.objects.get(&key).is_none_or(|old| old.version() != new.version()) {
                self.apply(new, false);
            }
        }
    }
}
