//! What the autoscaler watches in the cluster.

use std::sync::Arc;

use k8s_openapi::api::{
    core::v1::{ConfigMap, Namespace, PersistentVolume, PersistentVolumeClaim, Pod},
    storage::v1::{CSINode, StorageClass},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroupList;
use kube::{
    Resource, ResourceExt,
    api::{ApiResource, ObjectList, PartialObjectMeta},
};

use super::{
    Settings,
    digest::{BudgetInfo, DaemonSetInfo, NodeInfo, PodInfo, QuotaInfo},
    fit::{
        ClaimInfo, ClassInfo, ClusterContext, Devices, ShapeInterner, SliceInfo, Storage,
        attach_limits,
    },
    group::Group,
    settings::Expander,
    snapshot::Snapshot,
    workload::WorkloadInfo,
};
use crate::{
    builtin::{Environment, Log, describe},
    k8s::{
        client::{Kube, KubeError, Target},
        crds::quota::{ALL_QUOTAS, CapacityQuotaList},
        names::taint::TO_BE_DELETED,
        object::Object,
        reflector::Reflector,
    },
};

/// The name of the ConfigMap that configures the priority expander.
pub const PRIORITIES_NAME: &str = "cluster-autoscaler-priority-expander";

/// Why the watches cannot be trusted for a loop.
#[derive(Debug, thiserror::Error)]
pub enum Stale {
    #[error("a watch is behind")]
    Behind,
    #[error(transparent)]
    Api(#[from] KubeError),
}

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
    csi_nodes: Reflector<CSINode>,
    /// `None` if a setting turns devices off, or if the API server does not serve
    /// `resource.k8s.io/v1`, as before Kubernetes 1.34.
    devices: Option<DeviceWatches>,
    /// One reflector for each kind of controller that a setting needs.
    workloads: Vec<Reflector<WorkloadInfo>>,
}

async fn watch_workloads(
    kube: &Kube,
    settings: &Settings,
) -> Result<Vec<Reflector<WorkloadInfo>>, KubeError> {
    let (counts_replicas, mut watches) = (settings.min_replica_count > 0, Vec::new());
    if counts_replicas || settings.enable_proactive_scaleup {
        watches.push(Reflector::digesting(kube, WorkloadInfo::of_replica_set).await?);
    }
    if counts_replicas {
        watches.push(Reflector::digesting(kube, WorkloadInfo::of_replication_controller).await?);
    }
    if settings.enable_proactive_scaleup {
        watches.push(Reflector::digesting(kube, WorkloadInfo::of_stateful_set).await?);
        watches.push(Reflector::digesting(kube, WorkloadInfo::of_job).await?);
    }
    Ok(watches)
}

struct DeviceWatches {
    classes: Reflector<ClassInfo>,
    claims: Reflector<ClaimInfo>,
    slices: Reflector<SliceInfo>,
}

impl DeviceWatches {
    async fn start(kube: &Kube, settings: &Settings) -> Result<Option<Self>, KubeError> {
        if !settings.enable_dynamic_resource_allocation {
            return Ok(None);
        }
        let served: APIGroupList = kube.get_path("/apis").await?;
        let mut versions = served.groups.iter().flat_map(|group| &group.versions);
        if !versions.any(|version| version.group_version == ClaimInfo::api_version(&())) {
            return Ok(None);
        }
        let (classes, claims, slices) = tokio::try_join!(
            Reflector::digesting(kube, ClassInfo::new),
            Reflector::digesting(kube, ClaimInfo::new),
            Reflector::digesting(kube, SliceInfo::new),
        )?;
        Ok(Some(Self { classes, claims, slices }))
    }

    fn devices(&self) -> Devices {
        Devices::new(self.classes.all(), self.claims.all(), &self.slices.all())
    }
}

impl Watches {
    pub async fn start(env: &Environment, settings: &Settings) -> Result<Self, KubeError> {
        let (kube, mut shapes) = (&env.kube, ShapeInterner::default());
        let provider = settings.cloud_provider;
        let digest_node = move |node| {
            let mut node = NodeInfo::new(node);
            provider.remove_padding(Arc::make_mut(&mut node.shape));
            node
        };
        let (
            nodes,
            pods,
            daemon_sets,
            budgets,
            namespaces,
            claims,
            volumes,
            classes,
            csi_nodes,
            devices,
            workloads,
        ) = tokio::try_join!(
            Reflector::digesting(kube, digest_node),
            Reflector::digesting(kube, move |pod| PodInfo::new(pod, &mut shapes)),
            Reflector::digesting(kube, DaemonSetInfo::new),
            Reflector::digesting(kube, BudgetInfo::new),
            Reflector::start(kube),
            Reflector::start(kube),
            Reflector::start(kube),
            Reflector::start(kube),
            Reflector::start(kube),
            DeviceWatches::start(kube, settings),
            watch_workloads(kube, settings),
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
            csi_nodes,
            devices,
            workloads,
        })
    }

    /// Waits until the watches have seen this process's own writes, and the pods that are on the
    /// nodes which it is removing. A pod that a late watch hides would go with its node.
    pub async fn catch_up(&self) -> Result<(), Stale> {
        for node in self.nodes.all().iter().filter(|it| it.shape.has_taint(TO_BE_DELETED)) {
            let path = format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{}", node.shape.name);
            let pods: ObjectList<PartialObjectMeta<Pod>> = self.kube.get_path(&path).await?;
            let versions = pods.iter().filter_map(|pod| pod.resource_version()?.parse().ok());
            let resource = ApiResource::erase::<Pod>(&());
            versions.for_each(|version| self.kube.freshness.note_version(&resource, version));
        }
        if self.kube.freshness.try_catch_up().await { Ok(()) } else { Err(Stale::Behind) }
    }

    /// Combines the watched objects with the provider's `groups` into the planner's input.
    pub async fn snapshot(&self, groups: Vec<Group>, settings: &Settings) -> Snapshot {
        let (namespaces, csi_nodes) = (self.namespaces.all(), self.csi_nodes.all());
        let context = ClusterContext {
            namespaces: namespaces.iter().map(|n| (n.name_any(), n.labels().clone())).collect(),
            storage: Storage::new(self.claims.all(), self.volumes.all(), self.classes.all()),
            attach_limits: csi_nodes.iter().map(|n| (n.name_any(), attach_limits(n))).collect(),
            devices: self.devices.as_ref().map(DeviceWatches::devices).unwrap_or_default(),
        };
        let workloads = self.workloads.iter().flat_map(Reflector::all);
        let mut snapshot = Snapshot {
            workloads: workloads.map(|workload| (workload.id().to_owned(), workload)).collect(),
            daemon_sets: self.daemon_sets.all(),
            budgets: self.budgets.all(),
            ..Snapshot::new(groups, &self.nodes.all(), self.pods.all(), context)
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
