//! The kinds that an API server serves.

use std::{cmp::Reverse, collections::HashSet};

use kube::{
    Client, Discovery,
    api::{ApiResource, GroupVersionKind, ObjectMeta},
    core::{Version, discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2},
    discovery::Scope,
};
use serde::Deserialize;

use super::metrics::MetricsApi;

/// One kind, in the most stable version that has it.
#[derive(Clone, Debug, PartialEq)]
pub struct ServedKind {
    pub resource: ApiResource,
    pub is_namespaced: bool,
    pub verbs: Vec<String>,
}

/// An answer of aggregated discovery. The types of `kube` refuse `"verbs": null`, which the API
/// server writes for a resource that has only subresources, as each one of a custom metrics API has.
#[derive(Deserialize)]
struct GroupList {
    kind: String,
    items: Option<Vec<Group>>,
}

#[derive(Deserialize)]
struct Group {
    #[serde(default)]
    metadata: ObjectMeta,
    #[serde(default)]
    versions: Vec<GroupVersion>,
}

#[derive(Deserialize)]
struct GroupVersion {
    version: String,
    #[serde(default)]
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    resource: String,
    response_kind: Option<ResponseKind>,
    scope: String,
    verbs: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct ResponseKind {
    kind: String,
}

impl Group {
    fn kinds(mut self) -> Vec<ServedKind> {
        let group = self.metadata.name.unwrap_or_default();
        self.versions.sort_by_key(|it| Reverse(Version::parse(&it.version).priority()));
        let (mut kinds, mut seen) = (Vec::new(), HashSet::new());
        for GroupVersion { version, resources } in self.versions {
            for Resource { resource, response_kind, scope, verbs } in resources {
                let kind = response_kind.map(|it| it.kind).unwrap_or_default();
                if !kind.is_empty() && seen.insert(kind.clone()) {
                    let kind = GroupVersionKind::gvk(&group, &version, &kind);
                    kinds.push(ServedKind {
                        resource: ApiResource::from_gvk_with_plural(&kind, &resource),
                        is_namespaced: scope == "Namespaced",
                        verbs: verbs.unwrap_or_default(),
                    });
                }
            }
        }
        kinds
    }
}

/// Lists every kind but those of the metrics APIs, which store no objects, in the order of their
/// API groups' names.
pub async fn served_kinds(client: &Client) -> kube::Result<Vec<ServedKind>> {
    let metrics = MetricsApi::ALL.map(MetricsApi::group);
    let (core, named) = tokio::try_join!(groups(client, "/api"), groups(client, "/apis"))?;
    let mut kinds: Vec<_> = if named.kind == "APIGroupDiscoveryList" {
        [core.items, named.items].into_iter().flatten().flatten().flat_map(Group::kinds).collect()
    } else {
        // An API server before 1.27 has no aggregated discovery, so each group is asked.
        let discovery = Discovery::new(client.clone()).exclude(&metrics).run().await?;
        let found = discovery.groups().flat_map(|group| group.resources_by_stability());
        found
            .map(|(resource, abilities)| ServedKind {
                resource,
                is_namespaced: abilities.scope == Scope::Namespaced,
                verbs: abilities.operations,
            })
            .collect()
    };
    kinds.retain(|kind| !metrics.contains(&kind.resource.group.as_str()));
    kinds.sort_by(|a, b| a.resource.group.cmp(&b.resource.group));
    Ok(kinds)
}

async fn groups(client: &Client, path: &str) -> kube::Result<GroupList> {
    let request =
        http::Request::get(path).header(http::header::ACCEPT, ACCEPT_AGGREGATED_DISCOVERY_V2);
    client.request(request.body(Vec::new()).map_err(kube::Error::HttpError)?).await
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn kinds_of(versions: Value) -> Vec<String> {
        let group = json!({"metadata": {"name": "example.com"}, "versions": versions});
        let kinds = serde_json::from_value::<Group>(group).unwrap().kinds();
        kinds.iter().map(|it| format!("{} {}", it.resource.api_version, it.resource.kind)).collect()
    }

    fn resource(kind: &str, verbs: Value) -> Value {
        json!({"resource": "things", "responseKind": {"kind": kind}, "scope": "Cluster", "verbs": verbs})
    }

    #[test]
    fn a_resource_that_has_only_subresources_is_no_kind() {
        let resources = [resource("", Value::Null), resource("Widget", json!(["get"]))];
        assert_eq!(
            kinds_of(json!([{"version": "v1", "resources": resources}])),
            ["example.com/v1 Widget"]
        );
    }

    #[test]
    fn each_kind_comes_once_in_its_most_stable_version() {
        let [widget, gadget] = ["Widget", "Gadget"].map(|kind| resource(kind, json!([])));
        let versions = json!([
            {"version": "v2beta1", "resources": [widget, gadget]},
            {"version": "v1", "resources": [widget]},
            {"version": "v1alpha1"},
        ]);
        assert_eq!(kinds_of(versions), ["example.com/v1 Widget", "example.com/v2beta1 Gadget"]);
    }
}
