//! Putting an operator's admission webhooks before the API server.
//!
//! An operator registers its webhooks under a Service, and leaves it to the cluster to route that
//! and to name the authority behind its certificate. The harness does both.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::{
    admissionregistration::v1::{ValidatingWebhook, ValidatingWebhookConfiguration},
    core::v1::Node,
};
use kube::{Resource, api::ObjectList};
use serde_json::json;
use tokio::net::TcpStream;

use crate::{
    cluster::{CONTROL_PLANE_NODE, Residents},
    k8s::{
        client::{KubeError, Target},
        object::Object,
        tenancy,
    },
    sim::Context,
};

const POLL: Duration = Duration::from_millis(10);
const MARKER: &str = "marker.plimsoll.dev";

fn is_operators(webhook: &ValidatingWebhook) -> bool {
    let mut groups =
        webhook.rules.iter().flatten().flat_map(|rule| rule.api_groups.iter().flatten());
    webhook.client_config.service.is_some()
        && groups.any(|group| group == "autoscaling.openshift.io")
}

/// Returns once the API server asks the webhooks on `port` of loopback, which it reaches at `exposed`.
/// A configuration among the `residents` is never the operator's, even if it has a rule for its kinds.
pub async fn route(
    context: &Context,
    residents: &Residents,
    port: u16,
    exposed: SocketAddr,
) -> Result<(), KubeError> {
    let path = ValidatingWebhookConfiguration::url_path(&(), None);
    let registered = loop {
        let mut listed: ObjectList<ValidatingWebhookConfiguration> =
            context.kube.get_path(&path).await?;
        listed.items.retain(|one| {
            !residents.webhooks.contains(one.id())
                && one.webhooks.iter().flatten().any(is_operators)
        });
        if !listed.items.is_empty() && TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_ok()
        {
            break listed.items;
        }
        tokio::time::sleep(POLL).await;
    };
    for configuration in registered {
        redirect(context, &configuration, exposed).await?;
    }
    Ok(())
}

async fn redirect(
    Context { kube, credentials, .. }: &Context,
    configuration: &ValidatingWebhookConfiguration,
    address: SocketAddr,
) -> Result<(), KubeError> {
    let authority = BASE64_STANDARD.encode(&credentials.authority_pem);
    let client =
        |path: &str| json!({"url": format!("https://{address}{path}"), "caBundle": authority});
    let own = configuration.webhooks.iter().flatten().map(|webhook| {
        let mut redirected = json!(webhook);
        if let Some(service) = &webhook.client_config.service {
            redirected["clientConfig"] = client(service.path.as_deref().unwrap_or_default());
        }
        redirected
    });
    // The API server takes a change in a moment later. This webhook, which refuses only our own
    // trial, comes with the change and so shows when.
    let labels = json!({MARKER: configuration.metadata.uid});
    let marker = json!({
        "name": MARKER,
        "admissionReviewVersions": ["v1"],
        "clientConfig": client("/no-such-webhook"),
        "sideEffects": "None",
        "objectSelector": {"matchLabels": labels},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"], "operations": ["UPDATE"]}],
    });
    let webhooks: Vec<_> = own.chain([marker]).collect();
    let mut patch = json!({"webhooks": webhooks});
    tenancy::mark("", &mut patch, tenancy::HARNESS);
    kube.merge(&Target::of(configuration), patch).await?;

    let node = Target::new::<Node>("", CONTROL_PLANE_NODE);
    while !kube.would_refuse(&node, json!({"metadata": {"labels": labels}}), MARKER).await? {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}
