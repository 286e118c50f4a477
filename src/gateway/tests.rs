use super::*;
use crate::{
    record::Change,
    sys::http::local_client,
    time::{Clock, Pace},
};

/// A gateway to a server that has no widgets, and answers all else with an empty object.
fn gateway() -> (Gateway, Record) {
    let server = tower::service_fn(async |request: http::Request<kube::client::Body>| {
        assert!(!request.headers().contains_key(http::header::AUTHORIZATION));
        let status = if request.uri().path().ends_with("/widgets") { 404 } else { 200 };
        http::Response::builder().status(status).body(kube::client::Body::from(b"{}".to_vec()))
    });
    let credentials = Credentials::generate(std::net::Ipv4Addr::LOCALHOST.into()).unwrap();
    let gateway = Gateway::new(Kube::new(kube::Client::new(server, "default")), credentials.into());
    let record = Record::new(&Clock::new(Pace::Stepped));
    gateway.record_to(&record);
    (gateway, record)
}

fn calls(record: &Record) -> Vec<String> {
    let shown = record.entries().into_iter().map(|entry| match &entry.change {
        Change::ApiCall(it) => {
            format!("{} {} {} {:?}", it.participant, it.method, it.path, it.status)
        }
        other => panic!("{other:?}"),
    });
    shown.collect()
}

#[tokio::test]
async fn a_built_in_components_writes_and_failed_reads_are_recorded() {
    let (gateway, record) = gateway();
    let kube = gateway.client_for("autoscaler");
    let node = crate::k8s::client::Target::new::<k8s_openapi::api::core::v1::Node>("", "n");
    kube.get::<serde_json::Value>(&node).await.unwrap();
    kube.merge(&node, serde_json::json!({})).await.unwrap();
    kube.get_path::<serde_json::Value>("/apis/g/v1/widgets").await.unwrap_err();
    assert_eq!(
        calls(&record),
        [
            "autoscaler PATCH /api/v1/nodes/n Some(200)",
            "autoscaler GET /apis/g/v1/widgets Some(404)"
        ]
    );
}

#[tokio::test]
async fn a_program_is_let_in_only_with_the_token() {
    let (gateway, record) = gateway();
    let endpoint = gateway.endpoint_for("vendor").await.unwrap();
    let client = local_client(Some(&gateway.credentials.authority_der)).unwrap();
    let url = format!("https://127.0.0.1:{}/apis/g/v1/widgets", endpoint.port);
    let status =
        async |token: &str| client.get(&url).bearer_auth(token).send().await.unwrap().status();

    assert_eq!(status("wrong").await, 401);
    assert_eq!((endpoint.traffic.answered(), calls(&record).len()), (0, 0));
    assert_eq!(status(&gateway.credentials.token).await, 404);
    assert_eq!(calls(&record), ["vendor GET /apis/g/v1/widgets Some(404)"]);
    assert_eq!(endpoint.traffic.answered(), 1);
    assert_eq!(endpoint.traffic.unserved(), [("widgets of g/v1".to_owned(), 1)].into());
}
