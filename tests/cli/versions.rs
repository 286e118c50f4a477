//! Older control planes.

use crate::support::{Folder, Run};

fn run_on(version: &str, tags: &str) -> Run {
    Folder::new().run_alone(&["run", "--kubernetes-version", version, "--tags", tags])
}

#[test]
#[ignore = "downloads two more versions of Kubernetes; ci/versions runs it"]
fn kubernetes_127193_is_red_before_its_fix_and_green_after() {
    let tags = "@bug:kubernetes/kubernetes#127193 or @id:hpa-large-tolerance or @id:up-small-pods";
    let skipped = "it applies from Kubernetes 1.33 on, and the control plane is 1.32";
    run_on("1.32", tags).expect(
        1,
        &[
            "1 passed, 1 failed, 0 errored, 1 skipped",
            "container app not present in metrics",
            skipped,
        ],
    );
    run_on("1.33", tags).expect(0, &["3 passed, 0 failed, 0 errored, 0 skipped"]);
}
