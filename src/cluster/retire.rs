//! Stopping a workload's controller from making anything more, before a reset.
//!
//! A controller watches each kind separately. So it may see that the pods are gone before it sees
//! that their owner is, and make new pods, which would turn up in the next scenario.

use std::time::Duration;

use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use kube::{
    api::{DeleteParams, Patch},
    core::ApiResource,
};
use serde_json::{Value, json};

use crate::k8s::{
    client::{Kube, KubeError, Target, unless_stale},
    object::Key,
};

const FINALIZER: &str = "plimsoll.dev/reset";
const POLL: Duration = Duration::from_millis(5);

/// Retires the Deployments that `find` names, and then the ReplicaSets.
pub async fn deployments<E: From<KubeError>>(
    kube: &Kube,
    find: impl AsyncFn(&ApiResource) -> Result<Vec<Key>, E>,
) -> Result<(), E> {
    for resource in [ApiResource::erase::<Deployment>(&()), ApiResource::erase::<ReplicaSet>(&())] {
        let keys = find(&resource).await?.into_iter();
        let targets = keys.map(|key| Target { resource: resource.clone(), key });
        try_join_all(targets.map(async |target| unless_stale(retire(kube, &target).await))).await?;
    }
    Ok(())
}

/// Marks a workload as being deleted, which is a new generation, and waits until its controller has
/// observed that. A finalizer keeps the object in place meanwhile.
async fn retire(kube: &Kube, target: &Target) -> Result<(), KubeError> {
    // A strategic patch adds to the finalizers of others, where a merge patch would replace them.
    let hold = Patch::Strategic(json!({"metadata": {"finalizers": [FINALIZER]}}));
    match kube.patch(target, hold).await {
        // An object that is being deleted already takes no new finalizer.
        Err(error) if error.code() == Some(422) => {}
        result => _ = result?,
    }
    kube.delete(target, &DeleteParams::background()).await?;
    let is_behind =
        |object: Value| object["status"]["observedGeneration"] != object["metadata"]["generation"];
    loop {
        tokio::time::sleep(POLL).await;
        if !kube.get(target).await?.is_some_and(is_behind) {
            return Ok(());
        }
    }
}
