//! Telling the changes that one client has made from those of other clients.
//!
//! A watch does not say who made a change. But the reply to a write that changes an object has the
//! new resource version, which no other change can have.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use kube::{Resource, ResourceExt};
use parking_lot::Mutex;

use super::{object::Object, reflector::Update};

/// What is needed to find the writer of one change that a watch has delivered.
#[derive(Clone, Debug)]
pub struct Revision {
    uid: String,
    /// The object's resource versions before and after. A watch that had to list again can skip
    /// some in between.
    versions: (u64, u64),
    /// Whether this change is the first to show that the object's deletion was asked for.
    begins_deletion: bool,
    is_gone: bool,
    /// The UIDs of the object's owners.
    owners: Vec<String>,
}

impl Revision {
    pub fn of<K: Resource>(Update { before, object, deleted }: &Update<K>) -> Self {
        let version = |object: &K| object.resource_version()?.parse().ok();
        Self {
            uid: object.id().to_owned(),
            versions: (
                before.as_deref().and_then(version).unwrap_or_default(),
                version(object).unwrap_or_default(),
            ),
            begins_deletion: (*deleted || object.is_deleting())
                && before.as_ref().is_none_or(|it| !it.is_deleting()),
            is_gone: *deleted,
            owners: object.owner_references().iter().map(|owner| owner.uid.clone()).collect(),
        }
    }

    pub fn begins_deletion(&self) -> bool {
        self.begins_deletion
    }
}

/// The writes that a client has made in some period.
#[derive(Default)]
pub struct Writes {
    /// The resource versions that the writes gave each object, keyed by its UID.
    versions: HashMap<String, Vec<u64>>,
    /// The UIDs of the objects that the client has deleted.
    deleted: HashSet<String>,
    /// The UIDs of the objects whose last finalizer the client has removed. Anybody may have asked
    /// for their deletion.
    finalized: HashSet<String>,
}

impl Writes {
    pub fn add_version(&mut self, uid: &str, version: u64) {
        self.versions.entry(uid.to_owned()).or_default().push(version);
    }

    pub fn add_deletion(&mut self, uid: &str) {
        self.deleted.insert(uid.to_owned());
    }

    pub fn add_finalization(&mut self, uid: &str) {
        self.finalized.insert(uid.to_owned());
    }

    /// Whether one of the writes made this change. The garbage collector's deletion of an object
    /// counts as made by whoever deleted its owner.
    pub fn explain(&self, revision: &Revision) -> bool {
        let Revision { uid, versions, begins_deletion, is_gone, owners } = revision;
        let mut written = self.versions.get(uid).into_iter().flatten();
        let is_deleted = owners.iter().chain([uid]).any(|uid| self.deleted.contains(uid));
        written.any(|version| (versions.0 + 1..=versions.1).contains(version))
            || (*begins_deletion || *is_gone) && is_deleted
            || !begins_deletion && *is_gone && self.finalized.contains(uid)
    }

    /// Whether the object went because another client removed its last finalizer, whoever asked for
    /// its deletion.
    pub fn is_finalized_by_other(&self, revision: &Revision) -> bool {
        revision.is_gone && !revision.begins_deletion && !self.finalized.contains(&revision.uid)
    }
}

/// Collects the writes of a client and its clones, from [`Self::open`] until [`Self::close`].
#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<Option<Writes>>>);

impl Journal {
    pub fn open(&self) {
        *self.0.lock() = Some(Writes::default());
    }

    pub fn is_open(&self) -> bool {
        self.0.lock().is_some()
    }

    pub fn close(&self) -> Writes {
        self.0.lock().take().unwrap_or_default()
    }

    pub(super) fn note(&self, add: impl FnOnce(&mut Writes)) {
        self.0.lock().as_mut().map(add);
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Node;
    use serde_json::json;

    use crate::k8s::client::{Kube, Target};

    #[tokio::test]
    async fn a_write_that_changes_nothing_does_not_claim_the_version_that_it_returns() {
        let claimed_after = async |known| {
            let server = tower::service_fn(async |_: http::Request<kube::client::Body>| {
                let node = json!({"metadata": {"uid": "n", "resourceVersion": "5"}});
                http::Response::builder()
                    .body(kube::client::Body::from(node.to_string().into_bytes()))
            });
            let (kube, node) =
                (Kube::new(kube::Client::new(server, "default")), Target::new::<Node>("", "n"));
            kube.freshness.note_version(&node.resource, known);
            kube.journal.open();
            kube.merge(&node, json!({})).await.unwrap();
            kube.journal.close().versions.remove("n")
        };
        assert_eq!((claimed_after(4).await, claimed_after(5).await), (Some(vec![5]), None));
    }
}
