//! What the replies of all three APIs share.

use std::collections::HashMap;

use axum::{Json, http::StatusCode};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};

use crate::{builtin::describe, k8s::selector};

/// The parameters of a path, or of a query.
pub type Fields = HashMap<String, String>;
pub type Refusal = (StatusCode, Json<Value>);
pub type Reply = Result<Json<Value>, Refusal>;

pub fn list(api_version: &str, kind: &str, items: Vec<Value>) -> Json<Value> {
    Json(json!({"kind": kind, "apiVersion": api_version, "metadata": {}, "items": items}))
}

/// One entry of an API's own description.
pub fn resource(name: &str, kind: &str, namespaced: bool, verbs: &[&str]) -> Value {
    json!({"name": name, "singularName": "", "namespaced": namespaced, "kind": kind, "verbs": verbs})
}

pub fn resources(api_version: &str, resources: Vec<Value>) -> Json<Value> {
    Json(json!({
        "kind": "APIResourceList",
        "apiVersion": "v1",
        "groupVersion": api_version,
        "resources": resources,
    }))
}

pub fn selector(query: &Fields, parameter: &str) -> Result<LabelSelector, Refusal> {
    selector::parse(query.get(parameter).map_or("", String::as_str))
        .map_err(|error| failure(StatusCode::BAD_REQUEST, &error.to_string()))
}

pub fn absent(what: &str) -> Refusal {
    failure(StatusCode::NOT_FOUND, &format!("{what} not found"))
}

/// For an error of the API server.
pub fn passed_on(error: kube::Error) -> Refusal {
    match error {
        kube::Error::Api(status) if status.code == 400 => {
            failure(StatusCode::BAD_REQUEST, &status.message)
        }
        other => failure(StatusCode::INTERNAL_SERVER_ERROR, &describe(&other)),
    }
}

pub fn failure(code: StatusCode, message: &str) -> Refusal {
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
