//! HPAs, and the load under which each was.

use k8s_openapi::api::{autoscaling::v2::HorizontalPodAutoscalerBehavior, core::v1::PodSpec};
use serde_json::{Value, json};

use super::{
    Context, DumpError,
    fields::{amount, as_known, list, manifest},
    manifests::container_name,
    workloads::Workload,
};
use crate::k8s::{
    hpa::KIND,
    quantity::{Amount, Resources},
    requests::requests,
};

/// What an HPA aims at if it names no metric.
const USUAL_UTILIZATION: u64 = 80;

/// One metric of an HPA, in any version of the API.
struct Metric<'a> {
    /// `Resource`, `ContainerResource`, `Pods`, `Object` or `External`.
    kind: &'a str,
    resource: &'a str,
    container: Option<&'a str>,
    target: Level,
    current: Option<Level>,
}

#[derive(Clone, Copy)]
enum Level {
    Utilization(u64),
    Average(Amount),
    Total(Amount),
}

impl Level {
    fn of(level: &Value) -> Option<Self> {
        let utilization = level["averageUtilization"].as_u64().map(Self::Utilization);
        utilization
            .or(amount(&level["averageValue"]).map(Self::Average))
            .or(amount(&level["value"]).map(Self::Total))
    }

    /// The whole load on so many pods, which each request `request`.
    fn total(self, pods: usize, request: Amount) -> Amount {
        match self {
            Self::Utilization(percent) => request.times(pods).times(percent as usize).share(100),
            Self::Average(each) => each.times(pods),
            Self::Total(all) => all,
        }
    }
}

/// The HPAs of the workloads, and the steps that put those under the load that they had.
pub fn find(
    cx: &mut Context<'_>,
    workloads: &[Workload<'_>],
) -> Result<(Vec<Value>, Vec<String>), DumpError> {
    let (mut manifests, mut steps) = (Vec::new(), Vec::new());
    for (key, hpa) in cx.dump.all("autoscaling", KIND) {
        let (spec, scaled) = (&hpa["spec"], &hpa["spec"]["scaleTargetRef"]);
        let is_scaled = |it: &&Workload<'_>| {
            it.source.0 == key.namespace
                && scaled["kind"] == *it.source.1.kind
                && scaled["name"] == *it.source.1.name
        };
        let name = cx.names.of("workload", &key.name);
        let is_in_scope =
            workloads.iter().any(|it| it.source.0 == key.namespace && it.kind != "DaemonSet");
        let workload = workloads
            .iter()
            .find(is_scaled)
            .filter(|it| !["Pod", "Job", "DaemonSet"].contains(&it.kind));
        let (Some(workload), Some(metrics)) = (workload, metrics(hpa)) else {
            if is_in_scope {
                cx.notes.about(
                    "These HPAs are left out, because what they scale is not in the dump, \
                     or their metrics cannot be read",
                    name,
                );
            }
            continue;
        };
        let pods = workload.pods.iter().filter(|(_, pod)| pod.node.is_some()).count();
        let (pods, pod) =
            (if workload.pods.is_empty() { workload.replicas } else { pods }, workload.pod_spec()?);
        let mut written = Vec::new();
        for metric in metrics {
            if metric.current.is_none() {
                cx.notes
                    .about("These HPAs show no load, so it is taken to be at their target", &name);
            }
            let own_name = format!("metric_{}", steps.len() + 1);
            let (spec, step) = metric.write(cx, workload, &pod, pods, &own_name);
            written.push(spec);
            steps.push(step);
        }
        let spec = json!({
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": workload.kind, "name": workload.key.name},
            "minReplicas": spec["minReplicas"].as_u64(),
            "maxReplicas": spec["maxReplicas"].as_u64(),
            "metrics": written,
            "behavior": as_known::<HorizontalPodAutoscalerBehavior>(&spec["behavior"]),
        });
        let metadata = json!({"name": name, "namespace": workload.key.namespace});
        manifests.push(manifest("autoscaling/v2", KIND, metadata, json!({"spec": spec})));
    }
    Ok((manifests, steps))
}

