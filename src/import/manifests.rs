//! Writing a workload as a manifest, and gathering what it refers to.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Context, DumpError,
    fields::{list, manifest},
    sites::Sites,
    storage::Storage,
    taints::is_for_state,
    workloads::{OWN_POD, Workload},
};
use crate::{
    input::placement::{self, Start},
    k8s::{
        names::{
            AUTOSCALER_PROGRAM, GPU_RESOURCE, MACHINE_NAMESPACE, WORKLOAD_NAMESPACE, annotation,
            label, taint as taints,
        },
        node::taint,
        object::{Key, Labels, labels},
        requests::requests,
        suitability::objection,
        tenancy,
    },
    time::duration::parse_go,
};

/// The label by which each workload selects its pods, whatever the real one selected.
const OWN_LABEL: &str = "plimsoll.dev/workload";
/// The namespaces that every cluster of the harness has.
const STANDARD_NAMESPACES: [&str; 3] = [WORKLOAD_NAMESPACE, "kube-system", MACHINE_NAMESPACE];
const ANNOTATIONS: [&str; 6] = [
    annotation::SAFE_TO_EVICT,
    annotation::SCALE_UP_DELAY,
    annotation::DO_NOT_DISRUPT,
    annotation::MIRROR,
    "cluster-autoscaler.kubernetes.io/daemonset-pod",
    "cluster-autoscaler.kubernetes.io/enable-ds-eviction",
];

/// The objects that the workloads so far need before them.
#[derive(Default)]
pub struct Surroundings {
    namespaces: BTreeMap<String, Value>,
    priorities: BTreeMap<String, Value>,
    storage: Storage,
}

impl Surroundings {
    pub fn manifests(self) -> Vec<Value> {
        self.namespaces
            .into_values()
            .chain(self.priorities.into_values())
            .chain(self.storage.manifests())
            .collect()
    }

