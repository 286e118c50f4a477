//! Tracks whether a client's watches have seen every write that the client knows of.
//!
//! Versions are compared within one kind only: etcd 3.4 reports no progress on an idle watch,
//! so a watch never learns of the global version.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use kube::core::ApiResource;
use parking_lot::Mutex;
use tokio::sync::watch;

/// The newest known version of each kind, and how far each watch of that kind has come.
#[derive(Clone, Default)]
pub struct Freshness(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// The state of each kind, keyed by `plural.group`.
    kinds: Mutex<HashMap<String, KindState>>,
    /// Counts every write and every delivered change.
    activity: watch::Sender<u64>,
    /// The table that also receives every update to this one.
    parent: Option<Freshness>,
    is_withheld: Option<Withholding>,
}

/// Says by API group and resource whether a client's watch is being kept from catching up.
type Withholding = Arc<dyn Fn(&str, &str) -> bool + Send + Sync>;

#[derive(Default)]
struct KindState {
    /// The highest resource version that any write or watch has shown.
    newest: u64,
    /// The UIDs of objects known to be gone. Their deletion came with no version to wait for.
    removed: HashSet<String>,
    /// The position of each watch, keyed by the watch's id.
    watches: BTreeMap<u64, Position>,
}

/// The last resource version that a watch delivered, and the UIDs of the objects that it holds.
struct Position {
    version: u64,
    uids: HashSet<String>,
    /// Whether the watch is being kept from catching up, so that nobody may wait for it.
    is_withheld: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl KindState {
    /// Whether every watch that is not withheld has reached `version`, and holds no object that is
    /// known to be gone.
    fn has_delivered(&mut self, version: u64) -> bool {
        let watches = &self.watches;
        if version == self.newest && watches.values().all(|watch| watch.version >= version) {
            self.removed.retain(|uid| watches.values().any(|watch| watch.uids.contains(uid)));
        }
        watches.values().all(|watch| !self.lags(watch, version) || (watch.is_withheld)())
    }

    fn lags(&self, watch: &Position, version: u64) -> bool {
        watch.version < version || self.removed.iter().any(|uid| watch.uids.contains(uid))
    }
}

fn key(resource: &ApiResource) -> String {
    format!("{}.{}", resource.plural, resource.group)
}

impl Freshness {
    /// A table for another client. It knows only of that client's writes and watches, as a
    /// program's cache would, while this table learns of them too and so can wait for them.
    /// Nobody waits for a watch while `is_withheld` says so of its API group and resource.
    pub fn child(&self, is_withheld: impl Fn(&str, &str) -> bool + Send + Sync + 'static) -> Self {
        let (parent, is_withheld) = (Some(self.clone()), Some(Arc::new(is_withheld) as _));
        Self(Arc::new(Shared { parent, is_withheld, ..Shared::default() }))
    }

    pub fn note_version(&self, resource: &ApiResource, version: u64) {
        self.update(&key(resource), |kind| kind.newest = kind.newest.max(version));
    }

    /// The highest resource version of the kind that any write or watch has shown.
    pub fn newest(&self, resource: &ApiResource) -> u64 {
        self.0.kinds.lock().get(&key(resource)).map_or(0, |kind| kind.newest)
    }

    /// Like [`Self::newest`], but only if the kind is watched, and its watches have caught up.
    pub fn watched_version(&self, group: &str, plural: &str) -> Option<u64> {
        let mut kinds = self.0.kinds.lock();
        let kind = kinds.get_mut(&format!("{plural}.{group}"))?;
        (!kind.watches.is_empty() && kind.has_delivered(kind.newest)).then_some(kind.newest)
    }

    pub fn note_removal(&self, resource: &ApiResource, uid: &str) {
        self.update(&key(resource), |kind| _ = kind.removed.insert(uid.to_owned()));
    }

    /// Registers a watch that has listed `uids` at `version`.
    pub fn join(&self, resource: &ApiResource, version: u64, uids: HashSet<String>) -> Progress {
        static WATCHES: AtomicU64 = AtomicU64::new(0);
        let (kind, id) = (key(resource), WATCHES.fetch_add(1, Ordering::Relaxed));
        let (withholding, resource) = (self.0.is_withheld.clone(), resource.clone());
        let is_withheld = Arc::new(move || {
            withholding.as_ref().is_some_and(|is| is(&resource.group, &resource.plural))
        });
        self.update(&kind, |kind| {
            let (uids, is_withheld) = (uids.clone(), is_withheld.clone());
            kind.watches.insert(id, Position { version, uids, is_withheld });
        });
        Progress { freshness: self.clone(), kind, id }
    }

    /// The name of a kind on which some watch is behind, or `None` if all have caught up.
    pub fn lagging(&self) -> Option<String> {
        let mut kinds = self.0.kinds.lock();
        kinds
            .iter_mut()
            .find_map(|(name, kind)| (!kind.has_delivered(kind.newest)).then(|| name.clone()))
    }

