//! Finding our objects: those that have our label, are in our namespace or are of a kind whose CRD
//! is ours. Other pods on a simulated node are deleted with that node, as with any other node.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::{
    api::core::v1::{Namespace, Pod},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, ListParams, ObjectMeta},
};

use super::POLL;
use crate::k8s::{
    client::{Kube, KubeError, Target},
    discovery::ServedKind,
    names::MACHINE_NAMESPACE,
    object::{Key, Object},
    tenancy,
    tenancy::{HARNESS, LABEL, SUBJECT},
};

/// How long a list is retried while the API server fills the watch cache of a new kind.
pub const CACHE_TIMEOUT: Duration = Duration::from_secs(10);
/// How many requests run at once. The number is high because a consistent list waits up to 100 ms
/// for the API server's cache.
pub const MAX_CONCURRENT: usize = 64;
/// The kinds and names of the objects that a controller puts into every namespace, and puts back if
/// they are deleted.
const NAMESPACE_DEFAULTS: [(&str, &str); 2] =
    [("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")];

/// One list request that can find objects of ours.
pub struct Query {
    pub resource: ApiResource,
    /// The namespace to list, or `None` for the whole cluster.
    namespace: Option<&'static str>,
    /// Whether to list only the objects that have our label.
    by_label: bool,
}

/// The address and the metadata of a listed object.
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

    /// Whether the object is of this kind in the core API group. Other groups have a kind `Node`
    /// too.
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

/// Returns the list requests that together cover every place where our objects can be.
pub async fn queries(kube: &Kube) -> Result<Vec<Query>, KubeError> {
    let (crds, namespaces) =
        (ApiResource::erase::<CustomResourceDefinition>(&()), ApiResource::erase::<Namespace>(&()));
    let (crds, namespaces, kinds) = tokio::try_join!(
        list(kube, &crds, None, Some(LABEL)),
        list(kube, &namespaces, None, Some(LABEL)),
        kube.served_kinds()
    )?;
    let has_namespace = namespaces.iter().any(|meta| key_of(meta).name == MACHINE_NAMESPACE);

    let mut queries = Vec::new();
    for ServedKind { resource, is_namespaced, verbs } in kinds {
        let allows = |verb: &str| verbs.iter().any(|it| it == verb);
        // That group shows the core group's events a second time.
        if !allows("list") || !allows("delete") || resource.group == "events.k8s.io" {
            continue;
        }
        let is_our_kind = crds
            .iter()
            .any(|crd| key_of(crd).name == format!("{}.{}", resource.plural, resource.group));
        // Events are skipped: the control plane writes them late, and they expire by themselves.
        if has_namespace && !is_our_kind && is_namespaced && resource.kind != "Event" {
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

/// Runs the queries and returns each object once, except a namespace's default objects.
pub async fn find(kube: &Kube, queries: &[Query]) -> Result<Vec<Found>, KubeError> {
    let selector = format!("{LABEL} in ({HARNESS},{SUBJECT})");
    let lists = stream::iter(queries).map(async |Query { resource, namespace, by_label }| {
        let listed = list(kube, resource, *namespace, by_label.then_some(&selector)).await;
        // If a third party's kind cannot be listed, it cannot have stored an object of ours either.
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
        (lists.buffer_unordered(MAX_CONCURRENT).try_concat().await?, HashSet::new());
    found.retain(|found| {
        let is_namespace_default = tenancy::part_of(&found.meta).is_none()
            && NAMESPACE_DEFAULTS
                .iter()
                .any(|(kind, name)| found.is(kind) && found.target.key.name == *name);
        !is_namespace_default && seen.insert(found.uid().to_owned())
    });
    Ok(found)
}

/// Lists the pods on these nodes that are not ours. `find` returns those that are.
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
    lists.buffer_unordered(MAX_CONCURRENT).try_concat().await
}

/// Lists the metadata of a kind's objects. A kind that has just been removed gives an empty list.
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
    // The API server answers 429 while it fills the cache of a new kind.
    let began = Instant::now();
    while matches!(&listed, Err(kube::Error::Api(status)) if status.code == 429)
        && began.elapsed() < CACHE_TIMEOUT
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
