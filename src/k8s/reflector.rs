//! A watched copy of all objects of one kind.
//!
//! kube's own reflector hides the version of its list, which [`super::freshness`] needs.

use std::{collections::BTreeMap, fmt::Debug, sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt};
use kube::{
    Api, Resource,
    api::{ListParams, ObjectMeta, WatchEvent, WatchParams},
    core::ApiResource,
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio_util::task::AbortOnDropHandle;

use super::{
    client::{Kube, KubeError},
    freshness::Progress,
    object::{Key, Object},
};
use crate::time::Actor;

/// Wall time between attempts to list again after a watch broke.
const RELIST_PAUSE: Duration = Duration::from_millis(100);
/// Lists come in pages, so that a large cluster is never in memory undigested.
const PAGE_SIZE: u32 = 500;

pub trait Watchable: Resource + Clone + Debug + DeserializeOwned + Send + Sync + 'static {}
impl<K: Resource + Clone + Debug + DeserializeOwned + Send + Sync + 'static> Watchable for K {}

/// One change to one object.
#[derive(Debug)]
pub struct Update<K> {
    pub before: Option<Arc<K>>,
    /// The object now, or as it last was.
    pub object: Arc<K>,
    pub deleted: bool,
}

impl<K> Clone for Update<K> {
    fn clone(&self) -> Self {
        Self { before: self.before.clone(), object: self.object.clone(), deleted: self.deleted }
    }
}

type Listener<K> = Box<dyn FnMut(&Update<K>) + Send>;
type Digest<S, K> = Box<dyn FnMut(S) -> K + Send>;
type Filter<S> = Box<dyn Fn(&S) -> bool + Send + Sync>;

struct Store<K> {
    objects: BTreeMap<Key, Arc<K>>,
    listeners: Vec<Listener<K>>,
}

/// The watch ends when the last clone is dropped.
pub struct Reflector<K> {
    store: Arc<Mutex<Store<K>>>,
    watch: Arc<AbortOnDropHandle<()>>,
}

impl<K> Clone for Reflector<K> {
    fn clone(&self) -> Self {
        Self { store: self.store.clone(), watch: self.watch.clone() }
    }
}

impl<K: Watchable<DynamicType = ()>> Reflector<K> {
    pub async fn start(kube: &Kube) -> Result<Self, KubeError> {
        Self::start_with(kube, Api::all(kube.client.clone()), ApiResource::erase::<K>(&())).await
    }

    /// An object counts as absent while `keeps` refuses it.
    pub async fn filtered(
        kube: &Kube,
        keeps: impl Fn(&K) -> bool + Send + Sync + 'static,
    ) -> Result<Self, KubeError> {
        let (api, resource) = (Api::all(kube.client.clone()), ApiResource::erase::<K>(&()));
        Self::begin(kube, api, resource, Box::new(|object| object), Box::new(keeps)).await
    }
}

impl<K: Watchable> Reflector<K> {
    pub async fn start_with(
        kube: &Kube,
        api: Api<K>,
        resource: ApiResource,
    ) -> Result<Self, KubeError> {
        Self::begin(kube, api, resource, Box::new(|object| object), Box::new(|_| true)).await
    }
}

impl<K: Resource + Send + Sync + 'static> Reflector<K> {
    /// Keeps only what `digest` makes of each object, which must retain its [`identity`].
    pub async fn digesting<S: Watchable<DynamicType = ()>>(
        kube: &Kube,
        digest: impl FnMut(S) -> K + Send + 'static,
    ) -> Result<Self, KubeError> {
        let (api, resource) = (Api::all(kube.client.clone()), ApiResource::erase::<S>(&()));
        Self::begin(kube, api, resource, Box::new(digest), Box::new(|_| true)).await
    }

    async fn begin<S: Watchable>(
        kube: &Kube,
        api: Api<S>,
        resource: ApiResource,
        digest: Digest<S, K>,
        keeps: Filter<S>,
    ) -> Result<Self, KubeError> {
        let store = Arc::new(Mutex::new(Store { objects: BTreeMap::new(), listeners: Vec::new() }));
        let mut watcher =
            Watcher { kube: kube.clone(), api, resource, digest, keeps, store: store.clone() };
        let (version, progress) = watcher.list().await?;
        let watch = AbortOnDropHandle::new(tokio::spawn(watcher.run(version, progress)));
        Ok(Self { store, watch: Arc::new(watch) })
    }

    /// In the order of namespace and name.
    pub fn all(&self) -> Vec<Arc<K>> {
        self.store.lock().objects.values().cloned().collect()
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.store.lock().objects.get(&Key::new(namespace, name)).cloned()
    }

    /// Tells `listener` of the objects that exist, then of every change. It must not read the reflector.
    pub fn listen(&self, mut listener: impl FnMut(&Update<K>) + Send + 'static) {
        let mut store = self.store.lock();
        for object in store.objects.values() {
            listener(&Update { before: None, object: object.clone(), deleted: false });
        }
        store.listeners.push(Box::new(listener));
    }

    pub fn wakes(&self, actor: &Actor) {
        let waker = actor.waker();
        self.listen(move |_| waker.wake());
    }
}

