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
/// The annotation that gets a random value at each edit of a static pod. The edit thus restarts the
/// pod, and the mirror pod shows when it has taken effect.
const RESTART_ANNOTATION: &str = "plimsoll.dev/restart";
const SCHEDULER: &str = "kube-scheduler";
const CONTROLLER_MANAGER: &str = "kube-controller-manager";

impl Kind {
    /// Sets the flags of the scheduler and the controller-manager, clears the DaemonSets'
    /// resources, and waits until the cluster has settled.
    pub async fn prepare(&self, kube: &Kube, spec: &ClusterSpec<'_>) -> Result<(), KindError> {
        // The scheduler listens on all of the node's addresses, so that the API server can fetch
        // its metrics. That exposes it to the container network alone.
        let scheduler =
            [&flags::UNTHROTTLED[..], &flags::OPEN_METRICS, &["--bind-address=0.0.0.0"]].concat();
        let scheduler: Vec<_> = scheduler.into_iter().map(String::from).collect();
        let controllers = controller_flags(spec.time_scale);
        let has_new_kinds = !self.is_reused || !spec.manifests.is_empty();
        tokio::try_join!(
            self.set_flags(kube, SCHEDULER, &scheduler, false),
            self.set_flags(kube, CONTROLLER_MANAGER, &controllers, has_new_kinds),
            clear_daemon_resources(kube),
        )?;
        *self.time_scale.lock() = spec.time_scale;
        await_own_pods(kube).await?;
        while matches!(
            kube.get_path::<Value>(&format!("{}/metrics", self.scheduler_path())).await,
            Err(KubeError::Refused { .. })
        ) {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// The API server's proxy path to the scheduler's metrics and health pages.
    pub fn scheduler_path(&self) -> String {
        format!("/api/v1/namespaces/kube-system/pods/https:{SCHEDULER}-{}:10259/proxy", self.node())
    }

    pub async fn set_time_scale(&self, kube: &Kube, time_scale: u32) -> Result<(), KindError> {
        if *self.time_scale.lock() != time_scale {
            self.set_flags(kube, CONTROLLER_MANAGER, &controller_flags(time_scale), false).await?;
            *self.time_scale.lock() = time_scale;
        }
        Ok(())
    }

    pub async fn restart_controllers(&self, kube: &Kube) -> Result<(), KindError> {
        self.set_flags(kube, CONTROLLER_MANAGER, &[], true).await
    }

    /// Deletes the events in the namespaces that scenarios use, since each later scenario would
    /// otherwise have to list them.
    pub async fn delete_events(&self, kube: &Kube) -> Result<(), KubeError> {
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

    /// Sets flags in a program's static pod, and waits until the program runs with them. The
    /// program is restarted if a flag changes, or if `must_restart` is set.
    async fn set_flags(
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
            pod["metadata"]["annotations"][RESTART_ANNOTATION] =
                json!(hex::encode(rand::random::<[u8; 4]>()));
            // The file is moved into place, so that the kubelet never reads half of it.
            let script = r#"printf %s "$1" >/etc/kubernetes/"$2" && mv /etc/kubernetes/"$2" "$3""#;
            docker(&["exec", &node, "sh", "-c", script, "sh", &pod.to_string(), program, &file])
                .await?;
        }
        let (target, stamp) = (
            Target::new::<Pod>("kube-system", &format!("{program}-{node}")),
            &pod["metadata"]["annotations"][RESTART_ANNOTATION],
        );
        loop {
            let mirror: Value = kube.get(&target).await?.unwrap_or_default();
            if mirror["metadata"]["annotations"][RESTART_ANNOTATION] == *stamp
                && mirror["status"]["containerStatuses"][0]["state"]["running"].is_object()
            {
                return Ok(());
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

fn controller_flags(time_scale: u32) -> Vec<String> {
    flags::UNTHROTTLED.map(String::from).into_iter().chain(flags::hpa_timers(time_scale)).collect()
}

/// Clears the requests and limits of the cluster's DaemonSets, so that their pods leave a simulated
/// node as much room as it has on a local cluster.
async fn clear_daemon_resources(kube: &Kube) -> Result<(), KindError> {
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

/// Waits until the cluster's own nodes are ready and its own pods are scheduled. Its DNS and
/// storage pods wait for its network, and would land on a simulated node if one came first.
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
