//! A sound program that does not fit the cluster, or a bundled subject's sign, is not blamed.

use super::control_plane::ControlPlane;
use crate::support::{Folder, PLIMSOLL, SUBJECT};

const FEATURE: &str = "Feature: f\nScenario: s\nGiven AWS auto scaling groups:\n\
    | name | size | min | max |\n| a | 0 | 0 | 1 |\n\
    And a deployment \"web\" with 1 replica requesting 1 CPU and 1Gi\n\
    And the autoscaler is running\nThen node group \"a\" has size 1\n";

/// Asks the API server for the path in its argument, again and again, and never gets ready.
const INSIST: &str = r#"
import json, os, ssl, sys, time, urllib.request as web
config = json.load(open(os.environ["KUBECONFIG"]))
url = config["clusters"][0]["cluster"]["server"] + sys.argv[1]
headers = {"Authorization": "Bearer " + config["users"][0]["user"]["token"]}
while True:
    try:
        web.urlopen(web.Request(url, headers=headers), context=ssl.create_default_context(cafile="ca.crt"))
    except web.HTTPError:
        pass
    time.sleep(0.1)
"#;

/// Serves as a Go program with TLS and authentication does.
const SERVE_TLS: &str = r#"
import socket, ssl, sys
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("tls.crt", "tls.key")
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    peer, status = listener.accept()[0], b"400 Bad Request"
    try:
        if peer.recv(1, socket.MSG_PEEK) == b"\x16":
            peer, status = tls.wrap_socket(peer, server_side=True), b"401 Unauthorized"
        peer.recv(4096)
        peer.sendall(b"HTTP/1.0 " + status + b"\r\n\r\n")
    except OSError:
        pass
    peer.close()
"#;

#[test]
#[ignore = "needs python3; ci/with-tools runs it"]
fn a_program_that_waits_for_an_api_that_is_not_served_gets_no_verdict() {
    let run = |path: &str| {
        let folder = Folder::with("features/t.feature", FEATURE);
        folder.write("insist.py", INSIST);
        folder.write_subject(&format!("exec python3 $HERE/insist.py {path}"), "  startTimeout: 8s");
        folder.run(&["run", "--subject", "subject.yaml"])
    };
    run("/apis/resource.k8s.io/v9/resourceclaims?limit=500").expect(
        3,
        &[
            "keeps asking for resourceclaims of resource.k8s.io/v9",
            "--kubernetes-version",
            "0 failed",
        ],
    );
    run("/apis/apps/v1/namespaces/default/deployments/absent").expect(1, &["hangs at its start"]);
}

#[test]
fn a_program_that_logs_its_wait_for_such_an_api_gets_no_verdict() {
    let folder = Folder::with("features/t.feature", FEATURE);
    let line = "E0102 15:04:05.000000 1 reflector.go:1] \"Failed to watch\" err=\"failed to list \
        *v1.DeviceClass: the server could not find the requested resource\"";
    folder.write_subject(
        &format!("echo '{line}'; echo '{line}'; exec sleep 99"),
        "  startTimeout: 3s",
    );
    folder
        .run(&["run", "--subject", "subject.yaml"])
        .expect(3, &["keeps asking for v1.DeviceClass, which Kubernetes 1.", "0 failed"]);
}

#[test]
fn an_aws_provider_that_gives_up_on_a_real_node_gets_no_verdict() {
    let cluster = ControlPlane::start("real");
    let complain = |what| {
        format!(
            "echo 'Failed to {what}: wrong id: expected format aws:///<zone>/<name>, got gce://p/z/n'"
        )
    };
    // Its first start is that of a newer build, which complains and goes on.
    let (harmless, fatal) =
        (complain("check cloud provider has instance"), complain("get node infos for groups"));
    let script = format!(
        "if mkdir $HERE/started; then {harmless}; else {fatal}; fi\nexec {PLIMSOLL} autoscaler \"$@\""
    );
    cluster.folder.write_subject(&script, "");
    let feature = format!("{FEATURE}{}", FEATURE.replace("Feature: f\nScenario: s", "Scenario: t"));
    cluster
        .run(&feature, &["--subject", "subject.yaml"])
        .expect(3, &["1 passed, 0 failed, 1 errored", "has the provider ID gce://p/z/n"]);
}

#[test]
#[ignore = "needs python3; ci/with-tools runs it"]
fn the_bundled_operator_may_serve_its_metrics_over_https_alone() {
    let feature = "Feature: f\nScenario: s\nGiven a ClusterAutoscaler with:\n\"\"\"\nlogVerbosity: 2\n\"\"\"\n\
        Then Deployment \"openshift-machine-api/cluster-autoscaler-default\" exists\n";
    let folder = Folder::with("features/t.feature", feature);
    folder.write("serve.py", SERVE_TLS);
    let script = format!(
        "python3 $(dirname \"$0\")/serve.py $METRICS_PORT &\nMETRICS_PORT=0 exec {PLIMSOLL} operator"
    );
    folder.write("run.sh", &script);
    let role = "extends: openshift-operator\noperator: {command: [sh, ./run.sh]}";
    folder.write("subject.yaml", &format!("{SUBJECT}\n{role}"));
    folder.run(&["run", "--subject", "subject.yaml"]).expect(0, &["1 passed"]);
}
