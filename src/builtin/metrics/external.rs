//! The routes of `external.metrics.k8s.io`. A metric is the same in every namespace.

use axum::{
    Router,
    extract::{Path, Query, State},
    routing::get,
};
use serde_json::json;

use super::{
    Service,
    reply::{self, Params, Reply, not_found},
};

const API_VERSION: &str = "external.metrics.k8s.io/v1beta1";
const KIND: &str = "ExternalMetricValueList";

pub fn routes() -> Router<Service> {
    let list_resources = async |State(service): State<Service>| {
        let store = service.store.lock();
        let resources =
            store.external.all().map(|(name, _)| reply::resource(name, KIND, true, &["get"]));
        reply::resources(API_VERSION, resources.collect())
    };
    Router::new()
        .route(&format!("/apis/{API_VERSION}"), get(list_resources))
        .route(&format!("/apis/{API_VERSION}/namespaces/{{namespace}}/{{metric}}"), get(get_metric))
}

/// Serves the series of a metric that match the query's `labelSelector`.
async fn get_metric(
    State(service): State<Service>,
    Path((_, metric)): Path<(String, String)>,
    Query(query): Query<Params>,
) -> Reply {
    let (selector, store) = (reply::selector(&query, "labelSelector")?, service.store.lock());
    let gauges = store.external.matching(&metric, &selector);
    // An HPA adds the items up, so a list that lacks one would be a wrong number.
    let items = gauges.and_then(|gauges| {
        let items = gauges.into_iter().map(|gauge| {
            Some(json!({
                "metricName": metric,
                "metricLabels": gauge.labels,
                "timestamp": store.external.at,
                "value": gauge.value?.to_string(),
            }))
        });
        items.collect()
    });
    let items = items.ok_or_else(|| not_found(&format!("a value of the metric {metric}")))?;
    Ok(reply::list(API_VERSION, KIND, items))
}
