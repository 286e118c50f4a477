//! Fitting a kind cluster's controllers to the scenarios.
//!
//! Flags go into the static pods' files, and not through kubeadm: that restarts a program with no
//! back-off, and does not depend on kubeadm's format.

use std::time::Duration;

use futures::future::try_join_all;
use k8s_openapi::api::{
    apps::v1::DaemonSet,
    core::v1::{Event, Node, Pod},
};
use kube::{Api, api::Patch};
use serde_json::{Value, json};

use super::{Kind, KindError, tool::docker};
use crate::{
    cluster::{ClusterSpec, flags},
    input::manifest::documents,
    k8s::{
        client::{Kube, KubeError, Target},
        names::{MACHINE_NAMESPACE, WORKLOAD_NAMESPACE},
        node::NodeExt,
        object::Object,
        pod::PodExt,
        tenancy,
    },
};

const POLL: Duration = Duration::from_millis(100);
const STAMP: &str = "plimsoll.dev/restart";
const SCHEDULER: &str = "kube-scheduler";
const CONTROLLER_MANAGER: &str = "kube-controller-manager";

impl Kind {
    pub async fn prepare(&self, kube: &Kube, order: &ClusterSpec<'_>) -> Result<(), KindError> {
        // On the container network alone, so that the API server can fetch its metrics.
        let scheduler =
            [&flags::UNHINDERED[..], &flags::OPEN_METRICS, &["--bind-address=0.0.0.0"]].concat();
        let scheduler: Vec<_> = scheduler.into_iter().map(String::from).collect();
        let controllers = controller_flags(order.time_scale);
        let has_new_kinds = !self.is_reused || !order.manifests.is_empty();
        tokio::try_join!(
            self.tune(kube, SCHEDULER, &scheduler, false),
            self.tune(kube, CONTROLLER_MANAGER, &controllers, has_new_kinds),
            free_daemons(kube),
        )?;
        *self.time_scale.lock() = order.time_scale;
        await_own_pods(kube).await?;
        while matches!(
            kube.get_path::<Value>(&format!("{}/metrics", self.scheduler_path())).await,
            Err(KubeError::Refused { .. })
        ) {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// The path of the API server that leads to the scheduler's pages.
    pub fn scheduler_path(&self) -> String {
        format!("/api/v1/namespaces/kube-system/pods/https:{SCHEDULER}-{}:10259/proxy", self.node())
    }

    pub async fn set_time_scale(&self, kube: &Kube, time_scale: u32) -> Result<(), KindError> {
        if *self.time_scale.lock() != time_scale {
            self.tune(kube, CONTROLLER_MANAGER, &controller_flags(time_scale), false).await?;
            *self.time_scale.lock() = time_scale;
        }
        Ok(())
    }

    pub async fn restart_controllers(&self, kube: &Kube) -> Result<(), KindError> {
        self.tune(kube, CONTROLLER_MANAGER, &[], true).await
    }

    /// Each scenario would have to list them.
    pub async fn forget_events(&self, kube: &Kube) -> Result<(), KubeError> {
        let deletions =
            [WORKLOAD_NAMESPACE, MACHINE_NAMESPACE, "kube-system"].map(async |namespace| {
                let events = Api::<Event>::namespaced(kube.client.clone(), namespace);
                events.delete_collection(&Default::default(), &Default::default()).await
            });
        try_join_all(deletions)
            .await
            .map(drop)
            .map_err(|error| KubeError::new("delete the events".to_owned(), error))
    }

    /// Returns when the program runs with these flags.
    async fn tune(
        &self,
        kube: &Kube,
        program: &str,
        flags: &[String],
        must_restart: bool,
    ) -> Result<(), KindError> {
        let (node, file) = (self.node(), format!("/etc/kubernetes/manifests/{program}.yaml"));
        let odd = || KindError::OddImage(file.clone());
        let (_, mut pod) = documents(&docker(&["exec", &node, "cat", &file]).await?)
            .ok()
            .and_then(|mut all| all.pop())
            .ok_or_else(odd)?;
        let command = pod
            .pointer_mut("/spec/containers/0/command")
            .and_then(Value::as_array_mut)
            .ok_or_else(odd)?;
        if must_restart || !flags.iter().all(|flag| command.contains(&json!(flag))) {
            let name = |flag: &str| flag.split('=').next().map(str::to_owned);
            command
                .retain(|own| flags.iter().all(|flag| name(flag) != own.as_str().and_then(name)));
            command.extend(flags.iter().map(|flag| json!(flag)));
            pod["metadata"]["annotations"][STAMP] = json!(hex::encode(rand::random::<[u8; 4]>()));
            // Moved into place, so that the kubelet never reads half of it.
            let script = r#"printf %s "$1" >/etc/kubernetes/"$2" && mv /etc/kubernetes/"$2" "$3""#;
            docker(&["exec", &node, "sh", "-c", script, "sh", &pod.to_string(), program, &file])
                .await?;
        }
        let (target, stamp) = (
            Target::new::<Pod>("kube-system", &format!("{program}-{node}")),
            &pod["metadata"]["annotations"][STAMP],
        );
        loop {
            let mirror: Value = kube.get(&target).await?.unwrap_or_default();
            if mirror["metadata"]["annotations"][STAMP] == *stamp
                && mirror["status"]["containerStatuses"][0]["state"]["running"].is_object()
            {
                return Ok(());
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

fn controller_flags(time_scale: u32) -> Vec<String> {
    flags::UNHINDERED.map(String::from).into_iter().chain(flags::hpa_timers(time_scale)).collect()
}

/// With no requests, the pods of its DaemonSets leave a simulated node just as large as on a local cluster.
async fn free_daemons(kube: &Kube) -> Result<(), KindError> {
    let sets = Api::<DaemonSet>::all(kube.client.clone()).list(&Default::default()).await;
    for set in sets.map_err(|error| KubeError::new("list the DaemonSets".to_owned(), error))? {
        let containers =
            set.spec.iter().flat_map(|spec| &spec.template.spec).flat_map(|spec| &spec.containers);
        let containers: Vec<_> = containers
            .map(|container| json!({"name": container.name, "resources": null}))
            .collect();
        let patch = json!({"spec": {"template": {"spec": {"containers": containers}}}});
        kube.patch(&Target::new::<DaemonSet>(set.ns(), set.name()), Patch::Strategic(patch))
            .await?;
    }
    Ok(())
}

/// Its DNS and storage wait for its network. If a simulated node came first, they would land there.
async fn await_own_pods(kube: &Kube) -> Result<(), KubeError> {
    let (nodes, pods, all) = (
        Api::<Node>::all(kube.client.clone()),
        Api::<Pod>::all(kube.client.clone()),
        Default::default(),
    );
    loop {
        let (nodes, pods) = tokio::try_join!(nodes.list(&all), pods.list(&all))
            .map_err(|error| KubeError::new("list the nodes and pods".to_owned(), error))?;
        let mut own_pods = pods.iter().filter(|pod| {
            !tenancy::is_ours(&pod.metadata) && pod.owner_named("DaemonSet").is_none()
        });
        if nodes.iter().all(|node| node.is_ready() && node.taints().is_empty())
            && own_pods.all(|pod| pod.node_name().is_some())
        {
            return Ok(());
        }
        tokio::time::sleep(POLL).await;
    }
}
