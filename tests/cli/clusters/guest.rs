//! A run does no harm to what the cluster has of its own, and heeds its rules.

use std::time::Duration;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

use super::control_plane::{ControlPlane, NODES, OUR_NAMESPACE, until};

const GROUP: &str = "Given node groups:\n| name | size | min | max |\n| a | 1 | 1 | 3 |";
const SYSTEM_APPS: &str = "/apis/apps/v1/namespaces/kube-system";

fn workload(name: &str, tolerations: Value) -> Value {
    let labels = json!({"app": name});
    let container = json!({"name": "a", "image": "a", "resources": {"requests": {"cpu": "100m"}}});
    let spec = json!({"containers": [container], "tolerations": tolerations});
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    json!({"metadata": {"name": name}, "spec": {"selector": {"matchLabels": labels}, "template": template}})
}

/// Waits until `count` pods of the app are bound and `phase` holds for them all, if it is given.
fn bound_pods(cluster: &ControlPlane, app: &str, count: usize, phase: Option<&str>) -> Vec<Value> {
    until(&format!("the pods of {app}"), || {
        let mut pods = cluster.list(&format!("/api/v1/pods?labelSelector=app={app}"));
        pods.retain(|pod| pod["spec"]["nodeName"].is_string());
        pods.retain(|pod| phase.is_none_or(|phase| pod["status"]["phase"] == phase));
        (pods.len() == count).then_some(pods)
    })
}

