//! The fields that `lint` knows are those that the API server publishes.

use std::fs;

use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde_json::{Map, Value, json};

use crate::support::{Up, repository};

const FILE: &str = "src/input/kubernetes-fields.json";

fn openapi_definitions() -> Value {
    let up = Up::start("Given 1 second passes", &[]);
    #[expect(deprecated, reason = "post-quantum TLS does nothing for loopback")]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.install_default();
    let document = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let kubeconfig = Kubeconfig::read_from(&up.env["KUBECONFIG"]).unwrap();
        let options = KubeConfigOptions::default();
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await.unwrap();
        config.proxy_url = None;
        let request = http::Request::get("/openapi/v2").body(Vec::new()).unwrap();
        kube::Client::try_from(config).unwrap().request_text(request).await.unwrap()
    });
    document.parse::<Value>().unwrap()["definitions"].take()
}

/// A schema in the file's notation. The types that it names are added to `types`.
fn notation(schema: &Value, definitions: &Value, types: &mut Map<String, Value>) -> Value {
    if let Some(reference) = schema["$ref"].as_str() {
        let definition = &definitions[reference.rsplit('/').next().unwrap()];
        // A container's reference to a claim has the name of a kind.
        let reference = reference.replace("core.v1.ResourceClaim", "ContainerResourceClaim");
        return match (reference.rsplit('.').next().unwrap(), definition["properties"].as_object()) {
            ("Quantity", _) => json!("quantity"),
            ("IntOrString", _) => json!("int-or-string"),
            (_, None) => definition["type"].clone(),
            (name, Some(properties)) => {
                let mut fields = json!({});
                for (field, schema) in properties {
                    fields[field] = notation(schema, definitions, types);
                }
                let namesake = types.insert(name.to_owned(), fields.clone());
                assert!(
                    namesake.is_none_or(|other| other == fields),
                    "two types are called {name}"
                );
                json!(name)
            }
        };
    }
    match (schema.get("items"), schema.get("additionalProperties")) {
        (Some(item), _) => json!([notation(item, definitions, types)]),
        (_, Some(value)) => json!({"*": notation(value, definitions, types)}),
        _ => schema["type"].clone(),
    }
}

/// To add a kind, name it in the file's `kinds`, and run this test with `UPDATE_DOCS=1`.
#[test]
fn the_bundled_fields_are_those_of_the_default_kubernetes() {
    let bundled = fs::read_to_string(repository(FILE)).unwrap();
    let kinds = bundled.parse::<Value>().unwrap()["kinds"].take();
    let (definitions, mut types) = (openapi_definitions(), Map::new());
    for (kind, version) in kinds.as_object().unwrap() {
        let (group, version) = version.as_str().unwrap().split_once('/').unwrap_or(("core", "v1"));
        let name = format!("io.k8s.api.{}.{version}.{kind}", group.trim_end_matches(".k8s.io"));
        notation(&json!({"$ref": name}), &definitions, &mut types);
    }
    let lines: Vec<_> = types.iter().map(|(name, fields)| format!("\"{name}\":{fields}")).collect();
    let published = format!("{{\"kinds\":{kinds},\n\"types\":{{\n{}\n}}}}\n", lines.join(",\n"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(repository(FILE), published).unwrap();
    }
    assert!(bundled == published, "{FILE} is out of date; run this test with UPDATE_DOCS=1");
}
