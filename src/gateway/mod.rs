//! The door through which the subject and the HPA controller reach the API server.
//!
//! ```text
//! built-in component ───────────────────┐
//! program, HPA controller ─> Endpoint ──┴─> Audit ─> Misbehaving ─> Repeats ─> API server
//! ```
//!
//! Each participant has its own stack of tower layers, so whatever a layer does, it does alike to
//! a built-in component and to a vendor's program. A subject that runs in a pod goes to the API
//! server directly, because its service account's rights are under test too.

mod audit;
mod calls;
mod endpoint;
mod misbehaviour;
mod old_etcd;
mod repeats;
mod requests;
mod rules;
#[cfg(test)]
mod tests;

use std::{
    io,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use futures::TryFutureExt;
use http_body::Frame;
use http_body_util::BodyExt;

pub use self::{
    audit::Traffic,
    calls::{Calls, Resources, Verb},
    endpoint::Endpoint,
    rules::{Misbehaviour, Rule, RuleId},
};
use self::{
    misbehaviour::{Killer, Misbehaving},
    repeats::Repeats,
    requests::Requests,
    rules::Rules,
};
use crate::{
    cluster::Credentials,
    k8s::client::Kube,
    record::{Abort, Record},
    time::Clock,
};

const NO_STREAMING_LISTS: &str = "the subject keeps asking for streaming lists, which this control \
    plane does not serve; turn them off in the subject, or give --bin-dir with etcd 3.5.13 or later";

/// One scenario's gateway.
#[derive(Clone)]
pub struct Gateway {
    cluster: Kube,
    credentials: Arc<Credentials>,
    /// The scenario's record. It is unset at first, since the HPA controller starts before the record does.
    record: Arc<OnceLock<Record>>,
    requests: Arc<Requests>,
    /// It is set only on a clock that watches threads.
    repeats: Arc<OnceLock<Repeats>>,
    pub rules: Arc<Rules>,
    killer: Arc<OnceLock<Killer>>,
}

impl Gateway {
    pub fn new(cluster: Kube, credentials: Arc<Credentials>) -> Self {
        let record = Arc::<OnceLock<Record>>::default();
        Self {
            cluster,
            credentials,
            rules: Arc::new(Rules::new(record.clone())),
            killer: Arc::default(),
            record,
            requests: Arc::default(),
            repeats: Arc::default(),
        }
    }

    /// From now on, repeats the answers that cannot have changed, if `clock` lets us know that.
    pub fn follow(&self, clock: &Clock) {
        if clock.watches_threads() {
            self.repeats
                .get_or_init(|| Repeats::new(clock.clone(), self.cluster.freshness.clone()));
        }
    }

    /// How many requests the participants have made.
    pub fn requests(&self) -> u64 {
        self.requests.made()
    }

    /// Whether the API server itself still owes a participant an answer.
    pub fn has_request_in_flight(&self) -> bool {
        self.requests.any_in_flight()
    }

    /// From now on, writes each participant's writes and failed requests to `record`.
    pub fn record_to(&self, record: &Record) {
        self.record.get_or_init(|| record.clone());
    }

    /// From now on, has `killer` kill and restart each component that a rule says must die.
    pub fn kill_with(&self, killer: impl Fn(&str) + Send + Sync + 'static) {
        self.killer.get_or_init(|| Box::new(killer));
    }

    /// A client for a participant in this process. It waits only for its own writes, so its caches
    /// can be as stale as a program's.
    pub fn client_for(&self, participant: &str) -> Kube {
        let (client, _) = self.stack_for(participant, Some(self.cluster.clone()));
        let (rules, participant) = (self.rules.clone(), participant.to_owned());
        let is_withheld =
            move |group: &str, resource: &str| rules.withholds(&participant, group, resource);
        Kube {
            freshness: self.cluster.freshness.child(is_withheld),
            is_guest: self.cluster.is_guest,
            ..Kube::new(client)
        }
    }

    /// A port of loopback for a participant in another process.
    pub async fn endpoint_for(&self, participant: &str) -> io::Result<Endpoint> {
        let (client, traffic) = self.stack_for(participant, None);
        Endpoint::serve(client, traffic, &self.credentials).await
    }

    fn stack_for(&self, participant: &str, observer: Option<Kube>) -> (kube::Client, Arc<Traffic>) {
        let traffic = Arc::new(Traffic::new(participant, self.record.clone()));
        let misbehaving = Arc::new(Misbehaving {
            participant: participant.into(),
            rules: self.rules.clone(),
            killer: self.killer.clone(),
            observer,
            is_killed: false.into(),
        });
        let (upstream, requests) = (self.cluster.client.clone(), self.requests.clone());
        let (repeats, record) = (self.repeats.clone(), self.record.clone());
        let lists = Arc::<old_etcd::StreamingLists>::default();
        let service = tower::ServiceBuilder::new()
            .layer_fn(|inner| audit::Audit { inner, traffic: traffic.clone() })
            .service_fn(move |request: http::Request<_>| {
                let (upstream, requests) = (upstream.clone(), requests.clone());
                let (repeats, record, lists) = (repeats.clone(), record.clone(), lists.clone());
                let mut listing = lists.note_request(&request);
                let answer = misbehaving.clone().answer(request, |mut request| async move {
                    old_etcd::avoid_waiting_for_cache(&mut request);
                    let _in_flight = requests.begin(request.uri().path());
                    match repeats.get() {
                        Some(repeats) => repeats.send(&upstream, request).await,
                        None => upstream.send(request).await,
                    }
                });
                let check_first = move |frame: Frame<Bytes>| {
                    if let Some((listing, body)) = listing.take().zip(frame.data_ref())
                        && lists.is_insisted_on(listing, body)
                        && let Some(record) = record.get()
                    {
                        record.abort(Abort::harness(NO_STREAMING_LISTS));
                    }
                    frame
                };
                answer.map_ok(|reply| reply.map(|body| body.map_frame(check_first)))
            });
        (kube::Client::new(service, self.cluster.client.default_namespace()), traffic)
    }
}
