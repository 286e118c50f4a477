//! Reading a table of node groups.

use std::sync::Arc;

use super::{
    Step,
    args::{Args, check_bounds, number},
    definition::BuildResult,
    facts::Fact,
    node_columns,
    table::NamedRow,
};
use crate::{
    input::{cells::repeated, manifest::InputError},
    k8s::object::Labels,
    providers::{Column, GroupSpec, GroupTable},
    sim::Platform,
    world::Requirement,
};

/// Builds the step that makes the groups of its table.
pub fn create(args: &mut Args<'_>, table: GroupTable) -> BuildResult {
    create_requiring(
        args,
        table,
        table.provider.map_or(Requirement::RunProvider, Requirement::Provider),
    )
}

/// Like [`create`], but with a `requirement` of the caller's on the groups' provider.
pub fn create_requiring(
    args: &mut Args<'_>,
    table: GroupTable,
    requirement: Requirement,
) -> BuildResult {
    args.needs.require(requirement);
    args.needs.require_if(table.platform == Some(Platform::BareMetal), Requirement::BareMetal);
    let columns = table.provider.map_or(&[][..], |provider| provider.columns);
    let mut optional = node_columns::NAMES.to_vec();
    optional.extend(columns.iter().map(|column| column.name));
    let rows = args.named_rows(&["name", "size", "min", "max"], &optional)?;
    let specs: Arc<[_]> =
        rows.iter().map(|row| spec(args, row, columns)).collect::<Result<_, _>>()?;
    check_names_differ(&rows)?;
    for (row, GroupSpec { name, size, .. }) in rows.iter().zip(specs.iter()) {
        if let Some(provider) = table.provider {
            (provider.check_name)(name).map_err(|message| row.error(message))?;
        }
        args.facts.push(Fact::MakesGroup { name: name.clone(), size: *size, table });
    }
    args.needs.first_nodes = specs.iter().map(|spec| spec.size).fold(0, u32::saturating_add);
    args.needs.groups = vec![(table, specs.clone())];
    Step::new(async move |world| world.groups().create(table, &specs).await)
}

pub fn check_names_differ(rows: &[NamedRow<'_>]) -> Result<(), InputError> {
    let names = rows.iter().map(|row| row.required("name", Ok::<_, String>));
    let names: Vec<_> = names.collect::<Result<_, _>>()?;
    let Some(name) = repeated(names.iter().copied()) else { return Ok(()) };
    let second = &rows[names.iter().rposition(|other| *other == name).unwrap_or_default()];
    Err(second.error(format!("\"{name}\" is there twice; rename or remove one")))
}

/// Parses one row of the table. `columns` are the extra columns of the table's provider.
fn spec(
    args: &mut Args<'_>,
    row: &NamedRow<'_>,
    columns: &[Column],
) -> Result<GroupSpec, InputError> {
    let (min, max) = (row.required("min", number)?, row.required("max", number)?);
    check_bounds(min, max).map_err(|message| row.error(message))?;
    let (hardware, labels, taints) = node_columns::read(args, row)?;
    let mut own_cells = Labels::new();
    for Column { name, check } in columns {
        let cell = row.optional(name, |cell| check(cell).map(|()| cell.to_owned()))?;
        own_cells.extend(cell.map(|cell| ((*name).to_owned(), cell)));
    }
    Ok(GroupSpec {
        name: row.required("name", str::parse)?,
        size: row.required("size", number)?,
        min,
        max,
        hardware,
        labels,
        taints,
        own_cells,
    })
}
