//! The ways in which a kubeconfig leads to its cluster: proxies, and credentials that end.

use std::{
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, mpsc},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use nix::sys::signal::Signal;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivatePkcs8KeyDer};
use serde_json::json;

use super::{
    control_plane::{ControlPlane, NODES, OUR_NAMESPACE, install_tls, kubeconfig, until},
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

#[test]
fn an_oidc_token_that_has_ended_is_refreshed() {
    let token = |end: u64| {
        format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": end}).to_string()))
    };
    let (old, new) = (token(1), token(u32::MAX.into()));
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    let tls = ServerConfig::builder_with_provider(install_tls())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let tls =
        Arc::new(tls.with_single_cert(vec![identity.cert.der().clone()], key.into()).unwrap());

    // One server with one answer is both the issuer and the API server.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (tell, requests)) =
        (format!("https://{}", listener.local_addr().unwrap()), mpsc::channel());
    let body = json!({"token_endpoint": format!("{url}/token"), "id_token": new}).to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream);
            _ = tell.send(head_of(&mut stream));
            let head = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length";
            _ = write!(stream, "{head}: {}\r\n\r\n{body}", body.len());
            _ = stream.read_to_end(&mut Vec::new());
        }
    });
    let oidc = json!({
        "idp-issuer-url": url,
        "client-id": "a",
        "client-secret": "b",
        "id-token": old,
        "refresh-token": "c",
    });
    let user = json!({"auth-provider": {"name": "oidc", "config": oidc}});
    let folder = Folder::with("config", &kubeconfig(&url, json!({}), user));
    folder.write("t.feature", TRIVIAL);
    folder.write("issuer.crt", &identity.cert.pem());
    let mut command =
        folder.command(&["run", "t.feature", "--cluster", "existing", "--kubeconfig", "config"]);
    command.env("SSL_CERT_FILE", folder.path("issuer.crt")).output().unwrap();

    let first = requests.try_iter().find(|head| head[0].starts_with("GET /version")).unwrap();
    assert!(first.contains(&format!("authorization: Bearer {new}")), "{first:?}");
}
