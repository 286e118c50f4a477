//! Manifests and command lines from real clusters. The missing `--bin-dir` of `run_dry` would
//! exit 3 if a cluster were started.

use crate::support::{Folder, Run, repository};

const GROUP: &str = "Given node groups:\n| name | size | min | max |\n| a | 1 | 1 | 2 |\n";
const OUTCOME: &str = "Then Node \"control-plane\" exists\n";
const SIZELESS: &str = "{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, \
     metadata: {name: big}, spec: {replicas: 1, template: {spec: {providerSpec: \
     {value: {instanceType: x9.huge}}}}}}";

fn with_yaml(step: &str, yaml: &str) -> String {
    format!("{step}:\n\"\"\"\n{yaml}\n\"\"\"\n")
}

fn with_settings(rows: &str) -> String {
    format!("{GROUP}And the autoscaler is running with:\n{rows}\n")
}

/// A feature with one scenario for each of these set-ups.
fn feature(set_ups: &[String]) -> Folder {
    let scenarios = set_ups.iter().zip(1..).map(|(it, n)| format!("Scenario: s{n}\n{it}{OUTCOME}"));
    Folder::with("features/t.feature", &format!("Feature: f\n{}", scenarios.collect::<String>()))
}

fn run_dry(folder: &Folder, options: &[&str]) -> Run {
    folder.run(&[&["run", "--bin-dir", "nowhere"], options].concat())
}

#[track_caller]
fn expect_refusal(set_up: String, fragments: &[&str]) {
    let folder = feature(&[set_up]);
    folder.run(&["lint"]).expect(2, fragments);
    run_dry(&folder, &[]).expect(2, fragments);
}

#[test]
fn real_manifests_and_settings_have_their_real_effect() {
    let paths = ["real-files", "default-arch"]
        .map(|name| repository(&format!("tests/features/{name}.feature")));
    let run = Folder::new().run_alone(&["run", &paths[0], &paths[1]]);
    run.expect(0, &["0 skipped, 0 unsupported", "the setting stderrthreshold is ignored"]);
}

#[test]
fn a_program_gets_the_default_architecture_in_its_environment() {
    let folder = Folder::new();
    folder.write_subject("case \"$*\" in *default-arch*) exit 1 ;; esac\nautoscaler", "");
    let path = repository("tests/features/default-arch.feature:17");
    folder.run_alone(&["run", &path, "--subject", "subject.yaml"]).expect(0, &["1 passed"]);
}

#[test]
fn a_machine_set_of_unknown_size_is_refused_before_a_cluster_starts() {
    expect_refusal(
        with_yaml("Given this object", SIZELESS),
        &["t.feature:3: MachineSet \"big\"", "x9.huge", "cluster-autoscaler.kubernetes.io/memory"],
    );
    let of_table = SIZELESS.replace("big", "a").replace("instanceType: x9.huge", "");
    feature(&[GROUP.to_owned() + &with_yaml("And this object", &of_table)])
        .run(&["lint"])
        .expect(0, &[]);
}

#[test]
fn an_empty_one_is_refused_when_it_comes_to_need_a_node() {
    let empty = with_yaml("Given this object", &SIZELESS.replace("replicas: 1", "replicas: 0"));
    let grown = with_yaml("When MachineSet \"big\" is patched with", "spec: {replicas: 1}");
    feature(&[empty + &grown])
        .run(&["run"])
        .expect(2, &["MachineSet \"big\": the size of its nodes"]);
}

#[test]
fn a_real_field_that_is_not_simulated_skips_the_scenario() {
    let moved = "spec: {authoritativeAPI: ClusterAPI}";
    let paused = "metadata: {annotations: {baremetalhost.metal3.io/paused: ''}}";
    let migrated = SIZELESS.replace("replicas: 1", "replicas: 0, authoritativeAPI: ClusterAPI");
    let folder = feature(&[
        GROUP.to_owned() + &with_yaml("And the machines of \"a\" are patched with", moved),
        "Given 1 spare bare-metal host with an IPMI BMC\n".to_owned()
            + &with_yaml("And host \"spare-0\" is patched with", paused),
        with_yaml("Given this object", &migrated),
        GROUP.to_owned()
            + &with_yaml("Then MachineSet \"a\" matches", "status: {fullyLabeledReplicas: 1}"),
    ]);
    let fields = ["metal3.io/paused", "ClusterAPI", "status.fullyLabeledReplicas"];
    run_dry(&folder, &[]).expect(4, &fields).expect(4, &["4 skipped"]);
}