#[test]
fn the_clusters_own_pods_keep_off_the_simulated_nodes_and_never_run_there() {
    let cluster = ControlPlane::start("real");
    let (deployments, anywhere) =
        (format!("{SYSTEM_APPS}/deployments"), json!([{"operator": "Exists"}]));
    cluster.create(&format!("{SYSTEM_APPS}/daemonsets"), workload("agent", anywhere.clone()));
    let mut up = cluster.up(&format!(
        "{GROUP}\nAnd the nodes of \"a\" are patched with:\n\"\"\"\nspec: {{taints: null}}\n\"\"\"\n\
         And a deployment \"web\" with 1 replica requesting 1 CPU and 1Gi"
    ), &[]);

    let masters = json!([{"key": "node-role.kubernetes.io/master", "operator": "Exists"}]);
    let mut dns = workload("dns", masters);
    dns["spec"]["replicas"] = json!(3);
    cluster.create(&deployments, dns);
    let nodes: Vec<_> = bound_pods(&cluster, "dns", 3, None)
        .iter()
        .map(|pod| pod["spec"]["nodeName"].clone())
        .collect();
    assert_eq!(nodes, ["real"; 3]);

    // The kubelets have seen the DaemonSet's pods by the time that they start a later one.
    bound_pods(&cluster, "agent", 3, None);
    cluster.patch(
        "/apis/apps/v1/namespaces/default/deployments/web",
        json!({"spec": {"replicas": 2}}),
    );
    bound_pods(&cluster, "web", 2, Some("Running"));
    for pod in bound_pods(&cluster, "agent", 3, None) {
        assert_eq!(pod["status"]["phase"], "Pending", "{pod}");
    }

    // No taint stops this one, so the run must end and give it back.
    let mut stubborn = workload("stubborn", anywhere);
    stubborn["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] =
        json!(1);
    cluster.create(&deployments, stubborn);
    until("the end of the run", || cluster.get(OUR_NAMESPACE).is_none().then_some(()));
    assert_eq!(up.end(None), Some(3));
    for pod in cluster.list("/api/v1/pods") {
        assert!(pod["spec"]["nodeName"].as_str().is_none_or(|node| node == "real"), "{pod}");
    }
}

#[test]
fn the_clean_up_leaves_a_third_partys_finalizer_to_its_controller() {
    let cluster = ControlPlane::start("real");
    let mut up = cluster.up(
        &format!(
            r#"{GROUP}
        And these objects:
        """
        {{apiVersion: v1, kind: Service, metadata: {{name: shop}}, spec: {{ports: [{{port: 80}}]}}}}
        ---
        {{apiVersion: v1, kind: ConfigMap, metadata: {{name: held, finalizers: [vendor.io/a]}}}}
        """"#
        ),
        &[],
    );
    let (service, theirs) =
        ("/api/v1/namespaces/default/services/shop", json!(["service.k8s.aws/resources"]));
    cluster.patch(service, json!({"metadata": {"finalizers": theirs}}));

    kill(Pid::from_raw(up.pid()), Signal::SIGINT).unwrap();
    // The sweep gives up on the finalizer that the scenario wrote, so its patience is over by then.
    let held = "/api/v1/namespaces/default/configmaps/held";
    until("the ConfigMap to go", || cluster.get(held).is_none().then_some(()));
    std::thread::sleep(Duration::from_secs(1));
    let metadata =
        cluster.get(service).expect("the Service has lost its finalizer")["metadata"].take();
    assert_eq!(
        (&metadata["finalizers"], metadata["deletionTimestamp"].is_string()),
        (&theirs, true)
    );

    cluster.patch(service, json!({"metadata": {"finalizers": null}}));
    up.end(None);
    assert_eq!((cluster.get(OUR_NAMESPACE), cluster.list(NODES).len()), (None, 1));
}

#[test]
fn a_reset_keeps_a_third_partys_finalizer_on_a_deployment() {
    let cluster = ControlPlane::start("real");
    let feature = r#"Feature: f
        Scenario: first
        Given a deployment "web" with 0 replicas requesting 1 CPU and 1Gi
        Then Deployment "web" matches within 1 hour:
        """
        metadata: {finalizers: [backup.io/snapshot]}
        """
        Scenario: second
        Then Node "control-plane" exists"#;
    let web = "/apis/apps/v1/namespaces/default/deployments/web";
    std::thread::scope(|scope| {
        let run = scope.spawn(|| cluster.run(feature, &[]));
        until("the Deployment", || cluster.get(web));
        cluster.patch(web, json!({"metadata": {"finalizers": ["backup.io/snapshot"]}}));
        until("the reset to let go of it", || {
            let metadata = cluster.get(web).expect("it has lost its finalizer")["metadata"].take();
            let is_left = metadata["finalizers"] == json!(["backup.io/snapshot"]);
            (is_left && metadata["deletionTimestamp"].is_string()).then_some(())
        });
        cluster.patch(web, json!({"metadata": {"finalizers": null}}));
        run.join().unwrap().expect(0, &["2 passed"]);
    });
}

#[test]
fn a_real_node_is_never_taken_for_the_simulated_one_of_its_name() {
    let real = ["ip-10-0-0-1.ec2.internal", "ip-10-0-0-2.ec2.internal"];
    let cluster = ControlPlane::start(real[0]);
    cluster.add_node(real[1]);
    let feature = r#"Feature: f
        Scenario: Instances that never joined go
        Given AWS auto scaling groups:
        | name | size | min | max |
        | a    | 0    | 0   | 3   |
        And new nodes of "a" never join
        When the bounds of "a" are changed to 2 and 3
        Then node group "a" has 2 instances in state InService within 10 minutes
        When an instance of "a" vanishes, leaving its node behind
        And an instance of "a" vanishes
        Then node group "a" has 0 ready nodes

        Scenario: An instance joins
        Given AWS auto scaling groups:
        | name | size | min | max |
        | a    | 1    | 0   | 3   |
        Then node group "a" has 1 ready node
        And Node "ip-10-0-0-3.ec2.internal" matches:
        """
        spec: {taints: null}
        """"#;
    let run = cluster.run(feature, &["--time-scale", "60"]);
    let nodes = cluster.list(NODES).into_iter().map(|mut node| {
        (node["metadata"]["name"].take(), node["status"]["conditions"][0]["status"].take())
    });
    assert_eq!(nodes.collect::<Vec<_>>(), real.map(|name| (json!(name), json!("True"))));
    run.expect(0, &["2 passed"]);
}

#[test]
fn a_real_node_that_has_taken_a_machines_name_outlives_the_machine() {
    let cluster = ControlPlane::start("real");
    let _up = cluster.up(GROUP, &["--time-scale", "60"]);
    let machines = "/apis/machine.openshift.io/v1beta1/namespaces/openshift-machine-api/machines";
    let name = cluster.list(machines)[0]["metadata"]["name"].as_str().unwrap().to_owned();
    let (node, machine) = (format!("{NODES}/{name}"), format!("{machines}/{name}"));
    cluster.delete(&node);
    cluster.add_node(&name);
    cluster.delete(&machine);
    until("the Machine to go", || cluster.get(&machine).is_none().then_some(()));
    assert!(cluster.get(&node).is_some());
}

#[test]
fn a_kubelet_gives_its_metrics_only_to_those_who_may_get_them() {
    let cluster = ControlPlane::start("real");
    let _up = cluster.up(GROUP, &[]);
    let status =
        cluster.list(&format!("{NODES}?labelSelector=plimsoll.dev/part-of"))[0]["status"].take();
    let port = &status["daemonEndpoints"]["kubeletEndpoint"]["Port"];
    let answers = |token: &str| {
        ["resource", "cadvisor"].map(|page| {
            cluster.status_of(&format!("https://127.0.0.1:{port}/metrics/{page}"), token)
        })
    };
    let issued =
        cluster.create(&format!("{OUR_NAMESPACE}/serviceaccounts/default/token"), json!({}));
    let token = issued["status"]["token"].as_str().unwrap();
    assert_eq!((answers("nobody's"), answers(token)), ([401; 2], [403; 2]));

    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    let rule = json!({"apiGroups": [""], "resources": ["nodes/metrics"], "verbs": ["get"]});
    cluster.create(
        &format!("{rbac}/clusterroles"),
        json!({"metadata": {"name": "r"}, "rules": [rule]}),
    );
    let binding = json!({
        "metadata": {"name": "r"},
        "roleRef": {"kind": "ClusterRole", "name": "r"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "openshift-machine-api", "name": "default"}],
    });
    cluster.create(&format!("{rbac}/clusterrolebindings"), binding);
    until("the role to count", || (answers(token) == [200; 2]).then_some(()));
}
