//! Reading and tidying the fields of objects that are held as JSON.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::k8s::{
    node::is_label_key,
    object::Labels,
    quantity::{Amount, Resources},
};

/// The items of a list, of which anything else has none.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The values of all fields of this name, at any depth.
pub fn descendants<'a>(value: &'a Value, name: &str) -> Vec<&'a Value> {
    let children = list(value).iter().chain(value.as_object().into_iter().flat_map(Map::values));
    value.get(name).into_iter().chain(children.flat_map(|it| descendants(it, name))).collect()
}

/// A text, or a number or a boolean that has lost its quotes.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn strings(map: &Value) -> Labels {
    let entries = map.as_object().into_iter().flatten();
    entries.map(|(key, value)| (key.clone(), scalar(value).unwrap_or_default())).collect()
}

pub fn amount(value: &Value) -> Option<Amount> {
    scalar(value)?.parse().ok()
}

/// A list of resources, or `None` if one of its names or amounts is malformed.
pub fn amounts(map: &Value) -> Option<Resources> {
    let entries = map.as_object().into_iter().flatten();
    entries
        .map(|(name, it)| Some((name.clone(), amount(it).filter(|_| is_label_key(name))?)))
        .collect()
}

/// The value as a `T` has it, and so with no field that Kubernetes does not know.
pub fn as_known<T: DeserializeOwned + Serialize>(value: &Value) -> Option<Value> {
    T::deserialize(value).ok().map(|known| json!(known))
}

/// The object with only the named fields.
pub fn only(object: &Value, fields: &[&str]) -> Value {
    let kept = fields.iter().filter(|it| !object[it].is_null());
    Value::Object(kept.map(|it| ((*it).to_owned(), object[it].clone())).collect::<Map<_, _>>())
}

/// Removes each field that is null or empty, except where an empty one has a meaning.
pub fn tidied(mut value: Value) -> Value {
    fn tidy(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(tidy),
            Value::Object(fields) => fields.retain(|name, field| {
                tidy(field);
                let may_be_empty = ["emptyDir", "labelSelector", "namespaceSelector", "selector"];
                match field {
                    Value::Null => false,
                    Value::Array(items) => !items.is_empty(),
                    Value::Object(own) => !own.is_empty() || may_be_empty.contains(&name.as_str()),
                    _ => true,
                }
            }),
            _ => {}
        }
    }
    tidy(&mut value);
    value
}

pub fn manifest(api_version: &str, kind: &str, metadata: Value, rest: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
    for (field, value) in rest.as_object().into_iter().flatten() {
        object[field] = value.clone();
    }
    tidied(object)
}
