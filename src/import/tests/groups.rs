use super::*;

fn machine_set(name: &str, replicas: u32, annotations: Value) -> Value {
    let machine = json!({"providerSpec": {"value": {"instanceType": "m5.2xlarge"}}});
    let rest = json!({"metadata": {"annotations": annotations}, "spec": {"replicas": replicas, "template": {"spec": machine}}});
    object(
        "machine.openshift.io/v1beta1",
        "MachineSet",
        &format!("openshift-machine-api/{name}"),
        rest,
    )
}

fn machine(name: &str, set: &str, status: Value) -> Value {
    let rest = with(
        owned_by("machine.openshift.io/v1beta1", "MachineSet", set),
        json!({"status": status}),
    );
    let rest = with(rest, json!({"metadata": {"creationTimestamp": NOW}}));
    object(
        "machine.openshift.io/v1beta1",
        "Machine",
        &format!("openshift-machine-api/{name}"),
        rest,
    )
}

fn bounds(min: &str, max: &str) -> Value {
    json!({
        "machine.openshift.io/cluster-api-autoscaler-node-group-min-size": min,
        "machine.openshift.io/cluster-api-autoscaler-node-group-max-size": max,
    })
}

fn unready(name: &str, made: &str, status: &str) -> Value {
    let conditions = json!([{"type": "Ready", "status": status, "lastHeartbeatTime": NOW}]);
    node(
        name,
        json!({"metadata": {"creationTimestamp": made}, "status": {"conditions": conditions}}),
    )
}

#[test]
fn machine_sets_keep_their_bounds_and_only_what_an_autoscaler_could_grow_can_grow() {
    let sized = with(
        bounds("0", "3"),
        json!({"machine.openshift.io/vCPU": "8", "machine.openshift.io/memoryMb": "32768"}),
    );
    imported(&[
        node("n1", json!({})),
        node("n2", json!({})),
        machine_set("scaled", 1, bounds("1", "5")),
        machine("m1", "scaled", json!({"nodeRef": {"name": "n1"}})),
        machine_set("fixed", 1, json!({})),
        machine("m2", "fixed", json!({"nodeRef": {"name": "n2"}})),
        machine_set("empty", 0, sized),
        machine_set("unknown", 0, bounds("0", "3")),
    ])
    .says("| scaled | 1 | 1 | 5 | 4 | 16Gi | cpu=500m |")
    .says("| fixed | 1 | 1 | 1 |")
    .says("| empty | 0 | 0 | 3 | 8 | 32Gi |")
    .says("cannot grow them from zero: unknown.")
    .lacks("| unknown");
}

#[test]
fn a_group_whose_last_machine_failed_goes_on_failing_and_owes_no_pod_a_node() {
    imported(&[
        node("n1", json!({})),
        node("n2", json!({})),
        machine_set("broken", 2, bounds("1", "5")),
        machine("m1", "broken", json!({"nodeRef": {"name": "n1"}})),
        machine("m2", "broken", json!({"phase": "Failed"})),
        machine_set("sound", 1, bounds("1", "5")),
        machine("m3", "sound", json!({"nodeRef": {"name": "n2"}})),
    ])
    .says("new nodes of \"broken\" fail to launch")
    .says("every pod that fits a group other than \"broken\" gets a node within 30 minutes")
    .lacks("And the sizes settle");
}

#[test]
fn settings_and_bounds_come_from_a_command_line() {
    let flags = [
        "--cloud-provider=aws",
        "--nodes=2:7:eks-a-52c1",
        "--scale-down-unneeded-time",
        "2m",
        "--max-nodes-total=20",
        "--balance-similar-node-groups",
        "--expander=priority",
        "--max-empty-bulk-delete=3",
    ];
    let priorities = json!({"data": {"priorities": "10: ['.*']\n50: ['^eks-a-']\n90: [spot]"}});
    let map =
        object("v1", "ConfigMap", "kube-system/cluster-autoscaler-priority-expander", priorities);
    let found = imported(&[node("n1", json!({})), autoscaler(&flags), map]);
    found
        .says("| a | 1 | 2 | 7 |")
        .says("| scale-down-unneeded-time | 2m | | max-nodes-total | 21 | | balance-similar-node-groups | true |")
        .says("| balancing-ignore-label | eks.amazonaws.com/nodegroup |")
        .says("not in the dump: max-empty-bulk-delete.")
        .lacks("cloud-provider");
    let written =
        &found.object("ConfigMap", "cluster-autoscaler-priority-expander")["data"]["priorities"];
    assert_eq!(written, "10: [\"(^|/)a$\"]\n50: [\"(^|/)a$\"]\n");
}

