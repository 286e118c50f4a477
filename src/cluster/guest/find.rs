//! Finding what is ours: it has our label, is in our namespace or is of a kind whose CRD is ours.
//! The pods on a simulated node go with that node, as they would with any other.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use k8s_openapi::{
    api::core::v1::{Namespace, Pod},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Discovery,
    api::{ApiResource, DynamicObject, ListParams, ObjectMeta},
    discovery::{Scope, verbs},
};

use super::POLL;
use crate::k8s::{
    client::{Kube, KubeError, Target},
    names::MACHINE_NAMESPACE,
    object::{Key, Object},
    tenancy,
    tenancy::{HARNESS, LABEL, SUBJECT},
};

pub const CACHE_LIMIT: Duration = Duration::from_secs(10);
/// A consistent list waits up to 100 ms for the API server's cache, so many go at once.
pub const AT_ONCE: usize = 64;
/// A controller puts these into every namespace, and back if they are deleted.
const FURNITURE: [(&str, &str); 2] =
    [("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")];

pub struct Query {
    pub resource: ApiResource,
    namespace: Option<&'static str>,
    by_label: bool,
}

pub struct Found {
    pub target: Target,
    pub meta: ObjectMeta,
}

impl Found {
    pub fn uid(&self) -> &str {
        self.meta.uid.as_deref().unwrap_or_default()
    }

    pub fn is(&self, kind: &str) -> bool {
        self.target.resource.kind == kind
    }

    /// Other API groups have a kind `Node` too.
    pub fn is_core(&self, kind: &str) -> bool {
        self.is(kind) && self.target.resource.group.is_empty()
    }
}

pub fn key_of(meta: &ObjectMeta) -> Key {
    Key::new(
        meta.namespace.as_deref().unwrap_or_default(),
        meta.name.as_deref().unwrap_or_default(),
    )
}

/// Where things of ours can be.
pub async fn queries(kube: &Kube) -> Result<Vec<Query>, KubeError> {
    let (crds, namespaces) =
        (ApiResource::erase::<CustomResourceDefinition>(&()), ApiResource::erase::<Namespace>(&()));
    let discovery =
        Discovery::new(kube.client.clone()).exclude(&["events.k8s.io"]).run_aggregated();
    let discovery =
        discovery.map_err(|error| KubeError::new("list the API's kinds".to_owned(), error));
    let (crds, namespaces, discovery) = tokio::try_join!(
        list(kube, &crds, None, Some(LABEL)),
        list(kube, &namespaces, None, Some(LABEL)),
        discovery
    )?;
    let has_namespace = namespaces.iter().any(|meta| key_of(meta).name == MACHINE_NAMESPACE);

    let mut queries = Vec::new();
    for (resource, abilities) in discovery.groups().flat_map(|group| group.resources_by_stability())
    {
        if !abilities.supports_operation(verbs::LIST)
            || !abilities.supports_operation(verbs::DELETE)
        {
            continue;
        }
        let is_our_kind = crds
            .iter()
            .any(|crd| key_of(crd).name == format!("{}.{}", resource.plural, resource.group));
        // The control plane's events come late, and go by themselves.
        if has_namespace
            && !is_our_kind
            && abilities.scope == Scope::Namespaced
            && resource.kind != "Event"
        {
            queries.push(Query {
                resource: resource.clone(),
                namespace: Some(MACHINE_NAMESPACE),
                by_label: false,
            });
        }
        queries.push(Query { resource, namespace: None, by_label: !is_our_kind });
    }
    Ok(queries)
}

pub async fn find(kube: &Kube, queries: &[Query]) -> Result<Vec<Found>, KubeError> {
    let selector = format!("{LABEL} in ({HARNESS},{SUBJECT})");
    let lists = stream::iter(queries).map(async |Query { resource, namespace, by_label }| {
        let listed = list(kube, resource, *namespace, by_label.then_some(&selector)).await;
        // Somebody's broken kind has taken no object of ours either.
        let is_theirs = (*by_label || namespace.is_some())
            && resource.group.contains('.')
            && !resource.group.ends_with(".k8s.io");
        let listed = listed.or_else(|error| {
            if is_theirs && error.status().is_some() { Ok(Vec::new()) } else { Err(error) }
        })?;
        let found = listed.into_iter().map(|meta| Found {
            target: Target { resource: resource.clone(), key: key_of(&meta) },
            meta,
        });
        Ok::<_, KubeError>(found.collect::<Vec<_>>())
    });
    let (mut found, mut seen): (Vec<_>, _) =
        (lists.buffer_unordered(AT_ONCE).try_concat().await?, HashSet::new());
    found.retain(|found| {
        let is_furniture = tenancy::part_of(&found.meta).is_none()
            && FURNITURE
                .iter()
                .any(|(kind, name)| found.is(kind) && found.target.key.name == *name);
        !is_furniture && seen.insert(found.uid().to_owned())
    });
    Ok(found)
}

/// Those that are not ours anyway.
pub async fn pods_on(kube: &Kube, nodes: &HashSet<String>) -> Result<Vec<Found>, KubeError> {
    let lists = stream::iter(nodes).map(async |node| {
        let params = ListParams::default().fields(&format!("spec.nodeName={node}"));
        let pods = Api::<Pod>::all(kube.client.clone()).list_metadata(&params).await;
        let pods =
            pods.map_err(|error| KubeError::new(format!("list the pods on {node}"), error))?;
        let pods = pods.into_iter().filter(|pod| !tenancy::is_ours(&pod.metadata));
        Ok(pods
            .map(|pod| Found {
                target: Target::new::<Pod>(pod.ns(), pod.name()),
                meta: pod.metadata,
            })
            .collect::<Vec<_>>())
    });
    lists.buffer_unordered(AT_ONCE).try_concat().await
}

/// A kind that has just gone has no objects.
pub async fn list(
    kube: &Kube,
    resource: &ApiResource,
    namespace: Option<&str>,
    selector: Option<&str>,
) -> Result<Vec<ObjectMeta>, KubeError> {
    let api: Api<DynamicObject> = match namespace {
        Some(namespace) => Api::namespaced_with(kube.client.clone(), namespace, resource),
        None => Api::all_with(kube.client.clone(), resource),
    };
    let params =
        ListParams { label_selector: selector.map(str::to_owned), ..ListParams::default() };
    let mut listed = api.list_metadata(&params).await;
    // The API server asks for patience while it fills the cache of a new kind.
    let began = Instant::now();
    while matches!(&listed, Err(kube::Error::Api(status)) if status.code == 429)
        && began.elapsed() < CACHE_LIMIT
    {
        tokio::time::sleep(POLL).await;
        listed = api.list_metadata(&params).await;
    }
    match listed {
        Ok(listed) => Ok(listed.into_iter().map(|object| object.metadata).collect()),
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
        Err(error) => Err(KubeError::new(format!("list {}", resource.plural), error)),
    }
}
