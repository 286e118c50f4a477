use super::*;

fn nodes_and(objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
    ["n1", "n2"].map(|name| node(name, json!({}))).into_iter().chain(objects).collect()
}

fn asking(cpu: &str) -> Value {
    json!({"spec": {"containers": [{"name": "c", "resources": {"limits": {"cpu": cpu}}}]}})
}

#[test]
fn pods_start_where_they_were_and_those_that_have_ended_are_gone() {
    let found = imported(&nodes_and([
        pod("p1", Some("n2"), json!({})),
        pod("p2", Some("n2"), json!({})),
        pod("p3", None, json!({})),
        pod("p4", Some("n1"), json!({})),
        pod("done", Some("n1"), json!({"status": {"phase": "Succeeded"}})),
        pod("lost", Some("gone"), json!({})),
    ]));
    assert_eq!(found.starts("Deployment", "web"), "a/1, a/2 x2, anywhere, pending");
    assert_eq!(found.object("Deployment", "web")["spec"]["replicas"], 5);
}

#[test]
fn a_pod_need_not_stay_pending_if_it_waited_for_one_that_was_terminating() {
    let ending = pod("old", Some("n1"), json!({"metadata": {"deletionTimestamp": NOW}}));
    let found = imported(&nodes_and([
        ending,
        pod("p1", Some("n1"), json!({})),
        pod("p2", None, json!({})),
    ]));
    assert_eq!(found.says("may find a node at once").starts("Deployment", "web"), "a/1, anywhere");
}

#[test]
fn the_pods_of_a_rollout_each_keep_their_own_size() {
    let found = imported(&nodes_and([
        pod("p1", Some("n1"), json!({})),
        pod("p2", Some("n2"), json!({})),
        pod("p3", None, asking("3")),
    ]));
    let spec = &found.object("Deployment", "web-2")["spec"]["template"]["spec"];
    assert_eq!(spec["containers"][0]["resources"], json!({"requests": {"cpu": "3"}}));
    assert_eq!(found.starts("Deployment", "web-2"), "pending");
}

#[test]
fn the_pods_of_other_namespaces_still_take_their_room() {
    let other = |name, cpu| {
        pod(name, Some("n2"), with(asking(cpu), json!({"metadata": {"namespace": "bank"}})))
    };
    let objects = nodes_and([pod("p1", None, json!({})), other("o1", "2"), other("o2", "500m")]);
    let found = imported_with(
        &objects,
        &Options { namespaces: vec!["shop".to_owned()], ..Options::default() },
    );
    let spec = &found.lacks("bank").object("Pod", "others-on-a-2")["spec"];
    assert_eq!(spec["containers"][0]["resources"], json!({"requests": {"cpu": "2500m"}}));
}

#[test]
fn a_daemon_set_has_the_affinity_of_its_template_and_stays_off_the_harness_node() {
    let terms = |term| json!({"nodeAffinity": {pod_spec::REQUIRED: {"nodeSelectorTerms": [term]}}});
    let by_name = terms(
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}),
    );
    let rule = json!({"key": "gpu", "operator": "DoesNotExist"});
    let spec = |affinity| {
        with(
            asking("1"),
            json!({"spec": {"affinity": affinity, "tolerations": [{"operator": "Exists"}]}}),
        )
    };
    let template = spec(terms(json!({"matchExpressions": [rule]})));
    let found = imported(&nodes_and([
        pod("d1", Some("n1"), with(spec(by_name), owned_by("apps/v1", "DaemonSet", "d"))),
        object("apps/v1", "DaemonSet", "shop/d", json!({"spec": {"template": template}})),
    ]));
    let off = json!({"key": "plimsoll.dev/harness-node", "operator": "DoesNotExist"});
    let written = &found.object("DaemonSet", "d")["spec"]["template"]["spec"]["affinity"];
    assert_eq!(*written, terms(json!({"matchExpressions": [rule, off]})));
}

