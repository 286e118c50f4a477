//! What a request to the API server asks for, and choosing requests by that.

use std::fmt;

use http::{Method, Uri};

/// The resources that components write to all the time, whatever they decide. A choice takes them
/// in only by name, or `the next write` would nearly always be an event or a lease.
const BOOKKEEPING: [&str; 3] = ["events", "leases", "configmaps"];

/// What a request does to its resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Read,
    Watch,
    Create,
    Update,
    Delete,
    Evict,
}

/// One request for a resource. Requests for discovery, versions and health have no resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub verb: Verb,
    pub api_group: String,
    /// The resource's name in the plural, without a subresource.
    pub resource: String,
    /// The path of the object or the collection, without a subresource.
    pub path: String,
}

impl Call {
    pub fn of(method: &Method, uri: &Uri) -> Self {
        let parts: Vec<_> = uri.path().split('/').collect();
        let (api_group, start) = match parts[..] {
            ["", "api", _, ..] => ("", 3),
            ["", "apis", group, _, ..] => (group, 4),
            _ => ("", parts.len()),
        };
        let start = match parts[start..] {
            ["namespaces", _, "status" | "finalize"] => start,
            ["namespaces", _, _, ..] => start + 2,
            _ => start,
        };
        let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        // The API server takes any other value for true, and Python's client writes `True`.
        let is_false = |value: &str| value == "0" || value.eq_ignore_ascii_case("false");
        let is_watch = query.any(|(key, value)| key == "watch" && !is_false(&value));
        let verb = match *method {
            Method::POST if parts.get(start + 2) == Some(&"eviction") => Verb::Evict,
            Method::POST => Verb::Create,
            Method::PUT | Method::PATCH => Verb::Update,
            Method::DELETE => Verb::Delete,
            _ if is_watch => Verb::Watch,
            _ => Verb::Read,
        };
        Self {
            verb,
            api_group: api_group.to_owned(),
            resource: parts.get(start).copied().unwrap_or_default().to_owned(),
            path: parts[..parts.len().min(start + 2)].join("/"),
        }
    }
}

/// The resources that a choice of calls is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resources {
    /// Whatever the API server serves, discovery too.
    All,
    /// Every resource but those of a component's bookkeeping.
    Usual,
    /// The resources that CRDs define, as the groups and machines of most providers are.
    Custom,
    /// The resource with this name in the plural, in any API group.
    Named(String),
}

impl Resources {
    pub fn contains(&self, api_group: &str, resource: &str) -> bool {
        match self {
            Self::All => true,
            Self::Usual => !resource.is_empty() && !BOOKKEEPING.contains(&resource),
            Self::Custom => {
                !resource.is_empty() && api_group.contains('.') && !api_group.ends_with(".k8s.io")
            }
            Self::Named(name) => name == resource,
        }
    }
}

/// A choice among a component's calls.
#[derive(Clone, Debug)]
pub struct Calls {
    pub verbs: &'static [Verb],
    pub resources: Resources,
}

impl Calls {
    pub const ANY_VERB: &[Verb] =
        &[Verb::Read, Verb::Watch, Verb::Create, Verb::Update, Verb::Delete, Verb::Evict];
    pub const WRITES: &[Verb] = &[Verb::Create, Verb::Update, Verb::Delete, Verb::Evict];

    pub fn contains(&self, call: &Call) -> bool {
        self.verbs.contains(&call.verb) && self.resources.contains(&call.api_group, &call.resource)
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", format!("{:?}", self.verb).to_lowercase(), self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(method: Method, uri: &str) -> Call {
        Call::of(&method, &uri.parse().unwrap())
    }

    #[test]
    fn a_request_is_known_by_its_verb_and_its_resource() {
        let scale = "/apis/x.io/v1/namespaces/n/sets/a/scale";
        for (method, uri, verb, resource, path) in [
            (Method::GET, "/api/v1/nodes?limit=5", Verb::Read, "nodes", "/api/v1/nodes"),
            (Method::GET, "/api/v1/pods?a=b&watch=true", Verb::Watch, "pods", "/api/v1/pods"),
            (Method::PUT, scale, Verb::Update, "sets", "/apis/x.io/v1/namespaces/n/sets/a"),
            (
                Method::POST,
                "/api/v1/namespaces/n/pods/p/eviction",
                Verb::Evict,
                "pods",
                "/api/v1/namespaces/n/pods/p",
            ),
            (
                Method::DELETE,
                "/api/v1/namespaces/n",
                Verb::Delete,
                "namespaces",
                "/api/v1/namespaces/n",
            ),
            (Method::GET, "/apis/x.io/v1", Verb::Read, "", "/apis/x.io/v1"),
            (Method::GET, "/version", Verb::Read, "", "/version"),
        ] {
            let call = call(method, uri);
            assert_eq!((call.verb, &*call.resource, &*call.path), (verb, resource, path));
        }
    }

    #[test]
    fn bookkeeping_is_chosen_only_by_name() {
        let writes = |resources| Calls { verbs: Calls::WRITES, resources };
        let event = call(Method::POST, "/api/v1/namespaces/n/events");
        assert!(!writes(Resources::Usual).contains(&event));
        assert!(writes(Resources::Named("events".into())).contains(&event));
        assert!(Resources::Custom.contains("cluster.x-k8s.io", "machines"));
        assert!(!Resources::Custom.contains("storage.k8s.io", "csinodes"));
    }
}
