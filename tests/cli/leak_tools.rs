//! The invariant that no machine leaves its group while its server runs.

use crate::scripted;

const RELEASE: &str = r#"--type=merge -p '{"metadata": {"finalizers": null}}'"#;
const GROUP: &str = "Given node groups:\n| name | size | min | max |\n| a | 1 | 0 | 2 |\n";
const RUN: &str = "And the autoscaler is running\nThen the autoscaler log contains \"done\"\n\
                   And Node \"control-plane\" exists for the next 1 minute";

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn a_subject_must_leave_a_machine_to_its_controller() {
    for (provider, namespace, group) in [
        ("machine-api", "openshift-machine-api", "machine.openshift.io"),
        ("cluster-api", "default", "cluster.x-k8s.io"),
    ] {
        let machine =
            format!("-n {namespace} $(kubectl -n {namespace} get machines.{group} -o name)");
        let delete = format!("machine=\"{machine}\"; kubectl delete $machine --wait=false");
        let disown = r#"--type=merge -p '{"metadata": {"ownerReferences": null, "labels": null}}'"#;
        let fields = format!("providers: {{{provider}: {{}}}}");
        let held = format!("{GROUP}And machines of \"a\" cannot be deleted\n{RUN}");
        let strip = format!("{delete}; kubectl patch $machine {RELEASE}");
        scripted::expect(&fields, &strip, &held, Some("lost its finalizer while its server ran"));
        let steps = format!("{GROUP}{RUN}");
        let taken_out = Some("was taken out of node group \"a\"");
        scripted::expect(&fields, &format!("kubectl patch {machine} {disown}"), &steps, taken_out);
        scripted::expect(&fields, &delete, &steps, None);
    }
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn a_subject_must_leave_a_claim_in_its_pool() {
    scripted::expect(
        "providers: {karpenter: {}}",
        "kubectl label nodeclaims --all karpenter.sh/nodepool-",
        &format!("{GROUP}{RUN}"),
        Some("was taken out of node group \"a\""),
    );
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn a_subject_must_not_make_a_machine_set_overlook_its_machine() {
    let relabel = r#"{"spec": {"selector": {"matchLabels": {"k": "v"}}, "template": {"metadata": {"labels": {"k": "v"}}}}}"#;
    for (kind, patch) in
        [("machines", r#"{"metadata": {"labels": null}}"#), ("machinesets", relabel)]
    {
        let kubectl = "kubectl -n openshift-machine-api";
        scripted::expect(
            "providers: {machine-api: {}}",
            &format!("{kubectl} patch $({kubectl} get {kind} -o name) --type=merge -p '{patch}'"),
            &format!("{GROUP}{RUN}"),
            Some("was taken out of node group \"a\""),
        );
    }
}
