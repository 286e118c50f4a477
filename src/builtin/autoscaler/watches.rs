//! What the autoscaler watches in the cluster.

use std::sync::Arc;

use k8s_openapi::api::{
    core::v1::{ConfigMap, Namespace, PersistentVolume, PersistentVolumeClaim},
    storage::v1::StorageClass,
};
use kube::ResourceExt;

use super::{
    Settings,
    digest::{BudgetInfo, DaemonSetInfo, NodeInfo, PodInfo, QuotaInfo},
    fit::{ClusterContext, ShapeInterner, Storage},
    group::Group,
    settings::Expander,
    snapshot::Snapshot,
};
use crate::{
    builtin::{Environment, Log, describe},
    k8s::{
        client::{Kube, KubeError, Target},
        crds::quota::{ALL_QUOTAS, CapacityQuotaList},
        reflector::Reflector,
    },
};

/// The name of the ConfigMap that configures the priority expander.
pub const PRIORITIES_NAME: &str = "cluster-autoscaler-priority-expander";

/// The reflectors from which each loop's snapshot is built.
pub struct Watches {
    kube: Kube,
    log: Log,
    nodes: Reflector<NodeInfo>,
    pods: Reflector<PodInfo>,
    daemon_sets: Reflector<DaemonSetInfo>,
    budgets: Reflector<BudgetInfo>,
    namespaces: Reflector<Namespace>,
    claims: Reflector<PersistentVolumeClaim>,
    volumes: Reflector<PersistentVolume>,
    classes: Reflector<StorageClass>,
}

impl Watches {
    pub async fn start(env: &Environment) -> Result<Self, KubeError> {
        let (kube, mut shapes) = (&env.kube, ShapeInterner::default());
        let (nodes, pods, daemon_sets, budgets, namespaces, claims, volumes, classes) = tokio::try_join!(
            Reflector::digesting(kube, NodeInfo::new),
            Reflector::digesting(kube, move |pod| PodInfo::new(pod, &mut shapes)),
            Reflector::digesting(kube, DaemonSetInfo::new),
            Reflector::digesting(kube, BudgetInfo::new),
            Reflector::start(kube),
            Reflector::start(kube),
            Reflector::start(kube),
            Reflector::start(kube),
        )?;
        let (kube, log) = (kube.clone(), env.log.clone());
        Ok(Self {
            kube,
            log,
            nodes,
            pods,
            daemon_sets,
            budgets,
            namespaces,
            claims,
            volumes,
            classes,
        })
    }

    /// Combines the watched objects with the provider's `groups` into the planner's input.
    pub async fn snapshot(&self, groups: Vec<Group>, settings: &Settings) -> Snapshot {
        let namespaces = self.namespaces.all();
        let mut snapshot = Snapshot {
            daemon_sets: self.daemon_sets.all(),
            budgets: self.budgets.all(),
            context: ClusterContext {
                namespaces: namespaces.iter().map(|n| (n.name_any(), n.labels().clone())).collect(),
                storage: Storage::new(self.claims.all(), self.volumes.all(), self.classes.all()),
            },
            ..Snapshot::new(groups, &self.nodes.all(), self.pods.all())
        };
        if settings.expander.contains(&Expander::Priority) && !snapshot.unplaced.is_empty() {
            snapshot.priorities = self.priorities(&settings.namespace).await;
        }
        if settings.capacity_quotas_enabled {
            snapshot.quotas = self.quotas().await;
        }
        snapshot
    }

    pub fn nodes(&self) -> Vec<Arc<NodeInfo>> {
        self.nodes.all()
    }

    /// Lists the CapacityQuotas. They are listed in each loop and not watched, because their CRD
    /// may be installed or removed at any time.
    async fn quotas(&self) -> Vec<QuotaInfo> {
        let [newer, older] = ALL_QUOTAS;
        let listed = match self.kube.get_path::<CapacityQuotaList>(newer).await {
            Err(error) if error.code() == Some(404) => self.kube.get_path(older).await,
            listed => listed,
        };
        match listed {
            Ok(list) => list.items.into_iter().map(QuotaInfo::new).collect(),
            Err(error) => {
                self.log.error(format_args!(
                    "No group can grow: {}; apply the CRD of CapacityQuota, or drop --capacity-quotas-enabled",
                    describe(&error)
                ));
                vec![QuotaInfo::unknown()]
            }
        }
    }

    /// Reads the priority expander's configuration. It is fetched on demand, because a watch would
    /// cache every ConfigMap of the cluster.
    async fn priorities(&self, namespace: &str) -> Option<String> {
        let target = Target::new::<ConfigMap>(namespace, PRIORITIES_NAME);
        let read = self.kube.get::<ConfigMap>(&target).await;
        read.inspect_err(|error| self.log.error(describe(error))).ok()??.data?.remove("priorities")
    }
}
