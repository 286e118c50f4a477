//! Getting the control plane's programs, also from mirrors on loopback that misbehave.

use std::{
    io::{Read, Write},
    net::TcpListener,
    os::unix::fs::{FileExt, PermissionsExt},
    process::{Child, Stdio},
    sync::mpsc,
};

use crate::{
    clusters::head_of,
    support::{Folder, Run, TRIVIAL, one_core},
};

/// What a run says of a package that came whole, and holds the word "wrong".
const CAME_WHOLE: &str =
    "its sha256 is 8810ad581e59f2bc3928b261707a71308f7e139eb04820366dc4d5c18d980225";
const WRONG: &str = "HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nwrong";
const CUT: &str = "HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nwr";

/// A server that gives these replies in turn, and then the last for good. Returns its address, and
/// the requests that it gets.
fn serve(replies: &[&'static str]) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (tell, requests)) = (listener.local_addr().unwrap(), mpsc::channel());
    let replies = replies.to_vec();
    std::thread::spawn(move || {
        for (turn, mut stream) in listener.incoming().flatten().enumerate() {
            _ = tell.send(head_of(&stream).join("\n"));
            _ = stream.write_all(replies[turn.min(replies.len() - 1)].as_bytes());
        }
    });
    (format!("http://{address}"), requests)
}

fn download_from(reply: &'static str) -> Run {
    download(&Folder::new(), &serve(&[reply]).0, None)
}

/// No mirror here has the real package, so each download fails in the end.
fn download(folder: &Folder, mirror: &str, proxy: Option<&str>) -> Run {
    folder.write("features/t.feature", TRIVIAL);
    let mut command = folder.command(&["run", "--cache-dir", "cache", "--mirror", mirror]);
    command.env_clear().envs(proxy.map(|proxy| ("ALL_PROXY", proxy)));
    let run = folder.finish(command.output().unwrap());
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
    download_from(CUT).expect(3, &["could not download"]);
}

#[test]
fn a_package_with_the_wrong_digest_is_refused() {
    download_from(WRONG).expect(3, &[CAME_WHOLE, "the pinned one is"]);
}

#[test]
fn a_download_outlasts_a_busy_server_and_resumes_where_it_was_cut() {
    let busy = "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
    let rest = "HTTP/1.1 206 Partial Content\r\ncontent-length: 3\r\n\r\nong";
    for replies in [&[busy, CUT, rest][..], &[CUT, WRONG]] {
        let (mirror, requests) = serve(replies);
        download(&Folder::new(), &mirror, None).expect(3, &[CAME_WHOLE]);
        assert!(requests.try_iter().last().unwrap().contains("range: bytes=2-"));
    }
}

#[test]
fn a_mirror_on_loopback_is_reached_with_no_proxy() {
    let (proxy, requests) = serve(&["HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n"]);
    download(&Folder::new(), &serve(&[WRONG]).0, Some(&proxy)).expect(3, &[CAME_WHOLE]);
    assert_eq!(requests.try_iter().count(), 0);
}

#[test]
fn a_download_goes_through_a_socks_proxy() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("socks5h://{}", listener.local_addr().unwrap());
    let host = "mirror.invalid";
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        // The client greets, and then names the host. The proxy agrees, and plays that host itself.
        let replies = [(3, &[5, 0][..]), (7 + host.len(), &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])];
        for (length, reply) in replies {
            stream.read_exact(&mut vec![0; length]).unwrap();
            stream.write_all(reply).unwrap();
        }
        head_of(&stream);
        stream.write_all(WRONG.as_bytes()).unwrap();
    });
    download(&Folder::new(), &format!("http://{host}"), Some(&proxy)).expect(3, &[CAME_WHOLE]);
}

#[test]
fn a_mirror_may_be_a_folder() {
    let folder = Folder::new();
    let run = download(&folder, "./mirror", None);
    let wanted = run.text.split("could not copy ").nth(1).unwrap().split(':').next().unwrap();
    assert!(wanted.contains("/mirror/linux-64/kubernetes-server-"), "{wanted}");
    folder.write(wanted, "wrong");
    for mirror in ["./mirror".to_owned(), format!("file://{}", folder.path("mirror").display())] {
        download(&folder, &mirror, None).expect(3, &[CAME_WHOLE]);
    }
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
