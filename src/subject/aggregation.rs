//! Registering a metrics pipeline with the API server's aggregation layer.

use std::{
    collections::BTreeSet,
    net::SocketAddr,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::{
    api::core::v1::Service, kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use serde_json::{Value, json};

use super::SubjectError;
use crate::{
    cluster::SERVICE_NAMESPACE,
    k8s::{
        client::{Kube, KubeError, Target},
        metrics::MetricsApi,
    },
    record::ComponentId,
    sim::Context,
    time::timeouts::METRICS_REACH,
};

const POLL: Duration = Duration::from_millis(20);
/// Phrases in an APIService's condition which show that the API server cannot connect.
const NETWORK_ERRORS: [&str; 4] =
    ["dial tcp", "waiting for connection", "deadline exceeded", "unsupported service type"];

/// The group and the version of each APIService that these APIs need.
fn versions(apis: &BTreeSet<MetricsApi>) -> impl Iterator<Item = (&str, &str)> {
    apis.iter().flat_map(|api| api.versions().iter().map(move |version| (api.group(), *version)))
}

fn api_service(group: &str, version: &str) -> Target {
    Target::new::<APIService>("", &format!("{version}.{group}"))
}

/// Registers the APIs, and returns once the API server passes their requests on to `address`.
pub async fn register(
    context: &Context,
    component: &ComponentId,
    address: SocketAddr,
    apis: &BTreeSet<MetricsApi>,
) -> Result<(), SubjectError> {
    let actor = context.clock.actor("the registration of a metrics API");
    create_api_services(context, component, address, apis).await?;
    let (kube, began) = (&context.kube, Instant::now());
    for (group, version) in versions(apis) {
        let path = format!("/apis/{group}/{version}");
        loop {
            match tokio::time::timeout(METRICS_REACH, kube.get_path::<Value>(&path)).await {
                Ok(Ok(_)) => break,
                Ok(Err(error)) if error.status().is_none() => return Err(error.into()),
                _ if kube.is_guest && began.elapsed() >= METRICS_REACH => {
                    check_network(kube, &api_service(group, version)).await?
                }
                _ => {}
            }
            actor.pause(POLL).await;
        }
    }
    Ok(())
}

/// Fails if the APIService reports a network error. The pipeline is known to be listening, so such
/// an error is not its fault.
async fn check_network(kube: &Kube, service: &Target) -> Result<(), SubjectError> {
    let service: Value = kube.get(service).await?.unwrap_or_default();
    let why = service["status"]["conditions"][0]["message"].as_str().unwrap_or_default();
    if NETWORK_ERRORS.iter().any(|phrase| why.contains(phrase)) {
        Err(SubjectError::OutOfReach(why.to_owned()))
    } else {
        Ok(())
    }
}

/// Makes the component's Service and APIServices, and does not wait for them to work.
pub async fn create_api_services(
    context: &Context,
    component: &ComponentId,
    address: SocketAddr,
    apis: &BTreeSet<MetricsApi>,
) -> Result<(), KubeError> {
    let kube = &context.kube;
    // The harness's certificate is good for every Service in this namespace.
    let (namespace, name) = (SERVICE_NAMESPACE, &format!("plimsoll-{}", component.name));
    let service = json!({"spec": {"type": "ExternalName", "externalName": address.ip()}});
    kube.create(&Target::new::<Service>(namespace, name), service).await?;
    for (group, version) in versions(apis) {
        let spec = json!({
            "group": group,
            "version": version,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "caBundle": BASE64_STANDARD.encode(&context.credentials.authority_pem),
            "service": {"namespace": namespace, "name": name, "port": address.port()},
        });
        kube.create(&api_service(group, version), json!({"spec": spec})).await?;
    }
    Ok(())
}

/// The port on which the resource metrics are registered, if they are.
pub async fn port(kube: &Kube) -> Result<Option<i32>, KubeError> {
    let api = MetricsApi::Resource;
    let service = kube.get::<APIService>(&api_service(api.group(), api.versions()[0])).await?;
    Ok(service.and_then(|service| service.spec?.service?.port))
}
