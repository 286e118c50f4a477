//! What the replies of the resource, custom and external metrics APIs share.

use std::collections::HashMap;

use axum::{Json, http::StatusCode};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};

use crate::{builtin::describe, k8s::selector};

/// The parameters of a path, or of a query.
pub type Params = HashMap<String, String>;
/// An HTTP error code, with a Kubernetes `Status` as the body.
pub type ErrorResponse = (StatusCode, Json<Value>);
pub type Reply = Result<Json<Value>, ErrorResponse>;

pub fn list(api_version: &str, kind: &str, items: Vec<Value>) -> Json<Value> {
    Json(json!({"kind": kind, "apiVersion": api_version, "metadata": {}, "items": items}))
}

/// Builds one `APIResource` entry of a discovery document.
pub fn resource(name: &str, kind: &str, namespaced: bool, verbs: &[&str]) -> Value {
    json!({"name": name, "singularName": "", "namespaced": namespaced, "kind": kind, "verbs": verbs})
}

/// Builds the discovery document of one API version.
pub fn resources(api_version: &str, resources: Vec<Value>) -> Json<Value> {
    Json(json!({
        "kind": "APIResourceList",
        "apiVersion": "v1",
        "groupVersion": api_version,
        "resources": resources,
    }))
}

/// Parses the label selector in a query parameter. A missing parameter selects everything.
pub fn selector(query: &Params, parameter: &str) -> Result<LabelSelector, ErrorResponse> {
    selector::parse(query.get(parameter).map_or("", String::as_str))
        .map_err(|error| failure(StatusCode::BAD_REQUEST, &error.to_string()))
}

pub fn not_found(what: &str) -> ErrorResponse {
    failure(StatusCode::NOT_FOUND, &format!("{what} not found"))
}

/// Converts an error from the API server. A 400 is passed on, and any other error becomes a 500.
pub fn from_api_error(error: kube::Error) -> ErrorResponse {
    match error {
        kube::Error::Api(status) if status.code == 400 => {
            failure(StatusCode::BAD_REQUEST, &status.message)
        }
        other => failure(StatusCode::INTERNAL_SERVER_ERROR, &describe(&other)),
    }
}

pub fn failure(code: StatusCode, message: &str) -> ErrorResponse {
    let status = json!({
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "code": code.as_u16(),
        "reason": code.canonical_reason().unwrap_or_default().replace(' ', ""),
        "message": message,
    });
    (code, Json(status))
}
