//! Checking the invariants, and telling a broken one from a scenario that contradicts itself.

use super::Driver;
use crate::{
    judge::{CheckId, Invariant, Violation},
    k8s::{journal::Writes, object::Key},
    providers::Provider,
    record::View,
    world::{StepError, StepResult},
};

impl Driver {
    /// Judges the new entries. `action` holds the harness's writes, if they came while a step acted.
    pub(super) fn check_invariants(&mut self, action: Option<&Writes>) -> StepResult {
        let checked = match action {
            Some(writes) => self.invariants.check_action(&self.entries, writes),
            None => self.invariants.check(&self.entries, self.now()),
        };
        let failure = match checked {
            Ok(()) => return Ok(()),
            Err(Violation::ByStep(why)) => return Err(StepError::Invalid(why)),
            Err(Violation::BySubject(failure)) => failure,
        };
        if failure.check == CheckId::Invariant(Invariant::Bounds)
            && let Some(hpa) = hpa_of_group(self.view())
        {
            return Err(StepError::Invalid(format!(
                "{}, but HPA \"{hpa}\" resizes a node group too, so that may not be the subject's \
                 doing; keep the HPA's replicas within the group's bounds",
                failure.seen
            )));
        }
        Err(failure.into())
    }
}

/// An HPA that scales a node group, and allows the size that the group has now.
fn hpa_of_group(view: &View) -> Option<&Key> {
    view.hpas.iter().find_map(|(key, hpa)| {
        let spec = hpa.spec.as_ref()?;
        let target = &spec.scale_target_ref;
        Provider::of_group_kind(&target.kind)?;
        let size = i32::try_from(view.group(&target.name).ok()?.size).ok()?;
        (spec.min_replicas.unwrap_or(1)..=spec.max_replicas).contains(&size).then_some(key)
    })
}
