//! The leases that a run renews: its claim on the cluster, and those of the simulated nodes.
//!
//! The leases run on wall time, as does the node controller that gives up on a silent node.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::{coordination::v1::Lease, core::v1::Node},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::api::{ApiResource, DeleteParams, Preconditions};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{GuestError, find::list};
use crate::{
    k8s::{
        client::{Kube, KubeError, Target, unless_stale},
        tenancy,
    },
    sys::{error::describe, owner},
};

const RENEW_INTERVAL: Duration = Duration::from_secs(5);
const LEASE_DURATION: Duration = Duration::from_secs(30);
/// After this many failed renewals in a row, the cluster counts as lost.
const MAX_FAILED_RENEWALS: usize = 3;
const NODE_LEASE_NAMESPACE: &str = "kube-node-lease";
/// The value of the label on the claim, which no sweep removes.
const CLAIM: &str = "claim";

/// A run's exclusive hold on a cluster, as a Lease that a background task renews.
pub struct Claim {
    kube: Kube,
    /// The error of the last renewal, once the cluster counts as lost.
    loss: watch::Receiver<Option<String>>,
    stop_node_renewals: CancellationToken,
    renewer: AbortOnDropHandle<()>,
}

/// The address of the claim's Lease.
fn target() -> Target {
    Target::new::<Lease>("kube-system", "plimsoll")
}

fn lease(holder: &str) -> Value {
    let now = MicroTime(Timestamp::now());
    json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": LEASE_DURATION.as_secs(), "renewTime": now}})
}

impl Claim {
    /// Claims the cluster, or fails if a live run holds it. Two runs in one cluster would remove
    /// each other's objects.
    pub async fn take(kube: &Kube) -> Result<Self, GuestError> {
        // This client tracks its writes separately, so that renewals do not count as activity in
        // the scenario.
        let kube = Kube::guest(kube.client.clone());
        kube.require_ours(&target()).await?;
        if let Some(held) = kube.get::<Lease>(&target()).await?.filter(is_abandoned) {
            let preconditions = Some(Preconditions {
                uid: held.metadata.uid,
                resource_version: held.metadata.resource_version,
            });
            unless_stale(
                kube.delete(&target(), &DeleteParams { preconditions, ..Default::default() }).await,
            )?;
        }
        let mut claim = lease(&owner::own());
        tenancy::mark("Lease", &mut claim, CLAIM);
        match kube.create(&target(), claim).await {
            Err(error) if error.code() == Some(409) => return Err(GuestError::Claimed),
            result => result?,
        };
        let ((report, loss), stop_node_renewals) = (watch::channel(None), CancellationToken::new());
        let renewer = AbortOnDropHandle::new(tokio::spawn(keep_renewing(
            kube.clone(),
            stop_node_renewals.clone(),
            report,
        )));
        Ok(Self { kube, loss, stop_node_renewals, renewer })
    }

    /// Resolves when several renewals in a row have failed.
    pub async fn lost(&self) -> GuestError {
        let mut loss = self.loss.clone();
        match loss.wait_for(Option::is_some).await.map(|why| why.clone()) {
            Ok(why) => GuestError::Lost(why.unwrap_or_default()),
            Err(_) => std::future::pending().await,
        }
    }

    pub fn stop_renewing_nodes(&self) {
        self.stop_node_renewals.cancel();
    }

    pub async fn release(&self) -> Result<(), KubeError> {
        self.renewer.abort();
        unless_stale(self.kube.delete(&target(), &DeleteParams::default()).await)
    }
}

/// Whether the lease's holder has ended or, if that cannot be known, the lease has expired.
fn is_abandoned(lease: &Lease) -> bool {
    let spec = lease.spec.clone().unwrap_or_default();
    let has_lapsed =
        spec.renew_time.is_none_or(|renewed| renewed.0 + LEASE_DURATION < Timestamp::now());
    spec.holder_identity.and_then(|holder| owner::is_gone(&holder)).unwrap_or(has_lapsed)
}

/// Renews the claim and the nodes' leases until the cluster is lost, and then reports why.
async fn keep_renewing(
    kube: Kube,
    stop_node_renewals: CancellationToken,
    report: watch::Sender<Option<String>>,
) {
    let mut misses = 0;
    loop {
        tokio::time::sleep(RENEW_INTERVAL).await;
        let renewed =
            tokio::time::timeout(RENEW_INTERVAL, kube.merge(&target(), lease(&owner::own()))).await;
        let why = renewed.map_or_else(
            |late| Some(late.to_string()),
            |result| result.err().map(|error| describe(&error)),
        );
        misses = if why.is_some() { misses + 1 } else { 0 };
        if misses == MAX_FAILED_RENEWALS {
            return drop(report.send(why));
        }
        // Errors are ignored: a node may miss several renewals, and the claim's renewal above
        // detects a lost API server.
        _ = stop_node_renewals
            .run_until_cancelled(tokio::time::timeout(RENEW_INTERVAL, renew_nodes(&kube)))
            .await;
    }
}

async fn renew_nodes(kube: &Kube) -> Result<(), KubeError> {
    let nodes = list(kube, &ApiResource::erase::<Node>(&()), None, Some(tenancy::LABEL)).await?;
    let renewals = nodes.into_iter().map(async |node| {
        let name = node.name.unwrap_or_default();
        let mut lease = lease(&name);
        lease["metadata"] = json!({"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": node.uid}]});
        kube.apply("plimsoll", &Target::new::<Lease>(NODE_LEASE_NAMESPACE, &name), lease).await
    });
    futures::future::join_all(renewals).await;
    Ok(())
}
