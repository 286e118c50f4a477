//! Subjects that are programs, on Cluster API.

use crate::scripted;

fn expect_of_script(env: &str, deed: &str, steps: &str, failure: Option<&str>) {
    scripted::expect(
        &format!("providers: {{cluster-api: {{env: {{{env}}}}}}}"),
        deed,
        steps,
        failure,
    );
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn the_invariants_hold_a_subject_to_account_on_each_kind_of_group() {
    for kind in ["MachineDeployment", "MachineSet", "MachinePool"] {
        let steps = format!(
            "Given Cluster API node groups:\n| name | size | min | max | kind |\n| a | 1 | 0 | 2 | {kind} |\n\
             And a deployment \"web\" with 1 replica requesting 1 CPU and 1Gi\n\
             And the autoscaler is running\nThen the autoscaler log contains \"done\"\n\
             And deployment \"web\" has 1 replica for the next 2 minutes\n"
        );
        let scale =
            |size| format!("kubectl -n default scale {kind}.cluster.x-k8s.io a --replicas={size}");
        let skip_drain = "kubectl -n default annotate machines.cluster.x-k8s.io --all \
                          machine.cluster.x-k8s.io/exclude-node-draining=";
        for (deed, failure) in [
            (scale(3), Some("node group \"a\" went from 1 to 3, and its bounds are 0 and 2")),
            (format!("{skip_drain}; {}", scale(0)), Some("without a drain")),
            // The Machine's controller drains for it.
            (scale(0), None),
        ] {
            expect_of_script("", &deed, &steps, failure);
        }
    }
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn a_subject_cannot_go_round_a_machine_deployments_bounds() {
    let steps = "Given node groups:\n| name | size | min | max |\n| a | 1 | 1 | 2 |\n\
                 And the autoscaler is running\nThen the autoscaler log contains \"done\"\n";
    let scale = |size| {
        format!("kubectl -n default scale machinesets.cluster.x-k8s.io --all --replicas={size}")
    };
    for (deed, failure) in [
        (scale(2), None),
        (scale(3), Some("went from 1 to 3")),
        ("kubectl -n default delete machinedeployment a".to_owned(), Some("went from 1 to 0")),
    ] {
        expect_of_script("", &deed, steps, failure);
    }
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn a_subject_that_reads_v1beta1_gets_groups_in_that_shape() {
    let steps = "Given node groups:\n| name | size | min | max |\n| a | 0 | 0 | 2 |\n\
                 And the autoscaler is running\n\
                 Then the autoscaler log contains \"in infrastructure.cluster.x-k8s.io/v1beta1\" within 1 minute\n";
    let read = "kubectl -n default get machinedeployments.v1beta1.cluster.x-k8s.io a \
                -o 'jsonpath=in {.spec.template.spec.infrastructureRef.apiVersion}'";
    expect_of_script("CAPI_VERSION: v1beta1", read, steps, None);
    expect_of_script("", read, steps, Some("the autoscaler log contains"));
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn a_subject_that_writes_a_malformed_group_fails() {
    let steps = "Given node groups:\n| name | size | min | max |\n| a | 0 | 0 | 2 |\n\
                 And the autoscaler is running\nThen the autoscaler log contains \"done\"\n";
    for (spec, failure) in [
        (r#"{"clusterName": ""}"#, "it has no spec.clusterName"),
        (r#"{"template": {"metadata": {"labels": {"k": "a b"}}}}"#, "a label of its template"),
        (
            r#"{"template": {"metadata": {"annotations": {"a b": "c"}}}}"#,
            "an annotation of its template",
        ),
    ] {
        let deed = format!(
            "kubectl -n default patch machinedeployment a --type=merge -p '{{\"spec\": {spec}}}'"
        );
        expect_of_script("", &deed, steps, Some(failure));
    }
}
