//! kind and existing clusters, and what is missing or wrong for them or for an image. None of it needs Docker.

mod access;
mod control_plane;
mod guest;
mod kind_tools;
mod mismatches;

use std::{
    io::{BufRead, BufReader, Read},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
};

use crate::support::{Folder, Run, TRIVIAL, Up, repository};

/// The lines of an HTTP request, up to its body.
pub fn head_of(stream: impl Read) -> Vec<String> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).collect()
}

/// With nothing on PATH but, if there is one, this script for `docker`.
fn run_with_docker(script: Option<&str>, options: &[&str]) -> Run {
    let folder = Folder::with("features/t.feature", TRIVIAL);
    if let Some(script) = script {
        folder.write("bin/docker", &format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(folder.path("bin/docker"), PermissionsExt::from_mode(0o755))
            .unwrap();
    }
    let mut command = folder.command(
        &[&["run", "--cluster", "kind", "--cache-dir", "cache", "--bin-dir", "bin"], options]
            .concat(),
    );
    folder.finish(command.env("PATH", folder.path("bin")).output().unwrap())
}

#[test]
fn no_docker_no_image_and_no_kind_exit_3_with_the_cure() {
    let no_images = Some("[ $1 = version ]");
    run_with_docker(None, &[]).expect(3, &["needs Docker; install it", "not on PATH"]);
    run_with_docker(Some("echo no engine >&2; exit 1"), &[])
        .expect(3, &["start its engine", "no engine"]);
    run_with_docker(no_images, &["--kind-image", "mine"])
        .expect(3, &["no image mine; build or pull it"]);
    run_with_docker(no_images, &[])
        .expect(3, &["Pulling kindest/node:v1.34", "give one with --kind-image"]);
    run_with_docker(Some("exit 0"), &[])
        .expect(3, &["bin/kind does not exist", "kind for --cluster kind"]);
}

#[test]
fn a_kubeconfig_that_leads_nowhere_exits_3_with_the_cure() {
    // It accepts connections and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", silent.local_addr().unwrap());
    let folder = Folder::with("features/t.feature", TRIVIAL);
    let run = || folder.run(&["run", "--cluster", "existing", "--kubeconfig", "config"]);
    run().expect(3, &["could not use the kubeconfig config"]);
    folder.write("config", "users:\n- user: {token: secret]\n");
    assert!(!run().expect(3, &["line 2 is malformed"]).text.contains("secret"));
    folder.write("config", &format!(
        "current-context: c\ncontexts: [{{name: c, context: {{cluster: c, user: c}}}}]\nusers: [{{name: c, user: {{token: t}}}}]\n\
         clusters: [{{name: c, cluster: {{server: '{server}', insecure-skip-tls-verify: true}}}}]"
    ));
    run().expect(3, &[&server, "does not answer; check that it is up"]);
}

#[test]
fn a_cluster_with_a_machine_api_of_its_own_is_always_refused() {
    let up = Up::start("", &[]);
    let folder = Folder::with("features/t.feature", TRIVIAL);
    let mut command = folder.command(&[
        "run",
        "--cluster",
        "existing",
        "--allow-foreign",
        "--kubeconfig",
        &up.env["KUBECONFIG"],
    ]);
    folder
        .finish(command.output().unwrap())
        .expect(3, &["Using the cluster at https://127.0.0.1:", "could make real machines"]);
}

#[test]
fn options_of_another_backend_are_bad_usage() {
    let (folder, deployed) =
        (Folder::with("features/t.feature", TRIVIAL), repository("ci/subjects/deployed.yaml"));
    for (options, expected) in [
        (&["--allow-foreign"][..], "--allow-foreign needs --cluster existing"),
        (&["--kubeconfig", "k"], "--kubeconfig needs --cluster existing"),
        (&["--cluster", "existing"], "--kubeconfig <FILE>"),
        (&["--cluster", "existing", "--kubeconfig", "k", "--jobs", "2"], "one scenario at a time"),
        (&["--subject", &deployed], "needs --cluster kind or existing"),
    ] {
        folder.run(&[&["run"], options].concat()).expect(2, &[expected]);
    }
}
