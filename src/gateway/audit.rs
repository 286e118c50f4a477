//! The layer that notes what a participant asks of the API server, and what the answers are.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock, atomic::AtomicUsize},
    task::Poll,
};

use futures::future::BoxFuture;
use http::{Method, StatusCode};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::record::{ApiCall, Change, Record};
/// A program that retries without a pause could otherwise fill the memory with its calls.
const MOST_RECORDED_CALLS: usize = 20_000;

/// What has passed through one participant's door.
pub struct Traffic {
    participant: Arc<str>,
    record: Arc<OnceLock<Record>>,
    recorded: AtomicUsize,
    answered: watch::Sender<usize>,
    unserved: Mutex<BTreeMap<String, usize>>,
}

impl Traffic {
    pub(super) fn new(participant: &str, record: Arc<OnceLock<Record>>) -> Self {
        Self {
            participant: participant.into(),
            record,
            recorded: AtomicUsize::new(0),
            answered: watch::Sender::new(0),
            unserved: Mutex::default(),
        }
    }

    /// How many requests the API server has answered. A failed handshake or a wrong token is none.
    pub fn answered(&self) -> usize {
        *self.answered.borrow()
    }

    /// Waits until the API server has answered more than `count` requests.
    pub async fn answered_more_than(&self, count: usize) {
        _ = self.answered.subscribe().wait_for(|answered| *answered > count).await;
    }

    /// How many times in a row the participant has listed or watched each API that is not served.
    pub fn unserved(&self) -> BTreeMap<String, usize> {
        self.unserved.lock().clone()
    }

    /// `status` is `None` if the API server gave no answer.
    fn note(&self, method: Method, path: &str, status: Option<StatusCode>) {
        if let Some(status) = status {
            match collection_of(path).filter(|_| method == Method::GET) {
                Some(api) if status == StatusCode::NOT_FOUND => {
                    *self.unserved.lock().entry(api).or_default() += 1
                }
                Some(api) => _ = self.unserved.lock().remove(&api),
                None => {}
            }
            self.answered.send_modify(|count| *count += 1);
        }
        let is_plain_read = method == Method::GET && status.is_some_and(|it| it.is_success());
        let Some(record) = self.record.get().filter(|_| !is_plain_read) else { return };
        let participant = self.participant.clone();
        match self.recorded.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
            ..MOST_RECORDED_CALLS => {
                let (path, status) = (path.to_owned(), status.map(|status| status.as_u16()));
                record.push(Change::ApiCall(ApiCall { participant, method, path, status }));
            }
            MOST_RECORDED_CALLS => {
                tracing::warn!("{participant} has made too many calls for more to be recorded")
            }
            _ => {}
        }
    }
}

/// The resource, with its group and version, if the path is that of a whole collection.
fn collection_of(path: &str) -> Option<String> {
    match path.strip_prefix("/apis/")?.split('/').collect::<Vec<_>>()[..] {
        [group, version, resource] | [group, version, "namespaces", _, resource] => {
            Some(format!("{resource} of {group}/{version}"))
        }
        _ => None,
    }
}

/// Passes each request on to `inner`, and notes it in `traffic` once it has been answered.
pub struct Audit<S> {
    pub inner: S,
    pub traffic: Arc<Traffic>,
}

impl<S, In, Out> tower::Service<http::Request<In>> for Audit<S>
where
    S: tower::Service<http::Request<In>, Response = http::Response<Out>, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut std::task::Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: http::Request<In>) -> Self::Future {
        let (method, uri, traffic) =
            (request.method().clone(), request.uri().clone(), self.traffic.clone());
        let answer = self.inner.call(request);
        Box::pin(async move {
            let answer = answer.await;
            traffic.note(method, uri.path(), answer.as_ref().ok().map(http::Response::status));
            answer
        })
    }
}
