//! How `docker` and `kind` are called, seen by scripts that stand in for them.

use std::{io::Write, net::TcpListener, os::unix::fs::PermissionsExt};

use super::head_of;
use crate::support::{Folder, repository};

const FEATURE: &str = "Feature: f\nScenario: s\nGiven the autoscaler is running\nThen Node \"control-plane\" exists\n";

/// The address of a Docker engine that has every image, and no container.
fn engine() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("tcp://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let body =
                if head_of(&stream).concat().contains("/containers/json") { "[]" } else { "{}" };
            _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{body}"
            );
        }
    });
    address
}

/// Returns the calls of a run, which ends when it finds that no cluster was made. `save` is the
/// exit status of `docker save`, and `version` is that of the `kind` on PATH.
fn calls(save: u8, version: &str) -> String {
    let folder = Folder::with("features/t.feature", FEATURE);
    let docker = format!(
        "case \"$*\" in save*) exit {save};; run*) echo v1.34.3;; *Architecture*) echo linux/arm64;; esac"
    );
    let kind = format!("echo kind {version} go1.24.0 linux/amd64");
    for (name, script) in [("path/docker", &docker), ("path/kind", &kind), ("bin/kind", &kind)] {
        let note = format!("echo \"{name} $*\" >>{}", folder.path("calls").display());
        folder.write(name, &format!("#!/bin/sh\n{note}\n{script}\n"));
        std::fs::set_permissions(folder.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let subject = repository("ci/subjects/deployed.yaml");
    let mut command = folder.command(&["run", "--cluster", "kind", "--subject", &subject]);
    command
        .args(["--cache-dir", "cache", "--bin-dir", "bin"])
        .env("PATH", folder.path("path"))
        .env("DOCKER_HOST", engine());
    folder.finish(command.output().unwrap()).expect(3, &["could not use the kubeconfig"]);
    folder.read("calls")
}

#[test]
fn an_image_is_loaded_for_the_nodes_platform_alone_where_docker_can_do_that() {
    let (current, old) = (calls(0, "v0.31.0"), calls(125, "v0.31.0"));
    assert!(current.contains("docker save --platform linux/arm64 --output "), "{current}");
    assert!(
        current.contains("load image-archive") && !current.contains("docker-image"),
        "{current}"
    );
    assert!(old.contains("load docker-image") && !old.contains("image-archive"), "{old}");
}

#[test]
fn a_kind_on_path_that_is_too_old_is_passed_over() {
    for (version, used) in [("v0.26.0", "bin/kind create"), ("v0.27.0", "path/kind create")] {
        let calls = calls(0, version);
        assert!(calls.contains(used), "{calls}");
    }
}
