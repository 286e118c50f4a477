//! Deleting what is ours, and nothing else.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, DeleteParams, Preconditions};
use serde_json::json;

use super::{
    GuestError, POLL,
    finalizers::Finalizers,
    find::{AT_ONCE, CACHE_LIMIT, Found, find, key_of, list, pods_on, queries},
};
use crate::{
    cluster::retire,
    input::manifest::CRD,
    k8s::{
        client::{Kube, KubeError, unless_stale},
        crds::standard_crds,
        names::MACHINE_NAMESPACE,
        object::Object,
        tenancy,
        tenancy::{HARNESS, SUBJECT},
    },
};

const LIMIT: Duration = Duration::from_secs(90);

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

/// Returns whether what should stand still does, unchanged.
pub async fn all_but(kube: &Kube, standing: &Standing) -> Result<bool, GuestError> {
    let selector = format!("{}={HARNESS}", tenancy::LABEL);
    let retiring = retire::deployments(kube, async |resource| {
        let mut listed = list(kube, resource, None, Some(&selector)).await?;
        listed.retain(|meta| !standing.0.contains_key(meta.uid.as_deref().unwrap_or_default()));
        Ok::<_, KubeError>(listed.iter().map(key_of).collect())
    });
    tokio::time::timeout(LIMIT, retiring).await.map_err(|_| {
        GuestError::Left("its Deployments, since their controller does not answer".to_owned())
    })??;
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
    let (began, mut nodes, mut first_spared) = (Instant::now(), HashSet::new(), None);
    // When each object's deletion was first asked for, by uid.
    let mut removed = HashMap::new();
    let crds = ApiResource::erase::<CustomResourceDefinition>(&());
    let (mut queries, crds) =
        tokio::try_join!(queries(kube), list(kube, &crds, None, Some(tenancy::LABEL)))?;
    let finalizers = Finalizers { own_crds: crds.iter().map(|crd| key_of(crd).name).collect() };
    loop {
        let (found, strays) = tokio::try_join!(find(kube, &queries), pods_on(kube, &nodes))?;
        let (spared, mut doomed): (Vec<_>, Vec<_>) = found.into_iter().partition(&spares);
        first_spared.get_or_insert(spared);
        nodes.extend(
            doomed
                .iter()
                .filter(|found| found.is_core("Node"))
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
            let object = first.target.to_string();
            return Err(match first.meta.finalizers.iter().flatten().next().cloned() {
                Some(finalizer) => GuestError::Held { object, finalizer },
                None => GuestError::Left(object),
            });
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
            let known = removed.len();
            for found in &due {
                removed.entry(found.uid().to_owned()).or_insert_with(Instant::now);
            }
            is_news |= removed.len() > known;
            let waited = |found: &Found| removed[found.uid()].elapsed();
            stream::iter(due)
                .map(|found| remove(kube, found, finalizers.to_keep(found, waited(found))))
                .buffer_unordered(AT_ONCE)
                .try_collect::<()>()
                .await?;
        }
        if !is_news {
            tokio::time::sleep(POLL * 4).await;
        }
    }
}

/// Deletes the object, and leaves it only the finalizers in `kept`.
async fn remove(kube: &Kube, found: &Found, kept: Vec<&str>) -> Result<(), KubeError> {
    let Found { target, meta } = found;
    if kept.len() < meta.finalizers.as_ref().map_or(0, Vec::len) {
        // The version protects a finalizer that a controller has added since the object was listed.
        let metadata = json!({"resourceVersion": meta.resource_version, "finalizers": kept});
        unless_stale(kube.merge(target, json!({"metadata": metadata})).await)?;
    }
    let params = DeleteParams {
        grace_period_seconds: Some(found.is_subjects_pod().into()),
        preconditions: Some(Preconditions { uid: meta.uid.clone(), resource_version: None }),
        ..DeleteParams::background()
    };
    unless_stale(kube.delete(target, &params).await)
}