#[test]
fn a_misspelt_field_or_flag_is_still_an_error() {
    let host = "{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: h}, \
                spec: {rootDeviceHints: {deviceNam: /dev/sda}}}";
    expect_refusal(with_yaml("Given this object", host), &["the nearest is `deviceName`"]);
    expect_refusal(with_settings("| stderrthreshhold | info |"), &["'--stderrthreshold'"]);
}

#[test]
fn a_removed_api_version_is_named_with_the_one_to_write() {
    let hpa =
        "{apiVersion: autoscaling/v2beta2, kind: HorizontalPodAutoscaler, metadata: {name: h}}";
    expect_refusal(
        with_yaml("Given this object", hpa),
        &["t.feature:5: autoscaling/v2beta2", "removed in Kubernetes 1.26; write autoscaling/v2"],
    );
}

#[test]
fn a_real_setting_that_would_be_dropped_keeps_the_scenario_from_running() {
    let requests =
        "{apiVersion: autoscaling.x-k8s.io/v1, kind: ProvisioningRequest, metadata: {name: r}}";
    let folder = feature(&[
        with_settings("| max-empty-bulk-delete | 2 |"),
        with_settings("| expander | price |"),
        with_settings("| enable-provisioning-requests | true |")
            + &with_yaml("And this object", requests),
        with_settings("| nodes | 1:5:a |"),
    ]);
    let run = run_dry(&folder, &[]);
    run.expect(4, &["max-empty-bulk-delete=2", "expander=price", "enable-provisioning-requests"]);
    run.expect(4, &["--provider aws", "1 skipped, 3 unsupported"]);
}

#[test]
fn a_pasted_pod_with_such_a_flag_is_not_the_subjects_failure() {
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: ca}, spec: {containers: [{name: \
               cluster-autoscaler, image: any, args: [--address=:8085, --async-node-groups]}]}}";
    let folder = feature(&[GROUP.to_owned() + &with_yaml("And this object", pod)]);
    folder.run(&["run"]).expect(2, &["its pod's flags", "--async-node-groups"]);
}

#[test]
fn a_subject_needs_only_the_settings_that_a_cluster_autoscaler_asks_for() {
    let spec = |yaml| GROUP.to_owned() + &with_yaml("And a ClusterAutoscaler with", yaml);
    let patch = "spec: {scaleDown: {delayAfterAdd: 1m}}";
    let folder = feature(&[
        spec("scaleDown: {enabled: false}"),
        spec("{}") + &with_yaml("And ClusterAutoscaler \"default\" is patched with", patch),
        spec("scaleDown: {enabled: true}"),
    ]);
    let lacking = "scale-down-enabled: null, scale-down-delay-after-add: null, \
                   max-bulk-soft-taint-count: null";
    folder.write_subject("autoscaler", &format!("  settings: {{{lacking}}}"));
    folder.run_alone(&["run", "--subject", "subject.yaml"]).expect(
        0,
        &["no setting scale-down-enabled", "no setting scale-down-delay-after-add", "1 passed"],
    );
}

#[test]
fn the_autoscaler_takes_upstreams_command_lines_and_refuses_what_it_would_drop() {
    let run = |flags: &str| {
        let args = ["autoscaler", "--kubeconfig", "absent"].into_iter().chain(flags.split(' '));
        Folder::new().run(&args.collect::<Vec<_>>())
    };
    let chart = "--cloud-provider=aws --namespace=kube-system --logtostderr=true \
                 --stderrthreshold=info --v=4 --node-group-auto-discovery=asg:tag=a,b";
    let example = "-v=4 --stderrthreshold=info --cloud-provider=aws --expander=least-waste \
                   --skip-nodes-with-local-storage=False --nodes=1:10:workers --address=:8085";
    let operator = "--logtostderr --record-duplicated-events --cloud-provider=openshift \
                    --leader-elect-lease-duration=137s --max-bulk-soft-taint-count=0 \
                    --kube-api-content-type=application/json --enable-provisioning-requests=true \
                    --node-group-auto-discovery=clusterapi:namespace=openshift-cluster-api";
    for flags in [chart, example, operator] {
        // The flags are read before the kubeconfig is.
        run(flags).expect(2, &["absent: "]);
    }
    run("--scale-up-from-zero=false").expect(2, &["--scale-up-from-zero", "upstream's default"]);
}
