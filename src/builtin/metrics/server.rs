//! The routes of `metrics.k8s.io`.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::get,
};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::ListParams};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::store::Store;
use crate::{
    api::{
        kube::Kube,
        metrics::{API_VERSION, PATH, PodMetrics},
    },
    builtin::describe,
};

#[derive(Clone)]
struct Service {
    client: kube::Client,
    store: Arc<Mutex<Store>>,
}

type Fields = HashMap<String, String>;
type Reply = Result<Json<Value>, (StatusCode, Json<Value>)>;

pub fn routes(kube: &Kube, store: &Arc<Mutex<Store>>) -> Router {
    let pods = json!({"name": "pods", "singularName": "", "namespaced": true, "kind": "PodMetrics", "verbs": ["get", "list"]});
    let resources = json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": API_VERSION, "resources": [pods]});
    Router::new()
        .route(PATH, get(async move || Json(resources)))
        .route(&format!("{PATH}/pods"), get(list))
        .route(&format!("{PATH}/namespaces/{{namespace}}/pods"), get(list))
        .route(&format!("{PATH}/namespaces/{{namespace}}/pods/{{name}}"), get(read))
        .with_state(Service { client: kube.client.clone(), store: store.clone() })
}

async fn list(
    State(service): State<Service>,
    Path(path): Path<Fields>,
    Query(mut query): Query<Fields>,
) -> Reply {
    let params = ListParams {
        label_selector: query.remove("labelSelector"),
        field_selector: query.remove("fieldSelector"),
        ..ListParams::default()
    };
    let items = service.select(path.get("namespace"), &params).await?;
    Ok(Json(
        json!({"kind": "PodMetricsList", "apiVersion": API_VERSION, "metadata": {}, "items": items}),
    ))
}

async fn read(
    State(service): State<Service>,
    Path((namespace, name)): Path<(String, String)>,
) -> Reply {
    let found = service
        .select(Some(&namespace), &ListParams::default().fields(&format!("metadata.name={name}")))
        .await?;
    let absent = || {
        failure(
            StatusCode::NOT_FOUND,
            format!("podmetrics.metrics.k8s.io \"{namespace}/{name}\" not found"),
        )
    };
    let mut metrics = json!(found.first().ok_or_else(absent)?);
    metrics["kind"] = json!("PodMetrics");
    metrics["apiVersion"] = json!(API_VERSION);
    Ok(Json(metrics))
}

impl Service {
    /// The API server applies the selectors, so they mean just what they mean there.
    async fn select(
        &self,
        namespace: Option<&String>,
        params: &ListParams,
    ) -> Result<Vec<PodMetrics>, (StatusCode, Json<Value>)> {
        let client = self.client.clone();
        let api: Api<Pod> = match namespace {
            Some(namespace) => Api::namespaced(client, namespace),
            None => Api::all(client),
        };
        let pods = api.list_metadata(params).await.map_err(|error| match error {
            kube::Error::Api(status) if status.code == 400 => {
                failure(StatusCode::BAD_REQUEST, status.message)
            }
            other => failure(StatusCode::INTERNAL_SERVER_ERROR, describe(&other)),
        })?;
        let store = self.store.lock();
        Ok(pods.iter().filter_map(|pod| store.usage(&pod.metadata)).collect())
    }
}

fn failure(code: StatusCode, message: String) -> (StatusCode, Json<Value>) {
    let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
    let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code.as_u16(), "reason": reason, "message": message});
    (code, Json(status))
}
