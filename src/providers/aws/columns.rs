//! Turning a row of a table of groups into an auto scaling group.

use crate::{
    input::cells::{check_keys_differ, variant},
    k8s::{
        names::tag,
        object::{Labels, labels},
    },
    providers::{
        Column, GroupSpec,
        aws::group::{Blueprint, GroupConfig},
    },
};

/// The columns that only a table of auto scaling groups takes.
pub const ALL: [Column; 2] = [
    Column { name: "launch", check: |cell| variant::<Blueprint>(cell).map(drop) },
    Column { name: "tags", check: |cell| parse_tags(cell).map(drop) },
];

pub fn group_config(spec: &GroupSpec) -> GroupConfig {
    let cell = |column| spec.own_cells.get(column);
    let blueprint = cell("launch").and_then(|cell| variant(cell).ok()).unwrap_or_default();
    let tags =
        cell("tags").and_then(|cell| parse_tags(cell).ok()).unwrap_or_else(|| default_tags(spec));
    let GroupSpec { name, size, min, max, hardware, labels, taints, .. } = spec.clone();
    GroupConfig { name, min, max, desired: size, tags, blueprint, hardware, labels, taints }
}

/// Parses comma-separated `key=value` tags. Unlike a label, a tag may hold any text.
fn parse_tags(text: &str) -> Result<Labels, String> {
    check_keys_differ(text)?;
    let tags = text.split(',').map(|tag| match tag.trim().split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err(format!("\"{}\" is not a tag; write key=value", tag.trim())),
    });
    tags.collect()
}

/// The default tags, which mark the group for discovery and describe its nodes. The nodes need not
/// match their instance type.
fn default_tags(spec: &GroupSpec) -> Labels {
    let mut tags = labels([(tag::ENABLED, "true")]);
    for (name, amount) in spec.hardware.allocatable().iter() {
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
