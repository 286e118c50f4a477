//! Reading nodes, and the text forms of their labels and taints.

use k8s_openapi::api::core::v1::{Node, Taint};

use super::{names, object::Labels};

/// The number of pods that a kubelet takes by default.
pub const MAX_PODS: i64 = 110;

pub trait NodeExt {
    /// The status of the condition Ready: `True`, `False` or `Unknown`.
    fn ready_status(&self) -> Option<&str>;
    fn is_ready(&self) -> bool;
    fn is_cordoned(&self) -> bool;
    fn provider_id(&self) -> Option<&str>;
    fn taints(&self) -> &[Taint];

    fn has_taint(&self, key: &str) -> bool {
        self.taints().iter().any(|taint| taint.key == key)
    }

    /// Whether the node is cordoned, or has the taint with which an autoscaler begins its removal.
    fn is_leaving(&self) -> bool {
        self.is_cordoned()
            || self.has_taint(names::taint::TO_BE_DELETED)
            || self.has_taint(names::taint::DISRUPTED)
    }
}

impl NodeExt for Node {
    fn ready_status(&self) -> Option<&str> {
        let mut conditions = self.status.iter().flat_map(|s| s.conditions.iter().flatten());
        conditions.find(|c| c.type_ == "Ready").map(|c| c.status.as_str())
    }

    fn is_ready(&self) -> bool {
        self.ready_status() == Some("True")
    }

    fn is_cordoned(&self) -> bool {
        self.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true))
    }

    fn provider_id(&self) -> Option<&str> {
        self.spec.as_ref()?.provider_id.as_deref()
    }

    fn taints(&self) -> &[Taint] {
        self.spec.as_ref().and_then(|spec| spec.taints.as_deref()).unwrap_or_default()
    }
}

/// A malformed item in a comma-separated list of labels or taints.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ListError {
    #[error("\"{0}\" is not a label; write key=value")]
    Label(String),
    #[error(
        "\"{0}\" is not a taint; write key=value:Effect or key:Effect, \
         with NoSchedule, PreferNoSchedule or NoExecute"
    )]
    Taint(String),
}

pub fn taint(key: &str, value: &str, effect: &str) -> Taint {
    let value = (!value.is_empty()).then(|| value.to_owned());
    Taint { key: key.to_owned(), value, effect: effect.to_owned(), time_added: None }
}

/// Reads `k=v, k2=v2`.
pub fn parse_labels(text: &str) -> Result<Labels, ListError> {
    let label = |item: &str| match item.split_once('=') {
        Some((key, value)) if is_label_key(key) && is_label_value(value) => {
            Ok((key.into(), value.into()))
        }
        _ => Err(ListError::Label(item.to_owned())),
    };
    items(text).map(label).collect()
}

/// Reads `k=v:NoSchedule, k2:NoExecute`.
pub fn parse_taints(text: &str) -> Result<Vec<Taint>, ListError> {
    let read = |item: &str| {
        let (pair, effect) = item.rsplit_once(':')?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let known = ["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(&effect);
        (known && is_label_key(key) && is_label_value(value)).then(|| taint(key, value, effect))
    };
    items(text).map(|item| read(item).ok_or_else(|| ListError::Taint(item.to_owned()))).collect()
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Whether the text is a valid key for a label or taint.
pub fn is_label_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').unwrap_or(("a", key));
    super::object::is_dns_name(prefix) && !name.is_empty() && is_label_value(name)
}

/// Whether the text is a valid value for a label or taint.
pub fn is_label_value(value: &str) -> bool {
    let inner = ['-', '_', '.'];
    value.len() <= 63
        && value.chars().all(|c| c.is_ascii_alphanumeric() || inner.contains(&c))
        && value.trim_matches(inner) == value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn taints_may_omit_the_value() {
        assert_eq!(
            parse_taints("a.io/k=v:NoSchedule, k2:NoExecute").unwrap(),
            [taint("a.io/k", "v", "NoSchedule"), taint("k2", "", "NoExecute")]
        );
    }

    #[test]
    fn malformed_items_are_named() {
        assert_eq!(parse_taints("k:Never"), Err(ListError::Taint("k:Never".into())));
        assert_eq!(parse_labels("a=b, c"), Err(ListError::Label("c".into())));
        assert_eq!(parse_labels("a=b c=d"), Err(ListError::Label("a=b c=d".into())));
    }
}
