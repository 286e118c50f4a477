//! Keeping the age of the bundled etcd from counting against a participant.
//!
//! etcd 3.4 reports no progress on an idle watch. So the API server refuses streaming lists, and its
//! cache of an idle kind never learns that it is as new as a list asks.

use std::collections::HashMap;

use http::{Method, Request, StatusCode, Uri};
use parking_lot::Mutex;

/// How often in a row a streaming list may be refused. A client that can do without one falls back
/// to a plain list after the first refusal.
const MOST_REFUSALS: usize = 3;

/// Turns a read that must be no older than some version into a read of the newest, which is as valid
/// an answer, and which the API server takes from etcd itself.
pub fn read_newest<B>(request: &mut Request<B>) {
    let (uri, query) = (request.uri(), query_of(request.uri()));
    let value = |name: &str| query.iter().find(|(key, _)| key == name).map(|(_, it)| it.as_str());
    let is_lower_bound = match value("resourceVersionMatch") {
        Some(rule) => rule == "NotOlderThan",
        // With a limit, a version with no rule is an exact one.
        None => value("limit").is_none_or(|limit| limit == "0"),
    };
    let is_read = request.method() == Method::GET && !matches!(value("watch"), Some("true" | "1"));
    if !is_read || !is_lower_bound || matches!(value("resourceVersion"), None | Some("" | "0")) {
        return;
    }
    let kept = query.iter().filter(|(key, _)| !key.starts_with("resourceVersion"));
    let kept = form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).finish();
    if let Ok(newest) = format!("{}?{kept}", uri.path()).parse() {
        *request.uri_mut() = newest;
    }
}

/// How often in a row each of one participant's streaming lists has been refused, keyed by path.
#[derive(Default)]
pub struct StreamingLists(Mutex<HashMap<String, usize>>);

impl StreamingLists {
    /// Notes the API server's answer. Returns whether the participant insists on streaming lists.
    pub fn is_insisted_on(&self, uri: &Uri, status: StatusCode) -> bool {
        let mut refusals = self.0.lock();
        let is_streaming = || query_of(uri).iter().any(|(key, _)| key == "sendInitialEvents");
        if status.is_success() {
            refusals.remove(uri.path());
        } else if matches!(status.as_u16(), 422 | 500) && is_streaming() {
            let count = refusals.entry(uri.path().to_owned()).or_default();
            *count += 1;
            return *count >= MOST_REFUSALS;
        }
        false
    }
}

fn query_of(uri: &Uri) -> Vec<(String, String)> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lower_bound_on_a_reads_version_is_dropped() {
        for (query, sent) in [
            ("resourceVersion=7&labelSelector=a%3Db", Some("labelSelector=a%3Db")),
            ("limit=5&resourceVersion=7&resourceVersionMatch=NotOlderThan", Some("limit=5")),
            ("limit=5&resourceVersion=7", None),
            ("resourceVersion=7&resourceVersionMatch=Exact", None),
            ("resourceVersion=7&watch=true", None),
            ("resourceVersion=0", None),
        ] {
            let mut request = Request::get(format!("/api/v1/pods?{query}")).body(()).unwrap();
            read_newest(&mut request);
            assert_eq!(request.uri().query(), sent.or(Some(query)));
        }
    }

    #[test]
    fn a_client_that_falls_back_to_a_plain_list_does_not_insist() {
        let lists = StreamingLists::default();
        let streaming = Uri::from_static("/api/v1/pods?watch=true&sendInitialEvents=true");
        let refused = || lists.is_insisted_on(&streaming, StatusCode::INTERNAL_SERVER_ERROR);
        for _ in 0..5 {
            assert!(!refused());
            assert!(!lists.is_insisted_on(&Uri::from_static("/api/v1/pods"), StatusCode::OK));
        }
        assert_eq!([refused(), refused(), refused()], [false, false, true]);
    }
}
