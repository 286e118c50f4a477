//! Reading the metadata that all objects share.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{
    Resource, ResourceExt,
    core::{Selector, SelectorExt},
};

pub type Labels = BTreeMap<String, String>;

/// An object's namespace (empty if it has none) and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.namespace.as_str() {
            "" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

/// Accessors for any object's metadata. A missing name, namespace or UID reads as empty.
pub trait Object: Resource + Sized {
    fn name(&self) -> &str {
        self.meta().name.as_deref().unwrap_or_default()
    }

    fn ns(&self) -> &str {
        self.meta().namespace.as_deref().unwrap_or_default()
    }

    /// The object's UID.
    fn id(&self) -> &str {
        self.meta().uid.as_deref().unwrap_or_default()
    }

    fn key(&self) -> Key {
        Key::new(self.ns(), self.name())
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations().get(key).map(String::as_str)
    }

    fn is_deleting(&self) -> bool {
        self.meta().deletion_timestamp.is_some()
    }

    fn is_owned_by(&self, owner: &impl Object) -> bool {
        self.owner_references().iter().any(|reference| reference.uid == owner.id())
    }

    /// The name of this object's owner of the given kind.
    fn owner_named(&self, kind: &str) -> Option<&str> {
        let owner = self.owner_references().iter().find(|reference| reference.kind == kind);
        owner.map(|reference| reference.name.as_str())
    }
}

impl<K: Resource> Object for K {}

/// Whether the selector matches the labels. An invalid selector matches nothing, as in Kubernetes.
pub fn selects(selector: &LabelSelector, labels: &Labels) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels))
}

pub fn labels<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Labels {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// Whether the name is a DNS subdomain (RFC 1123), as most object names must be.
pub fn is_dns_name(name: &str) -> bool {
    let is_label = |part: &str| {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        !part.is_empty() && part.chars().all(allowed) && part.trim_matches('-') == part
    };
    name.len() <= 253 && name.split('.').all(is_label)
}
