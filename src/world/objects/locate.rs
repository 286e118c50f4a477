//! Resolving an object that a step names by its kind to an API resource, through discovery.

use std::cmp::Reverse;

use k8s_openapi::{api::apps::v1::Deployment, apimachinery::pkg::apis::meta::v1::APIGroup};
use kube::api::ApiResource;
use serde_json::Value;

use super::Objects;
use crate::{
    input::manifest::{Manifest, ObjectRef},
    k8s::client::Target,
    world::{StepError, StepResult},
};

impl Objects<'_> {
    /// Resolves the object to its API resource and key, and from now on records all of its kind.
    pub async fn locate(&mut self, object: &ObjectRef) -> Result<Target, StepError> {
        let kinds = self.testbed.kube().served_kinds().await?.into_iter();
        let namesakes = kinds
            .filter(|kind| kind.resource.kind == object.bare_kind())
            .map(|kind| (kind.resource, kind.is_namespaced));
        let (resource, is_namespaced) =
            choose_kind(object, namesakes.collect()).map_err(StepError::Invalid)?;
        Ok(object.target(self.driver.follow_kind(&resource).await?, is_namespaced))
    }

    /// From now on, records the kind of a manifest whose address is `target`. It is recorded in the
    /// version that [`Self::locate`] would choose, so that a condition reads the same fields
    /// whichever version the manifest is written in.
    pub(super) async fn follow_kind_of(
        &mut self,
        manifest: &Manifest,
        target: &Target,
    ) -> StepResult {
        let (kube, own) = (self.testbed.kube(), &target.resource);
        if !own.group.is_empty() && self.driver.followed_kinds().all(|it| *it != target.kind()) {
            let mut versions =
                match kube.get_path::<APIGroup>(&format!("/apis/{}", own.group)).await {
                    // The group of a new CRD is listed a moment after its versions.
                    Err(error) if error.code() == Some(404) => Vec::new(),
                    group => group?.versions,
                };
            versions.sort_by_key(|it| Reverse(kube::core::Version::parse(&it.version).priority()));
            for better in versions.into_iter().take_while(|it| it.version != own.version) {
                let converted = Manifest { api_version: better.group_version, ..manifest.clone() };
                if let Some(preferred) = converted.target(kube).await? {
                    return self.driver.follow_kind(&preferred.resource).await.map(drop);
                }
            }
        }
        self.driver.follow_kind(own).await.map(drop)
    }

    /// Does what [`Self::locate`] does, but at no cost for a Deployment, which is recorded anyway.
    pub async fn locate_workload(&mut self, object: &ObjectRef) -> Result<Target, StepError> {
        let deployments = ApiResource::erase::<Deployment>(&());
        if object.kind == deployments.kind {
            return Ok(object.target(deployments, true));
        }
        self.locate(object).await
    }

    /// Returns the object's [`Target`] and its content. The step fails if the object is not there.
    pub async fn require(&mut self, object: &ObjectRef) -> Result<(Target, Value), StepError> {
        let target = self.locate_workload(object).await?;
        self.testbed.kube().require_ours(&target).await.map_err(StepError::from_scenario_write)?;
        let found = self.testbed.kube().get(&target).await?;
        let found = found.ok_or_else(|| StepError::missing(format!("there is no {target}")))?;
        Ok((target, found))
    }
}

/// Picks the kind that a step means among `namesakes`, the kinds of that name in all API groups.
/// Each is paired with whether it is namespaced.
fn choose_kind(
    object: &ObjectRef,
    mut namesakes: Vec<(ApiResource, bool)>,
) -> Result<(ApiResource, bool), String> {
    let spellings: Vec<_> =
        namesakes.iter().map(|(it, _)| format!("{}.{}", it.kind, it.group)).collect();
    let spellings =
        spellings.iter().map(|it| it.trim_end_matches('.')).collect::<Vec<_>>().join(" or ");
    namesakes
        .retain(|(resource, _)| object.group.as_ref().is_none_or(|group| *group == resource.group));
    // A core kind, such as Secret, keeps its bare name whatever CRDs there are.
    if let Some(core) = namesakes.iter().position(|(resource, _)| resource.group.is_empty()) {
        return Ok(namesakes.swap_remove(core));
    }
    let kind = object.bare_kind();
    match (namesakes.len(), &object.group) {
        (1, _) => Ok(namesakes.remove(0)),
        (0, _) if spellings.is_empty() => Err(format!(
            "the cluster has no kind {kind}; check its spelling, or apply its CRD first"
        )),
        (0, group) => Err(format!(
            "the cluster has no kind {kind} in the API group \"{}\"; write {spellings}",
            group.as_deref().unwrap_or_default()
        )),
        _ => Err(format!("several API groups have a kind {kind}; write {spellings}")),
    }
}

#[cfg(test)]
mod tests {
    use kube::api::GroupVersionKind;

    use super::*;

    fn choose(written: &str, groups: &[&str]) -> Result<String, String> {
        let object = ObjectRef::new(written, None, "x");
        let resource =
            |group| ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", object.bare_kind()));
        choose_kind(&object, groups.iter().map(|group| (resource(group), true)).collect())
            .map(|it| it.0.group)
    }

    #[test]
    fn a_kind_is_chosen_by_its_group_or_its_default_and_never_by_chance() {
        let sets = ["cluster.x-k8s.io", "machine.openshift.io"];
        assert_eq!(choose("MachineSet", &sets).unwrap(), sets[1]);
        assert_eq!(choose("MachineSet.cluster.x-k8s.io", &sets).unwrap(), sets[0]);
        assert_eq!(choose("Widget", &["a.dev"]).unwrap(), "a.dev");
        assert_eq!(choose("LimitRange", &["", "a.dev"]).unwrap(), "");
        assert_eq!(choose("Widget.b.dev", &["a.dev", "b.dev"]).unwrap(), "b.dev");
        assert!(
            choose("Widget", &["a.dev", "b.dev"])
                .unwrap_err()
                .ends_with("write Widget.a.dev or Widget.b.dev")
        );
        assert!(choose("Widget.c.dev", &["a.dev"]).unwrap_err().ends_with("write Widget.a.dev"));
        assert!(choose("Widget", &[]).unwrap_err().contains("apply its CRD"));
    }
}
