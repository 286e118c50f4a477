//! Getting the control plane's programs, also from mirrors on loopback that misbehave.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::{FileExt, PermissionsExt},
    process::{Child, Stdio},
};

use crate::support::{Folder, Run, TRIVIAL, one_core};

fn download_from(reply: &'static str) -> Run {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mirror = format!("http://{}/channel", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(reply.as_bytes()).unwrap();
    });
    let folder = Folder::with("features/t.feature", TRIVIAL);
    let mut command = folder.command(&["run", "--cache-dir", "cache", "--mirror", &mirror]);
    let run = folder.finish(
        command.env_remove("PLIMSOLL_BIN_DIR").env("NO_PROXY", "127.0.0.1").output().unwrap(),
    );
    let cached: Vec<_> =
        folder.path("cache").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(cached, ["lock"], "nothing unverified stays in the cache");
    assert!(run.cases[0].error.as_ref().unwrap().text.contains("could not download"));
    run
}

#[test]
fn a_failed_download_exits_3_and_says_what_to_do() {
    download_from("HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")
        .expect(3, &["404", "--mirror", "--bin-dir"]);
    download_from("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\ncut")
        .expect(3, &["could not download"]);
}

#[test]
fn a_package_with_the_wrong_digest_is_refused() {
    download_from("HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nwrong")
        .expect(3, &["its sha256 is", "the pinned one is"]);
}

#[test]
fn runs_share_an_empty_cache_and_mend_a_damaged_one() {
    let folder = Folder::with("features/t.feature", TRIVIAL);
    let _cores = one_core();
    let start = |out: &str| {
        let mut command = folder.command(&["run", "--cache-dir", "cache", "--out", out]);
        command.env_remove("PLIMSOLL_BIN_DIR").stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
    };
    let downloads = |child: Child| {
        let run = folder.finish(child.wait_with_output().unwrap());
        run.expect(0, &["1 passed"]).text.matches("Downloading").count()
    };
    let both = [start("a"), start("b")];
    assert_eq!(both.map(downloads).iter().sum::<usize>(), 2, "each package is fetched once");

    let cached = folder.path("cache").read_dir().unwrap().map(|it| it.unwrap().path().join("etcd"));
    let etcd = cached.into_iter().find(|path| path.exists()).unwrap();
    std::fs::File::options().write(true).open(etcd).unwrap().write_all_at(b"rot", 1 << 20).unwrap();
    assert_eq!(downloads(start("a")), 1);
}

#[test]
fn missing_or_broken_programs_exit_3() {
    let folder = Folder::with("features/t.feature", TRIVIAL);
    folder.run(&["run", "--bin-dir", "bin"]).expect(3, &["--bin-dir must hold etcd"]);
    for name in ["etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"] {
        let path = format!("bin/{name}");
        folder.write(&path, "#!/bin/sh\necho no such luck\nexit 7\n");
        std::fs::set_permissions(folder.path(&path), PermissionsExt::from_mode(0o755)).unwrap();
    }
    folder
        .run(&["run", "--bin-dir", "bin"])
        .expect(3, &["etcd died (exit status: 7)", "no such luck"]);
}

#[test]
fn a_version_that_is_not_pinned_is_bad_usage() {
    let folder = Folder::with("features/t.feature", TRIVIAL);
    let mut command = folder.command(&["run", "--kubernetes-version", "1.20"]);
    folder
        .finish(command.env_remove("PLIMSOLL_BIN_DIR").output().unwrap())
        .expect(2, &["one of 1.34, 1.33, 1.32, 1.31"]);
    folder
        .run(&["run", "--kubernetes-version", "1.33", "--bin-dir", "bin"])
        .expect(2, &["decides the version"]);
}