impl<K: Resource> Store<K> {
    fn apply(&mut self, object: Arc<K>, deleted: bool) {
        let before = if deleted {
            self.objects.remove(&object.key())
        } else {
            self.objects.insert(object.key(), object.clone())
        };
        let update = Update { before, object, deleted };
        self.listeners.iter_mut().for_each(|listener| listener(&update));
    }

    fn replace(&mut self, listed: BTreeMap<Key, Arc<K>>) {
        for (key, old) in self.objects.clone() {
            if listed.get(&key).is_none_or(|new| new.id() != old.id()) {
                self.apply(old, true);
            }
        }
        for (key, new) in listed {
            if self.objects.get(&key).is_none_or(|old| version_of(&**old) != version_of(&*new)) {
                self.apply(new, false);
            }
        }
    }
}

struct Watcher<S, K> {
    kube: Kube,
    api: Api<S>,
    resource: ApiResource,
    digest: Digest<S, K>,
    keeps: Filter<S>,
    store: Arc<Mutex<Store<K>>>,
}

impl<S: Watchable, K: Resource> Watcher<S, K> {
    async fn list(&mut self) -> Result<(u64, Progress), KubeError> {
        let (mut listed, mut params) = (BTreeMap::new(), ListParams::default().limit(PAGE_SIZE));
        let version = loop {
            let page = self.api.list(&params).await;
            let page =
                page.map_err(|e| KubeError::new(format!("list {}", self.resource.plural), e))?;
            listed.extend(
                page.items
                    .into_iter()
                    .filter(|o| (self.keeps)(o))
                    .map(|o| (o.key(), Arc::new((self.digest)(o)))),
            );
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                break number(page.metadata.resource_version.as_deref());
            }
        };
        let uids = listed.values().map(|object| object.id().to_owned()).collect();
        self.store.lock().replace(listed);
        Ok((version, self.kube.freshness.join(&self.resource, version, uids)))
    }

    async fn run(mut self, mut version: u64, mut progress: Progress) {
        loop {
            if self.follow(&mut version, &progress).await.is_ok() {
                continue;
            }
            // Until a list succeeds the old position stands, so nobody takes this reflector for fresh.
            (version, progress) = loop {
                tokio::time::sleep(RELIST_PAUSE).await;
                if let Ok(listed) = self.list().await {
                    break listed;
                }
            };
        }
    }

    /// Returns when the server ends the watch, as it does every few minutes.
    async fn follow(&mut self, version: &mut u64, progress: &Progress) -> Result<(), kube::Error> {
        let params = WatchParams::default().disable_bookmarks();
        let mut events = self.api.watch(&params, &version.to_string()).await?.boxed();
        while let Some(event) = events.try_next().await? {
            let (object, deleted) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
                WatchEvent::Deleted(object) => (object, true),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            };
            let is_kept = (self.keeps)(&object);
            let (object, deleted) = (Arc::new((self.digest)(object)), deleted || !is_kept);
            *version = version_of(&*object);
            let mut store = self.store.lock();
            if is_kept || store.objects.contains_key(&object.key()) {
                store.apply(object.clone(), deleted);
            }
            drop(store);
            progress.delivered(*version, object.id(), !deleted);
        }
        Ok(())
    }
}

/// What tells an object, and this version of it, from all others.
pub fn identity(metadata: ObjectMeta) -> ObjectMeta {
    let ObjectMeta { name, namespace, uid, resource_version, .. } = metadata;
    ObjectMeta { name, namespace, uid, resource_version, ..ObjectMeta::default() }
}

fn version_of(object: &impl Resource) -> u64 {
    number(object.meta().resource_version.as_deref())
}

fn number(version: Option<&str>) -> u64 {
    version.and_then(|text| text.parse().ok()).unwrap_or_default()
}
