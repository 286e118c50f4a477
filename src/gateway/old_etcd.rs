//! Keeping the age of the bundled etcd from counting against a participant.
//!
//! etcd 3.4 reports no progress on an idle watch. So the API server refuses streaming lists, and its
//! cache of an idle kind never learns that it is as new as a request asks.

use std::collections::{BTreeMap, HashMap};

use http::{Method, Request, Uri};
use parking_lot::Mutex;

use super::calls::{Call, Verb};

/// How often in a row a streaming list may be refused. A client that can do without one falls back
/// to a plain list after the first refusal.
const MOST_REFUSALS: usize = 4;
/// The type of a watch's event is within this many bytes of its start, in JSON and in protobuf.
const EVENT_HEAD: usize = 32;
const VERSION: &str = "resourceVersion";

/// Changes a request that would wait for the cache into one that does not, and whose answer is as
/// valid. A read with a lower bound on its version goes to etcd itself, and a watch with no version
/// begins with what the cache has.
pub fn avoid_waiting_for_cache<B>(request: &mut Request<B>) {
    let (uri, mut query) = (request.uri(), query_of(request.uri()));
    let value = |name: &str| query.get(name).map_or("", String::as_str);
    let is_lower_bound = match value("resourceVersionMatch") {
        // With a limit, a version with no rule is an exact one.
        "" => matches!(value("limit"), "" | "0"),
        rule => rule == "NotOlderThan",
    };
    match (Call::of(request.method(), uri).verb, value(VERSION)) {
        (Verb::Watch, "") if !is_streaming(&query) => _ = query.insert(VERSION.into(), "0".into()),
        (Verb::Read, version) if is_lower_bound && !matches!(version, "" | "0") => {
            query.retain(|key, _| !key.starts_with(VERSION))
        }
        _ => return,
    }
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    if let Ok(changed) = format!("{}?{query}", uri.path()).parse() {
        *request.uri_mut() = changed;
    }
}

/// How often in a row each of one participant's streaming lists has been refused.
#[derive(Default)]
pub struct StreamingLists(Mutex<HashMap<Listing, usize>>);

/// The path and the selectors of a streaming list.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Listing(String, [Option<String>; 2]);

impl StreamingLists {
    /// Notes a request. Returns what it lists, if it is for a streaming list.
    pub fn note_request<B>(&self, request: &Request<B>) -> Option<Listing> {
        let query = query_of(Some(request).filter(|it| it.method() == Method::GET)?.uri());
        let selectors = ["labelSelector", "fieldSelector"].map(|name| query.get(name).cloned());
        let listing = Listing(request.uri().path().to_owned(), selectors);
        if !is_streaming(&query) {
            self.0.lock().remove(&listing);
            return None;
        }
        Some(listing)
    }

    /// Notes the start of a streaming list's body, since the API server refuses one with the status
    /// 200 and an event. Returns whether the participant insists on what it cannot have.
    pub fn is_insisted_on(&self, listing: Listing, body: &[u8]) -> bool {
        let head = &body[..body.len().min(EVENT_HEAD)];
        let mut refusals = self.0.lock();
        let count = refusals.entry(listing).or_default();
        *count = if memchr::memmem::find(head, b"ERROR").is_some() { *count + 1 } else { 0 };
        *count >= MOST_REFUSALS
    }
}

fn is_streaming(query: &BTreeMap<String, String>) -> bool {
    query.contains_key("sendInitialEvents")
}

fn query_of(uri: &Uri) -> BTreeMap<String, String> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(query: &str) -> Request<()> {
        Request::get(format!("/api/v1/pods?{query}")).body(()).unwrap()
    }

    #[test]
    fn only_a_request_that_would_wait_for_the_cache_is_changed() {
        for (query, sent) in [
            ("resourceVersion=7&labelSelector=a%3Db", Some("labelSelector=a%3Db")),
            ("limit=5&resourceVersion=7&resourceVersionMatch=NotOlderThan", Some("limit=5")),
            ("watch=true", Some("resourceVersion=0&watch=true")),
            ("watch=true&sendInitialEvents=true", None),
            ("limit=5&resourceVersion=7", None),
            ("resourceVersion=7&resourceVersionMatch=Exact", None),
            ("resourceVersion=7&watch=True", None),
            ("resourceVersion=0", None),
        ] {
            let mut request = get(query);
            avoid_waiting_for_cache(&mut request);
            assert_eq!(request.uri().query(), sent.or(Some(query)));
        }
    }

    #[test]
    fn a_client_that_falls_back_to_a_plain_list_does_not_insist() {
        let lists = StreamingLists::default();
        let refused = || {
            let listing = lists.note_request(&get("watch=true&sendInitialEvents=true")).unwrap();
            lists.is_insisted_on(listing, br#"{"type":"ERROR","object":{}}"#)
        };
        for _ in 0..5 {
            assert!(!refused() && lists.note_request(&get("limit=500")).is_none());
        }
        assert_eq!([refused(), refused(), refused(), refused()], [false, false, false, true]);
    }
}
