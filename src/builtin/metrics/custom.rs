//! The routes of `custom.metrics.k8s.io`.
//!
//! A series describes each object that one of its labels names: `pod="web-1"`, `service="web"`.
//! An object's value is the sum of its series.

use std::{collections::BTreeSet, sync::Arc};

use axum::{
    Router,
    extract::{Path, Query, State},
    routing::get,
};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, ListParams},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    Service,
    gauges::Gauge,
    reply::{self, ErrorResponse, Params, Reply, from_api_error, not_found},
};
use crate::k8s::{discovery::served_kinds, metrics::MetricsApi, object::Object, quantity::Amount};

const LIST: &str = "MetricValueList";

/// A kind of object that a custom metric can describe.
#[derive(Clone)]
struct Kind {
    resource: ApiResource,
    is_namespaced: bool,
}

/// A cache of the cluster's kinds, from the latest API discovery.
#[derive(Clone, Default)]
pub struct Kinds(Arc<Mutex<Vec<Kind>>>);

impl Kind {
    /// The kind's name in a request path: `pods`, `deployments.apps`.
    fn path_name(&self) -> String {
        format!("{}.{}", self.resource.plural, self.resource.group).trim_end_matches('.').to_owned()
    }

    /// The metric label that names an object of this kind: `pod`, `deployment`.
    fn label(&self) -> String {
        self.resource.kind.to_lowercase()
    }
}

impl Service {
    /// Asks the API server for its kinds, and refreshes the cache.
    async fn discover(&self) -> Result<Vec<Kind>, ErrorResponse> {
        let served = served_kinds(&self.client).await.map_err(from_api_error)?.into_iter();
        let kinds: Vec<_> = served
            .map(|it| Kind { resource: it.resource, is_namespaced: it.is_namespaced })
            .collect();
        self.kinds.0.lock().clone_from(&kinds);
        Ok(kinds)
    }

    /// Finds a kind by its name in a request path, and runs discovery if the cache lacks it.
    async fn kind(&self, path_name: &str) -> Result<Kind, ErrorResponse> {
        if path_name == "pods" {
            return Ok(Kind { resource: ApiResource::erase::<Pod>(&()), is_namespaced: true });
        }
        let find =
            |kinds: &[Kind]| kinds.iter().find(|kind| kind.path_name() == path_name).cloned();
        let known = find(&self.kinds.0.lock());
        match known {
            Some(kind) => Ok(kind),
            None => find(&self.discover().await?)
                .ok_or_else(|| not_found(&format!("the resource {path_name}"))),
        }
    }
}

pub fn routes() -> Router<Service> {
    let root = format!("/apis/{}/{{version}}", MetricsApi::Custom.group());
    Router::new()
        .route(&root, get(list_resources))
        .route(&format!("{root}/{{*rest}}"), get(get_metric))
}

fn api_version(version: &str) -> Result<String, ErrorResponse> {
    let is_served = MetricsApi::Custom.versions().contains(&version);
    is_served
        .then(|| format!("{}/{version}", MetricsApi::Custom.group()))
        .ok_or_else(|| not_found("the version"))
}

/// Serves the API's discovery document, with one resource for each kind and metric.
async fn list_resources(State(service): State<Service>, Path(version): Path<String>) -> Reply {
    let mut labelled = BTreeSet::new();
    for (metric, gauges) in service.store.lock().custom.all() {
        let labels = gauges.iter().flat_map(|gauge| gauge.labels.keys());
        labelled.extend(labels.map(|label| (label.clone(), metric.to_owned())));
    }
    let kinds = if labelled.is_empty() { Vec::new() } else { service.discover().await? };
    let resources = labelled.iter().flat_map(|(label, metric)| {
        kinds.iter().filter(move |kind| kind.label() == *label).map(move |kind| {
            reply::resource(
                &format!("{}/{metric}", kind.path_name()),
                LIST,
                kind.is_namespaced,
                &["get"],
            )
        })
    });
    Ok(reply::resources(&api_version(&version)?, resources.collect()))
}

/// Serves a metric's value for one object, or for all selected objects if the name is `*`.
async fn get_metric(
    State(service): State<Service>,
    Path((version, rest)): Path<(String, String)>,
    Query(query): Query<Params>,
) -> Reply {
    let api_version = api_version(&version)?;
    let (namespace, resource, name, metric) = match rest.split('/').collect::<Vec<_>>()[..] {
        ["namespaces", name, "metrics", metric] => (None, "namespaces", name, metric),
        ["namespaces", namespace, resource, name, metric] => {
            (Some(namespace), resource, name, metric)
        }
        [resource, name, metric] => (None, resource, name, metric),
        _ => return Err(not_found("the path")),
    };
    let (kind, selector) =
        (service.kind(resource).await?, reply::selector(&query, "metricLabelSelector")?);
    if kind.is_namespaced != namespace.is_some() {
        return Err(not_found("the path"));
    }
    let names = match name {
        "*" => selected_names(&service, &kind, namespace, &query).await?,
        name => vec![name.to_owned()],
    };

    let store = service.store.lock();
    let unknown = || not_found(&format!("the metric {metric} for {resource} {name}"));
    let gauges = store.custom.matching(metric, &selector).ok_or_else(unknown)?;
    let item = |name: &String| {
        let value = total(&gauges, &kind.label(), namespace, name)?;
        let object = json!({
            "kind": kind.resource.kind,
            "apiVersion": kind.resource.api_version,
            "namespace": namespace,
            "name": name,
        });
        let mut item = json!({"describedObject": object, "timestamp": store.custom.at, "value": value.to_string()});
        if version == "v1beta1" {
            item["metricName"] = json!(metric);
        } else {
            item["metric"] = json!({"name": metric});
        }
        Some(item)
    };
    let items: Vec<Value> = names.iter().filter_map(item).collect();
    if items.is_empty() && name != "*" {
        return Err(unknown());
    }
    Ok(reply::list(&api_version, LIST, items))
}

/// Lists the names of the objects that match the query's `labelSelector`.
async fn selected_names(
    service: &Service,
    kind: &Kind,
    namespace: Option<&str>,
    query: &Params,
) -> Result<Vec<String>, ErrorResponse> {
    let api: Api<DynamicObject> = match namespace {
        Some(namespace) => Api::namespaced_with(service.client.clone(), namespace, &kind.resource),
        None => Api::all_with(service.client.clone(), &kind.resource),
    };
    let params =
        ListParams { label_selector: query.get("labelSelector").cloned(), ..ListParams::default() };
    let objects = api.list_metadata(&params).await.map_err(from_api_error)?;
    Ok(objects.iter().map(|object| object.name().to_owned()).collect())
}

/// Sums an object's series. Returns `None` if it has no series, or one that is not a number.
fn total(gauges: &[&Gauge], label: &str, namespace: Option<&str>, name: &str) -> Option<Amount> {
    let has =
        |gauge: &Gauge, label: &str, value| gauge.labels.get(label).is_some_and(|own| own == value);
    let mut own = gauges
        .iter()
        .filter(|gauge| {
            has(gauge, label, name)
                && namespace.is_none_or(|namespace| has(gauge, "namespace", namespace))
        })
        .peekable();
    own.peek()?;
    own.map(|gauge| gauge.value).sum()
}
