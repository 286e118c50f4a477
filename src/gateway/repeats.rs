//! Repeating the answer to a read of a `scale` subresource or of discovery, while that cannot have
//! changed.
//!
//! Upstream's Cluster API provider reads each group's scale dozens of times in a loop, and for an
//! empty group it reads discovery as often. On the stepped clock, where loops follow each other at
//! once, answering those would be most of a run.

use std::collections::HashMap;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, Uri, header};
use http_body_util::BodyExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{api::ApiResource, client::Body};
use parking_lot::Mutex;

use crate::{
    k8s::{freshness::Freshness, metrics::MetricsApi},
    time::{Clock, Moment},
};

/// The answers that one scenario's participants have had.
pub struct Repeats {
    clock: Clock,
    freshness: Freshness,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The participants' writes, keyed by API group.
    writes: HashMap<String, Writes>,
    /// The answers, keyed by the request's URI and its `Accept` header.
    answers: HashMap<(Uri, Option<HeaderValue>), (Stamp, Response<Bytes>)>,
}

#[derive(Clone, Copy, Default)]
struct Writes {
    begun: u64,
    ended: u64,
}

/// Two reads with the same stamp have the same answer.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    /// The newest resource version of the kind.
    version: u64,
    writes: u64,
    /// The time of a read of discovery. That follows a write only after a moment, and changes with
    /// the health of aggregated APIs, so its answer is not kept once the clock has moved.
    at: Option<Moment>,
}

/// A read whose answer can be repeated.
#[derive(Clone, Copy)]
enum Read<'a> {
    Scale { group: &'a str, plural: &'a str },
    Discovery,
}

impl Repeats {
    /// `clock` must be one that watches threads, on which the harness knows of every writer.
    pub fn new(clock: Clock, freshness: Freshness) -> Self {
        Self { clock, freshness, state: Mutex::default() }
    }

    /// Answers the request from memory if it can, and else by `upstream`.
    pub async fn send(
        &self,
        upstream: &kube::Client,
        request: Request<Body>,
    ) -> kube::Result<Response<Body>> {
        let key = (request.uri().clone(), request.headers().get(header::ACCEPT).cloned());
        let path: Vec<_> = key.0.path().split('/').collect();
        let read = match path[..] {
            ["", "apis", group, ..] if request.method() != Method::GET => {
                self.count(group, |writes| writes.begun += 1);
                // A write that is dropped half-way may land at any time, and so never ends.
                let answer = upstream.send(request).await;
                self.count(group, |writes| writes.ended += 1);
                return answer;
            }
            // The built-in groups have no dot, and the controller-manager writes to those unseen.
            ["", "apis", group, _, "namespaces", _, plural, _, "scale"] if group.contains('.') => {
                Read::Scale { group, plural }
            }
            ["", "api" | "apis"] => Read::Discovery,
            // The subject itself may answer for a metrics API.
            ["", "apis", group, _] if MetricsApi::ALL.iter().all(|api| api.group() != group) => {
                Read::Discovery
            }
            _ => return upstream.send(request).await,
        };
        let stamp = self.stamp(read);
        if let Some((then, answer)) = self.state.lock().answers.get(&key)
            && Some(*then) == stamp
        {
            return Ok(answer.clone().map(Body::from));
        }
        let (head, body) = upstream.send(request).await?.into_parts();
        let answer = Response::from_parts(head, body.collect().await?.to_bytes());
        if let Some(stamp) = stamp.filter(|it| Some(*it) == self.stamp(read))
            && answer.status().is_success()
        {
            self.state.lock().answers.insert(key.clone(), (stamp, answer.clone()));
        }
        Ok(answer.map(Body::from))
    }

    fn count(&self, group: &str, change: impl FnOnce(&mut Writes)) {
        change(self.state.lock().writes.entry(group.to_owned()).or_default());
    }

    /// `None` if the kind is not watched, or if anybody may be writing to it.
    fn stamp(&self, read: Read<'_>) -> Option<Stamp> {
        let crds = ApiResource::erase::<CustomResourceDefinition>(&());
        let (group, version, at) = match read {
            Read::Scale { group, plural } => {
                (group, self.freshness.watched_version(group, plural)?, None)
            }
            Read::Discovery => {
                (crds.group.as_str(), self.freshness.newest(&crds), Some(self.clock.now()))
            }
        };
        let writes = self.state.lock().writes.get(group).copied().unwrap_or_default();
        let is_still = writes.begun == writes.ended && self.clock.busy().is_none();
        is_still.then_some(Stamp { version, writes: writes.ended, at })
    }
}

#[cfg(test)]
mod tests {
    use std::{
        collections::HashSet,
        sync::{
            Arc,
            atomic::{AtomicU8, Ordering},
        },
    };

    use super::*;
    use crate::k8s::crds::machine::MachineSet;

    const SCALE: &str = "/apis/machine.openshift.io/v1beta1/namespaces/n/machinesets/a/scale";

    #[tokio::test]
    async fn an_answer_is_repeated_only_while_nobody_can_have_changed_it() {
        // The server answers each request with its number.
        let count = Arc::new(AtomicU8::new(0));
        let server = tower::service_fn(move |_: Request<Body>| {
            let number = count.fetch_add(1, Ordering::SeqCst);
            async move { Response::builder().body(Body::from(vec![number])) }
        });
        let (upstream, freshness) = (kube::Client::new(server, "n"), Freshness::default());
        let (clock, kind) = (
            Clock::stepped(std::time::Duration::ZERO, true),
            ApiResource::erase::<MachineSet>(&()),
        );
        let repeats = Repeats::new(clock.clone(), freshness.clone());
        let send = async |method: Method, path: &str| {
            let request = Request::builder().method(method).uri(path).body(Body::empty());
            let answer = repeats.send(&upstream, request.unwrap()).await.unwrap();
            answer.into_body().collect().await.unwrap().to_bytes()[0]
        };
        let read_twice =
            async |path| [send(Method::GET, path).await, send(Method::GET, path).await];

        assert_eq!(read_twice(SCALE).await, [0, 1], "nothing watches the kind");
        let watch = freshness.join(&kind, 5, HashSet::new());
        assert_eq!(read_twice(SCALE).await, [2, 2]);
        send(Method::PUT, SCALE).await;
        assert_eq!(read_twice(SCALE).await, [4, 4]);
        freshness.note_version(&kind, 6);
        assert_eq!(read_twice(SCALE).await, [5, 6], "the watch is behind");
        watch.delivered(6, "a", true);
        assert_eq!(read_twice(SCALE).await, [7, 7]);
        assert_eq!(read_twice("/apis").await, [8, 8]);
        freshness.note_version(&ApiResource::erase::<CustomResourceDefinition>(&()), 7);
        assert_eq!(read_twice("/apis").await, [9, 9], "a CRD has changed");
        clock.step(clock.now() + std::time::Duration::from_secs(1));
        assert_eq!(read_twice("/apis").await, [10, 10], "the clock has moved");
        assert_eq!(read_twice("/apis/metrics.k8s.io/v1beta1").await, [11, 12]);
        let _simulator = clock.actor("a simulator");
        assert_eq!(read_twice(SCALE).await, [13, 14], "a simulator may be writing");
    }
}
