//! Getting a cluster for the subject, and knowing what it cannot give.

use tokio_util::sync::CancellationToken;

use super::Config;
use crate::{
    cluster::{Access, Choice, Cluster, ClusterError, Order, Programs, Version},
    k8s::metrics::MetricsApi,
    record::Role,
    subject::Provider,
    sys::process,
    world::{Needs, StepError},
};

/// Limits on the whole cluster.
const TOTALS: [&str; 4] =
    ["max-nodes-total", "cores-total", "memory-total", "max-total-unready-percentage"];

impl Config {
    /// Checks all that can be checked at once, and then downloads what is missing.
    pub(super) async fn provide(&self, needs_metrics: bool) -> Result<Programs, StepError> {
        self.bmc.check().await?;
        self.cluster.check().await?;
        self.subject.check_images(matches!(self.cluster, Choice::Kind(_))).await?;
        let wanted = self.cluster.programs(needs_metrics && self.subject.needs_prometheus());
        Ok(Programs::find(&self.programs, wanted).await?)
    }

    /// Must not be cancelled. `None` if the user interrupted, and nothing is left.
    pub(super) async fn start_cluster(
        &self,
        programs: &Programs,
        workers: usize,
        interrupted: &CancellationToken,
        tell: &dyn Fn(String),
    ) -> Result<Option<Cluster>, StepError> {
        let order = Order {
            choice: &self.cluster,
            programs,
            manifests: &self.subject.manifests,
            deployments: self.subject.deployments().cloned().collect(),
            images: self.subject.deployed_images().collect(),
            time_scale: self.time_scale,
            cores: (workers > 1).then(|| process::cores().div_ceil(workers)),
            interrupted,
            tell,
        };
        let cluster = match Cluster::start(&order).await {
            Err(ClusterError::Interrupted) => return Ok(None),
            started => started?,
        };
        if let Err(error) = self.subject.check_deployments(&cluster.access().kube).await {
            cluster.stop().await?;
            return Err(error.into());
        }
        Ok(Some(cluster))
    }

    /// Why a scenario cannot run on this cluster, if it cannot.
    pub(super) fn lack_of_cluster(
        &self,
        needs: &Needs,
        since: Option<Version>,
        cluster: &Access,
    ) -> Option<String> {
        if let Some(since) = since.filter(|since| cluster.version < Some(*since)) {
            let actual = cluster
                .version
                .map_or("of no known version".to_owned(), |version| version.to_string());
            return Some(format!(
                "it applies from Kubernetes {since} on, and the control plane is {actual}"
            ));
        }
        let has_metrics = needs.roles.contains(&Role::Metrics);
        let mut apis =
            needs.metrics_apis.iter().chain(has_metrics.then_some(&MetricsApi::Resource));
        if let Some(api) = apis.find(|api| cluster.residents.metrics_apis.contains(api)) {
            return Some(format!("the cluster has a {} of its own", api.group()));
        }
        let implied = needs.implied_settings.iter().filter(|_| needs.pods);
        let mut settings = needs.settings.iter().map(|(_, setting)| setting).chain(implied);
        if let Some(total) = settings
            .find(|setting| TOTALS.contains(&setting.name.as_str()))
            .filter(|_| !cluster.residents.nodes.is_empty())
        {
            return Some(format!("{} would count the cluster's real nodes too", total.name));
        }
        let calls_cloud = needs.roles.contains(&Role::Autoscaler)
            && self.subject.is_deployed(Role::Autoscaler)
            && needs.provider(self.provider) != Provider::MachineApi;
        let (is_guest, is_existing) =
            (cluster.kube.is_guest, matches!(self.cluster, Choice::Existing { .. }));
        // On 1.25 it takes a feature gate, which only a local cluster is sure to have.
        let marks_evictions = cluster.version >= Some(Version(if is_guest { 26 } else { 25 }));
        let lacks = [
            (
                needs.evictions && !marks_evictions,
                "the control plane is too old to mark an evicted pod, or of no known version",
            ),
            (
                is_guest && needs.front_proxy_key,
                "only a local cluster gives away the key of its front proxy",
            ),
            (
                !cluster.is_in_reach && (has_metrics || needs.webhooks || calls_cloud),
                "the cluster must reach this machine; see --host-address",
            ),
            (
                is_existing && needs.new_kinds,
                "it applies a CRD, and the cluster's controllers cannot be restarted to find it",
            ),
            (is_existing && needs.alpha_hpa, "it needs an alpha feature of the HPA"),
            (
                is_existing && needs.hpa && self.time_scale_for(needs) > 1,
                "the cluster's HPA controller keeps real time; run it with --time-scale 1",
            ),
        ];
        lacks.into_iter().find(|(is_lacking, _)| *is_lacking).map(|(_, why)| why.to_owned())
    }
}