#[test]
fn each_pod_of_a_stateful_set_keeps_the_zone_of_its_volume() {
    let mut objects = Vec::new();
    for (ordinal, zone) in ["z1", "z2"].into_iter().enumerate() {
        let (name, home, claim) =
            (format!("db-{ordinal}"), format!("n{}", 2 - ordinal), format!("data-db-{ordinal}"));
        let volumes = json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}});
        objects.extend([
            pod(&name, Some(&home), with(volumes, owned_by("apps/v1", "StatefulSet", "db"))),
            object(
                "v1",
                "PersistentVolumeClaim",
                &format!("shop/{claim}"),
                json!({"spec": {"volumeName": zone}}),
            ),
            object(
                "v1",
                "PersistentVolume",
                zone,
                json!({"metadata": {"labels": {"topology.kubernetes.io/zone": zone}}}),
            ),
        ]);
    }
    let found = imported(&nodes_and(objects));
    assert_eq!(found.starts("StatefulSet", "db"), "a/2, a/1");
    let volume = &found.object("PersistentVolumeClaim", "data-db-1")["spec"]["volumeName"];
    let reach = &found.object("PersistentVolume", volume.as_str().unwrap())["spec"]["nodeAffinity"]
        ["required"];
    assert_eq!(reach["nodeSelectorTerms"][0]["matchExpressions"][0]["values"], json!(["z2"]));
}

#[test]
fn what_keeps_a_node_is_kept() {
    let own = json!({
        "metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}, "labels": {"unread": "x"}},
        "spec": {"priority": -20, "priorityClassName": "low", "volumes": [{"name": "v", "hostPath": {"path": "/"}}]},
        "status": {"conditions": [{"type": "Ready", "status": "False"}]},
    });
    let budget = |name: &str, app| {
        let spec = json!({"minAvailable": "50%", "selector": {"matchLabels": {"app": app}}});
        object("policy/v1", "PodDisruptionBudget", &format!("shop/{name}"), json!({"spec": spec}))
    };
    let found = imported(&nodes_and([
        pod("p", Some("n1"), own),
        budget("own", "web"),
        budget("idle", "none"),
    ]));
    found.says("1 pod of deployment \"shop/web\" becomes unready").lacks("idle").lacks("unread:");
    let template = &found.object("Deployment", "web")["spec"]["template"];
    assert_eq!(
        template["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"],
        "false"
    );
    assert_eq!(template["spec"]["volumes"][0]["emptyDir"], json!({}));
    assert_eq!(found.object("PriorityClass", "low")["value"], -20);
    assert_eq!(found.object("PodDisruptionBudget", "own")["spec"]["minAvailable"], "50%");
}

