//! Putting a metrics pipeline behind the API server.

use std::{collections::BTreeSet, net::SocketAddr, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::{
    api::core::v1::Service, kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use serde_json::{Value, json};

use crate::{
    api::{
        kube::{Kube, KubeError, Target},
        metrics::MetricsApi,
    },
    cluster::METRICS_SERVICE,
    infra::Context,
};

const POLL: Duration = Duration::from_millis(20);

/// The group and version of the resource metrics, and then those of `more`.
fn versions(more: &BTreeSet<MetricsApi>) -> impl Iterator<Item = (&str, &str)> {
    let apis = MetricsApi::ALL
        .into_iter()
        .filter(|api| *api == MetricsApi::Resource || more.contains(api));
    apis.flat_map(|api| api.versions().iter().map(move |version| (api.group(), *version)))
}

fn api_service(group: &str, version: &str) -> Target {
    Target::new::<APIService>("", &format!("{version}.{group}"))
}

/// Returns once the API server passes requests on to `address`.
pub async fn register(
    context: &Context,
    address: SocketAddr,
    apis: &BTreeSet<MetricsApi>,
) -> Result<(), KubeError> {
    announce(context, address, apis).await?;
    for (group, version) in versions(apis) {
        while let Err(error) =
            context.kube.get_path::<Value>(&format!("/apis/{group}/{version}")).await
        {
            if error.status().is_none() {
                return Err(error);
            }
            tokio::time::sleep(POLL).await;
        }
    }
    Ok(())
}

pub async fn announce(
    context: &Context,
    address: SocketAddr,
    apis: &BTreeSet<MetricsApi>,
) -> Result<(), KubeError> {
    let kube = &context.kube;
    // The pipeline's certificate names this Service.
    let (namespace, name) = METRICS_SERVICE;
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

pub async fn port(kube: &Kube) -> Result<Option<i32>, KubeError> {
    let api = MetricsApi::Resource;
    let service = kube.get::<APIService>(&api_service(api.group(), api.versions()[0])).await?;
    Ok(service.and_then(|service| service.spec?.service?.port))
}
