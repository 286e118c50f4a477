//! `certify`.

use serde_json::Value;

use crate::support::{Folder, OF_NODE_POOLS, PLIMSOLL, SUBJECT};

fn report(folder: &Folder) -> Value {
    serde_saphyr::from_str(&folder.read("plimsoll-report/conformance.yaml")).unwrap()
}

/// Our own component as a vendor's program, with a fault in it. It claims no capability.
fn faulty(role: &str, fault: &str) -> Folder {
    let standalone = include_str!("../../ci/subjects/standalone.yaml");
    let mut subject: Value = serde_saphyr::from_str(standalone).unwrap();
    subject[role]["command"] = serde_json::json!([PLIMSOLL, role, "--fault", fault]);
    let extends = match role {
        "autoscaler" => "upstream-autoscaler",
        "operator" => "openshift-operator",
        _ => "[]",
    };
    Folder::with(
        "subject.yaml",
        &format!("{SUBJECT}\nextends: {extends}\ncapabilities: []\n{role}: {}\n", subject[role]),
    )
}

#[test]
fn the_built_in_components_certify() {
    let folder = Folder::with("features/ignored.feature", "Not Gherkin");
    let run = folder.run_alone(&["certify"]);
    run.expect(0, &["node-scaling: success", "operator: success", "resource-metrics: success"]);
    assert!(run.passed() >= 480);
    let report = report(&folder);
    let [nodes, _, _] = &report["profiles"].as_array().unwrap()[..] else { panic!("{report}") };
    let unsupported = nodes["unsupportedCapabilities"].as_array().unwrap();
    assert_eq!(unsupported.len(), OF_NODE_POOLS.matches('@').count());
    assert!(unsupported.iter().all(|it| OF_NODE_POOLS.contains(it.as_str().unwrap())));
    assert_eq!(
        (&report["result"], &report["run"]["kubernetesVersion"]),
        (&"success".into(), &"1.34".into())
    );
    assert!(report["run"]["roles"].as_array().unwrap().iter().all(|role| role["builtIn"] == true));
}

#[test]
fn ai_conformance_says_what_it_is_not_and_credits_no_built_in_role_to_a_vendor() {
    const NOTICE: &str = "simulated GPUs, and is no CNCF certificate";
    let (folder, args) = (Folder::new(), ["certify", "--profile", "ai-conformance"]);
    folder.run(&args).expect(0, &["ai-conformance: success", "2 passed", NOTICE]);
    assert!(report(&folder)["profiles"][0]["notice"].as_str().unwrap().contains(NOTICE));

    folder.write_subject("autoscaler", "  fixedTimers: []");
    let run =
        folder.run(&[&args[..], &["--subject", "subject.yaml", "--time-scale", "120"]].concat());
    run.expect(1, &["ai-conformance: partial", "1 passed", "1 skipped"]);
}

#[test]
#[ignore = "takes minutes; ci/thorough runs it"]
fn no_program_with_a_fault_in_its_core_certifies() {
    for (role, fault, id) in [
        ("autoscaler", "unready-nodes-count-as-upcoming", "up-unready-group"),
        ("operator", "provision-time-not-exposed", "operator-provision-time"),
        ("metrics", "init-container-without-cpu", "hpa-init-container"),
    ] {
        let folder = faulty(role, fault);
        folder.run_alone(&["certify", "--subject", "subject.yaml"]).expect(1, &["o p v: failure"]);
        let profile = &report(&folder)["profiles"][0];
        let failed =
            profile["scenarios"].as_array().unwrap().iter().filter(|it| it["verdict"] == "failed");
        assert_eq!(failed.map(|it| &it["id"]).collect::<Vec<_>>(), [id]);
        assert_eq!(profile["core"]["result"], "failure");
    }
}

