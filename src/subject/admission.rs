//! Routing the API server's admission requests to an operator's webhooks.
//!
//! An operator registers its webhooks under a Service. It relies on the cluster to route that
//! Service and to inject the CA bundle. Here the harness does both.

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
/// The name of a webhook, and of the label that it selects, which show that a patch is in effect.
const MARKER: &str = "marker.plimsoll.dev";

/// Whether a webhook is the operator's: it calls a Service for OpenShift's autoscaling kinds.
fn is_operators(webhook: &ValidatingWebhook) -> bool {
    let mut groups =
        webhook.rules.iter().flatten().flat_map(|rule| rule.api_groups.iter().flatten());
    webhook.client_config.service.is_some()
        && groups.any(|group| group == "autoscaling.openshift.io")
}

/// Waits for the operator to register its webhooks and to listen on loopback `port`, and then
/// points the API server at `exposed`, its address for that port. A configuration that the cluster
/// already had (one of the `residents`) is never taken for the operator's.
pub async fn route(
    context: &Context,
    residents: &Residents,
    port: u16,
    exposed: SocketAddr,
) -> Result<(), KubeError> {
    let path = ValidatingWebhookConfiguration::url_path(&(), None);
    let actor = context.clock.actor("the routing of webhooks");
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
        actor.pause(POLL).await;
    };
    for configuration in registered {
        redirect(context, &configuration, exposed).await?;
    }
    Ok(())
}

/// Points a configuration's webhooks at `address`, and returns once that is in effect.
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
    // The API server applies a new configuration after a short delay. So the same patch adds a
    // marker webhook, which refuses only our own dry run. That refusal shows that the patch is
    // live.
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
