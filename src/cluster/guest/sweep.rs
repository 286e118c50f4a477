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
    find::{CACHE_TIMEOUT, Found, MAX_CONCURRENT, find, key_of, list, pods_on, queries},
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

const SWEEP_TIMEOUT: Duration = Duration::from_secs(90);

/// The objects that stay for the whole run, as the generation of each, keyed by uid.
#[derive(Clone, Default, PartialEq)]
pub struct Baseline(HashMap<String, Option<i64>>);

impl Baseline {
    pub async fn take(kube: &Kube) -> Result<Self, KubeError> {
        Ok(Self::of(&find(kube, &queries(kube).await?).await?))
    }

    fn of(found: &[Found]) -> Self {
        Self(found.iter().map(|found| (found.uid().to_owned(), found.meta.generation)).collect())
    }

    /// Whether the object is in the baseline, or was made by one of the subject's own workloads.
    fn has(&self, found: &Found) -> bool {
        self.0.contains_key(found.uid())
            || (tenancy::part_of(&found.meta) == Some(SUBJECT)
                && found.meta.owner_references.is_some())
    }
}

impl Found {
    /// Whether this is a pod that runs a program of the subject. Such a pod really runs, so it must
    /// have ended before its object is removed.
    fn is_subjects_pod(&self) -> bool {
        self.is("Pod")
            && tenancy::part_of(&self.meta) == Some(SUBJECT)
            && self.meta.owner_references.is_none()
    }

    /// The phase of a sweep in which the object is deleted. The subject's pods go first, since they
    /// act. Then come webhooks and APIServices, which could refuse a deletion, then most objects,
    /// then pods, and last the CRDs and namespaces that hold other objects.
    fn phase(&self) -> u8 {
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

/// Deletes all of our objects except the baseline. Returns whether the baseline is still complete
/// and unchanged.
pub async fn all_but(kube: &Kube, baseline: &Baseline) -> Result<bool, GuestError> {
    let selector = format!("{}={HARNESS}", tenancy::LABEL);
    let retiring = retire::deployments(kube, async |resource| {
        let mut listed = list(kube, resource, None, Some(&selector)).await?;
        listed.retain(|meta| !baseline.0.contains_key(meta.uid.as_deref().unwrap_or_default()));
        Ok::<_, KubeError>(listed.iter().map(key_of).collect())
    });
    tokio::time::timeout(SWEEP_TIMEOUT, retiring).await.map_err(|_| {
        GuestError::Left("its Deployments, since their controller does not answer".to_owned())
    })??;
    let (_, rest) = sweep(kube, |found| baseline.has(found)).await?;
    let rest = Baseline::of(&rest);
    Ok(baseline.0.iter().all(|(uid, generation)| rest.0.get(uid) == Some(generation)))
}

/// Deletes all of our objects except the standard CRDs and our namespace, which are slow to make
/// again.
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

/// Deletes all of our objects, and returns how many there were.
pub async fn everything(kube: &Kube) -> Result<usize, GuestError> {
    Ok(sweep(kube, |_| false).await?.0)
}

/// Deletes our objects, except those that `spares` accepts. Returns the number of objects removed,
/// and the objects spared.
async fn sweep(
    kube: &Kube,
    spares: impl Fn(&Found) -> bool,
) -> Result<(usize, Vec<Found>), GuestError> {
    let swept =
        tokio::time::timeout(SWEEP_TIMEOUT + CACHE_TIMEOUT, sweep_until_clear(kube, spares)).await;
    swept.map_err(|_| {
        GuestError::Left("its objects, since the API server does not answer".to_owned())
    })?
}

/// Lists and deletes repeatedly until only the spared objects are left.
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
        let (found, foreign_pods) = tokio::try_join!(find(kube, &queries), pods_on(kube, &nodes))?;
        let (spared, mut to_delete): (Vec<_>, Vec<_>) = found.into_iter().partition(&spares);
        first_spared.get_or_insert(spared);
        nodes.extend(
            to_delete
                .iter()
                .filter(|found| found.is_core("Node"))
                .map(|found| found.target.key.name.clone()),
        );
        to_delete.extend(foreign_pods);
        // Until they see the deletions, controllers recreate objects of the same kinds, and also
        // pods and ReplicaSets. Only those kinds need to be listed again.
        queries.retain(|query| {
            ["Pod", "ReplicaSet"].contains(&query.resource.kind.as_str())
                || to_delete.iter().any(|found| found.is(&query.resource.kind))
        });
        let Some(first) = to_delete.iter().min_by_key(|found| found.phase()) else {
            return Ok((removed.len(), first_spared.unwrap_or_default()));
        };
        if began.elapsed() > SWEEP_TIMEOUT {
            let object = first.target.to_string();
            return Err(match first.meta.finalizers.iter().flatten().next().cloned() {
                Some(finalizer) => GuestError::Held { object, finalizer },
                None => GuestError::Left(object),
            });
        }
        // Phases 1 to 3 can follow each other at once. The first phase must be complete before
        // them, and they must be complete before the last.
        let phases = match first.phase() {
            0 => 0..=0,
            4 => 4..=4,
            _ => 1..=3,
        };
        let mut has_new_objects = false;
        for phase in phases {
            let due: Vec<_> = to_delete.iter().filter(|found| found.phase() == phase).collect();
            let known = removed.len();
            for found in &due {
                removed.entry(found.uid().to_owned()).or_insert_with(Instant::now);
            }
            has_new_objects |= removed.len() > known;
            let waited = |found: &Found| removed[found.uid()].elapsed();
            stream::iter(due)
                .map(|found| remove(kube, found, finalizers.to_keep(found, waited(found))))
                .buffer_unordered(MAX_CONCURRENT)
                .try_collect::<()>()
                .await?;
        }
        if !has_new_objects {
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
