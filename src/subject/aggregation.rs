//! Putting a metrics pipeline behind the API server.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::{
    api::core::v1::Service, kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use serde_json::{Value, json};

use crate::{
    api::{
        kube::{KubeError, Target},
        metrics::{GROUP, PATH, VERSION},
    },
    infra::Context,
};

const POLL: Duration = Duration::from_millis(20);

/// Returns once the API server passes requests on to `port` of loopback.
pub async fn register(context: &Context, port: u16) -> Result<(), KubeError> {
    announce(context, port).await?;
    loop {
        match context.kube.get_path::<Value>(PATH).await {
            Err(KubeError::Refused { .. }) => tokio::time::sleep(POLL).await,
            result => return result.map(drop),
        }
    }
}

pub async fn announce(context: &Context, port: u16) -> Result<(), KubeError> {
    let kube = &context.kube;
    // The pipeline's certificate names this Service.
    let (namespace, name) = ("kube-system", "metrics");
    let service = json!({"spec": {"type": "ExternalName", "externalName": "localhost"}});
    kube.create(&Target::new::<Service>(namespace, name), service).await?;
    let spec = json!({
        "group": GROUP,
        "version": VERSION,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
        "caBundle": BASE64_STANDARD.encode(&context.credentials.authority_pem),
        "service": {"namespace": namespace, "name": name, "port": port},
    });
    kube.create(
        &Target::new::<APIService>("", &format!("{VERSION}.{GROUP}")),
        json!({"spec": spec}),
    )
    .await?;
    Ok(())
}
