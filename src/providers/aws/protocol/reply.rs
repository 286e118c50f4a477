//! Results and errors as XML.

use axum::http::StatusCode;
use quick_xml::escape::escape;
use serde_json::{Value, json};

use crate::{providers::aws::group::GroupError, wire::aws::Service};

/// The result of a call, as JSON that [`reply`] turns into XML.
pub type Outcome = Result<Value, ErrorResponse>;

/// An error response, with AWS's error code.
#[derive(Debug, PartialEq)]
pub struct ErrorResponse {
    pub code: String,
    pub message: String,
}

impl ErrorResponse {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }

    /// Auto Scaling's error for nearly all bad input.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new("ValidationError", message)
    }

    fn status(&self) -> StatusCode {
        match self.code.as_str() {
            "AuthFailure" => StatusCode::UNAUTHORIZED,
            "AccessDenied"
            | "ExpiredToken"
            | "InvalidClientTokenId"
            | "MissingAuthenticationToken"
            | "SignatureDoesNotMatch"
            | "UnauthorizedOperation" => StatusCode::FORBIDDEN,
            "DryRunOperation" => StatusCode::PRECONDITION_FAILED,
            "InternalError" | "InternalFailure" | "ResourceContention" => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
            "RequestLimitExceeded" | "ServiceUnavailable" | "Unavailable" => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            _ => StatusCode::BAD_REQUEST,
        }
    }
}

impl From<GroupError> for ErrorResponse {
    fn from(error: GroupError) -> Self {
        Self::invalid(error.to_string())
    }
}

/// Encodes an outcome as the HTTP status and XML body that `service` would send.
pub fn reply(service: Service, action: &str, outcome: Outcome) -> (StatusCode, String) {
    let id = hex::encode(rand::random::<[u8; 16]>());
    let status = outcome.as_ref().map_or_else(ErrorResponse::status, |_| StatusCode::OK);
    let (root, body) = match (service, outcome) {
        (Service::AutoScaling, Ok(result)) => (
            format!("{action}Response"),
            json!({format!("{action}Result"): result, "ResponseMetadata": {"RequestId": id}}),
        ),
        (Service::AutoScaling, Err(ErrorResponse { code, message })) => {
            let party = if status.is_server_error() { "Receiver" } else { "Sender" };
            let error = json!({"Type": party, "Code": code, "Message": message});
            ("ErrorResponse".to_owned(), json!({"Error": error, "RequestId": id}))
        }
        (Service::Ec2, Ok(mut result)) => {
            result["requestId"] = json!(id);
            (format!("{action}Response"), result)
        }
        (Service::Ec2, Err(ErrorResponse { code, message })) => {
            let body =
                json!({"Errors": {"Error": {"Code": code, "Message": message}}, "RequestID": id});
            return (status, format!("<Response>{}</Response>", xml(&body, "")));
        }
    };
    let namespace = format!("http://{}.amazonaws.com/doc/{}/", service.name(), service.version());
    let item = if service == Service::Ec2 { "item" } else { "member" };
    (status, format!("<{root} xmlns=\"{namespace}\">{}</{root}>", xml(&body, item)))
}

/// Converts JSON to XML, leaving out null fields. `item` is the element name of a list's entries.
fn xml(value: &Value, item: &str) -> String {
    let element = |name: &str, value| format!("<{name}>{}</{name}>", xml(value, item));
    match value {
        Value::Object(fields) => {
            fields.iter().filter(|(_, v)| !v.is_null()).map(|(name, v)| element(name, v)).collect()
        }
        Value::Array(items) => items.iter().map(|value| element(item, value)).collect(),
        // An error quotes the request, which may hold what XML cannot.
        Value::String(text) => escape(
            text.replace(|c: char| c.is_control() || ('\u{fffe}'..='\u{ffff}').contains(&c), "?"),
        )
        .into_owned(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_have_items_and_text_is_escaped() {
        assert_eq!(
            xml(&json!({"A": [{"B": "x<\0"}, 2], "C": null}), "member"),
            "<A><member><B>x&lt;?</B></member><member>2</member></A>"
        );
    }
}