#[test]
fn bounds_come_from_the_autoscalers_status_in_either_form() {
    for status in [
        "nodeGroups:\n- name: eks-a-52c1\n  health: {minSize: 3, maxSize: 9}",
        "NodeGroups:\n  Name:  eks-a-52c1\n  Health:  Healthy (ready=1 cloudProviderTarget=1 (minSize=3, maxSize=9))",
    ] {
        let map = object(
            "v1",
            "ConfigMap",
            "kube-system/cluster-autoscaler-status",
            json!({"data": {"status": status}}),
        );
        imported(&[node("n1", json!({})), map]).says("| a | 1 | 3 | 9 |");
    }
}

#[test]
fn what_one_node_has_alone_stays_with_that_node() {
    let own = json!({
        "metadata": {"labels": {"disk": "ssd"}, "annotations": {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}},
        "spec": {"unschedulable": true, "taints": [{"key": "db", "effect": "NoSchedule"}]},
        "status": {"allocatable": {"memory": "8Gi"}},
    });
    let choosy = pod("p", Some("n3"), json!({"spec": {"nodeSelector": {"disk": "ssd"}}}));
    imported(&[node("n1", json!({})), node("n2", json!({})), node("n3", own), choosy])
        .says("| a/3 | cordoned | disk=ssd | cluster-autoscaler.kubernetes.io/scale-down-disabled=true | db:NoSchedule | memory=16Gi | memory=8Gi |")
        .lacks("And no node is left tainted");
}

#[test]
fn unready_nodes_get_their_age_before_any_pod_could_land_on_them() {
    let waiting = pod("p", None, json!({}));
    imported(&[unready("n1", "2026-03-01T11:57:00Z", "False"), waiting.clone()])
        .says("the nodes of \"a\" become unready And 3 minutes pass And the objects in");
    imported(&[node("n1", json!({})), unready("n2", "2026-01-01T00:00:00Z", "Unknown"), waiting])
        .says("| a/2 | dead | And 16 minutes pass");
}

#[test]
fn a_cluster_in_which_an_autoscaler_may_stop_is_not_asked_to_grow() {
    let nodes = ["n1", "n2", "n3", "n4"].map(|name| unready(name, NOW, "False"));
    imported(&nodes).lacks("Then every pod").says("so many nodes are unready");
    imported(&nodes[1..]).says("Then every pod");
}

#[test]
fn a_node_pool_keeps_the_type_and_the_zone_of_each_node_and_its_own_rules() {
    let of_pool = |name, kind, zone, cpu| {
        let labels = json!({"karpenter.sh/nodepool": "p", "node.kubernetes.io/instance-type": kind, "topology.kubernetes.io/zone": zone});
        let size = json!({"cpu": cpu});
        node(
            name,
            json!({"metadata": {"labels": labels}, "status": {"capacity": size, "allocatable": size}}),
        )
    };
    let spec = json!({"limits": {"cpu": 12}, "disruption": {"consolidateAfter": "30s"}, "template": {"metadata": {"labels": {"team": "x"}}}});
    let pool = object("karpenter.sh/v1", "NodePool", "p", json!({"spec": spec}));
    imported(&[
        of_pool("n1", "small", "z1", "2"),
        of_pool("n2", "large", "z2", "8"),
        pool,
        pod("p", None, json!({})),
    ])
    .says("| large | 8 | 16Gi | z1 |")
    .says("| p | 2 | 0 | 100 | large, small | small in z1, large in z2 | team=x |")
    .says("consolidateAfter: 30s limits: cpu: \"12\"")
    .says("@requires:pool-limits");
}

#[test]
fn a_management_clusters_groups_of_other_clusters_are_left_out() {
    let group = |name: &str, cluster| {
        let spec = json!({"clusterName": cluster, "replicas": 1});
        object(
            "cluster.x-k8s.io/v1beta1",
            "MachineDeployment",
            &format!("capi/{name}"),
            json!({"spec": spec}),
        )
    };
    let of_own = json!({"metadata": {"labels": {"cluster.x-k8s.io/deployment-name": "own"}}, "status": {"nodeRef": {"name": "n1"}}});
    let machine = object("cluster.x-k8s.io/v1beta1", "Machine", "capi/m", of_own);
    imported(&[node("n1", json!({})), group("own", "here"), group("other", "there"), machine])
        .says("Cluster API node groups:")
        .says("| own | 1 |")
        .lacks("| other");
}

