//! Label selectors in their text form: `app=web,tier in (a,b),!canary`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde_json::Value;

use super::node::{is_label_key, is_label_value};

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("\"{0}\" is not a label selector; write it like app=web,tier in (a,b)")]
pub struct SelectorError(String);

/// Parses a label selector. The empty text selects everything.
pub fn parse(text: &str) -> Result<LabelSelector, SelectorError> {
    let mut is_in_set = false;
    let terms = text.split(|c| {
        is_in_set = c == '(' || (is_in_set && c != ')');
        c == ',' && !is_in_set
    });
    let terms = terms.filter(|_| !text.trim().is_empty());
    let terms: Option<_> = terms.map(|term| requirement(term.trim())).collect();
    let terms = terms.ok_or_else(|| SelectorError(text.to_owned()))?;
    Ok(LabelSelector { match_expressions: Some(terms), match_labels: None })
}

fn requirement(term: &str) -> Option<LabelSelectorRequirement> {
    let (key, operator, values) = if let Some((head, set)) = term.split_once('(') {
        let (key, word) = head.trim().split_once(' ')?;
        let operator = match word.trim() {
            "in" => "In",
            "notin" => "NotIn",
            _ => return None,
        };
        (key, operator, Some(set.strip_suffix(')')?))
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, "NotIn", Some(value))
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, "In", Some(value))
    } else {
        term.strip_prefix('!').map_or((term, "Exists", None), |key| (key, "DoesNotExist", None))
    };
    let key = key.trim();
    let values: Option<Vec<_>> =
        values.map(|values| values.split(',').map(|value| value.trim().to_owned()).collect());
    let is_sound = is_label_key(key) && values.iter().flatten().all(|value| is_label_value(value));
    is_sound.then(|| LabelSelectorRequirement {
        key: key.to_owned(),
        operator: operator.to_owned(),
        values,
    })
}

/// Reads a workload's `spec.selector`. A ReplicationController's is a plain map, and a custom
/// resource's may be a string.
pub fn of_workload(value: &Value) -> Option<LabelSelector> {
    match value {
        Value::String(text) => parse(text).ok(),
        Value::Object(fields) if fields.values().all(Value::is_string) => Some(LabelSelector {
            match_labels: serde_json::from_value(value.clone()).ok(),
            match_expressions: None,
        }),
        Value::Null => None,
        _ => serde_json::from_value(value.clone()).ok(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::k8s::object::{labels, selects};

    #[test]
    fn each_operator_selects_as_in_kubernetes() {
        let labels = labels([("app", "web"), ("a.io/tier", "b")]);
        for (text, expected) in [
            ("", true),
            ("app=web, a.io/tier in (a, b),!canary", true),
            ("app==web,other!=x,app", true),
            ("app=web,a.io/tier notin (a,b)", false),
            ("app!=web", false),
            ("canary", false),
            ("app=", false),
        ] {
            assert_eq!(selects(&parse(text).unwrap(), &labels), expected, "{text}");
        }
    }

    #[test]
    fn a_malformed_one_is_refused_and_selects_nothing() {
        for text in ["a,", "=b", "a in (b", "a is (b)", "a b", "a=b=c", "!", "a>1"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_text_panics(text in "[aé=!(), in]{0,16}") {
            let _ = parse(&text);
        }
    }
}