#[test]
fn a_failure_is_tried_again_more_slowly_and_both_results_are_shown() {
    let folder = faulty("operator", "no-such-fault");
    let run = folder.run(&["certify", "--subject", "subject.yaml", "--jobs", "1"]);
    run.expect(1, &["o p v: failure"]);
    assert!(
        folder
            .read("plimsoll-report/junit.xml")
            .contains("Before that it failed at the time scale 60")
    );
    let report = report(&folder);
    let [profile] = &report["profiles"].as_array().unwrap()[..] else {
        panic!("the other roles are built in")
    };
    let failed = profile["scenarios"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["verdict"] == "failed")
        .unwrap();
    let scales: Vec<_> =
        failed["attempts"].as_array().unwrap().iter().map(|it| &it["timeScale"]).collect();
    assert_eq!(scales, [60, 10]);
    assert!(
        profile["unsupportedCapabilities"]
            .as_array()
            .unwrap()
            .contains(&"admission-webhooks".into())
    );

    let digest = crate::support::output_of(std::process::Command::new("sha256sum").arg(PLIMSOLL));
    let roles = &report["run"]["roles"];
    assert_eq!(roles[1]["artifacts"][0]["digest"], format!("sha256:{}", &digest[..64]));
    assert_eq!((&roles[0]["builtIn"], &roles[1]["builtIn"]), (&true.into(), &false.into()));
    assert_eq!(report["run"]["command"], "plimsoll certify --jobs 1 --subject subject.yaml");
}

#[test]
#[ignore = "takes minutes; ci/thorough runs it"]
fn a_program_that_fails_only_once_is_inconclusive_in_every_report() {
    // The second try is six times as slow, so the start that fails is that of a short scenario.
    let fails_once =
        "echo >>\"$0.starts\"; [ $(wc -l <\"$0.starts\") -ge 12 ] && mkdir \"$0.failed\"";
    let script = format!("{fails_once} && exit 1\nexec {PLIMSOLL} operator \"$@\"\n");
    let folder = Folder::with("once.sh", &script);
    let role =
        "extends: openshift-operator\ncapabilities: []\noperator: {command: [sh, ./once.sh]}";
    folder.write("subject.yaml", &format!("{SUBJECT}\n{role}\n"));
    let advice = "certify with --time-scale 10";
    let run = folder.run_alone(&["certify", "--subject", "subject.yaml"]);
    run.expect(1, &["o p v: partial", "0 failed", "1 inconclusive", advice]);

    let profile = &report(&folder)["profiles"][0];
    assert_eq!(profile["core"]["result"], "partial");
    assert_eq!(profile["core"]["counts"]["inconclusive"], 1);
    let merged = folder.run(&["merge", "plimsoll-report"]);
    for run in [&run, merged.expect(1, &["1 inconclusive"])] {
        let errors: Vec<_> = run.cases.iter().filter_map(|case| case.error.as_ref()).collect();
        assert!(
            matches!(errors[..], [it] if it.kind == "inconclusive" && it.text.contains(advice))
        );
    }
    for file in ["conformance.yaml", "report.html", "cucumber.json"] {
        assert!(folder.read(&format!("plimsoll-report/{file}")).contains("inconclusive"), "{file}");
    }
}

#[test]
fn nothing_narrows_it_and_no_built_in_role_is_credited() {
    let folder = faulty("operator", "zone-id-not-ignored");
    let certify =
        |args: &[&str]| folder.run(&[&["certify", "--bin-dir", "nowhere"], args].concat());
    certify(&["--subject", "subject.yaml"]).expect(3, &["operator: partial"]);
    assert_eq!(report(&folder)["result"], "partial");

    certify(&["--subject", "subject.yaml", "--profile", "node-scaling"])
        .expect(2, &["leaves that built in"]);
    assert!(!folder.path("plimsoll-report/conformance.yaml").exists());
    certify(&["--fault", "zone-id-not-ignored"]).expect(2, &["drop --fault"]);
    folder.write_subject("autoscaler", "");
    folder
        .write("subject.yaml", &folder.read("subject.yaml").replace("latency: 0s", "latency: 6s"));
    certify(&["--subject", "subject.yaml"]).expect(2, &["would add more than 5m"]);
    for filter in ["--tags=@core", "--name=a", "--shard=1/2", "--expected-failures=f", "features"] {
        certify(&[filter]).expect(2, &["unexpected argument"]);
    }
}