#[test]
fn an_hpa_is_under_the_load_that_it_had() {
    let hpa = |version, spec, status| {
        let target =
            json!({"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 9});
        let hpa = object(
            version,
            "HorizontalPodAutoscaler",
            "shop/h",
            json!({"spec": with(target, spec), "status": status}),
        );
        imported(&nodes_and([
            pod("p1", Some("n1"), json!({})),
            pod("p2", Some("n2"), json!({})),
            hpa,
        ]))
    };
    hpa(
        "autoscaling/v1",
        json!({"targetCPUUtilizationPercentage": 50}),
        json!({"currentCPUUtilizationPercentage": 90}),
    )
    .says("deployment \"shop/web\" has a total load of 1800m CPU");
    let queue = |level: &str, each| json!([{"type": "External", "external": {level: {"averageValue": each}}}]);
    hpa(
        "autoscaling/v2",
        json!({"metrics": queue("target", "10")}),
        json!({"currentMetrics": queue("current", "35")}),
    )
    .says("the external metric \"metric_1\" is 70");
}

#[test]
fn manifests_past_what_a_step_reads_are_split_with_the_waiting_pods_last() {
    let bare = |number| {
        let own =
            json!({"metadata": {"ownerReferences": null}, "spec": {"containers": [{"name": "c"}]}});
        pod(&format!("p{number}"), Some("big"), own)
    };
    let big = node("big", json!({"status": {"allocatable": {"pods": "2000"}}}));
    let found = imported(&Vec::from_iter(
        [big, pod("a", None, asking("9"))].into_iter().chain((0..1100).map(bare)),
    ));
    found.says("\"workloads-1.yaml\" And the objects in \"workloads-2.yaml\" When");
    assert_eq!(found.objects.last().unwrap()["metadata"]["name"], "web");
}

#[test]
fn a_pending_pod_may_take_the_room_that_the_import_itself_has_made() {
    let of_db = owned_by("apps/v1", "ReplicaSet", "db");
    let ending =
        pod("old", Some("n1"), with(of_db, json!({"metadata": {"deletionTimestamp": NOW}})));
    let taints = json!([{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]);
    let (usual, going) = (node("n1", json!({})), node("n1", json!({"spec": {"taints": taints}})));
    let waiting = pod("p", None, json!({}));
    assert_eq!(imported(&[usual.clone(), waiting.clone()]).starts("Deployment", "web"), "pending");
    for objects in [vec![usual, ending, waiting.clone()], vec![going, waiting]] {
        assert!(
            imported(&objects)
                .says("may find a node at once")
                .starts("Deployment", "web")
                .is_null()
        );
    }
}

#[test]
fn an_overhead_comes_on_top_of_a_pods_greatest_need() {
    let first = json!([{"name": "i", "resources": {"requests": {"cpu": "3"}}}]);
    for (mut spec, cpu) in [
        (json!({}), "1500m"),
        (json!({"initContainers": first}), "3500m"),
        (json!({"resources": {"requests": {"cpu": "2"}}}), "2500m"),
    ] {
        spec["overhead"] = json!({"cpu": "500m"});
        let found = imported(&[node("n1", json!({})), pod("p", None, json!({"spec": spec}))]);
        let spec = found.object("Deployment", "web")["spec"]["template"]["spec"].clone();
        let wanted = crate::k8s::requests::requests(&serde_json::from_value(spec).unwrap());
        assert_eq!(wanted.get("cpu").to_string(), cpu);
    }
}

#[test]
fn a_budget_for_one_pod_of_a_stateful_set_still_covers_that_pod_alone() {
    let key = "statefulset.kubernetes.io/pod-name";
    let member = |name: &str| {
        let labels = json!({"metadata": {"labels": {key: name}}});
        pod(name, Some("n1"), with(owned_by("apps/v1", "StatefulSet", "db"), labels))
    };
    let spec = json!({"selector": {"matchLabels": {key: "db-0"}}, "maxUnavailable": 0});
    let budget = object("policy/v1", "PodDisruptionBudget", "shop/first", json!({"spec": spec}));
    let found =
        imported(&[node("n1", json!({})), member("db-0"), member("db-1"), member("db-2"), budget]);
    let selected = &found.object("PodDisruptionBudget", "first")["spec"]["selector"]["matchLabels"];
    let (key, value) = selected.as_object().unwrap().iter().next().unwrap();
    let covered = found
        .objects
        .iter()
        .filter(|it| it["spec"]["template"]["metadata"]["labels"][key] == *value);
    assert_eq!(Vec::from_iter(covered.map(|it| &it["spec"]["replicas"])), [1]);
}

#[test]
fn a_workload_of_another_namespace_stays_if_a_pod_must_be_near_it() {
    let term = json!({"topologyKey": "zone", "namespaces": ["infra"], "labelSelector": {"matchLabels": {"app": "cache"}}});
    let near = pod(
        "p",
        None,
        json!({"spec": {"affinity": {"podAffinity": {pod_spec::REQUIRED: [term]}}}}),
    );
    let other = |name: &str| {
        let metadata = json!({"metadata": {"namespace": "infra", "labels": {"app": name}}});
        pod(name, Some("n1"), with(owned_by("apps/v1", "ReplicaSet", name), metadata))
    };
    let options = Options { namespaces: vec!["shop".to_owned()], ..Options::default() };
    let found =
        imported_with(&[node("n1", json!({})), near, other("cache"), other("queue")], &options);
    assert_eq!(found.lacks("queue").starts("ReplicaSet", "cache"), "a/1");
}
