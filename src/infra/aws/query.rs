//! AWS's query protocol: form-encoded requests, XML replies.

use std::{collections::BTreeMap, str::FromStr};

use axum::http::StatusCode;
use quick_xml::escape::escape;
use serde_json::{Value, json};

const XMLNS: &str = "http://autoscaling.amazonaws.com/doc/2011-01-01/";

#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub code: &'static str,
    pub message: String,
}

impl Refusal {
    pub fn invalid(message: String) -> Self {
        Self { code: "ValidationError", message }
    }
}

pub struct Request(BTreeMap<String, String>);

impl Request {
    pub fn parse(body: &str) -> Self {
        Self(form_urlencoded::parse(body.as_bytes()).into_owned().collect())
    }

    pub fn action(&self) -> &str {
        self.text("Action").unwrap_or_default()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let parse = |text: &str| {
            text.parse().map_err(|_| Refusal::invalid(format!("Invalid value '{text}' for {name}")))
        };
        self.text(name).map(parse).transpose()
    }

    pub fn required<T: FromStr>(&self, name: &str) -> Result<T, Refusal> {
        self.optional(name)?
            .ok_or_else(|| Refusal::invalid(format!("The parameter {name} is required")))
    }

    /// The values of `NAME.member.1`, `NAME.member.2` and so on, each followed by `suffix`.
    pub fn members(&self, name: &str, suffix: &str) -> Vec<&str> {
        (1..).map_while(|index| self.text(&format!("{name}.member.{index}{suffix}"))).collect()
    }
}

pub fn reply(action: &str, outcome: Result<Value, Refusal>) -> (StatusCode, String) {
    let request_id = hex::encode(rand::random::<[u8; 16]>());
    let (status, root, body) = match outcome {
        Ok(result) => {
            let body = json!({
                format!("{action}Result"): result,
                "ResponseMetadata": {"RequestId": request_id},
            });
            (StatusCode::OK, format!("{action}Response"), body)
        }
        Err(Refusal { code, message }) => {
            let body = json!({
                "Error": {"Type": "Sender", "Code": code, "Message": message},
                "RequestId": request_id,
            });
            (StatusCode::BAD_REQUEST, "ErrorResponse".to_owned(), body)
        }
    };
    (status, format!("<{root} xmlns=\"{XMLNS}\">{}</{root}>", xml(&body)))
}

fn xml(value: &Value) -> String {
    let element = |name: &str, value| format!("<{name}>{}</{name}>", xml(value));
    match value {
        Value::Object(fields) => {
            fields.iter().filter(|(_, v)| !v.is_null()).map(|(name, v)| element(name, v)).collect()
        }
        Value::Array(items) => items.iter().map(|item| element("member", item)).collect(),
        Value::String(text) => escape(text).into_owned(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_members_and_text_is_escaped() {
        assert_eq!(
            xml(&json!({"A": [{"B": "x<y"}, 2], "C": null})),
            "<A><member><B>x&lt;y</B></member><member>2</member></A>"
        );
    }

    #[test]
    fn members_are_read_in_the_order_of_their_numbers() {
        let body: Vec<_> = (1..=11).map(|index| format!("N.member.{index}=a%2F{index}")).collect();
        let request = Request::parse(&body.join("&"));
        assert_eq!(request.members("N", "")[8..], ["a/9", "a/10", "a/11"]);
    }
}
