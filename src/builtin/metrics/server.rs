//! The routes of `metrics.k8s.io`.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::get,
};
use k8s_openapi::{
    api::core::v1::{Node, Pod},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{Api, api::ListParams};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::store::Store;
use crate::{
    api::metrics::{API_VERSION, PATH},
    builtin::{Environment, describe},
    clock::Clock,
};

#[derive(Clone)]
struct Service {
    client: kube::Client,
    clock: Clock,
    store: Arc<Mutex<Store>>,
}

type Fields = HashMap<String, String>;
type Refusal = (StatusCode, Json<Value>);

pub fn routes(env: &Environment, store: &Arc<Mutex<Store>>) -> Router {
    let resource = |name, kind, namespaced| {
        json!({
            "name": name,
            "singularName": "",
            "namespaced": namespaced,
            "kind": kind,
            "verbs": ["get", "list"],
        })
    };
    let resources = [resource("nodes", "NodeMetrics", false), resource("pods", "PodMetrics", true)];
    let resources = json!({
        "kind": "APIResourceList",
        "apiVersion": "v1",
        "groupVersion": API_VERSION,
        "resources": resources,
    });
    Router::new()
        .route(PATH, get(async move || Json(resources)))
        .route(&format!("{PATH}/{{resource}}"), get(answer))
        .route(&format!("{PATH}/{{resource}}/{{name}}"), get(answer))
        .route(&format!("{PATH}/namespaces/{{namespace}}/{{resource}}"), get(answer))
        .route(&format!("{PATH}/namespaces/{{namespace}}/{{resource}}/{{name}}"), get(answer))
        .with_state(Service {
            client: env.kube.client.clone(),
            clock: env.actor.clock().clone(),
            store: store.clone(),
        })
}

async fn answer(
    State(service): State<Service>,
    Path(path): Path<Fields>,
    Query(mut query): Query<Fields>,
) -> Result<Json<Value>, Refusal> {
    let named = path.get("name").map(|name| format!("metadata.name={name}"));
    let params = ListParams {
        label_selector: query.remove("labelSelector"),
        field_selector: named.or(query.remove("fieldSelector")),
        ..ListParams::default()
    };
    let absent = |what: &str| failure(StatusCode::NOT_FOUND, format!("{what} not found"));
    let (kind, items) = match (path.get("resource").map(String::as_str), path.get("namespace")) {
        (Some("pods"), None) => {
            ("PodMetrics", service.pods(Api::all(service.client.clone()), &params).await?)
        }
        (Some("pods"), Some(name)) => (
            "PodMetrics",
            service.pods(Api::namespaced(service.client.clone(), name), &params).await?,
        ),
        (Some("nodes"), None) => ("NodeMetrics", service.nodes(&params).await?),
        _ => return Err(absent("resource")),
    };
    let Some(name) = path.get("name") else {
        return Ok(Json(json!({
            "kind": format!("{kind}List"),
            "apiVersion": API_VERSION,
            "metadata": {},
            "items": items,
        })));
    };
    let mut item = items.into_iter().next().ok_or_else(|| absent(&format!("{kind} \"{name}\"")))?;
    (item["kind"], item["apiVersion"]) = (json!(kind), json!(API_VERSION));
    Ok(Json(item))
}

/// The API server applies the selectors, so they mean just what they mean there.
impl Service {
    async fn pods(&self, api: Api<Pod>, params: &ListParams) -> Result<Vec<Value>, Refusal> {
        let pods = api.list_metadata(params).await.map_err(passed_on)?;
        let store = self.store.lock();
        Ok(pods.iter().filter_map(|pod| Some(json!(store.usage(&pod.metadata)?))).collect())
    }

    async fn nodes(&self, params: &ListParams) -> Result<Vec<Value>, Refusal> {
        let nodes =
            Api::<Node>::all(self.client.clone()).list_metadata(params).await.map_err(passed_on)?;
        let (store, now) = (self.store.lock(), self.clock.timestamp().to_string());
        let metrics = |node: &ObjectMeta| {
            let usage = store.node_usage(node.name.as_deref()?)?.to_api();
            Some(json!({
                "metadata": {"name": node.name, "labels": node.labels},
                "timestamp": now,
                "window": "15s",
                "usage": usage,
            }))
        };
        Ok(nodes.iter().filter_map(|node| metrics(&node.metadata)).collect())
    }
}

fn passed_on(error: kube::Error) -> Refusal {
    match error {
        kube::Error::Api(status) if status.code == 400 => {
            failure(StatusCode::BAD_REQUEST, status.message)
        }
        other => failure(StatusCode::INTERNAL_SERVER_ERROR, describe(&other)),
    }
}

fn failure(code: StatusCode, message: String) -> Refusal {
    let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
    let status = json!({
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "code": code.as_u16(),
        "reason": reason,
        "message": message,
    });
    (code, Json(status))
}