    /// Waits until the watches have seen the writes known at the time of the call. Later writes do
    /// not prolong the wait.
    pub async fn catch_up(&self) {
        let mut activity = self.activity();
        let mut goals: HashMap<String, u64> =
            self.0.kinds.lock().iter().map(|(name, kind)| (name.clone(), kind.newest)).collect();
        loop {
            {
                let mut kinds = self.0.kinds.lock();
                goals.retain(|name, goal| {
                    kinds.get_mut(name).is_some_and(|k| !k.has_delivered(*goal))
                });
            }
            if goals.is_empty() || activity.changed().await.is_err() {
                return;
            }
        }
    }

    /// Like [`Self::catch_up`], and returns whether the watches did. A withheld one may not have.
    pub async fn try_catch_up(&self) -> bool {
        self.catch_up().await;
        let is_stale = |kind: &KindState| {
            kind.watches
                .values()
                .any(|watch| kind.lags(watch, kind.newest) && (watch.is_withheld)())
        };
        !self.0.kinds.lock().values().any(is_stale)
    }

    /// A counter that goes up with every write and every delivered change.
    pub fn activity(&self) -> watch::Receiver<u64> {
        self.0.activity.subscribe()
    }

    /// Forgets the kinds that nobody watches, since a reset of the cluster may have removed them.
    pub fn forget_unwatched(&self) {
        self.0.kinds.lock().retain(|_, kind| !kind.watches.is_empty());
    }

    fn update(&self, kind: &str, change: impl Fn(&mut KindState)) {
        for table in std::iter::successors(Some(self), |table| table.0.parent.as_ref()) {
            let mut kinds = table.0.kinds.lock();
            change(kinds.entry(kind.to_owned()).or_default());
            table.0.activity.send_modify(|count| *count += 1);
        }
    }
}

/// A watch's handle for reporting its position to [`Freshness`]. Dropping it unregisters the watch.
pub struct Progress {
    freshness: Freshness,
    kind: String,
    id: u64,
}

impl Progress {
    /// Reports a change to an object. Call this after the change has reached all the watch's
    /// listeners.
    pub fn delivered(&self, version: u64, uid: &str, exists: bool) {
        self.freshness.update(&self.kind, |kind| {
            kind.newest = kind.newest.max(version);
            if let Some(position) = kind.watches.get_mut(&self.id) {
                position.version = version;
                if exists {
                    position.uids.insert(uid.to_owned());
                } else {
                    position.uids.remove(uid);
                }
            }
        });
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.freshness.update(&self.kind, |kind| _ = kind.watches.remove(&self.id));
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{Node, Pod};

    use super::*;

    fn pods() -> ApiResource {
        ApiResource::erase::<Pod>(&())
    }

    #[test]
    fn a_write_lags_until_every_watch_of_its_kind_has_it() {
        let freshness = Freshness::default();
        let [first, second] = [(); 2].map(|()| freshness.join(&pods(), 5, HashSet::new()));
        let _nodes = freshness.join(&ApiResource::erase::<Node>(&()), 5, HashSet::new());
        freshness.note_version(&pods(), 9);
        first.delivered(9, "a", true);
        assert_eq!(freshness.lagging().as_deref(), Some("pods."));
        second.delivered(9, "a", true);
        assert_eq!(freshness.lagging(), None);
    }

    #[test]
    fn what_one_watch_saw_is_awaited_of_the_others() {
        let freshness = Freshness::default();
        let [first, second] = [(); 2].map(|()| freshness.join(&pods(), 5, HashSet::new()));
        first.delivered(6, "a", true);
        assert!(freshness.lagging().is_some());
        drop(second);
        assert_eq!(freshness.lagging(), None);
    }

    #[test]
    fn a_removal_lags_even_if_the_creation_is_still_on_its_way() {
        let freshness = Freshness::default();
        let watch = freshness.join(&pods(), 5, HashSet::new());
        freshness.note_version(&pods(), 6);
        freshness.note_removal(&pods(), "a");
        assert!(freshness.lagging().is_some());
        watch.delivered(6, "a", true);
        assert!(freshness.lagging().is_some());
        watch.delivered(7, "a", false);
        assert_eq!(freshness.lagging(), None);
    }

    #[test]
    fn a_child_does_not_wait_for_its_parents_writes_but_the_parent_waits_for_its_watch() {
        let pods = ApiResource::erase::<k8s_openapi::api::core::v1::Pod>(&());
        let parent = Freshness::default();
        let child = parent.child(|_, _| false);
        let watch = child.join(&pods, 1, HashSet::new());
        parent.note_version(&pods, 2);
        assert!(child.lagging().is_none() && parent.lagging().is_some());
        watch.delivered(2, "a", true);
        assert!(parent.lagging().is_none());
        child.note_version(&pods, 3);
        assert!(child.lagging().is_some() && parent.lagging().is_some());
    }
}
