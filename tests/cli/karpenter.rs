//! Subjects on Karpenter's API, and the bundled subject for Karpenter itself.

use crate::support::{Folder, SUBJECT};

const POOL: &str = "Given node pools:\n| name | size | min | max |\n| a | 1 | 0 | 2 |\n\
    And a deployment \"web\" with 1 replica requesting 1 CPU and 1Gi\nAnd the autoscaler is running\n";

#[test]
fn the_bundled_subject_needs_its_crds_and_never_listens_on_every_address() {
    let folder = Folder::with(
        "features/t.feature",
        &format!("Feature: f\nScenario: s\n{POOL}Then node group \"a\" has size 2\n"),
    );
    for (program, cure) in [
        (
            "command: [sh]",
            "subject.yaml:4: manifests: the program needs its own CRDs nodepools.karpenter.sh, ",
        ),
        ("image: karpenter", "would listen on all of it; use a `command` or a `deployment`"),
    ] {
        folder.write(
            "subject.yaml",
            &format!("{SUBJECT}\nextends: karpenter-kwok\nautoscaler: {{{program}}}\n"),
        );
        folder.run(&["run", "--subject", "subject.yaml"]).expect(2, &[cure]);
    }
}

#[test]
fn a_fixed_setting_is_met_only_by_its_own_value() {
    let scenario = |time| {
        format!(
            "Scenario: {time}\nGiven node groups:\n| name | size | min | max |\n| a | 1 | 0 | 2 |\n\
         And the autoscaler is running with:\n| max-node-provision-time | {time} |\n\
         Then node group \"a\" has size 2\n"
        )
    };
    let folder = Folder::with(
        "features/t.feature",
        &format!("Feature: f\n{}{}", scenario("900s"), scenario("16m")),
    );
    let program = "command: ['false'], providers: {karpenter: {}}, fixedSettings: {max-node-provision-time: 15m}";
    folder.write("subject.yaml", &format!("{SUBJECT}\nautoscaler: {{{program}}}\n"));
    let run = folder.run(&["run", "--subject", "subject.yaml", "--time-scale", "1"]);
    run.expect(
        1,
        &["exited by itself", "max-node-provision-time is always 15m", "1 failed", "1 unsupported"],
    );
}

mod tools {
    use super::*;
    use crate::scripted;

    fn expect_of_script(deed: &str, steps: &str, failure: Option<&str>) {
        let steps = format!("{POOL}Then the autoscaler log contains \"done\"\n{steps}");
        scripted::expect("providers: {karpenter: {}}, loopbackOnly: true", deed, &steps, failure);
    }

    fn claim(name: &str, instance_type: &str) -> String {
        format!(
            "kubectl create -f - <<E\napiVersion: karpenter.sh/v1\nkind: NodeClaim\n\
             metadata: {{name: {name}, labels: {{karpenter.sh/nodepool: a, node.kubernetes.io/instance-type: {instance_type}}}}}\n\
             spec: {{nodeClassRef: {{name: a}}}}\nE\n\
             kubectl get nodeclaim {name} -o json | sed '1s|{{|{{\"status\": {{\"providerID\": \"kwok://{name}\"}},|' \
             | kubectl replace --raw /apis/karpenter.sh/v1/nodeclaims/{name}/status -f -\n"
        )
    }

    #[test]
    #[ignore = "needs kubectl; ci/with-tools runs it"]
    fn the_invariants_hold_a_subject_to_account() {
        let hold = "And deployment \"web\" has 1 replica for the next 1 minute";
        let release = "kubectl patch $(kubectl get nodes -l karpenter.sh/nodepool -o name) --type=merge -p '{\"metadata\": {\"finalizers\": null}}'";
        for (deed, failure) in [
            (claim("x", "a"), None),
            (
                claim("x", "a") + &claim("z", "a"),
                Some("went from 2 to 3, and its bounds are 0 and 2"),
            ),
            ("kubectl delete nodeclaims --all".to_owned(), Some("without a drain")),
            (
                format!("{release}\nkubectl delete nodes -l karpenter.sh/nodepool"),
                Some("without a drain"),
            ),
        ] {
            expect_of_script(&deed, hold, failure);
        }
    }

    #[test]
    #[ignore = "needs kubectl; ci/with-tools runs it"]
    fn a_claim_that_is_marked_as_being_replaced_must_go() {
        let set = |claim: &str, condition: &str| {
            format!(
                "kubectl get {claim} -o json | python3 -c 'import json, sys; it = json.load(sys.stdin); \
                 it[\"status\"].setdefault(\"conditions\", []).append({{\"type\": \"{condition}\", \
                 \"status\": \"True\", \"reason\": \"Drifted\"}}); json.dump(it, sys.stdout)' \
                 | kubectl replace --raw /apis/karpenter.sh/v1/nodeclaims/$(basename {claim})/status -f -\n"
            )
        };
        let first = "first=$(kubectl get nodeclaims -o name)\n".to_owned();
        let launch =
            first + &set("$first", "DisruptionReason") + &claim("x", "a") + &claim("z", "a");
        let wait = "And deployment \"web\" has 1 replica for the next 10 minutes";
        expect_of_script(&launch, wait, Some("still had size 3, 2m after the successors"));
        expect_of_script(&(launch + "kubectl delete nodeclaim z"), wait, None);
    }

    #[test]
    #[ignore = "needs kubectl; ci/with-tools runs it"]
    fn a_kubelet_adopts_the_node_that_the_subject_makes_if_its_type_is_sold() {
        let node = "kubectl create -f - <<E\napiVersion: v1\nkind: Node\nmetadata: {name: made}\nspec: {providerID: 'kwok://x'}\nE\n";
        let steps = "And Node \"made\" matches:\n\"\"\"\nstatus: {allocatable: {cpu: \"4\"}}\n\"\"\"\n\
                     And node group \"a\" has 2 ready nodes";
        expect_of_script(&(node.to_owned() + &claim("x", "a")), steps, None);
        expect_of_script(&(node.to_owned() + &claim("x", "unsold")), steps, Some("Node \"made\""));
    }
}