    /// The workload's own manifest.
    pub fn add(
        &mut self,
        cx: &mut Context<'_>,
        workload: &Workload<'_>,
        sites: &Sites,
    ) -> Result<Value, DumpError> {
        let Workload { kind, key, replicas, starts, .. } = workload;
        self.add_namespace(cx, workload);
        let (spec, claims) = self.pod_spec(cx, workload, sites)?;
        let mut annotations = workload.shape.annotations.clone();
        annotations.retain(|key, value| {
            ANNOTATIONS.contains(&&**key)
                && (["true", "false", "on-completion"].contains(&&**value)
                    || parse_go(value).is_ok())
        });
        let mut labels = cx.names.labels(&workload.shape.labels);
        let is_placed = starts.iter().any(|it| *it != Start::Anywhere);
        let placement = Labels::from_iter(
            is_placed.then(|| (annotation::STARTS_ON.to_owned(), placement::format(starts))),
        );
        let mut metadata =
            json!({"name": key.name, "namespace": key.namespace, "annotations": placement});
        if *kind == "Pod" {
            annotations.extend(placement);
            (metadata["labels"], metadata["annotations"]) = (json!(labels), json!(annotations));
            return Ok(manifest("v1", kind, metadata, json!({"spec": spec})));
        }
        labels.insert(OWN_LABEL.to_owned(), key.name.clone());
        let template =
            json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec});
        let mut spec =
            json!({"selector": {"matchLabels": {OWN_LABEL: key.name}}, "template": template});
        match *kind {
            "DaemonSet" => {}
            "Job" => {
                (spec["parallelism"], spec["manualSelector"]) = (json!(replicas), json!(true));
                spec["template"]["spec"]["restartPolicy"] = json!("OnFailure");
            }
            "StatefulSet" => {
                let is_parallel = workload.controller.is_none_or(|it| it.is_parallel);
                spec["podManagementPolicy"] = json!(is_parallel.then_some("Parallel"));
                (spec["replicas"], spec["serviceName"]) = (json!(replicas), json!(key.name));
                (spec["updateStrategy"], spec["volumeClaimTemplates"]) =
                    (json!({"type": "OnDelete"}), json!(claims));
            }
            _ => spec["replicas"] = json!(replicas),
        }
        Ok(manifest(
            if *kind == "Job" { "batch/v1" } else { "apps/v1" },
            kind,
            metadata,
            json!({"spec": spec}),
        ))
    }

    fn add_namespace(&mut self, cx: &mut Context<'_>, workload: &Workload<'_>) {
        let name = &workload.key.namespace;
        if STANDARD_NAMESPACES.contains(&&**name) || self.namespaces.contains_key(name) {
            return;
        }
        let real =
            cx.dump.get("", "Namespace", &Key::new("", workload.source.0)).unwrap_or(&Value::Null);
        let mut labels = super::fields::strings(&real["metadata"]["labels"]);
        labels.retain(|key, _| {
            cx.rules.read_keys.contains(key)
                && key != "kubernetes.io/metadata.name"
                && !key.starts_with("pod-security.")
        });
        let metadata = json!({"name": name, "labels": cx.names.labels(&labels)});
        self.namespaces.insert(name.clone(), manifest("v1", "Namespace", metadata, Value::Null));
    }

    /// The pod's spec under its new names, and a StatefulSet's templates of claims.
    fn pod_spec(
        &mut self,
        cx: &mut Context<'_>,
        workload: &Workload<'_>,
        sites: &Sites,
    ) -> Result<(Value, Vec<Value>), DumpError> {
        let mut real = workload.pod_spec()?;
        keep_useful_tolerations(&mut real, workload.kind, sites);
        drop_idle_init_containers(&mut real);
        let wanted = requests(&real);
        cx.capabilities.extend(real.resources.is_some().then_some("pod-level-resources"));
        cx.capabilities.extend(
            (workload.has_unplaced_pods() && wanted.get(GPU_RESOURCE) > Default::default())
                .then_some("gpus"),
        );
        let class = self.priority_class(cx, &real);
        let is_at_home = objection(
            &real,
            &labels(label::OF_HARNESS_NODE),
            &[taint(label::MASTER, "", "NoSchedule")],
        )
        .is_none();
        let volumes = json!(real.volumes.take());
        let real = PodSpec {
            scheduler_name: None,
            priority: None,
            preemption_policy: None,
            resource_claims: None,
            ..real
        };
        let mut pod = json!({"spec": real});
        cx.names.rename_in(&mut pod);
        if is_at_home && (workload.kind != "Pod" || workload.has_unplaced_pods()) {
            let rule = json!({"key": label::HARNESS_NODE, "operator": "DoesNotExist"});
            tenancy::require_of_nodes("Pod", &mut pod, &rule, false);
        }
        let mut spec = pod["spec"].take();
        for field in ["containers", "initContainers"] {
            for container in spec[field].as_array_mut().into_iter().flatten() {
                container["name"] =
                    json!(container_name(cx, container["name"].as_str().unwrap_or_default()));
            }
        }
        let (volumes, claims) = self.volumes(cx, workload, list(&volumes));
        (spec["priorityClassName"], spec["volumes"]) = (json!(class), json!(volumes));
        Ok((spec, claims))
    }

    /// A pod has the value of its class, so the class itself is needed only for a template.
    fn priority_class(&mut self, cx: &mut Context<'_>, spec: &PodSpec) -> Option<String> {
        let mut classes = cx.dump.all("scheduling.k8s.io", "PriorityClass");
        let named = spec.priority_class_name.as_deref().filter(|it| !it.is_empty());
        if named.is_some_and(|it| ["system-cluster-critical", "system-node-critical"].contains(&it))
        {
            return named.map(str::to_owned);
        }
        let class = classes.find(|(key, it)| {
            named.map_or(spec.priority.is_none() && it["globalDefault"] == true, |name| {
                key.name == name
            })
        });
        let stated = class.map_or(&Value::Null, |(_, it)| it);
        let Some(value) = spec.priority.or(i32::deserialize(&stated["value"]).ok()) else {
            let name = cx.names.of("priority", named?);
            cx.notes
                .about("These priority classes are not in the dump, so their pods have none", name);
            return None;
        };
        let real = named.or(class.map(|(key, _)| &*key.name)).map(|it| cx.names.of("priority", it));
        let name = real
            .or((value != 0).then(|| format!("priority{value}")))?
            .replace("system-", "was-system-");
        let preempts = spec.preemption_policy.as_deref().or(stated["preemptionPolicy"].as_str())
            != Some("Never");
        let rest = json!({"value": value.min(1_000_000_000), "preemptionPolicy": (!preempts).then_some("Never")});
        self.priorities.insert(
            name.clone(),
            manifest("scheduling.k8s.io/v1", "PriorityClass", json!({"name": name}), rest),
        );
        Some(name)
    }

    fn volumes(
        &mut self,
        cx: &mut Context<'_>,
        workload: &Workload<'_>,
        real: &[Value],
    ) -> (Vec<Value>, Vec<Value>) {
        let (namespace, key) = (workload.source.0, &workload.key);
        let stated: Value =
            workload.controller.and_then(|it| it.claim_templates.parse().ok()).unwrap_or_default();
        let (mut volumes, mut templates) = (Vec::new(), Vec::new());
        let mut add_template =
            |storage: &mut Storage, cx: &mut Context<'_>, real: &str, name: &str| {
                let first = workload.pods.first().and_then(|it| {
                    cx.dump.get(
                        "",
                        "PersistentVolumeClaim",
                        &Key::new(namespace, &format!("{real}-{}", it.0.name)),
                    )
                });
                let stated = list(&stated)
                    .iter()
                    .find(|it| it["metadata"]["name"] == real)
                    .or(first)
                    .unwrap_or(&Value::Null);
                templates.push(
                json!({"metadata": {"name": name}, "spec": storage.unbound(cx, &stated["spec"])}),
            );
            };
        for volume in real {
            let mut volume = volume.clone();
            let name = cx.names.of("volume", volume["name"].as_str().unwrap_or_default());
            let claim = volume["persistentVolumeClaim"]["claimName"].as_str().map(str::to_owned);
            match claim.as_deref().map(|claim| (claim, claim.strip_suffix(&format!("-{OWN_POD}"))))
            {
                Some((_, Some(template))) => {
                    add_template(&mut self.storage, cx, template, &name);
                    for (ordinal, (own, pod)) in workload.pods.iter().enumerate() {
                        let claim =
                            Key::new(&key.namespace, &format!("{name}-{}-{ordinal}", key.name));
                        self.storage.add(
                            cx,
                            &Key::new(namespace, &format!("{template}-{}", own.name)),
                            claim,
                            Some(pod),
                        );
                    }
                    continue;
                }
                Some((real, None)) => {
                    let claim = Key::new(&key.namespace, &cx.names.of("claim", real));
                    volume["persistentVolumeClaim"]["claimName"] = json!(claim.name);
                    let user = workload
                        .pods
                        .iter()
                        .map(|(_, pod)| *pod)
                        .max_by_key(|pod| pod.node.is_some());
                    self.storage.add(cx, &Key::new(namespace, real), claim, user);
                }
                None => {
                    let own = volume.pointer_mut("/ephemeral/volumeClaimTemplate/spec");
                    own.into_iter().for_each(|spec| *spec = self.storage.unbound(cx, spec));
                }
            }
            volume["name"] = json!(name);
            volumes.push(volume);
        }
        for real in list(&stated)
            .iter()
            .filter(|_| workload.pods.is_empty())
            .filter_map(|it| it["metadata"]["name"].as_str())
        {
            let name = cx.names.of("volume", real);
            add_template(&mut self.storage, cx, real, &name);
        }
        (volumes, templates)
    }
}

