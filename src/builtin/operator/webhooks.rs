//! Admission webhooks, which refuse an invalid object before it is stored.

use std::{convert::Infallible, io, sync::Arc};

use axum::{Json, Router, routing::post};
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use rustls::ServerConfig;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{COMPONENT, validation};
use crate::{
    builtin::{Fault, Faults},
    k8s::{
        client::{Kube, KubeError, Target},
        names::MACHINE_NAMESPACE,
        object::Object,
    },
    sys::http::Server,
};

const GROUP: &str = "autoscaling.openshift.io";

/// The listener and the TLS configuration with which the validating webhooks are served.
pub struct Webhooks {
    pub server: Server,
    pub tls: Arc<ServerConfig>,
}

impl Webhooks {
    /// Applies the ValidatingWebhookConfiguration. The cluster must provide the Service, and the CA
    /// bundle for the serving certificate.
    pub(super) async fn register(kube: &Kube) -> Result<(), KubeError> {
        let webhook = |plural: &str| {
            let path = format!("/validate-{plural}");
            json!({
                "name": format!("{plural}.{GROUP}"),
                "admissionReviewVersions": ["v1"],
                "clientConfig": {"service": {"namespace": MACHINE_NAMESPACE, "name": COMPONENT, "path": path}},
                "failurePolicy": "Ignore",
                "sideEffects": "None",
                "rules": [{
                    "apiGroups": [GROUP],
                    "apiVersions": ["*"],
                    "resources": [plural],
                    "operations": ["CREATE", "UPDATE"],
                }],
            })
        };
        let webhooks = ["clusterautoscalers", "machineautoscalers"].map(webhook);
        let target = Target::new::<ValidatingWebhookConfiguration>("", GROUP);
        kube.apply(COMPONENT, &target, json!({"webhooks": webhooks})).await.map(drop)
    }

    pub(super) async fn serve(self, faults: Faults) -> io::Result<Infallible> {
        let warn = if faults.has(Fault::GpuTypeUnchecked) {
            |_: &_| Vec::new()
        } else {
            validation::warnings
        };
        let cluster =
            async move |Json(review)| answer(&review, validation::cluster_autoscaler, warn);
        let machine =
            async |Json(review)| answer(&review, validation::machine_autoscaler, |_| Vec::new());
        let routes = Router::new()
            .route("/validate-clusterautoscalers", post(cluster))
            .route("/validate-machineautoscalers", post(machine));
        self.server.serve(routes, Some(self.tls)).await
    }
}

/// Answers an AdmissionReview with the verdict of `validate` and the warnings of `warn`.
fn answer<K: Object + DeserializeOwned>(
    review: &Value,
    validate: fn(&K) -> Result<(), String>,
    warn: fn(&K) -> Vec<String>,
) -> Json<Value> {
    let request = &review["request"];
    let object = K::deserialize(&request["object"]).map_err(|error| error.to_string());
    let warnings = object.as_ref().map(warn).unwrap_or_default();
    // An invalid object must still be able to lose its finalizer.
    let verdict =
        object.and_then(|object| if object.is_deleting() { Ok(()) } else { validate(&object) });
    Json(json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": {
            "uid": request["uid"],
            "allowed": verdict.is_ok(),
            "status": verdict.err().map(|message| json!({"code": 403, "message": message})),
            "warnings": warnings,
        },
    }))
}
