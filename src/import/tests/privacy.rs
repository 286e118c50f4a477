use super::*;

/// A cluster in which every text that a user chooses holds `acme`, and every secret `hunter2`.
fn cluster() -> Vec<Value> {
    let host = "ip-10-1-2-3.acme.internal";
    let labels = json!({
        "eks.amazonaws.com/nodegroup": "acme-pool", "acme.io/tier": "acme-gold", "api-token": "hunter2",
        "topology.kubernetes.io/zone": "acme-east", "node.kubernetes.io/instance-type": "acme-large",
        "node-role.kubernetes.io/acme": "", "private-ip": "10.1.2.4", "peer": "fd00--1",
    });
    let size = json!({"acme.io/dongle": "2"});
    let own = json!({
        "metadata": {"labels": labels, "annotations": {"note": "hunter2"}},
        "spec": {"providerID": "aws:///hunter2", "taints": [{"key": "acme-only", "value": "acme-yes", "effect": "NoSchedule"}]},
        "status": {"capacity": size, "allocatable": size, "addresses": [{"address": "10.1.2.3"}]},
    });
    let master = json!({"metadata": {"labels": {"node-role.kubernetes.io/master": ""}}});
    let selector = json!({"matchLabels": {"acme-app": "acme-web"}});
    let apart = json!({"labelSelector": selector, "topologyKey": "acme.io/tier", "namespaces": ["acme-shop"], "note": "hunter2"});
    let container = json!({
        "name": "acme-server", "image": "hunter2", "command": ["hunter2"], "args": ["--password=hunter2"],
        "env": [{"name": "A", "value": "hunter2"}], "resources": {"limits": {"acme.io/dongle": "1"}},
        "ports": [{"hostPort": 80, "hostIP": "10.1.2.3", "name": "hunter2"}],
        "lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "login hunter2; sleep 9"]}}},
    });
    let spec = json!({
        "nodeName": host, "containers": [container], "priority": 5, "priorityClassName": "acme-high",
        "nodeSelector": {"acme.io/tier": "acme-gold", "kubernetes.io/hostname": host, "api-token": "hunter2"},
        "tolerations": [{"key": "acme-only", "value": "acme-yes"}],
        "affinity": {"podAntiAffinity": {pod_spec::REQUIRED: [apart]}},
        "volumes": [{"name": "acme-data", "persistentVolumeClaim": {"claimName": "acme-claim"}}, {"name": "v", "hostPath": {"path": "/hunter2"}}],
    });
    let metadata = json!({
        "labels": {"acme-app": "acme-web", "unread": "hunter2"},
        "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "hunter2", "note": "hunter2"},
    });
    let source = json!({"csi": {"driver": "csi.acme.io", "volumeHandle": "hunter2"}, "nfs": {"server": "10.1.2.9"}});
    let hpa = json!({
        "scaleTargetRef": {"kind": "ReplicaSet", "name": "acme-web"}, "maxReplicas": 3,
        "metrics": [{"type": "Pods", "pods": {"metric": {"name": "acme_hits", "selector": {"matchLabels": {"a": "hunter2"}}}, "target": {"averageValue": "1"}}}],
    });
    vec![
        node(host, own),
        node("acme-master.hunter2.example.com", master),
        object(
            "v1",
            "Pod",
            "acme-shop/acme-web-1",
            with(
                json!({"metadata": metadata, "spec": spec}),
                owned_by("apps/v1", "ReplicaSet", "acme-web"),
            ),
        ),
        object(
            "v1",
            "PersistentVolumeClaim",
            "acme-shop/acme-claim",
            json!({"spec": {"volumeName": "acme-volume"}}),
        ),
        object("v1", "PersistentVolume", "acme-volume", json!({"spec": source})),
        object("v1", "Secret", "acme-shop/acme-secret", json!({"stringData": {"a": "hunter2"}})),
        object(
            "policy/v1",
            "PodDisruptionBudget",
            "acme-shop/acme-budget",
            json!({"spec": {"selector": selector, "maxUnavailable": 1}}),
        ),
        object(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            "acme-shop/acme-hpa",
            json!({"spec": hpa}),
        ),
        autoscaler(&[
            "--api-key",
            "hunter2",
            "--hunter2",
            "--scan-interval=hunter2",
            "--grpc-expander-url=10.1.2.5:1",
            "--cluster-name=acme",
            "--balancing-ignore-label=acme.io/tier",
            "--gpu-total=acme-gpu:0:4",
            "--nodes=0:3:acme-other",
        ]),
    ]
}

#[test]
fn no_secret_command_or_address_reaches_the_output() {
    let found = imported(&cluster());
    found.says("acme-pool").lacks("hunter2").lacks("10.1.2").lacks("10-1-2").lacks("fd00");
    let spec = &found.object("ReplicaSet", "acme-web")["spec"]["template"]["spec"];
    assert_eq!(spec["containers"][0]["lifecycle"]["preStop"], json!({"sleep": {"seconds": 9}}));
    found.says(&format!(
        "kubernetes.io/hostname={}",
        spec["nodeSelector"]["kubernetes.io/hostname"].as_str().unwrap()
    ));
}

#[test]
fn an_anonymous_import_has_no_name_of_the_users_and_its_selectors_still_match() {
    let found = imported_with(&cluster(), &Options { is_anonymous: true, ..Options::default() });
    found.lacks("acme").lacks("hunter2");
    let of_kind = |kind: &str| &found.objects.iter().find(|it| it["kind"] == kind).unwrap()["spec"];
    let template = &of_kind("ReplicaSet")["template"];
    for (key, value) in template["spec"]["nodeSelector"].as_object().unwrap() {
        found.says(&format!("{key}={}", value.as_str().unwrap()));
    }
    let [key, value] =
        ["key", "value"].map(|it| template["spec"]["tolerations"][0][it].as_str().unwrap());
    found.says(&format!("{key}={value}:NoSchedule"));
    let (key, value) = of_kind("PodDisruptionBudget")["selector"]["matchLabels"]
        .as_object()
        .unwrap()
        .iter()
        .next()
        .unwrap();
    assert_eq!(template["metadata"]["labels"][key], *value);
}

#[test]
fn an_anonymous_import_keeps_a_large_number_only_if_a_selector_compares_it() {
    let rule = json!({"key": "mem", "operator": "Gt", "values": ["100000"]});
    let required =
        json!({pod_spec::REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}});
    let own =
        node("n1", json!({"metadata": {"labels": {"mem": "131072", "account": "123456789012"}}}));
    let choosy = pod("p", None, json!({"spec": {"affinity": {"nodeAffinity": required}}}));
    let found =
        imported_with(&[own, choosy], &Options { is_anonymous: true, ..Options::default() });
    assert!(found.says("=131072").lacks("123456789012").all.contains("\"100000\""));
}
