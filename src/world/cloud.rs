//! Making auto scaling groups, and breaking them.

use super::{GroupSpec, StepError, StepResult, World};
use crate::{
    k8s::{
        names::tag,
        object::{Labels, labels},
    },
    sim::aws::{Call, Cause, Group, GroupConfig, Outage},
    subject::Provider,
};

impl World {
    pub fn change_cloud_group<T>(
        &mut self,
        name: &str,
        change: impl FnOnce(&mut Group) -> T,
    ) -> Result<T, StepError> {
        self.require_group(name)?;
        self.infra.aws.change_group(name, change).ok_or_else(|| {
            StepError::missing(format!(
                "\"{name}\" is a MachineSet, which AWS Auto Scaling does not know"
            ))
        })
    }

    /// What a user's client needs to reach the groups. Nothing for MachineSets.
    pub fn cloud_environment(&self) -> Labels {
        match self.providers_in_use.last() {
            Some(Provider::Aws) => self.infra.aws.environment(),
            Some(Provider::ExternalGrpc) => {
                labels([("GRPC_ADDRESS", self.infra.aws.grpc_address.to_string().as_str())])
            }
            _ => Labels::new(),
        }
    }

    /// An autoscaler of MachineSets never calls AWS, so a step on those calls would mean nothing.
    pub fn require_aws(&self) -> StepResult {
        self.providers_in_use.contains(&Provider::Aws).then_some(()).ok_or_else(|| {
            StepError::Invalid(
                "no group is in the mock AWS; put `AWS auto scaling groups:` before this step"
                    .to_owned(),
            )
        })
    }

    pub fn set_outage(
        &mut self,
        call: &Call,
        group: Option<String>,
        outage: Option<Outage>,
    ) -> StepResult {
        self.require_aws()?;
        group.iter().try_for_each(|name| self.change_cloud_group(name, |_| ()))?;
        self.infra.aws.set_outage(call, group, outage);
        Ok(())
    }

    /// The oldest instances go, with no request and no drain.
    pub async fn lose_instances(
        &mut self,
        name: &str,
        count: usize,
        keeps_nodes: bool,
    ) -> StepResult {
        let nodes = self.change_cloud_group(name, |group| {
            let lost: Vec<_> = group.live().take(count).cloned().collect();
            if lost.len() < count {
                return Err(StepError::missing(format!(
                    "node group \"{name}\" has {} instances",
                    lost.len()
                )));
            }
            for instance in &lost {
                group.terminate(&instance.id, Cause::HealthCheck);
                group.forget(&instance.id);
            }
            Ok(lost
                .into_iter()
                .filter(|instance| instance.has_joined)
                .map(|instance| instance.node))
        })??;
        for node in nodes {
            if keeps_nodes {
                self.infra.kubelets.set_ready(&node, false).await?;
            } else {
                self.infra.kubelets.remove(&node).await?;
            }
        }
        Ok(())
    }
}

pub(super) fn auto_scaling_group(spec: GroupSpec) -> GroupConfig {
    let tags = spec.tags.clone().unwrap_or_else(|| usual_tags(&spec));
    let GroupSpec { name, size, min, max, blueprint, hardware, labels, taints, .. } = spec;
    GroupConfig { name, min, max, desired: size, tags, blueprint, hardware, labels, taints }
}

/// They mark the group for discovery and describe its nodes, which need not match their instance type.
fn usual_tags(spec: &GroupSpec) -> Labels {
    let mut tags = labels([(tag::ENABLED, "true")]);
    for (name, amount) in spec.hardware.capacity().iter() {
        tags.insert(format!("{}{name}", tag::TEMPLATE_RESOURCE), amount.to_string());
    }
    for (key, value) in spec.hardware.advertised_labels().into_iter().chain(spec.labels.clone()) {
        tags.insert(format!("{}{key}", tag::TEMPLATE_LABEL), value);
    }
    for taint in &spec.taints {
        let value = format!("{}:{}", taint.value.as_deref().unwrap_or_default(), taint.effect);
        tags.insert(format!("{}{}", tag::TEMPLATE_TAINT, taint.key), value);
    }
    tags
}
