//! A watched copy of all objects of one kind.
//!
//! kube's own reflector hides the version of its list, which [`super::freshness`] needs. Only this
//! file is generic, so that the store and the watch are compiled once and not once for each kind.

mod store;
mod watch;

use std::{any::Any, fmt::Debug, marker::PhantomData, sync::Arc};

use kube::{
    Resource,
    api::{ObjectList, ObjectMeta},
    core::ApiResource,
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio_util::task::AbortOnDropHandle;

use self::{
    store::{Store, Stored},
    watch::{Decoded, Decoder, Event, Page, Watcher},
};
use super::{
    client::{Kube, KubeError},
    object::Key,
};
use crate::time::Actor;

/// A kind of object that can be listed and watched.
pub trait Watchable: Resource + Clone + Debug + DeserializeOwned + Send + Sync + 'static {}
impl<K: Resource + Clone + Debug + DeserializeOwned + Send + Sync + 'static> Watchable for K {}

/// One change to one object.
#[derive(Debug)]
pub struct Update<K: ?Sized> {
    /// The object before the change, or `None` if the listener sees it for the first time.
    pub before: Option<Arc<K>>,
    /// The object after the change, or its last state if it was deleted.
    pub object: Arc<K>,
    pub deleted: bool,
}

impl<K> Clone for Update<K> {
    fn clone(&self) -> Self {
        Self { before: self.before.clone(), object: self.object.clone(), deleted: self.deleted }
    }
}

/// The objects of one kind, kept up to date by a watch that ends when the last clone is dropped.
pub struct Reflector<K> {
    store: Arc<Mutex<Store>>,
    watch: Arc<AbortOnDropHandle<()>>,
    kind: PhantomData<fn() -> K>,
}

impl<K> Clone for Reflector<K> {
    fn clone(&self) -> Self {
        Self { store: self.store.clone(), watch: self.watch.clone(), kind: PhantomData }
    }
}

impl<K: Watchable<DynamicType = ()>> Reflector<K> {
    pub async fn start(kube: &Kube) -> Result<Self, KubeError> {
        Self::digesting(kube, std::convert::identity).await
    }

    /// Watches only the objects that `keeps` accepts. Any other object counts as absent.
    pub async fn filtered(
        kube: &Kube,
        keeps: impl Fn(&K) -> bool + Send + Sync + 'static,
    ) -> Result<Self, KubeError> {
        let (resource, digest) = (ApiResource::erase::<K>(&()), Box::new(std::convert::identity));
        Self::begin(kube, resource, TypedDecoder { digest, keeps: Box::new(keeps) }).await
    }
}

impl<K: Watchable> Reflector<K> {
    /// Watches a kind that is known only at run time.
    pub async fn of_resource(kube: &Kube, resource: ApiResource) -> Result<Self, KubeError> {
        Self::begin(kube, resource, TypedDecoder::keeping_all(Box::new(std::convert::identity)))
            .await
    }
}

impl<K: Resource + Send + Sync + 'static> Reflector<K> {
    /// Stores what `digest` makes of each object, in place of the whole object. The result must
    /// retain the object's [`identity`].
    pub async fn digesting<S: Watchable<DynamicType = ()>>(
        kube: &Kube,
        digest: impl FnMut(S) -> K + Send + 'static,
    ) -> Result<Self, KubeError> {
        Self::begin(kube, ApiResource::erase::<S>(&()), TypedDecoder::keeping_all(Box::new(digest)))
            .await
    }

    async fn begin<S: Watchable>(
        kube: &Kube,
        resource: ApiResource,
        decoder: TypedDecoder<S, K>,
    ) -> Result<Self, KubeError> {
        let (store, watch) = Watcher::start(kube, resource, Box::new(decoder)).await?;
        Ok(Self { store, watch: Arc::new(watch), kind: PhantomData })
    }

    /// Every object, in the order of namespace and name.
    pub fn all(&self) -> Vec<Arc<K>> {
        self.store.lock().all().map(downcast).collect()
    }

    pub fn count(&self) -> usize {
        self.store.lock().all().size_hint().0
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.store.lock().get(&Key::new(namespace, name)).map(downcast)
    }

    /// Tells `listener` of the objects that exist, then of every change. The listener must not read
    /// the reflector, which is locked meanwhile.
    pub fn listen(&self, mut listener: impl FnMut(&Update<K>) + Send + 'static) {
        self.store.lock().listen(Box::new(move |update| {
            let (before, object) = (update.before.as_ref().map(downcast), downcast(&update.object));
            listener(&Update { before, object, deleted: update.deleted });
        }));
    }

    /// Wakes `actor` at every change.
    pub fn wakes(&self, actor: &Actor) {
        let waker = actor.waker();
        self.store.lock().listen(Box::new(move |_| waker.wake()));
    }
}

fn downcast<K: Send + Sync + 'static>(object: &Arc<dyn Stored>) -> Arc<K> {
    let object: Arc<dyn Any + Send + Sync> = object.clone();
    object.downcast().expect("a reflector stores only objects of its own kind")
}

/// Decodes objects as `S`, and stores them as `K`.
struct TypedDecoder<S, K> {
    digest: Box<dyn FnMut(S) -> K + Send>,
    keeps: Box<dyn Fn(&S) -> bool + Send>,
}

impl<S: 'static, K: Stored> TypedDecoder<S, K> {
    fn keeping_all(digest: Box<dyn FnMut(S) -> K + Send>) -> Self {
        Self { digest, keeps: Box::new(|_| true) }
    }

    fn filter_and_digest(&mut self, object: S) -> Decoded {
        Decoded { is_kept: (self.keeps)(&object), object: Arc::new((self.digest)(object)) }
    }
}

impl<S: Watchable, K: Stored> Decoder for TypedDecoder<S, K> {
    fn page(&mut self, json: &str) -> serde_json::Result<Page> {
        let list: ObjectList<S> = serde_json::from_str(json)?;
        let mut objects = Vec::new();
        for object in list.items {
            objects.push(self.filter_and_digest(object));
        }
        Ok(Page { metadata: list.metadata, objects })
    }

    fn event(&mut self, json: &str) -> serde_json::Result<Event<Decoded>> {
        let Event { change, object } = serde_json::from_str(json)?;
        Ok(Event { change, object: self.filter_and_digest(object) })
    }
}

/// Keeps only the metadata that identifies an object and its version.
pub fn identity(metadata: ObjectMeta) -> ObjectMeta {
    let ObjectMeta { name, namespace, uid, resource_version, .. } = metadata;
    ObjectMeta { name, namespace, uid, resource_version, ..ObjectMeta::default() }
}
