//! Turning a row of a table of groups into an auto scaling group.

use super::{
    group::{Blueprint, GroupConfig},
    mix::{Mix, sized_as},
    scale_in::TerminationPolicy,
};
use crate::{
    input::cells::{check_keys_differ, repeated, variant},
    k8s::{
        names::tag,
        node::is_label_value,
        object::{Labels, labels},
        quantity::Amount,
    },
    providers::{Column, GroupSpec},
    sim::{
        Hardware,
        ec2_types::{self, InstanceType},
    },
};

/// The columns that only a table of auto scaling groups takes.
pub const ALL: [Column; 6] = [
    Column { name: "launch", check: |cell| variant::<Blueprint>(cell).map(drop) },
    Column { name: "tags", check: |cell| parse_tags(cell).map(drop) },
    Column { name: "zones", check: |cell| parse_zones(cell).map(drop) },
    Column { name: "instance types", check: |cell| parse_types(cell).map(drop) },
    Column { name: "spot", check: |cell| parse_percent(cell).map(drop) },
    Column { name: "termination policies", check: |cell| parse_policies(cell).map(drop) },
];

/// Says which cells of a row contradict each other, if any do. `cell` gives a column's cell, unless
/// it is empty.
pub fn conflict<'a>(cell: impl Fn(&str) -> Option<&'a str>) -> Option<String> {
    let replaced = [
        ("zones", "zone"),
        ("instance types", "instance type"),
        ("instance types", "cpu"),
        ("instance types", "memory"),
        ("instance types", "gpu"),
    ];
    if let Some((list, single)) = replaced.iter().find(|(a, b)| cell(a).and(cell(b)).is_some()) {
        return Some(format!("\"{list}\" already decides \"{single}\"; leave one of them empty"));
    }
    let types = cell("instance types").and_then(|cell| parse_types(cell).ok()).unwrap_or_default();
    let reserved = cell("reserved").into_iter().flat_map(|cell| cell.split(','));
    for (name, amount) in reserved.filter_map(|item| item.trim().split_once('=')) {
        let is_used_up = |kind: &&&InstanceType| {
            let capacity = sized_as(kind, Hardware::default()).capacity().get(name);
            ["cpu", "memory"].contains(&name)
                && amount.parse().is_ok_and(|it: Amount| it >= capacity)
        };
        if let Some(kind) = types.iter().find(is_used_up) {
            return Some(format!("reserved: this leaves {} no {name}; reserve less", kind.name));
        }
    }
    let launch = cell("launch")?;
    let column = match variant(launch).ok()? {
        Blueprint::MixedTypes => return None,
        _ if cell("instance types").is_some() => "instance types",
        Blueprint::Requirements => return None,
        _ => cell("spot").and(Some("spot"))?,
    };
    Some(format!("\"{column}\" does not go with the launch \"{launch}\"; write mixed types"))
}

pub fn group_config(spec: &GroupSpec) -> GroupConfig {
    fn read<T>(spec: &GroupSpec, column: &str, parse: fn(&str) -> Result<T, String>) -> Option<T> {
        parse(spec.own_cells.get(column)?).ok()
    }
    let (types, spot) =
        (read(spec, "instance types", parse_types), read(spec, "spot", parse_percent));
    let implied = (types.is_some() || spot.is_some()).then_some(Blueprint::MixedTypes);
    let mix = Mix {
        zones: read(spec, "zones", parse_zones).unwrap_or_default(),
        types: types.unwrap_or_default(),
        spot_percent: spot.unwrap_or_default(),
    };
    let spec = GroupSpec { hardware: mix.next_hardware(&spec.hardware, &[]), ..spec.clone() };
    GroupConfig {
        tags: read(&spec, "tags", parse_tags).unwrap_or_else(|| default_tags(&spec)),
        blueprint: read(&spec, "launch", variant).or(implied).unwrap_or_default(),
        termination_policies: read(&spec, "termination policies", parse_policies)
            .unwrap_or_else(|| vec![TerminationPolicy::Default]),
        mix,
        name: spec.name,
        min: spec.min,
        max: spec.max,
        desired: spec.size,
        hardware: spec.hardware,
        labels: spec.labels,
        taints: spec.taints,
    }
}

/// Parses a comma-separated list in which nothing may occur twice.
fn parse_list<T>(text: &str, parse: fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    let items = || text.split(',').map(str::trim);
    let list = items().map(parse).collect::<Result<_, _>>()?;
    repeated(items()).map_or(Ok(list), |item| Err(format!("\"{item}\" is there twice; remove one")))
}

fn parse_zones(text: &str) -> Result<Vec<String>, String> {
    parse_list(text, |zone| match !zone.is_empty() && is_label_value(zone) {
        true => Ok(zone.to_owned()),
        false => Err(format!("\"{zone}\" cannot name a zone; write one like us-east-1a")),
    })
}

fn parse_types(text: &str) -> Result<Vec<&'static InstanceType>, String> {
    let types = parse_list(text, |name| {
        ec2_types::find(name).ok_or_else(|| {
            format!("the mock EC2 has no instance type \"{name}\"; write one like m5.xlarge")
        })
    })?;
    if types.windows(2).any(|pair| pair[0].architecture != pair[1].architecture) {
        return Err("the types share one image; list types of one architecture".to_owned());
    }
    Ok(types)
}

fn parse_percent(text: &str) -> Result<u32, String> {
    let percent = text.strip_suffix('%').and_then(|number| number.parse().ok());
    percent
        .filter(|percent| *percent <= 100)
        .ok_or_else(|| format!("\"{text}\" is not a share; write one from 0% to 100%"))
}

fn parse_policies(text: &str) -> Result<Vec<TerminationPolicy>, String> {
    parse_list(text, variant)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_cell_is_explained() {
        for (column, cell, advice) in [
            ("zones", "a,,b", "cannot name a zone"),
            ("zones", "a, a", "twice"),
            ("instance types", "m5.large, m0.huge", "no instance type \"m0.huge\""),
            ("instance types", "m5.large, m7g.large", "one architecture"),
            ("spot", "50", "0% to 100%"),
            ("spot", "101%", "0% to 100%"),
            ("termination policies", "Oldest", "OldestInstance"),
        ] {
            let check = ALL.iter().find(|it| it.name == column).unwrap().check;
            assert!(check(cell).unwrap_err().contains(advice), "{cell}");
        }
    }

    #[test]
    fn cells_that_contradict_each_other_are_refused() {
        for (row, is_refused) in [
            ([("zones", "a"), ("zone", "b")], true),
            ([("instance types", "m5.large"), ("cpu", "8")], true),
            ([("instance types", "m5.large"), ("launch", "requirements")], true),
            ([("instance types", "m5.xlarge, c5.large"), ("reserved", "cpu=3")], true),
            ([("instance types", "m5.xlarge, c5.large"), ("reserved", "cpu=1")], false),
            ([("spot", "50%"), ("launch", "template")], true),
            ([("spot", "50%"), ("launch", "requirements")], false),
            ([("zones", "a"), ("launch", "template")], false),
        ] {
            let cell = |column: &str| row.iter().find(|it| it.0 == column).map(|it| it.1);
            assert_eq!(conflict(cell).is_some(), is_refused, "{row:?}");
        }
    }
}
