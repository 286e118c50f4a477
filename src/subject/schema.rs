//! The JSON Schema of subject files, for editors and other tools.
//!
//! The structs in `file` derive their part, and their doc comments are its descriptions. The types
//! that check a string as they are read get theirs here.

use std::borrow::Cow;

use schemars::{
    JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema,
    transform::RecursiveTransform,
};
use serde_json::{Value, json};

use super::{
    Subject,
    file::{
        ComponentName, DeploymentName, FileName, OneOrMany, Pattern, ServedApi, Span, SubjectFile,
    },
    load::bundled_subjects,
    template::Template,
};
use crate::{k8s::metrics::MetricsApi, providers::Provider, record::Role};

/// The schema's title, by which a file is known to be one that Plimsoll wrote.
pub const TITLE: &str = "Plimsoll subject file";

const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

/// Renders the schema, in the draft that the YAML language server has long supported.
pub fn render() -> String {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(adapt_to_yaml));
    let mut schema = settings.into_generator().into_root_schema_for::<SubjectFile>();
    schema.insert("title".to_owned(), TITLE.into());
    format!("{:#}\n", schema.to_value())
}

/// Allows what the YAML reader allows beyond JSON's types, and tidies a doc comment for a tooltip.
fn adapt_to_yaml(schema: &mut Schema) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
    // A default here would be Rust's, whereas a field that is left out is inherited.
    schema.remove("default");
    let is_free = ["enum", "const", "pattern"].into_iter().all(|key| schema.get(key).is_none());
    let Some(declared) = schema.get_mut("type") else { return };
    let types = declared.as_array().cloned().unwrap_or_else(|| vec![declared.clone()]);
    // The reader takes any scalar for text, as in `version: 1.2`.
    if is_free && types.contains(&json!("string")) {
        *declared = [types, vec![json!("number"), json!("boolean")]].concat().into();
    }
}

/// Stands for a [`Role`] in the schema.
pub struct RoleName;
/// Stands for a [`Provider`] in the schema.
pub struct ProviderName;
/// Stands for a capability in the schema, which offers the known ones and accepts any other.
pub struct Capability;

macro_rules! schemas {
    ($($name:ident => $schema:tt,)*) => {$(
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

schemas! {
    Template => {"type": "string"},
    Pattern => {"type": "string"},
    RoleName => {"type": "string", "enum": Role::ALL.map(Role::key)},
    ProviderName => {"type": "string", "enum": Provider::ALL.map(|it| it.name)},
    ServedApi => {"type": "string", "enum": MetricsApi::ALL.map(MetricsApi::group)},
    Capability => {"anyOf": [
        {"enum": Subject::default().known_capabilities().collect::<Vec<_>>()},
        {"type": "string"},
    ]},
    OneOrMany => {"anyOf": [
        {"enum": bundled_subjects()},
        {"type": "array", "items": {"enum": bundled_subjects()}},
    ]},
    Span => {"anyOf": [
        {"type": "string", "pattern": r"^[-+]?0$|^\+?(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+$"},
        {"const": 0},
    ]},
    FileName => {"type": "string", "pattern": "^[^/]*[^/.][^/]*$"},
    ComponentName => {
        "type": "string",
        "pattern": format!("^{DNS_LABEL}$"),
        "maxLength": ComponentName::LONGEST,
        "not": {"enum": ComponentName::RESERVED},
    },
    DeploymentName => {
        "type": "string",
        "pattern": format!(r"^{DNS_LABEL}(\.{DNS_LABEL})*/{DNS_LABEL}(\.{DNS_LABEL})*$"),
    },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_schema_is_this_formats() {
        crate::assert_generated("docs/subject-v1.schema.json", &render());
    }

    #[test]
    fn the_docs_describe_every_field() {
        let schema: Value = serde_json::from_str(&render()).unwrap();
        let mut page = "# Fields of a subject file\n\nThis page is generated from \
            [the schema](../subject-v1.schema.json). [Subjects](subjects.md) has examples, the \
            variables and the rules that a program must keep.\n"
            .to_owned();
        for (heading, it) in [
            ("The file", &schema),
            ("`implementation`", &schema["definitions"]["Implementation"]),
            ("A program", &schema["definitions"]["Program"]),
            ("A probe: `ready` or `heartbeat`", &schema["definitions"]["Probe"]),
            ("An entry of `providers`, and `webhooks`", &schema["definitions"]["Addition"]),
            ("An entry of `components`", &schema["definitions"]["ComponentEntry"]),
        ] {
            page += &format!("\n## {heading}\n\n| Field | Required | Meaning |\n|---|---|---|\n");
            for (name, field) in it["properties"].as_object().unwrap() {
                let required =
                    it["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
                let (required, meaning) =
                    (if required { "Yes" } else { "" }, &field["description"]);
                page += &format!("| `{name}` | {required} | {} |\n", meaning.as_str().unwrap());
            }
        }
        crate::assert_generated("docs/reference/subject-fields.md", &page);
    }

    #[test]
    fn every_struct_refuses_unknown_fields_and_describes_its_own() {
        let schema: Value = serde_json::from_str(&render()).unwrap();
        let all = schema["definitions"].as_object().unwrap().values().chain([&schema]);
        let structs: Vec<_> = all.filter(|it| it["properties"].is_object()).collect();
        assert_eq!(structs.len(), 6);
        for it in structs {
            assert_eq!(it["additionalProperties"], false, "{it}");
            for (name, field) in it["properties"].as_object().unwrap() {
                let description = field["description"].as_str().unwrap_or_default();
                assert!(!description.is_empty(), "{name} needs a doc comment");
                assert!(!description.contains("`None`"), "{name} is described in Rust's terms");
            }
        }
    }
}
