//! Keeping the labels, annotations and taints that a Machine asks for on its node.

use k8s_openapi::api::core::v1::{Node, Taint};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    k8s::{
        client::KubeError,
        node::NodeExt,
        object::{Labels, Object},
    },
    sim::Context,
};

/// What a node is to have.
#[derive(Default)]
pub struct NodeMarks {
    pub labels: Labels,
    pub annotations: Labels,
    pub taints: Vec<Taint>,
}

impl NodeMarks {
    /// Adds a taint, unless there is one whose value alone differs.
    pub fn add_taint(&mut self, taint: &Taint) {
        if !self.taints.iter().any(|it| it.key == taint.key && it.effect == taint.effect) {
            self.taints.push(taint.clone());
        }
    }

    /// Gives the node whatever it lacks. Nothing is ever taken off it.
    pub async fn keep_on(mut self, context: &Context, node: &Node) -> Result<(), KubeError> {
        self.labels.retain(|key, value| node.labels().get(key) != Some(value));
        self.annotations.retain(|key, value| node.annotations().get(key) != Some(value));
        let wanted = std::mem::replace(&mut self.taints, node.taints().to_vec());
        wanted.iter().for_each(|taint| self.add_taint(taint));
        let Self { labels, annotations, taints } = self;
        let is_complete =
            labels.is_empty() && annotations.is_empty() && taints.len() == node.taints().len();
        if is_complete || node.is_deleting() {
            return Ok(());
        }
        let metadata = json!({"labels": labels, "annotations": annotations});
        patch(context, node, json!({"metadata": metadata, "spec": {"taints": taints}})).await
    }
}

/// Patches a node on behalf of its Machine.
pub async fn patch(context: &Context, node: &Node, patch: Value) -> Result<(), KubeError> {
    match context.kube.optimistic_patch(node, patch).await {
        // The real controllers only log it if a label is invalid or admission objects.
        Err(error) if matches!(error.code(), Some(400 | 403 | 422)) => Ok(()),
        result => result.map(drop),
    }
}
