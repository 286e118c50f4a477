//! Keeping a MachineDeployment's MachineSets: one for each revision of its template.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use super::{
    controller::{Controller, owned_by},
    defaults::own_labels,
    rollout::{Counts, Strategy},
    status,
    watches::Shared,
    writes::{ensure, ensure_status, owner_reference},
};
use crate::k8s::{
    client::{KubeError, Target},
    cluster_api::{ClusterApiExt, Kind, Version, annotation, label},
    object::{Key, Object, selects},
};

/// The fields of a Machine's spec that only a new Machine can take a change of.
const ROLLED_OUT: [&str; 4] = ["bootstrap", "failureDomain", "infrastructureRef", "version"];

impl Controller {
    /// Takes the MachineDeployment one step towards its spec. The uid of each set that is changed on
    /// the way is added to `changed`.
    pub(super) async fn reconcile_deployment(
        &self,
        deployment: &DynamicObject,
        sets: &[Shared],
        machines: &[Shared],
        changed: &mut HashSet<String>,
    ) -> Result<(), KubeError> {
        let (kube, spec) = (&self.context.kube, &deployment.data["spec"]);
        self.refuse_orphans(deployment, sets);
        let mut sets = owned_by(deployment, sets);
        let last_revision = sets.iter().map(|set| set.revision()).max().unwrap_or_default();
        sets.retain(|set| !set.is_deleting());
        sets.sort_by_key(|set| (has_template_of(deployment, set), set.revision()));
        let current = sets.last().filter(|set| has_template_of(deployment, set));
        let is_paused = spec["paused"] == true;
        if current.is_none() && !is_paused {
            let (target, set) = new_set(deployment, last_revision + 1);
            return kube.create(&target, set).await.map(drop);
        }

        let counts = sets.iter().map(|set| self.counts(set, &owned_by(set, machines)));
        let counts: Vec<_> = counts.collect();
        let strategy = Strategy::of(spec, deployment.replicas().unwrap_or_default());
        let sizes = if is_paused { strategy.hold(&counts) } else { strategy.step(&counts) };
        // The real controller shares such a change out among the sets.
        let is_midway = counts.iter().filter(|set| set.wanted > 0).count() > 1;
        if is_paused && is_midway && counts.iter().map(|set| set.wanted).ne(sizes.iter().copied()) {
            self.skip(deployment, "has been resized in the middle of a paused rollout");
        }
        // A template that comes back into use gets a new revision.
        let revision = current.map(|set| last_revision + u64::from(set.revision() < last_revision));
        for (set, size) in sets.iter().zip(sizes) {
            let mut patch = match revision.filter(|_| has_template_of(deployment, set)) {
                Some(revision) if current.is_some_and(|it| it.id() == set.id()) => {
                    inheritance(deployment, revision)
                }
                _ => Value::Null,
            };
            patch["spec"]["replicas"] = json!(size);
            if set.replicas() != Some(size) {
                self.own_resizes.lock().insert((set.id().to_owned(), size));
            }
            // The set stays in `changed` if the write fails.
            changed.insert(set.id().to_owned());
            if !ensure(kube, set, patch).await? {
                changed.remove(set.id());
            }
        }
        if let Some(revision) = revision {
            let annotations = json!({annotation::REVISION: revision.to_string()});
            ensure(kube, deployment, json!({"metadata": {"annotations": annotations}})).await?;
        }
        let up_to_date = current.and(counts.last()).map_or(0, |counts| counts.existing);
        ensure_status(kube, deployment, status::of_deployment(deployment, &counts, up_to_date))
            .await
    }

    /// The real controller would adopt such a set. Here it would be a group of its own.
    fn refuse_orphans(&self, deployment: &DynamicObject, sets: &[Shared]) {
        let selector = serde_json::from_value(deployment.data["spec"]["selector"].clone());
        let is_orphan = |set: &&Shared| {
            set.ns() == deployment.ns()
                && set.owner_references().is_empty()
                && selector.as_ref().is_ok_and(|it| selects(it, set.labels()))
        };
        if let Some(set) = sets.iter().find(is_orphan) {
            let why = format!(
                "it selects the MachineSet \"{}\"; leave that out, since it makes its own",
                set.name()
            );
            self.refuse(deployment, why);
        }
    }

    pub(super) fn counts(&self, owner: &DynamicObject, own: &[Shared]) -> Counts {
        Counts {
            wanted: owner.replicas().unwrap_or_default(),
            existing: own.len() as u32,
            available: own.iter().filter(|machine| self.is_available(machine)).count() as u32,
        }
    }
}

/// Whether the set's Machines are up to date with the MachineDeployment's template.
pub fn has_template_of(deployment: &DynamicObject, set: &DynamicObject) -> bool {
    ROLLED_OUT.iter().all(|field| deployment.machine_spec()[field] == set.machine_spec()[field])
}

/// What the current set takes over from its MachineDeployment with no rollout.
fn inheritance(deployment: &DynamicObject, revision: u64) -> Value {
    let spec = &deployment.data["spec"];
    let mut set = json!({
        "metadata": {"annotations": {annotation::REVISION: revision.to_string()}},
        "spec": {"template": {
            "metadata": {
                "labels": deployment.template_metadata("labels"),
                "annotations": deployment.template_metadata("annotations"),
            },
            "spec": {"taints": deployment.machine_spec()["taints"]},
        }},
    });
    match deployment.shape() {
        Version::V1Beta1 => {
            set["spec"]["deletePolicy"] = spec["strategy"]["rollingUpdate"]["deletePolicy"].clone();
        }
        Version::V1Beta2 => set["spec"]["deletion"]["order"] = spec["deletion"]["order"].clone(),
    }
    set
}

/// An empty MachineSet with the MachineDeployment's template.
fn new_set(deployment: &DynamicObject, revision: u64) -> (Target, Value) {
    let (spec, mut hasher) = (&deployment.data["spec"], DefaultHasher::new());
    (deployment.id(), revision, deployment.machine_spec().to_string()).hash(&mut hasher);
    let hash = format!("{:05x}", hasher.finish() >> 44);
    let cluster = spec["clusterName"].as_str().unwrap_or_default();
    let mut labels = deployment.template_metadata("labels");
    labels.extend(own_labels(Kind::MachineDeployment, deployment.name(), cluster));
    labels.insert(label::TEMPLATE_HASH.to_owned(), hash.clone());
    let mut selector = spec["selector"].clone();
    selector["matchLabels"][label::TEMPLATE_HASH] = json!(hash);
    let metadata =
        json!({"labels": labels, "annotations": deployment.template_metadata("annotations")});
    let set = json!({
        "metadata": {
            "labels": labels,
            "annotations": {annotation::REVISION: revision.to_string()},
            "ownerReferences": [owner_reference(deployment)],
        },
        "spec": {
            "clusterName": cluster,
            "replicas": 0,
            "selector": selector,
            "template": {"metadata": metadata, "spec": deployment.machine_spec()},
        },
    });
    let key = Key::new(deployment.ns(), &format!("{}-{hash}", deployment.name()));
    (Target { resource: Kind::MachineSet.resource(Version::default()), key }, set)
}
