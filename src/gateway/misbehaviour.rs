//! The layer that applies the scenario's [`Rules`] to one participant's requests.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering},
};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, BodyStream, StreamBody, combinators::UnsyncBoxBody};
use kube::{client::Body, core::ApiResource};
use serde_json::{Value, json};

use super::{
    calls::{Call, Verb},
    rules::{Misbehaviour, RuleId, Rules},
};
use crate::k8s::client::Kube;

/// The seconds that a throttled client is told to wait, as the API server's own limits tell it.
const RETRY_AFTER: &str = "1";

pub type Reply = Response<UnsyncBoxBody<Bytes, kube::Error>>;

/// Kills the component with this name, and starts it again.
pub type Killer = Box<dyn Fn(&str) + Send + Sync>;

/// The misbehaviour at the door of one run of one participant.
pub struct Misbehaving {
    pub participant: Arc<str>,
    pub rules: Arc<Rules>,
    pub killer: Arc<OnceLock<Killer>>,
    /// The cluster's own client, if the participant is in this process. The stepped clock then
    /// knows of its writes only from their replies.
    pub observer: Option<Kube>,
    pub is_killed: AtomicBool,
}

impl Misbehaving {
    /// Answers a request, with `forward` as the way to the API server.
    pub async fn answer<F: Future<Output = kube::Result<Response<Body>>>>(
        self: Arc<Self>,
        request: Request<Body>,
        forward: impl FnOnce(Request<Body>) -> F,
    ) -> kube::Result<Reply> {
        // A program takes a moment to die, in which nothing more of it may get through.
        if self.is_killed.load(Ordering::SeqCst) {
            return std::future::pending().await;
        }
        let (call, first_rule) = (Call::of(request.method(), request.uri()), self.rules.next_id());
        let (code, reason, message) = match self.rules.decide(&self.participant, &call) {
            None | Some(Misbehaviour::Delay) => {
                let reply = forward(request).await?;
                return Ok(match call.verb == Verb::Watch && reply.status().is_success() {
                    true => reply.map(|body| self.follow(call, first_rule, body)),
                    false => reply.map(BodyExt::boxed_unsync),
                });
            }
            Some(Misbehaviour::Kill) => {
                self.is_killed.store(true, Ordering::SeqCst);
                self.observe(&call, forward(request).await?).await?;
                self.killer.get().into_iter().for_each(|kill| kill(&self.participant));
                return std::future::pending().await;
            }
            Some(Misbehaviour::LostReply) => {
                self.observe(&call, forward(request).await?).await?;
                (StatusCode::GATEWAY_TIMEOUT, "Timeout", "the request did not complete in time")
            }
            Some(Misbehaviour::Refusal) => {
                (StatusCode::INTERNAL_SERVER_ERROR, "InternalError", "the request was refused")
            }
            Some(Misbehaviour::Throttling) => {
                (StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", "there are too many requests")
            }
            Some(Misbehaviour::Conflict) => {
                (StatusCode::CONFLICT, "Conflict", "the object has been modified")
            }
            Some(Misbehaviour::Outage) => {
                (StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable", "the API server is away")
            }
            Some(Misbehaviour::Expiry) => {
                (StatusCode::GONE, "Expired", "the resource version is too old")
            }
        };
        failure(code, reason, message)
    }

    /// Passes a watch's events on, but for the time in which a rule delays it or ends it.
    fn follow(
        self: Arc<Self>,
        watch: Call,
        first_rule: RuleId,
        body: Body,
    ) -> UnsyncBoxBody<Bytes, kube::Error> {
        let start = (BodyStream::new(body), self.rules.changes(), self, watch);
        let frames =
            stream::unfold(start, move |(mut frames, mut changes, door, watch)| async move {
                let (mut held, mut is_news) = (None, true);
                loop {
                    if door.rules.ends_watch(first_rule, &door.participant, &watch) {
                        return None;
                    }
                    if held.is_some()
                        && !door.rules.delays(
                            &door.participant,
                            &watch,
                            std::mem::take(&mut is_news),
                        )
                    {
                        return held.map(|frame| (frame, (frames, changes, door, watch)));
                    }
                    tokio::select! {
                        biased;
                        _ = changes.changed() => {}
                        frame = frames.next(), if held.is_none() => held = Some(frame?),
                    }
                }
            });
        BodyExt::boxed_unsync(StreamBody::new(frames))
    }

    /// Tells the stepped clock of a write whose reply the participant will never see.
    async fn observe(&self, call: &Call, reply: Response<Body>) -> kube::Result<()> {
        let reply = reply.into_body().collect_bytes().await?;
        let Some(cluster) = &self.observer else { return Ok(()) };
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        let resource = ApiResource {
            group: call.api_group.clone(),
            plural: call.resource.clone(),
            version: String::new(),
            api_version: String::new(),
            kind: String::new(),
        };
        let uid = reply["metadata"]["uid"].as_str().or(reply["details"]["uid"].as_str());
        let object = match call.verb {
            Verb::Create => Ok(reply.clone()),
            _ => cluster.get_path::<Value>(&call.path).await,
        };
        match object {
            Ok(object) => {
                let version = object["metadata"]["resourceVersion"].as_str();
                let version = version.and_then(|it| it.parse().ok()).unwrap_or_default();
                cluster.freshness.note_version(&resource, version);
            }
            Err(_) => cluster.freshness.note_removal(&resource, uid.unwrap_or_default()),
        }
        Ok(())
    }
}

fn failure(code: StatusCode, reason: &str, message: &str) -> kube::Result<Reply> {
    let status = json!({
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Failure",
        "code": code.as_u16(),
        "reason": reason,
        "message": format!("{message}, as the scenario says"),
    });
    let mut reply =
        Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    if code == StatusCode::TOO_MANY_REQUESTS {
        reply = reply.header(header::RETRY_AFTER, RETRY_AFTER);
    }
    let body = Body::from(status.to_string().into_bytes());
    reply.body(body.boxed_unsync()).map_err(kube::Error::HttpError)
}
