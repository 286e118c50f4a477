//! Reading a table of node groups.

use super::table::NamedRow;
use crate::{
    input::{
        cells::{check_keys_differ, repeated},
        manifest::InputError,
    },
    k8s::{
        node::{is_label_value, parse_labels, parse_taints},
        object::Labels,
    },
    providers::{Column, GroupSpec, GroupTable},
    sim::{Hardware, Platform},
    steps::{
        Step, amount_of,
        args::{Args, check_bounds, number},
        definition::BuildResult,
        facts::Fact,
    },
    world::Requirement,
};

/// Builds the step that makes the groups of its table.
pub fn create(args: &mut Args<'_>, table: GroupTable) -> BuildResult {
    args.needs.require(table.provider.map_or(Requirement::RunProvider, Requirement::Provider));
    args.needs.require_if(table.platform == Some(Platform::BareMetal), Requirement::BareMetal);
    let columns = table.provider.map_or(&[][..], |provider| provider.columns);
    let mut optional = vec!["cpu", "memory", "gpu", "zone", "instance type", "labels", "taints"];
    optional.extend(columns.iter().map(|column| column.name));
    let rows = args.named_rows(&["name", "size", "min", "max"], &optional)?;
    let specs: Vec<_> = rows.iter().map(|row| spec(row, columns)).collect::<Result<_, _>>()?;
    check_names_differ(&rows)?;
    for (row, GroupSpec { name, size, labels, taints, .. }) in rows.iter().zip(&specs) {
        if let Some(provider) = table.provider {
            (provider.check_name)(name).map_err(|message| row.error(message))?;
        }
        args.facts.push(Fact::MakesGroup { name: name.clone(), size: *size, table });
        let taints = taints.iter().map(|it| (it.key.clone(), it.value.clone().unwrap_or_default()));
        let marks = labels.clone().into_iter().chain(taints);
        args.facts.extend(marks.map(|(key, value)| Fact::MarksNodes(key, value)));
    }
    args.needs.first_nodes = specs.iter().map(|spec| spec.size).fold(0, u32::saturating_add);
    Step::new(async move |world| world.groups().create(table, &specs).await)
}

pub fn check_names_differ(rows: &[NamedRow<'_>]) -> Result<(), InputError> {
    let names = rows.iter().map(|row| row.required("name", Ok::<_, String>));
    let names: Vec<_> = names.collect::<Result<_, _>>()?;
    let Some(name) = repeated(names.iter().copied()) else { return Ok(()) };
    let second = &rows[names.iter().rposition(|other| *other == name).unwrap_or_default()];
    Err(second.error(format!("the group \"{name}\" is there twice; rename or remove one")))
}

/// Parses one row of the table. `columns` are the extra columns of the table's provider.
fn spec(row: &NamedRow<'_>, columns: &[Column]) -> Result<GroupSpec, InputError> {
    let (min, max) = (row.required("min", number)?, row.required("max", number)?);
    check_bounds(min, max).map_err(|message| row.error(message))?;
    let label_value = |text: &str| match is_label_value(text) {
        true => Ok(text.to_owned()),
        false => Err(format!(
            "\"{text}\" cannot be a label's value; use letters, digits, dots and hyphens"
        )),
    };
    row.optional("labels", check_keys_differ)?;
    let mut own_cells = Labels::new();
    for Column { name, check } in columns {
        let cell = row.optional(name, |cell| check(cell).map(|()| cell.to_owned()))?;
        own_cells.extend(cell.map(|cell| ((*name).to_owned(), cell)));
    }
    let default = Hardware::default();
    Ok(GroupSpec {
        name: row.required("name", str::parse)?,
        size: row.required("size", number)?,
        min,
        max,
        hardware: Hardware {
            cpu: row.optional("cpu", |it| amount_of("cpu", it))?.unwrap_or(default.cpu),
            memory: row.optional("memory", |it| amount_of("memory", it))?.unwrap_or(default.memory),
            gpus: row
                .optional("gpu", number)?
                .map_or(default.gpus, |gpus| crate::k8s::quantity::Amount::whole(gpus.into())),
            zone: row.optional("zone", label_value)?,
            instance_type: row.optional("instance type", label_value)?,
            ..default
        },
        labels: row.optional("labels", parse_labels)?.unwrap_or_default(),
        taints: row.optional("taints", parse_taints)?.unwrap_or_default(),
        own_cells,
    })
}