fn metrics(hpa: &Value) -> Option<Vec<Metric<'_>>> {
    let (spec, status) = (&hpa["spec"], &hpa["status"]);
    if list(&spec["metrics"]).is_empty() {
        let target = Level::Utilization(
            spec["targetCPUUtilizationPercentage"].as_u64().unwrap_or(USUAL_UTILIZATION),
        );
        let current = status["currentCPUUtilizationPercentage"].as_u64().map(Level::Utilization);
        return Some(vec![Metric {
            kind: "Resource",
            resource: "cpu",
            container: None,
            target,
            current,
        }]);
    }
    let metric = |(place, stated): (usize, &'_ Value)| {
        let kinds = [
            ("Resource", "resource"),
            ("ContainerResource", "containerResource"),
            ("Pods", "pods"),
            ("Object", "object"),
            ("External", "external"),
        ];
        let (kind, field) = kinds.into_iter().find(|(kind, _)| stated["type"] == *kind)?;
        let source = &spec["metrics"][place][field];
        let resource = ["cpu", "memory"]
            .into_iter()
            .find(|it| source["name"] == *it)
            .or((!kind.ends_with("Resource")).then_some(""))?;
        let old_target = source["targetAverageUtilization"].as_u64().map(Level::Utilization);
        // The status lists the metrics in the order of the spec.
        let current = Level::of(&status["currentMetrics"][place][field]["current"]);
        Some(Metric {
            kind,
            resource,
            container: source["container"].as_str(),
            target: Level::of(&source["target"]).or(old_target)?,
            current,
        })
    };
    list(&spec["metrics"]).iter().enumerate().map(metric).collect()
}

impl Metric<'_> {
    /// The metric's spec, and the step that gives it its value. A metric of an object becomes an
    /// external one, whose arithmetic is the same. All but the resources get `name`.
    fn write(
        &self,
        cx: &mut Context<'_>,
        workload: &Workload<'_>,
        pod: &PodSpec,
        pods: usize,
        name: &str,
    ) -> (Value, String) {
        let own = pod.containers.iter().find(|it| Some(&*it.name) == self.container);
        let request = own.map_or_else(
            || requests(pod),
            |it| Resources::from_api(it.resources.as_ref().and_then(|it| it.requests.as_ref())),
        );
        let load = self.current.unwrap_or(self.target).total(pods, request.get(self.resource));
        let target = match self.target {
            Level::Utilization(percent) => {
                json!({"type": "Utilization", "averageUtilization": percent})
            }
            Level::Average(each) => {
                json!({"type": "AverageValue", "averageValue": each.to_string()})
            }
            Level::Total(all) => json!({"type": "Value", "value": all.to_string()}),
        };
        let (label, thousandths) =
            (workload.label(), format!("{}m", load.holds(Amount::from_millis(1))));
        let amount = match self.resource {
            "memory" => format!("{}Ki memory", load.holds(Amount::whole(1024))),
            _ => format!("{thousandths} CPU"),
        };
        match (self.kind, self.container.map(|it| container_name(cx, it))) {
            ("Resource", _) => (
                json!({"type": self.kind, "resource": {"name": self.resource, "target": target}}),
                format!("{label} has a total load of {amount}"),
            ),
            ("ContainerResource", Some(container)) => (
                json!({"type": self.kind, "containerResource": {"name": self.resource, "container": container, "target": target}}),
                format!("{label} has a total load of {amount} in container \"{container}\""),
            ),
            ("Pods", _) => (
                json!({"type": self.kind, "pods": {"metric": {"name": name}, "target": target}}),
                format!("{label} has a total load of {load} in the custom metric \"{name}\""),
            ),
            _ => (
                json!({"type": "External", "external": {"metric": {"name": name}, "target": target}}),
                format!("the external metric \"{name}\" is {load}"),
            ),
        }
    }
}
