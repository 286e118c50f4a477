//! Listing and watching one kind, to keep a store up to date.

use std::{io::ErrorKind, pin::pin, sync::Arc, time::Duration};

use futures::{AsyncBufReadExt, StreamExt};
use kube::{
    Resource,
    api::{DynamicObject, ListMeta, ListParams, WatchParams},
    core::{ApiResource, Request, Status},
};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio_util::task::AbortOnDropHandle;

use super::store::{Objects, Store, Stored, version_number};
use crate::k8s::{
    client::{Kube, KubeError},
    freshness::Progress,
};

/// Wall time between attempts to list again after a watch broke.
const RELIST_PAUSE: Duration = Duration::from_millis(100);
/// The objects in one page of a list. With pages, a large cluster is never in memory whole.
const PAGE_SIZE: u32 = 500;

/// Turns the API server's JSON into the objects that a store holds.
pub trait Decoder: Send {
    fn page(&mut self, json: &str) -> serde_json::Result<Page>;
    fn event(&mut self, json: &str) -> serde_json::Result<Event<Decoded>>;
}

/// An object decoded from a list or a watch event.
pub struct Decoded {
    pub object: Arc<dyn Stored>,
    /// Whether the reflector's filter admits the object.
    pub is_kept: bool,
}

/// One page of a list.
pub struct Page {
    pub metadata: ListMeta,
    pub objects: Vec<Decoded>,
}

/// One line of a watch. kube's `WatchEvent` would compile a second decoder for each kind.
#[derive(Deserialize)]
pub struct Event<T> {
    #[serde(rename = "type")]
    pub change: EventType,
    pub object: T,
}

/// The types of event that carry an object. We ask for no bookmarks.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
pub enum EventType {
    Added,
    Modified,
    Deleted,
}

/// The line with which the API server ends a watch that it cannot go on with.
#[derive(Deserialize)]
struct ErrorEvent {
    object: Box<Status>,
}

/// The list-and-watch loop behind one reflector.
pub struct Watcher {
    kube: Kube,
    resource: ApiResource,
    decoder: Box<dyn Decoder>,
    store: Arc<Mutex<Store>>,
}

impl Watcher {
    /// Returns a store that holds the first list, and the task that keeps it up to date.
    pub async fn start(
        kube: &Kube,
        resource: ApiResource,
        decoder: Box<dyn Decoder>,
    ) -> Result<(Arc<Mutex<Store>>, AbortOnDropHandle<()>), KubeError> {
        let store = Arc::<Mutex<Store>>::default();
        let mut watcher = Self { kube: kube.clone(), resource, decoder, store: store.clone() };
        let (version, progress) = watcher.list().await?;
        Ok((store, AbortOnDropHandle::new(crate::sys::task::spawn(watcher.run(version, progress)))))
    }

    fn request(&self) -> Request {
        Request::new(DynamicObject::url_path(&self.resource, None))
    }

    async fn page(&mut self, params: &ListParams) -> Result<Page, kube::Error> {
        let request = self.request().list(params).map_err(kube::Error::BuildRequest)?;
        let json = self.kube.client.request_text(request).await?;
        self.decoder.page(&json).map_err(kube::Error::SerdeError)
    }

    /// Replaces the store's content with a fresh list, and registers a watch at the list's version.
    async fn list(&mut self) -> Result<(u64, Progress), KubeError> {
        let (mut listed, mut params) = (Objects::new(), ListParams::default().limit(PAGE_SIZE));
        let version = loop {
            let page = self.page(&params).await;
            let page =
                page.map_err(|e| KubeError::new(format!("list {}", self.resource.plural), e))?;
            let kept = page.objects.into_iter().filter(|seen| seen.is_kept);
            listed.extend(kept.map(|seen| (seen.object.key(), seen.object)));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                break version_number(page.metadata.resource_version.as_deref());
            }
        };
        let uids = listed.values().map(|object| object.uid().to_owned()).collect();
        self.store.lock().replace(listed);
        Ok((version, self.kube.freshness.join(&self.resource, version, uids)))
    }

    async fn run(mut self, mut version: u64, mut progress: Progress) {
        loop {
            let Err(error) = self.follow(&mut version, &progress).await else { continue };
            tracing::debug!(
                "the watch on {} broke, and lists again: {error}",
                self.resource.plural
            );
            // The old position stays registered until a list succeeds, so that the reflector does
            // not count as fresh in between.
            (version, progress) = loop {
                tokio::time::sleep(RELIST_PAUSE).await;
                if let Ok(listed) = self.list().await {
                    break listed;
                }
            };
        }
    }

    /// Applies watch events to the store until the server ends the watch, as it does every few
    /// minutes.
    async fn follow(&mut self, version: &mut u64, progress: &Progress) -> Result<(), kube::Error> {
        let params = WatchParams::default().disable_bookmarks();
        let request = self.request().watch(&params, &version.to_string());
        let request = request.map_err(kube::Error::BuildRequest)?;
        let mut lines = pin!(self.kube.client.request_stream(request).await?.lines());
        while let Some(line) = lines.next().await {
            // A watch that was cut short goes on from its last whole event, and so misses none.
            let line = match line {
                Err(cut)
                    if matches!(cut.kind(), ErrorKind::TimedOut | ErrorKind::UnexpectedEof) =>
                {
                    break;
                }
                line => line.map_err(kube::Error::ReadEvents)?,
            };
            let Event { change, object: Decoded { object, is_kept } } =
                match self.decoder.event(&line) {
                    Err(cut) if cut.is_eof() => break,
                    event => event.map_err(|error| api_error_or(&line, error))?,
                };
            let deleted = change == EventType::Deleted || !is_kept;
            *version = object.version();
            let mut store = self.store.lock();
            if is_kept || store.get(&object.key()).is_some() {
                store.apply(object.clone(), deleted);
            }
            drop(store);
            progress.delivered(*version, object.uid(), !deleted);
        }
        Ok(())
    }
}

/// The API server's own error, if the line that could not be decoded holds one.
fn api_error_or(line: &str, error: serde_json::Error) -> kube::Error {
    match serde_json::from_str::<ErrorEvent>(line) {
        Ok(event) if event.object.is_failure() => kube::Error::Api(event.object),
        _ => kube::Error::SerdeError(error),
    }
}
