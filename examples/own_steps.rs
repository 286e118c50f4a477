//! The `plimsoll` command, with three steps more.
//!
//! ```sh
//! cargo run --example own_steps -- run examples/own_steps.feature
//! ```

use std::{collections::BTreeSet, fs, process::ExitCode};

use plimsoll::Step;

fn main() -> ExitCode {
    plimsoll::main_with([our_cluster(), zones(), export()])
}

fn our_cluster() -> Step {
    Step::composed(
        "our usual cluster, with up to {number} nodes in each zone",
        "our usual cluster, with up to 3 nodes in each zone",
        "Two groups in two zones, the second one empty, and the autoscaler",
        |values| {
            let max = &values[0];
            let groups = format!(
                "node groups:
                 | name | size | min | max   | zone |
                 | east | 1    | 1   | {max} | east |
                 | west | 0    | 0   | {max} | west |"
            );
            Ok(vec![groups, "the autoscaler is running".to_owned()])
        },
    )
}

fn zones() -> Step {
    Step::state(
        "the number of zones is {number}",
        "the number of zones is 2",
        "So many zones have a node",
        "Node",
        |values, nodes| {
            let labels = nodes.iter().map(|node| &node["metadata"]["labels"]);
            let zones: BTreeSet<_> =
                labels.filter_map(|it| it["topology.kubernetes.io/zone"].as_str()).collect();
            if zones.len().to_string() == values[0] {
                Ok(())
            } else {
                Err(format!("the zones {zones:?}"))
            }
        },
    )
}

fn export() -> Step {
    Step::action(
        "the kubeconfig is copied to {text}",
        r#"the kubeconfig is copied to "config""#,
        "For a tool that watches the run",
        |values, kubeconfig| {
            fs::copy(kubeconfig, &values[0]).map(drop).map_err(|error| error.to_string())
        },
    )
}