/// A kubelet would start the subject for a container that has the autoscaler's name.
pub fn container_name(cx: &mut Context<'_>, real: &str) -> String {
    cx.names.of("container", if real == AUTOSCALER_PROGRAM { "its-autoscaler" } else { real })
}

/// Keeps the tolerations of the taints that there are, and of those that Kubernetes and autoscalers add.
fn keep_useful_tolerations(spec: &mut PodSpec, kind: &str, sites: &Sites) {
    let is_all =
        |it: &k8s_openapi::api::core::v1::Toleration| it.key.is_none() && it.effect.is_none();
    let all = spec.tolerations.get_or_insert_default();
    let tolerates_all = all.iter().any(is_all);
    all.retain(|toleration| match toleration.key.as_deref() {
        _ if tolerates_all => is_all(toleration),
        None | Some("" | taints::TO_BE_DELETED | taints::DISRUPTED) => true,
        // A DaemonSet's controller adds these itself.
        Some(key) if is_for_state(key) && key.starts_with("node.kubernetes.io/") => {
            kind != "DaemonSet" && !key.ends_with("-pressure")
        }
        Some(key) => sites.taint_keys.contains(key),
    });
}

/// Takes out the init containers that end before the others start, unless they add to the requests.
fn drop_idle_init_containers(spec: &mut PodSpec) {
    let mut lighter = spec.clone();
    lighter.init_containers.iter_mut().for_each(|all| all.retain(crate::k8s::pod::is_sidecar));
    if requests(&lighter) == requests(spec) {
        *spec = lighter;
    }
}