#[test]
fn a_pending_pod_that_a_real_pool_could_serve_gets_a_pool_that_can() {
    let rule = |key: &str, values: &[&str]| json!({"key": key, "operator": "In", "values": values});
    let pool = |rules: Value| {
        let spec = json!({"template": {"spec": {"requirements": rules}}});
        object("karpenter.sh/v1", "NodePool", "p", json!({"spec": spec}))
    };
    let labels =
        json!({"karpenter.sh/nodepool": "p", "team": "a", "node.kubernetes.io/instance-type": "m"});
    let own = node("n1", json!({"metadata": {"labels": labels}}));
    let selecting = |labels: Value| json!({"nodeSelector": labels});
    let asking =
        |cpu| json!({"containers": [{"name": "c", "resources": {"requests": {"cpu": cpu}}}]});
    for (rules, spec, row) in [
        (
            json!([rule("team", &["a", "b"])]),
            selecting(json!({"team": "b"})),
            Some("| m | us-east-1a | team=b |"),
        ),
        (json!([rule("team", &["a", "b"])]), selecting(json!({"team": "c"})), None),
        (json!([]), selecting(json!({"team": "b"})), None),
        (
            json!([]),
            selecting(json!({"karpenter.sh/capacity-type": "spot"})),
            Some("example.com/capacity-type=spot"),
        ),
        (json!([]), selecting(json!({"kubernetes.io/arch": "arm64"})), Some("| arm64 |")),
        (
            json!([]),
            selecting(json!({"topology.kubernetes.io/zone": "z", "karpenter.sh/nodepool": "p"})),
            Some("| m | z | example.com/nodepool=p |"),
        ),
        (json!([]), asking("15"), Some("| guessed-2 | 32 | 128Gi |")),
        (json!([]), asking("500"), None),
        (json!([rule("node.kubernetes.io/instance-type", &["m"])]), asking("15"), None),
    ] {
        let found = imported(&[own.clone(), pool(rules), pod("p", None, json!({"spec": spec}))]);
        match row {
            Some(row) => {
                found.says(row).says("| p-2 | 0 | 0 | 100 |").lacks("No group's next node")
            }
            None => found.lacks("p-2").says("no check asks for a node for them: shop/web."),
        };
    }
}

#[test]
fn of_two_providers_the_one_that_can_grow_stays_and_a_note_names_the_others_groups() {
    let of_pool = node("n2", json!({"metadata": {"labels": {"karpenter.sh/nodepool": "p"}}}));
    let of_set = machine("m1", "fixed", json!({"nodeRef": {"name": "n1"}}));
    imported(&[node("n1", json!({})), of_pool, machine_set("fixed", 1, json!({})), of_set])
        .says("| p | 1 | 0 | 100 |")
        .says("their nodes stand alone: fixed.");
}

#[test]
fn a_group_that_is_named_like_its_cluster_gets_its_own_bounds_from_its_own_autoscaler() {
    let own = autoscaler(&[
        "--nodes=1:9:eksctl-a-nodegroup-a-NodeGroup-XXXX",
        "--nodes=1:1:eksctl-a-nodegroup-b-NodeGroup-X",
    ]);
    let of_guest =
        with(autoscaler(&["--max-nodes-total=1"]), json!({"metadata": {"namespace": "guest"}}));
    imported(&[node("n1", json!({})), own, of_guest])
        .says("| a | 1 | 1 | 9 |")
        .says("check the bounds of: a.")
        .says("those of the first in: kube-system.")
        .lacks("max-nodes-total");
}

#[test]
fn a_taint_for_a_condition_or_a_start_tells_of_one_node_and_any_other_of_its_group() {
    let tainted = |key: &str| {
        let taint = json!({"key": key, "effect": "NoSchedule"});
        let tolerant = pod("p", Some("n1"), json!({"spec": {"tolerations": [taint]}}));
        imported(&[
            node("n1", json!({"spec": {"taints": [taint]}})),
            tolerant,
            autoscaler(&["--startup-taint=cni"]),
        ])
    };
    tainted("node.kubernetes.io/disk-pressure")
        .says("| a/1 | status-taint.cluster-autoscaler.kubernetes.io/disk-pressure:NoSchedule |");
    tainted("cni").says("| a/1 | cni:NoSchedule |").says("gets a node within 25 minutes");
    let spot = tainted("node.kubernetes.io/lifecycle");
    spot.says(
        "| cpu=500m | eks.amazonaws.com/nodegroup=a | node.kubernetes.io/lifecycle:NoSchedule |",
    );
    let spec = &spot.object("Deployment", "web")["spec"]["template"]["spec"];
    assert_eq!(spec["tolerations"][0]["key"], "node.kubernetes.io/lifecycle");
}

#[test]
fn sizes_need_not_settle_where_a_pod_suits_only_some_nodes_of_a_group() {
    let nodes =
        [node("n1", json!({"metadata": {"labels": {"disk": "ssd"}}})), node("n2", json!({}))];
    let choosy = |node| [pod("p", node, json!({"spec": {"nodeSelector": {"disk": "ssd"}}}))];
    imported(&[&nodes[..], &choosy(None)].concat()).lacks("And the sizes settle");
    imported(&[&nodes[..], &choosy(Some("n1"))].concat()).says("And the sizes settle");
}
