//! Deleting what is ours, and nothing else.
//!
//! An object is ours if it has our label, is in our namespace or is of a kind whose CRD is ours.
//! The pods on a simulated node go with that node, as they would with any other.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use k8s_openapi::{
    api::core::v1::{Namespace, Pod},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Discovery,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, ObjectMeta, Preconditions},
    discovery::{Scope, verbs},
};
use serde_json::json;

use super::{GuestError, POLL};
use crate::api::{
    kube::{Kube, KubeError, Target, unless_stale},
    manifest::CRD,
    names::MACHINE_NAMESPACE,
    object::{Key, Object},
    standard_crds,
    tenancy::{self, HARNESS, LABEL, SUBJECT},
};

const LIMIT: Duration = Duration::from_secs(90);
const CACHE_LIMIT: Duration = Duration::from_secs(10);
/// A consistent list waits up to 100 ms for the API server's cache, so many go at once.
const AT_ONCE: usize = 64;
/// A controller puts these into every namespace, and back if they are deleted.
const FURNITURE: [(&str, &str); 2] =
    [("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")];

struct Query {
    resource: ApiResource,
    namespace: Option<&'static str>,
    by_label: bool,
}

struct Found {
    target: Target,
    meta: ObjectMeta,
}

/// What stays for the whole run: the generation of each object, by uid.
#[derive(Clone, Default, PartialEq)]
pub struct Standing(HashMap<String, Option<i64>>);

impl Standing {
    pub async fn take(kube: &Kube) -> Result<Self, KubeError> {
        Ok(Self::of(&find(kube, &queries(kube).await?).await?))
    }

    fn of(found: &[Found]) -> Self {
        Self(found.iter().map(|found| (found.uid().to_owned(), found.meta.generation)).collect())
    }

    /// With what the subject's own workloads make.
    fn has(&self, found: &Found) -> bool {
        self.0.contains_key(found.uid())
            || (tenancy::part_of(&found.meta) == Some(SUBJECT)
                && found.meta.owner_references.is_some())
    }
}

impl Found {
    fn uid(&self) -> &str {
        self.meta.uid.as_deref().unwrap_or_default()
    }

    fn is(&self, kind: &str) -> bool {
        self.target.resource.kind == kind
    }

    /// It really runs, and must have ended before it is forgotten.
    fn is_subjects_pod(&self) -> bool {
        self.is("Pod")
            && tenancy::part_of(&self.meta) == Some(SUBJECT)
            && self.meta.owner_references.is_none()
    }

    /// What acts goes first, then what could refuse a deletion, and last what holds other things.
    fn turn(&self) -> u8 {
        match self.target.resource.kind.as_str() {
            _ if self.is_subjects_pod() => 0,
            _ if self.target.resource.group == "admissionregistration.k8s.io" => 1,
            "APIService" => 1,
            CRD | "Namespace" => 4,
            "Pod" => 3,
            _ => 2,
        }
    }
}

pub fn key_of(meta: &ObjectMeta) -> Key {
    Key::new(
        meta.namespace.as_deref().unwrap_or_default(),
        meta.name.as_deref().unwrap_or_default(),
    )
}

/// Returns whether what should stand still does, unchanged.
pub async fn all_but(kube: &Kube, standing: &Standing) -> Result<bool, GuestError> {
    let (_, rest) = sweep(kube, |found| standing.has(found)).await?;
    let rest = Standing::of(&rest);
    Ok(standing.0.iter().all(|(uid, generation)| rest.0.get(uid) == Some(generation)))
}

/// Spares the standard CRDs and our namespace, which are slow to make again.
pub async fn all_but_the_basics(kube: &Kube) -> Result<(), GuestError> {
    let crds: Vec<_> = standard_crds().iter().map(|crd| crd.name().to_owned()).collect();
    let is_basic = |found: &Found| {
        let name = &found.target.key.name;
        let is_standard = (found.is(CRD) && crds.contains(name))
            || (found.is("Namespace") && name == MACHINE_NAMESPACE);
        is_standard
            && found.meta.deletion_timestamp.is_none()
            && tenancy::part_of(&found.meta) == Some(HARNESS)
    };
    sweep(kube, is_basic).await.map(drop)
}

