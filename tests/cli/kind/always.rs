//! For every change. They share a cluster, which the first of them creates.

use super::{ALL_RAN, Existing, FOUNDING, on_kept};
use crate::support::repository;

#[test]
#[ignore = "needs Docker and a node image; ci/kind runs it"]
fn the_founding_features_pass() {
    on_kept(&["run", "--tags", FOUNDING]).expect(0, &["24 passed", ALL_RAN]);
}

#[test]
#[ignore = "needs Docker and the images; ci/kind runs it"]
fn an_image_runs_as_a_container_and_as_a_pod() {
    for subject in ["container", "deployed"] {
        let subject = repository(&format!("ci/subjects/{subject}.yaml"));
        on_kept(&["run", "--subject", &subject, "--name", "The logged plan is what AWS was told"])
            .expect(0, &["1 passed", ALL_RAN]);
    }
}

#[test]
#[ignore = "needs Docker, a node image and kubectl; ci/kind runs it"]
fn what_others_have_in_an_existing_cluster_is_unchanged() {
    let cluster = Existing::new();
    // The AWS provider of an older autoscaler would give up on kind's own form of it.
    assert_eq!(cluster.kubectl("get nodes --output=jsonpath={..providerID}"), "");
    let image = cluster
        .kubectl("get daemonset network-agent --namespace=kube-system --output=jsonpath={..image}");
    cluster.folder.write("theirs.yaml", &include_str!("theirs.yaml").replace("IMAGE", &image));
    cluster.kubectl("apply --filename=theirs.yaml");
    cluster.kubectl("rollout status deployment/shop --timeout=60s");
    cluster.kubectl("rollout status daemonset/sensor --timeout=60s");
    cluster.kubectl("taint nodes --all DeletionCandidateOfClusterAutoscaler=1:PreferNoSchedule");
    let before = cluster.inventory();

    let feature = repository("tests/features/among-others.feature");
    cluster
        .run(&[&feature])
        .expect(3, &["Using the cluster at", "Deployment \"default/shop\"", "add --allow-foreign"]);
    let run = cluster.run(&[&feature, "--allow-foreign"]);
    run.expect(
        2,
        &["2 passed, 0 failed, 0 errored, 1 skipped, 0 unsupported, 4 invalid", "--host-address"],
    );
    let mut refusals = run.cases.iter().filter_map(|case| case.error.as_ref());
    assert!(refusals.all(|error| error.text.contains("is the cluster's own")), "{}", run.text);
    cluster.expect_inventory(&before);

    let token = cluster.kubectl("create token default");
    let admin = std::fs::read_to_string(&cluster.kubeconfig).unwrap();
    let weak = format!(
        "{}    token: {token}\n",
        admin.split("    client-certificate-data").next().unwrap()
    );
    cluster.folder.write("weak", &weak);
    cluster
        .folder
        .run(&["run", &feature, "--cluster", "existing", "--kubeconfig", "weak"])
        .expect(3, &["cluster-admin"]);

    cluster.kubectl("delete --filename=theirs.yaml --grace-period=1 --wait=false");
    cluster.kubectl("taint nodes --all DeletionCandidateOfClusterAutoscaler-");
}
