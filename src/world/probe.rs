//! Asking the real scheduler whether a waiting pod would fit on a group's next node.

use std::{collections::HashSet, time::Duration};

use k8s_openapi::api::core::v1::{Node, Pod};
use serde_json::json;

use super::{StepError, StepResult, groups::Groups};
use crate::{
    judge::{
        Failure, StepCheck,
        oracles::{NextNodes, NodeOutline, has_had_room, is_owed_a_node},
    },
    k8s::{
        client::Target,
        node::taint,
        object::{Labels, Object},
        pod::PodExt,
    },
    providers::GroupSpec,
    record::View,
    sim::{Launch, kubelet::NodeConfig},
    time::{duration::short, timeouts::HOLD},
};

/// The name of the node that stands for a group's next one, and the key of its first taint.
const PROBE: &str = "plimsoll-probe";

impl Groups<'_> {
    /// What the limits see of each group's next node.
    pub fn outlines(&mut self) -> Result<NextNodes, StepError> {
        Ok(self.next_nodes()?.into_iter().map(outline).collect())
    }

    /// Like [`Self::outlines`], but leaves out the groups that no table has made.
    pub fn known_outlines(&mut self) -> NextNodes {
        let names = self.names();
        names.iter().filter_map(|name| self.next_node(name).ok()).map(outline).collect()
    }

    /// Lets up to `limit` pass for the pods that wait now. One that still waits then fails the step,
    /// if it fits a group that has had room for the second half of that time.
    pub async fn expect_pods_served(&mut self, excused: &[String], limit: Duration) -> StepResult {
        let (mut specs, outlines) = (self.next_nodes()?, self.outlines()?);
        let driver = &mut *self.objects.driver;
        driver.settle().await?;
        let (deadline, mut pods) = (driver.deadline(limit), waiting(driver.view()));
        let since = deadline - limit / 2;
        specs.retain(|spec| !excused.contains(&spec.name));
        for end in [since, deadline] {
            while !pods.is_empty() && !specs.is_empty() && driver.now() < end {
                driver.pass_time(HOLD.min(end.saturating_sub(driver.now()))).await?;
                pods = &pods & &waiting(driver.view());
            }
            specs.retain(|spec| has_had_room(driver.entries(), &spec.name, &outlines, since));
        }
        let mut tried: Vec<&GroupSpec> = Vec::new();
        for spec in specs.iter().filter(|_| !pods.is_empty()) {
            let is_alike = |it: &&GroupSpec| {
                (&it.hardware, &it.labels, &it.taints)
                    == (&spec.hardware, &spec.labels, &spec.taints)
            };
            if tried.iter().any(is_alike) {
                continue;
            }
            tried.push(spec);
            let before = self.objects.driver.entries().len();
            if let Some(pod) = self.probe(spec, &pods).await? {
                self.objects.driver.progress.entries_before_probe = Some(before);
                let expected = format!(
                    "that every pod which fits a group with room gets a node (within {})",
                    short(limit)
                );
                let seen = format!(
                    "pod {pod} still waited, and the scheduler put it on a node like those of \"{}\", which had room",
                    spec.name
                );
                return Err(Failure::new(StepCheck::Asserted, expected, seen).into());
            }
        }
        Ok(())
    }

    /// Registers a node like the group's next for a moment, while the autoscaler is paused. Returns
    /// the name of one of `pods` that the scheduler has put on it.
    async fn probe(
        &mut self,
        spec: &GroupSpec,
        pods: &HashSet<String>,
    ) -> Result<Option<String>, StepError> {
        let (testbed, driver) = (self.objects.testbed, &mut *self.objects.driver);
        let (kubelets, target) = (&testbed.simulators.kubelets, Target::new::<Node>("", PROBE));
        let paused = driver.begin_action().await?;
        let config = NodeConfig {
            name: PROBE,
            group: None,
            provider_id: "",
            hardware: &spec.hardware,
            launch: Launch::Existing,
            labels: &spec.labels,
            annotations: Labels::new(),
            taints: &[&spec.taints[..], &[taint(PROBE, "", "NoSchedule")]].concat(),
        };
        kubelets.register(config).await?;
        // DaemonSets tolerate a cordon, so their pods take their share of the node first.
        testbed
            .kube()
            .merge(&target, json!({"spec": {"taints": spec.taints, "unschedulable": true}}))
            .await?;
        driver.settle().await?;
        testbed.kube().merge(&target, json!({"spec": {"unschedulable": null}})).await?;
        driver.settle().await?;
        // On the scaled clock, settling does not wait for a second attempt at a pod.
        testbed.cluster.scheduler.await_retries().await?;
        driver.settle().await?;
        let view = driver.view();
        let is_crowded = view.pods().any(is_crowded_out);
        let placed = view.pods_on(PROBE).find(|pod| pods.contains(pod.id()) && !is_crowded);
        let placed = placed.map(|pod| pod.name().to_owned());
        kubelets.remove(PROBE).await?;
        driver.end_action(paused).await?;
        Ok(placed)
    }
}

fn outline(GroupSpec { name, hardware, labels, taints, .. }: GroupSpec) -> (String, NodeOutline) {
    let labels = hardware.node_labels().into_iter().chain(labels).collect();
    let (capacity, allocatable) = (hardware.capacity(), hardware.allocatable());
    (name, NodeOutline { labels, taints, capacity, allocatable })
}

/// The uids of the pods that the autoscaler owes a node, and that the scheduler has none for.
fn waiting(view: &View) -> HashSet<String> {
    let pods = view.pods().filter(|pod| pod.is_unschedulable() && is_owed_a_node(pod, view));
    pods.map(|pod| pod.id().to_owned()).collect()
}

/// Whether this is a daemon's pod for the probe's node, which has found no room there.
fn is_crowded_out(pod: &Pod) -> bool {
    let affinity = pod.spec.as_ref().and_then(|it| it.affinity.as_ref()?.node_affinity.as_ref());
    let required =
        affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref());
    let terms = required.into_iter().flat_map(|it| &it.node_selector_terms);
    let fields = terms.flat_map(|term| term.match_fields.iter().flatten());
    let is_for_probe = fields.flat_map(|it| it.values.iter().flatten()).any(|name| name == PROBE);
    is_for_probe && pod.is_daemon() && pod.is_active() && pod.node_name().is_none()
}
