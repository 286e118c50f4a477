//! The routes of `metrics.k8s.io`.

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    routing::get,
};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{Api, api::ListParams};
use serde_json::{Value, json};

use super::{
    Service,
    reply::{self, ErrorResponse, Params, Reply, from_api_error, not_found},
};
use crate::k8s::metrics::{API_VERSION, PATH};

pub fn routes() -> Router<Service> {
    let resources = [("nodes", "NodeMetrics", false), ("pods", "PodMetrics", true)]
        .map(|(name, kind, namespaced)| reply::resource(name, kind, namespaced, &["get", "list"]));
    Router::new()
        .route(PATH, get(async move || reply::resources(API_VERSION, resources.into())))
        .route(&format!("{PATH}/{{resource}}"), get(get_metrics))
        .route(&format!("{PATH}/{{resource}}/{{name}}"), get(get_metrics))
        .route(&format!("{PATH}/namespaces/{{namespace}}/{{resource}}"), get(get_metrics))
        .route(&format!("{PATH}/namespaces/{{namespace}}/{{resource}}/{{name}}"), get(get_metrics))
}

/// Serves the metrics of one pod or node, or a list of them.
async fn get_metrics(
    State(service): State<Service>,
    Path(path): Path<Params>,
    Query(mut query): Query<Params>,
) -> Reply {
    let name = path.get("name");
    // The API server evaluates the selectors, so they work exactly as they do for pods and nodes.
    let params = ListParams {
        label_selector: query.remove("labelSelector"),
        field_selector: name
            .map(|name| format!("metadata.name={name}"))
            .or(query.remove("fieldSelector")),
        ..ListParams::default()
    };
    let client = service.client.clone();
    let (kind, items) = match (path.get("resource").map(String::as_str), path.get("namespace")) {
        (Some("pods"), Some(namespace)) => {
            ("PodMetrics", service.pods(Api::namespaced(client, namespace), &params).await?)
        }
        (Some("pods"), None) if name.is_none() => {
            ("PodMetrics", service.pods(Api::all(client), &params).await?)
        }
        (Some("nodes"), None) => ("NodeMetrics", service.nodes(Api::all(client), &params).await?),
        _ => return Err(not_found("the resource")),
    };
    let Some(name) = name else {
        return Ok(reply::list(API_VERSION, &format!("{kind}List"), items));
    };
    let mut item =
        items.into_iter().next().ok_or_else(|| not_found(&format!("{kind} \"{name}\"")))?;
    (item["kind"], item["apiVersion"]) = (json!(kind), json!(API_VERSION));
    Ok(Json(item))
}

impl Service {
    async fn pods(&self, api: Api<Pod>, params: &ListParams) -> Result<Vec<Value>, ErrorResponse> {
        let pods = api.list_metadata(params).await.map_err(from_api_error)?;
        let store = self.store.lock();
        Ok(pods.iter().filter_map(|pod| Some(json!(store.usage.of_pod(&pod.metadata)?))).collect())
    }

    async fn nodes(
        &self,
        api: Api<Node>,
        params: &ListParams,
    ) -> Result<Vec<Value>, ErrorResponse> {
        let nodes = api.list_metadata(params).await.map_err(from_api_error)?;
        let store = self.store.lock();
        Ok(nodes.iter().filter_map(|node| store.usage.of_node(&node.metadata)).collect())
    }
}
