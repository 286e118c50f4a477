//! Following a Machine's references to the objects of infrastructure and bootstrap providers.

use std::{collections::HashMap, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use serde_json::Value;

use crate::k8s::{
    client::{Kube, KubeError},
    kinds::GroupKind,
    reflector::Reflector,
};

/// Which versions of an API group are searched for a kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    EveryVersion,
    PreferredVersion,
}

/// Watches each kind that a reference has named, from the first time that one does.
pub struct References {
    kube: Kube,
    lookup: Lookup,
    watches: HashMap<GroupKind, Reflector<DynamicObject>>,
}

impl References {
    pub fn new(kube: &Kube, lookup: Lookup) -> Self {
        Self { kube: kube.clone(), lookup, watches: HashMap::new() }
    }

    /// The object that a reference in the shape of either version names, if the cluster has it.
    pub async fn follow(
        &mut self,
        namespace: &str,
        reference: &Value,
    ) -> Result<Option<Arc<DynamicObject>>, KubeError> {
        let text = |field: &str| reference[field].as_str().unwrap_or_default();
        let kind = match text("apiVersion") {
            "" => GroupKind::new(text("apiGroup"), text("kind")),
            api_version => GroupKind::from_api_version(api_version, text("kind")),
        };
        Ok(self.watch(&kind).await?.and_then(|objects| objects.get(namespace, text("name"))))
    }

    /// The watch on a kind, or `None` if the cluster does not serve that kind.
    pub async fn watch(
        &mut self,
        kind: &GroupKind,
    ) -> Result<Option<Reflector<DynamicObject>>, KubeError> {
        if !self.watches.contains_key(kind)
            && let Some(resource) = self.discover(kind).await?
        {
            self.watches.insert(kind.clone(), Reflector::of_resource(&self.kube, resource).await?);
        }
        Ok(self.watches.get(kind).cloned())
    }

    async fn discover(&self, kind: &GroupKind) -> Result<Option<ApiResource>, KubeError> {
        // The name comes from an object's field, and is about to become part of a path.
        if !crate::k8s::object::is_dns_name(&kind.group) {
            return Ok(None);
        }
        let mut versions =
            match self.kube.get_path::<APIGroup>(&format!("/apis/{}", kind.group)).await {
                Err(error) if error.code() == Some(404) => return Ok(None),
                group => group?.versions,
            };
        if self.lookup == Lookup::PreferredVersion {
            versions.truncate(1);
        }
        for version in versions {
            let path = format!("/apis/{}", version.group_version);
            let served = self.kube.get_path::<APIResourceList>(&path).await?.resources;
            if let Some(found) =
                served.iter().find(|it| it.kind == kind.kind && !it.name.contains('/'))
            {
                let kind = GroupVersionKind::gvk(&kind.group, &version.version, &kind.kind);
                return Ok(Some(ApiResource::from_gvk_with_plural(&kind, &found.name)));
            }
        }
        Ok(None)
    }
}
