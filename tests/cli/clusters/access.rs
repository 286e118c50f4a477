//! The ways in which a kubeconfig leads to its cluster: proxies, and credentials that end.

use std::{
    io::{self, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use nix::sys::signal::Signal;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

use super::{
    control_plane::{ControlPlane, NODES, OUR_NAMESPACE, until},
    head_of,
};
use crate::support::{Folder, TRIVIAL};

/// An HTTP proxy that leads to `server` alone. Returns its address, and the requests that it gets.
fn proxy_to(server: &str) -> (String, mpsc::Receiver<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (tell, requests)) = (listener.local_addr().unwrap(), mpsc::channel());
    let server = server.trim_start_matches("https://").to_owned();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            _ = tell.send(head_of(&client));
            let Ok(onward) = TcpStream::connect(&server) else { return };
            _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            let back = (onward.try_clone().unwrap(), client.try_clone().unwrap());
            for (mut from, mut to) in [(client, onward), back] {
                to.set_nodelay(true).unwrap();
                std::thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (address.to_string(), requests)
}

#[test]
fn a_run_goes_through_the_kubeconfigs_proxy() {
    let cluster = ControlPlane::start("real");
    let (proxy, requests) = proxy_to(&cluster.server);
    let entry = json!({"proxy-url": format!("http://me:secret@{proxy}")});
    cluster.write_kubeconfig("config", entry, cluster.admin());
    let feature = "Feature: f\nScenario: s\nGiven node groups:\n| name | size | min | max |\n\
        | a | 1 | 1 | 1 |\nThen node group \"a\" has 1 ready node";
    cluster.run(feature, &[]).expect(0, &["1 passed"]);
    let head = requests.try_recv().expect("the proxy was passed by");
    assert_eq!(
        head[0],
        format!("CONNECT {} HTTP/1.1", cluster.server.trim_start_matches("https://"))
    );
    assert!(head.iter().any(|line| line.ends_with("Basic bWU6c2VjcmV0")), "{head:?}");

    cluster.write_kubeconfig(
        "config",
        json!({"proxy-url": format!("ftp://me:secret@{proxy}")}),
        cluster.admin(),
    );
    cluster.folder.write("t.feature", TRIVIAL);
    let run = cluster.folder.run(&[
        "run",
        "t.feature",
        "--cluster",
        "existing",
        "--kubeconfig",
        "config",
    ]);
    assert!(!run.expect(3, &["its proxy-url must begin with"]).text.contains("secret"));
}

#[test]
fn a_run_cleans_up_after_its_first_client_certificate_has_ended() {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let folder = Folder::with("clients.crt", &authority.pem());
    let cluster = ControlPlane::start_with("real", folder, &["--client-ca-file=clients.crt"]);
    // The plugin prints whatever was issued last.
    let issue = |life: u64| {
        let end = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + life;
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        params.not_after = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(end);
        let end = jiff::Timestamp::from_second(end as i64).unwrap();
        let status = json!({
            "clientCertificateData": params.signed_by(&key, &authority).unwrap().pem(),
            "clientKeyData": key.serialize_pem(),
            "expirationTimestamp": end.to_string(),
        });
        cluster
            .folder
            .write("next", &json!({"kind": "ExecCredential", "status": status}).to_string());
        std::fs::rename(cluster.folder.path("next"), cluster.folder.path("issued")).unwrap();
        end
    };
    let plugin = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "cat",
        "args": [cluster.folder.path("issued")],
        "interactiveMode": "Never",
    });
    cluster.write_kubeconfig("config", json!({}), json!({"exec": plugin}));

    let end = issue(15);
    let mut up = std::thread::scope(|scope| {
        scope.spawn(|| {
            let is_due = || jiff::Timestamp::now() + Duration::from_secs(3) > end;
            until("the time for a second certificate", || is_due().then_some(()));
            issue(3600);
        });
        cluster.up("", &[])
    });
    until("the first to end", || {
        (jiff::Timestamp::now() > end + Duration::from_secs(1)).then_some(())
    });
    up.end(Some(Signal::SIGINT));
    assert_eq!((cluster.get(OUR_NAMESPACE), cluster.list(NODES).len()), (None, 1));
}
