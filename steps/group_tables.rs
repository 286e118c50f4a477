//! Reading a table of node groups.

use super::table::Record;
use crate::{
    input::{
        cells::{check_keys_differ, repeated},
        manifest::InputError,
    },
    k8s::{
        node::{is_value, parse_labels, parse_taints},
        object::Labels,
    },
    providers::{Column, GroupSpec, GroupTable},
    sim::{Hardware, Platform},
    steps::{
        Step, amount_of,
        args::{Args, check_bounds, number},
        definition::Built,
        facts::Fact,
    },
    world::Requirement,
};

/// Builds the step that makes the groups of its table.
pub fn create(args: &mut Args<'_>, table: GroupTable) -> Built {
    args.needs.require(table.provider.map_or(Requirement::RunProvider, Requirement::Provider));
    args.needs.require_if(table.platform == Some(Platform::BareMetal), Requirement::BareMetal);
    let columns = table.provider.map_or(&[][..], |provider| provider.columns);
    let mut optional = vec!["cpu", "memory", "gpu", "zone", "instance type", "labels", "taints"];
    optional.extend(columns.iter().map(|column| column.name));
    let records = args.records(&["name", "size", "min", "max"], &optional)?;
    let specs: Vec<_> =
        records.iter().map(|record| spec(record, columns)).collect::<Result<_, _>>()?;
    check_names_differ(&records)?;
    for (record, GroupSpec { name, size, labels, taints, .. }) in records.iter().zip(&specs) {
        if let Some(provider) = table.provider {
            (provider.check_name)(name).map_err(|message| record.error(message))?;
        }
        args.facts.push(Fact::MakesGroup { name: name.clone(), size: *size, table });
        let taints = taints.iter().map(|it| (it.key.clone(), it.value.clone().unwrap_or_default()));
        let marks = labels.clone().into_iter().chain(taints);
        args.facts.extend(marks.map(|(key, value)| Fact::MarksNodes(key, value)));
    }
    args.needs.first_nodes = specs.iter().map(|spec| spec.size).fold(0, u32::saturating_add);
    Step::new(async move |world| world.groups().create(table, &specs).await)
}

pub fn check_names_differ(records: &[Record<'_>]) -> Result<(), InputError> {
    let names = records.iter().map(|record| record.required("name", Ok::<_, String>));
    let names: Vec<_> = names.collect::<Result<_, _>>()?;
    let Some(name) = repeated(names.iter().copied()) else { return Ok(()) };
    let second = &records[names.iter().rposition(|other| *other == name).unwrap_or_default()];
    Err(second.error(format!("the group \"{name}\" is there twice; rename or remove one")))
}

fn spec(record: &Record<'_>, columns: &[Column]) -> Result<GroupSpec, InputError> {
    let (min, max) = (record.required("min", number)?, record.required("max", number)?);
    check_bounds(min, max).map_err(|message| record.error(message))?;
    let label_value = |text: &str| match is_value(text) {
        true => Ok(text.to_owned()),
        false => Err(format!(
            "\"{text}\" cannot be a label's value; use letters, digits, dots and hyphens"
        )),
    };
    record.optional("labels", check_keys_differ)?;
    let mut own_cells = Labels::new();
    for Column { name, check } in columns {
        let cell = record.optional(name, |cell| check(cell).map(|()| cell.to_owned()))?;
        own_cells.extend(cell.map(|cell| ((*name).to_owned(), cell)));
    }
    let default = Hardware::default();
    Ok(GroupSpec {
        name: record.required("name", str::parse)?,
        size: record.required("size", number)?,
        min,
        max,
        hardware: Hardware {
            cpu: record.optional("cpu", |it| amount_of("cpu", it))?.unwrap_or(default.cpu),
            memory: record
                .optional("memory", |it| amount_of("memory", it))?
                .unwrap_or(default.memory),
            gpus: record
                .optional("gpu", number)?
                .map_or(default.gpus, |gpus| crate::k8s::quantity::Amount::whole(gpus.into())),
            zone: record.optional("zone", label_value)?,
            instance_type: record.optional("instance type", label_value)?,
            ..default
        },
        labels: record.optional("labels", parse_labels)?.unwrap_or_default(),
        taints: record.optional("taints", parse_taints)?.unwrap_or_default(),
        own_cells,
    })
}
