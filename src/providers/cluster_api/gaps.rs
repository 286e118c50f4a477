//! Changes to a group that the real controllers would follow, and the simulated ones do not. Each
//! ends its scenario as skipped, since any verdict would rest on a world that is not the real one.

use std::collections::BTreeSet;

use kube::api::DynamicObject;

use super::{controller::Controller, deployments::has_template_of, watches::Shared};
use crate::{
    k8s::{cluster_api::ClusterApiExt, object::Object},
    record::Abort,
};

impl Controller {
    /// Ends the scenario as skipped, for a reason that lies in this group.
    pub(super) fn skip(&self, group: &DynamicObject, why: &str) {
        let (kind, name) = (group.kind_name(), group.name());
        let reason = format!("{kind} \"{name}\" {why}, which is not simulated");
        self.context.record.abort(Abort::Unsimulated(reason));
    }

    /// Whether a step is changing the cluster. No autoscaler has a reason to change a template, so
    /// one that does is left for the steps to judge.
    fn is_in_step(&self) -> bool {
        self.context.kube.journal.is_open()
    }

    /// The real controllers take off the Machines and their nodes what is taken off the template.
    pub(super) fn watch_template_marks(&mut self, group: &DynamicObject) {
        let marks = template_marks(group);
        let before = self.template_marks.insert(group.id().to_owned(), marks.clone());
        let has_machines = group.replicas().is_some_and(|size| size > 0);
        if let Some(mark) = before
            .unwrap_or_default()
            .difference(&marks)
            .find(|_| has_machines && self.is_in_step())
        {
            self.skip(group, &format!("has had {mark} taken off its template"));
        }
    }

    /// Whether and how a pool's Machines are replaced is up to each infrastructure provider.
    pub(super) fn watch_pool_template(&self, pool: &DynamicObject, machines: &[Shared]) {
        if self.is_in_step() && machines.iter().any(|machine| !has_template_of(pool, machine)) {
            self.skip(pool, "would replace its Machines for a new template");
        }
    }
}

/// Describes each label, annotation and taint that the group's template gives its Machines.
fn template_marks(group: &DynamicObject) -> BTreeSet<String> {
    let keys = |field: &str| group.template_metadata(field).into_keys();
    let taints = group.machine_spec()["taints"].as_array().into_iter().flatten();
    let taints = taints.filter(|taint| taint["propagation"] != "OnInitialization");
    (keys("labels").map(|key| format!("the label {key}")))
        .chain(keys("annotations").map(|key| format!("the annotation {key}")))
        .chain(taints.filter_map(|taint| Some(format!("the taint {}", taint["key"].as_str()?))))
        .collect()
}
