//! The bug scenarios that no fault can turn red: those of Kubernetes, and of what we simulate.

use std::{os::unix::fs::PermissionsExt, process::Command};

use regex::Regex;

use crate::support::{Folder, PLIMSOLL, output_of, repository};

/// Each puts a bug's cause into a simulator: its name, the file, and what is replaced by what.
const MUTATIONS: [[&str; 4]; 3] = [
    [
        "older-delete-annotation-ignored",
        "src/providers/machine_api/delete_policy.rs",
        "annotation::DELETE_MACHINE.iter()",
        "annotation::DELETE_MACHINE[..1].iter()",
    ],
    [
        "host-choice-forgotten",
        "src/providers/machine_api/metal.rs",
        "earlier.or(",
        "earlier.filter(|it| host_of(context, machine).is_none_or(|own| own.name() != it.name())).or(",
    ],
    [
        "no-host-no-error",
        "src/providers/machine_api/metal.rs",
        r#"Provision::Blocked("No available BareMetalHost found")"#,
        "Provision::UnderWay",
    ],
];

/// The `FILE:LINE` of each bundled scenario with this tag.
fn tagged(tag: &str) -> Vec<String> {
    let listed = Folder::new().run(&["list", "--tags", tag]);
    listed
        .expect(0, &[])
        .text
        .lines()
        .map(|line| line.split('\t').next().unwrap().to_owned())
        .collect()
}

/// Each scenario with the tag fails, and shows what its `symptom` comment says.
pub fn expect_symptoms(program: &str, tag: &str, options: &[&str]) {
    let folder = Folder::new();
    let mut command = Command::new(program);
    command.args(["run", "--tags", tag]).args(options).current_dir(folder.path(""));
    let (run, places) = (folder.finish(command.output().unwrap()), tagged(tag));
    run.expect(1, &[&format!("0 passed, {} failed, 0 errored, 0 skipped", places.len())]);
    for (place, case) in places.iter().zip(&run.cases) {
        let (file, line) = place.rsplit_once(':').unwrap();
        let feature = std::fs::read_to_string(repository(file)).unwrap();
        let comment = feature.lines().nth(line.parse().unwrap()).unwrap();
        let symptom = Regex::new(comment.trim().strip_prefix("# symptom: ").unwrap()).unwrap();
        let report = &case.failure.as_ref().unwrap().text;
        let seen = report.lines().find_map(|line| line.strip_prefix("seen:")).unwrap();
        assert!(symptom.is_match(seen.trim()), "{place} does not show /{symptom}/:\n{report}");
    }
}

#[test]
#[ignore = "needs old control planes; ci/old-kubernetes runs it"]
fn old_versions_of_kubernetes_show_their_bugs() {
    for version in ["1.25", "1.20"] {
        let programs = repository(&format!("target/ci/old-kubernetes/{version}/bin"));
        let tag = format!("@fails-on-kubernetes:{version}");
        expect_symptoms(PLIMSOLL, &tag, &["--bin-dir", &programs, "--clock", "scaled"]);
    }
}

#[test]
#[ignore = "needs old control planes; ci/old-kubernetes runs it"]
fn old_versions_that_hide_evictions_give_no_pass() {
    let (folder, real) = (Folder::new(), repository("target/ci/old-kubernetes/1.25/bin"));
    for name in ["etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"] {
        let script = format!(
            "#!/bin/sh\n[ \"$1\" = --version ] && exec echo Kubernetes v1.24.0\nexec '{real}/{name}' \"$@\"\n"
        );
        folder.write(name, &script);
        std::fs::set_permissions(folder.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let run = folder.run(&["run", "--tags", "@bug:kubernetes/kubernetes#119732", "--bin-dir", "."]);
    run.expect(4, &["too old to mark an evicted pod"]);
}

#[test]
fn each_mutation_has_its_one_place_and_a_scenario() {
    for [name, file, sound, _] in MUTATIONS {
        assert_eq!(
            std::fs::read_to_string(repository(file)).unwrap().matches(sound).count(),
            1,
            "{name}"
        );
        assert!(!tagged(&format!("@mutation:{name}")).is_empty());
    }
    let listed = Folder::new().run(&["list"]).text;
    let mut tags = listed.split_whitespace().filter_map(|word| word.strip_prefix("@mutation:"));
    assert_eq!(tags.find(|tag| MUTATIONS.iter().all(|[name, ..]| name != tag)), None);
}

#[test]
#[ignore = "builds Plimsoll a second time; ci/thorough runs it"]
fn mutated_simulators_show_their_bugs() {
    let copy = Folder::with(
        "examples/mutant.rs",
        "fn main() -> std::process::ExitCode { plimsoll::main() }",
    );
    let parts = ["Cargo.toml", "Cargo.lock", "build.rs", "src", "steps", "features", "fixtures"];
    output_of(Command::new("cp").arg("-R").args(parts.map(repository)).arg(copy.path("")));
    for [_, file, sound, mutated] in MUTATIONS {
        copy.write(file, &copy.read(file).replace(sound, mutated));
    }
    // As an example, and under another version, it shares the dependencies' build and replaces nothing of ours.
    let version = concat!("version = \"", env!("CARGO_PKG_VERSION"), "\"");
    copy.write("Cargo.toml", &copy.read("Cargo.toml").replacen(version, "version = \"0.0.0\"", 1));
    let built = std::path::Path::new(PLIMSOLL).parent().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--offline", "--profile", "test", "--example", "mutant", "--target-dir"])
        .arg(built.parent().unwrap());
    output_of(
        cargo
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .env("CARGO_INCREMENTAL", "0")
            .current_dir(copy.path("")),
    );

    for [name, ..] in MUTATIONS {
        expect_symptoms(
            built.join("examples/mutant").to_str().unwrap(),
            &format!("@mutation:{name}"),
            &["--timeout", "1m"],
        );
    }
}
