//! The leases that a run renews: its claim on the cluster, and those of the simulated nodes.
//!
//! They keep wall time, as the controller that would give a silent node up does.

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

const RENEWAL: Duration = Duration::from_secs(5);
const LIFE: Duration = Duration::from_secs(30);
const MOST_MISSES: usize = 3;
const NAMESPACE: &str = "kube-node-lease";
/// The value of the label on the claim, which no sweep removes.
const CLAIM: &str = "claim";

pub struct Claim {
    kube: Kube,
    loss: watch::Receiver<Option<String>>,
    no_nodes: CancellationToken,
    renewer: AbortOnDropHandle<()>,
}

fn target() -> Target {
    Target::new::<Lease>("kube-system", "plimsoll")
}

fn lease(holder: &str) -> Value {
    let now = MicroTime(Timestamp::now());
    json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": LIFE.as_secs(), "renewTime": now}})
}

impl Claim {
    /// Two runs in one cluster would remove each other's objects.
    pub async fn take(kube: &Kube) -> Result<Self, GuestError> {
        // With a freshness of its own, so that renewals do not count as something happening.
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
        let ((report, loss), no_nodes) = (watch::channel(None), CancellationToken::new());
        let renewer = AbortOnDropHandle::new(tokio::spawn(keep_renewing(
            kube.clone(),
            no_nodes.clone(),
            report,
        )));
        Ok(Self { kube, loss, no_nodes, renewer })
    }

    pub async fn lost(&self) -> GuestError {
        let mut loss = self.loss.clone();
        match loss.wait_for(Option::is_some).await.map(|why| why.clone()) {
            Ok(why) => GuestError::Lost(why.unwrap_or_default()),
            Err(_) => std::future::pending().await,
        }
    }

    pub fn stop_renewing_nodes(&self) {
        self.no_nodes.cancel();
    }

    pub async fn release(&self) -> Result<(), KubeError> {
        self.renewer.abort();
        unless_stale(self.kube.delete(&target(), &DeleteParams::default()).await)
    }
}

fn is_abandoned(lease: &Lease) -> bool {
    let spec = lease.spec.clone().unwrap_or_default();
    let has_lapsed = spec.renew_time.is_none_or(|renewed| renewed.0 + LIFE < Timestamp::now());
    spec.holder_identity.and_then(|holder| owner::is_gone(&holder)).unwrap_or(has_lapsed)
}

async fn keep_renewing(
    kube: Kube,
    no_nodes: CancellationToken,
    report: watch::Sender<Option<String>>,
) {
    let mut misses = 0;
    loop {
        tokio::time::sleep(RENEWAL).await;
        let renewed =
            tokio::time::timeout(RENEWAL, kube.merge(&target(), lease(&owner::own()))).await;
        let why = renewed.map_or_else(
            |late| Some(late.to_string()),
            |result| result.err().map(|error| describe(&error)),
        );
        misses = if why.is_some() { misses + 1 } else { 0 };
        if misses == MOST_MISSES {
            return drop(report.send(why));
        }
        // A node may miss several renewals, and an API server that is lost shows above.
        _ = no_nodes.run_until_cancelled(tokio::time::timeout(RENEWAL, renew_nodes(&kube))).await;
    }
}

async fn renew_nodes(kube: &Kube) -> Result<(), KubeError> {
    let nodes = list(kube, &ApiResource::erase::<Node>(&()), None, Some(tenancy::LABEL)).await?;
    let renewals = nodes.into_iter().map(async |node| {
        let name = node.name.unwrap_or_default();
        let mut lease = lease(&name);
        lease["metadata"] = json!({"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": node.uid}]});
        kube.apply("plimsoll", &Target::new::<Lease>(NAMESPACE, &name), lease).await
    });
    futures::future::join_all(renewals).await;
    Ok(())
}
