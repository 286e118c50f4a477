//! The wall time that a program loses on the scaled clock decides no verdict.

use crate::{
    clock::BusyCores,
    support::{Folder, Run},
};

const RUN: [&str; 3] = ["run", "--subject", "subject.yaml"];
const CORDON: &str = "kubectl cordon -l '!node-role.kubernetes.io/master'";
const SHRINK: &str = "kubectl -n openshift-machine-api patch machineset a --type=merge -p '{\"spec\":{\"replicas\":0}}'";
const PAUSED: &str = "because a removal paused in wall time; lower --time-scale";

/// A folder whose subject is a script that does `deed`, logs `done`, and then idles.
fn scripted(deed: &str, steps: &str) -> Folder {
    let groups = "Given node groups:\n| name | size | min | max |\n| a | 1 | 0 | 2 |";
    crate::scripted::folder(
        "providers: {machine-api: {}}, ready: {log: ready}, heartbeat: {log: beat}",
        &format!("(while sleep 0.2; do echo beat; done) &\nkubectl get nodes\necho ready\n{deed}"),
        &format!("{groups}\nWhen the autoscaler is running\n{steps}"),
    )
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn a_node_that_outlives_a_hold_through_a_fixed_wait_gives_no_pass() {
    let stays = "Then node group \"a\" has size 1 for the next 3 minutes";
    let run = scripted(&format!("{CORDON}; sleep 8; {SHRINK}"), stays).run(&RUN);
    run.expect(3, &[PAUSED]);
    scripted(CORDON, stays).run(&RUN).expect(0, &["1 passed"]);
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn a_prolonged_hold_does_not_move_the_next_steps_deadline() {
    let steps = "Then node group \"a\" has 1 cordoned node\nAnd node group \"a\" has size 0 within 1 minute";
    scripted(&format!("{CORDON}; sleep 13; {SHRINK}"), steps).run(&RUN).expect(3, &[PAUSED]);
}

/// The subject needs a second of CPU time before it is done, and gets a tenth of a core.
fn starved(steps: &str) -> Run {
    let work = "nice -n 10 sh -c 'ulimit -t 1; while :; do :; done' || true";
    scripted(work, steps).run_alone_beside(BusyCores::start, &RUN)
}

#[test]
#[ignore = "needs kubectl; ci/with-tools runs it"]
fn a_subject_that_waits_for_a_core_is_neither_blamed_nor_passed() {
    let cause = "for a core while the scaled clock ran on";
    starved("Then the autoscaler log contains \"done\" within 1 minute")
        .expect(3, &["a check failed (", cause]);
    starved("Then the autoscaler log does not contain \"done\" for the next 4 minutes")
        .expect(3, &[cause]);
}
