//! The list of providers.

use std::{fmt, ops::Deref};

use serde_json::Value;

use crate::k8s::client::Target;
use crate::{
    input::manifest::{Manifest, kind_defined_by},
    providers::{Descriptor, aws, cluster_api, externalgrpc, karpenter, machine_api},
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

/// One of the registered providers. It dereferences to its [`Descriptor`].
#[derive(Clone, Copy)]
pub struct Provider(pub(super) &'static Descriptor);

impl Provider {
    /// The registry. The first entry is the default.
    pub const ALL: [Self; 5] = [
        machine_api::PROVIDER,
        aws::PROVIDER,
        externalgrpc::PROVIDER,
        karpenter::PROVIDER,
        cluster_api::PROVIDER,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::find(|provider| provider.name == name)
    }

    /// The provider without which objects of this kind mean nothing, if there is one.
    pub fn of_kind(kind: &str) -> Option<Self> {
        Self::find(|provider| provider.kinds.contains(&kind))
    }

    /// The provider for which an object of this kind stands for a group: the kind that its tables
    /// make, or another of its own kinds that can be scaled.
    pub fn of_group_kind(kind: &str) -> Option<Self> {
        let is_scalable = |crd: &Value| {
            kind_defined_by(crd).is_some_and(|own| own.to_string() == kind)
                && !crd["spec"]["versions"][0]["subresources"]["scale"].is_null()
        };
        Self::of_kind(kind)
            .filter(|it| it.group_kind == Some(kind) || (it.crds)().iter().any(is_scalable))
    }

    /// Whether each node of the provider's groups has a Machine object.
    pub fn has_machines(self) -> bool {
        self.kinds.iter().any(|kind| kind.split('.').next() == Some("Machine"))
    }

    /// The provider whose groups the operator manages, and that the operator's autoscaler runs for.
    pub fn of_operator() -> Self {
        Self::find(|provider| provider.operator_bounds.is_some()).unwrap_or_default()
    }

    /// The first provider whose descriptor satisfies `is_wanted`.
    pub fn find(is_wanted: impl Fn(&Descriptor) -> bool) -> Option<Self> {
        Self::ALL.into_iter().find(|provider| is_wanted(provider))
    }

    /// The provider's own CRDs, but for those that are among a subject's `manifests`.
    pub fn crds_beside(self, manifests: &[Manifest]) -> Vec<Manifest> {
        let crds = (self.crds)().into_iter().map(|crd| {
            let name = crd["metadata"]["name"].as_str().unwrap_or_default();
            Manifest::with_spec(
                &Target::new::<CustomResourceDefinition>("", name),
                crd["spec"].clone(),
            )
        });
        let is_given = |crd: &Manifest| {
            manifests
                .iter()
                .any(|it| it.object.kind == crd.object.kind && it.object.name == crd.object.name)
        };
        crds.filter(|crd| !is_given(crd)).collect()
    }

    fn position(self) -> usize {
        Self::ALL.iter().position(|other| *other == self).expect("every provider is registered")
    }
}

impl Deref for Provider {
    type Target = Descriptor;

    fn deref(&self) -> &Descriptor {
        self.0
    }
}

impl Default for Provider {
    fn default() -> Self {
        Self::ALL[0]
    }
}

impl PartialEq for Provider {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Provider {}

impl PartialOrd for Provider {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Provider {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.position().cmp(&other.position())
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl clap::ValueEnum for Provider {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        Some(clap::builder::PossibleValue::new(self.0.name).help(self.0.help))
    }
}

impl<'de> serde::Deserialize<'de> for Provider {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::named(&name).ok_or_else(|| {
            let known = Self::ALL.map(|provider| provider.0.name).join(", ");
            serde::de::Error::custom(format!("unknown value `{name}`, expected one of {known}"))
        })
    }
}
