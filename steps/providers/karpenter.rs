//! Steps for NodePools, their instance types, and what their nodes cost.

use kube::ResourceExt;

use crate::{
    judge::{Reading, State},
    k8s::{crds::karpenter::NodeClaim, kinds::GroupKind, node::is_label_value, quantity::Amount},
    providers::{
        GroupTable,
        karpenter::{self, FIRST_NODES_COLUMN, Karpenter, Offering, TYPES_COLUMN},
    },
    steps::{
        Definition, InputError, Step,
        args::Args,
        definition::BuildResult,
        facts::{Fact, Prerequisite, TestedComponent},
        group_tables::create,
        node_columns,
        table::NamedRow,
    },
    world::{Requirement, StepError, World},
};

/// The columns that describe a type. A pool that names its types may still give a zone.
const SIZE_COLUMNS: [&str; 5] = ["cpu", "memory", "gpu", "resources", "reserved"];

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "(an )?instance types?",
            "instance types:",
            "What [NodePools](karpenter.md#instance-types) can launch. The columns are `name` and \
             `price`, and optionally `cpu`, `memory`, `gpu`, `resources`, `reserved`, `zone` and `architecture`",
            instance_types,
        )
        .with_table(),
        Definition::action(
            "(a )?node pools?",
            "node pools:",
            "NodePools. The column `types` names a pool's instance types, and its first nodes are \
             of the first one, unless the column `first nodes` names a type for each",
            node_pools,
        )
        .with_table(),
        Definition::state(
            r"the nodes? costs? ({at most|at least} )?{[0-9]+\.?[0-9]*} an hour",
            "the nodes cost 0.3 an hour",
            "Or `at most`, `at least`. The sum of the prices of all NodeClaims, from their launch \
             until they are gone",
            cost,
        ),
    ]
}

fn price(text: &str) -> Result<Amount, String> {
    let is_plain = text.chars().all(|c| c.is_ascii_digit() || c == '.');
    let price = text.parse().ok().filter(|_| is_plain);
    price.ok_or_else(|| format!("\"{text}\" is no price; write it like 0.25, with no currency"))
}

fn type_name(text: &str) -> Result<String, String> {
    is_label_value(text).then(|| text.to_owned()).ok_or_else(|| {
        format!("\"{text}\" cannot name an instance type; use letters, digits, dots and hyphens")
    })
}

fn instance_types(args: &mut Args<'_>) -> BuildResult {
    args.needs.require(Requirement::Provider(karpenter::PROVIDER));
    let rows = args
        .named_rows(&["name", "price"], &[&SIZE_COLUMNS[..], &["zone", "architecture"]].concat())?;
    let read = |row: &NamedRow<'_>| {
        let (mut hardware, ..) = node_columns::read(args, row)?;
        hardware.architecture = row.optional("architecture", node_columns::label_value)?;
        Ok((row.required("name", type_name)?, hardware, row.required("price", price)?))
    };
    let types: Vec<_> = rows.iter().map(read).collect::<Result<_, InputError>>()?;
    Step::new(async move |world| {
        if world.view().autoscaler_has_run {
            let why = "the autoscaler reads the instance types when it starts; move this step up";
            return Err(StepError::Invalid(why.to_owned()));
        }
        for (name, hardware, price) in &types {
            let hardware = world.groups().with_room_for_residents(hardware.clone());
            let offering = Offering::new(name, &hardware, &Default::default(), Some(*price));
            let sold = world.testbed.providers.downcast::<Karpenter>().sell(offering);
            sold.map_err(|error| StepError::Invalid(error.to_string()))?;
        }
        Ok(())
    })
}

fn node_pools(args: &mut Args<'_>) -> BuildResult {
    let step = create(args, GroupTable { provider: Some(karpenter::PROVIDER), platform: None })?;
    let known = [&node_columns::NAMES[..], &[TYPES_COLUMN, FIRST_NODES_COLUMN]].concat();
    for row in args.named_rows(&["name", "size", "min", "max"], &known)? {
        let is_given = |column: &&str| matches!(row.optional(column, Ok::<_, String>), Ok(Some(_)));
        let mut of_types =
            node_columns::NAMES.into_iter().filter(|it| !["zone", "labels", "taints"].contains(it));
        if let Some(column) = of_types.find(is_given).filter(|_| is_given(&TYPES_COLUMN)) {
            return Err(row.error(format!(
                "the types say what this pool's nodes are; leave `{column}` or `{TYPES_COLUMN}` empty"
            )));
        }
    }
    Ok(step)
}

fn cost(args: &mut Args<'_>) -> BuildResult {
    let (side, text) = (args.word().to_owned(), args.word().to_owned());
    let wanted = price(&text).map_err(|message| args.error(message))?;
    if side == "at least" && wanted == Amount::ZERO {
        return Err(args.error("`at least 0` is always true; ask for what you mean"));
    }
    args.needs.require(Requirement::Provider(karpenter::PROVIDER));
    args.facts.push(Fact::Requires(Prerequisite::Group));
    args.facts.push(Fact::Expects(TestedComponent::Autoscaler));
    args.has_ceiling = side == "at most";
    args.prepared_state(async move |world: &mut World| {
        let (catalog, side) =
            (world.testbed.providers.downcast::<Karpenter>().catalog(), side.clone());
        let expected = format!("that the nodes cost {} an hour", format!("{side} {text}").trim());
        Ok(State::new(expected, move |view| {
            let kind = GroupKind::of::<NodeClaim>();
            let mut total = Amount::ZERO;
            for claim in
                view.objects_of(&kind).filter(|it| it.data["status"]["providerID"].is_string())
            {
                let Some(offering) = catalog.bought_as(claim.labels()) else {
                    let seen = format!(
                        "NodeClaim {} is of a type or a zone that is not sold",
                        claim.name_any()
                    );
                    return Ok(Reading { holds: false, seen });
                };
                total = total + offering.price;
            }
            let holds = match side.as_str() {
                "at most" => total <= wanted,
                "at least" => total >= wanted,
                _ => total == wanted,
            };
            Ok(Reading { holds, seen: format!("they cost {}", total.as_f64()) })
        }))
    })
}