/// Returns how many objects went.
pub async fn everything(kube: &Kube) -> Result<usize, GuestError> {
    Ok(sweep(kube, |_| false).await?.0)
}

/// Returns how many objects it removed, and those that it spared.
async fn sweep(
    kube: &Kube,
    spares: impl Fn(&Found) -> bool,
) -> Result<(usize, Vec<Found>), GuestError> {
    let swept = tokio::time::timeout(LIMIT + CACHE_LIMIT, sweep_until_clear(kube, spares)).await;
    swept.map_err(|_| {
        GuestError::Left("its objects, since the API server does not answer".to_owned())
    })?
}

async fn sweep_until_clear(
    kube: &Kube,
    spares: impl Fn(&Found) -> bool,
) -> Result<(usize, Vec<Found>), GuestError> {
    let (began, mut removed, mut nodes) = (Instant::now(), HashSet::new(), HashSet::new());
    let (mut queries, mut first_spared) = (queries(kube).await?, None);
    loop {
        let (found, strays) = tokio::try_join!(find(kube, &queries), pods_on(kube, &nodes))?;
        let (spared, mut doomed): (Vec<_>, Vec<_>) = found.into_iter().partition(&spares);
        first_spared.get_or_insert(spared);
        nodes.extend(
            doomed
                .iter()
                .filter(|found| found.is("Node"))
                .map(|found| found.target.key.name.clone()),
        );
        doomed.extend(strays);
        // Until they hear of the deletions, controllers make more of what there was, and pods.
        queries.retain(|query| {
            ["Pod", "ReplicaSet"].contains(&query.resource.kind.as_str())
                || doomed.iter().any(|found| found.is(&query.resource.kind))
        });
        let Some(first) = doomed.iter().min_by_key(|found| found.turn()) else {
            return Ok((removed.len(), first_spared.unwrap_or_default()));
        };
        if began.elapsed() > LIMIT {
            return Err(GuestError::Left(first.target.to_string()));
        }
        // A later turn can follow at once, but for the first and the last.
        let turns = match first.turn() {
            0 => 0..=0,
            4 => 4..=4,
            _ => 1..=3,
        };
        let mut is_news = false;
        for turn in turns {
            let due: Vec<_> = doomed.iter().filter(|found| found.turn() == turn).collect();
            due.iter().for_each(|found| is_news |= removed.insert(found.uid().to_owned()));
            stream::iter(due)
                .map(|found| remove(kube, found))
                .buffer_unordered(AT_ONCE)
                .try_collect::<()>()
                .await?;
        }
        if !is_news {
            tokio::time::sleep(POLL * 4).await;
        }
    }
}

async fn remove(kube: &Kube, found: &Found) -> Result<(), KubeError> {
    let Found { target, meta } = found;
    // Kubernetes' own have controllers that still run, and may hold something real, such as a load balancer.
    let all = meta.finalizers.as_deref().unwrap_or_default();
    let live: Vec<_> = all
        .iter()
        .filter(|name| name.contains("kubernetes.io") || name.contains("k8s.io"))
        .collect();
    if live.len() < all.len() && (tenancy::is_ours(meta) || !found.is("Pod")) {
        unless_stale(
            kube.merge(target, json!({"metadata": {"uid": meta.uid, "finalizers": live}})).await,
        )?;
    }
    let params = DeleteParams {
        grace_period_seconds: Some(found.is_subjects_pod().into()),
        preconditions: Some(Preconditions { uid: meta.uid.clone(), resource_version: None }),
        ..DeleteParams::background()
    };
    unless_stale(kube.delete(target, &params).await)
}

/// Where things of ours can be.
async fn queries(kube: &Kube) -> Result<Vec<Query>, KubeError> {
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

async fn find(kube: &Kube, queries: &[Query]) -> Result<Vec<Found>, KubeError> {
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
async fn pods_on(kube: &Kube, nodes: &HashSet<String>) -> Result<Vec<Found>, KubeError> {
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
