//! An example of a cucumber-rs suite that uses Plimsoll's steps beside its own.
//!
//! ```sh
//! cargo test --test cucumber_suite -- --nocapture
//! ```
#![allow(clippy::unwrap_used, reason = "a test helper may panic")]

mod failures;
mod session;

use cucumber::{World, given, then};
use plimsoll::{Harness, Step, cucumber::Slot};

/// The suite's own state, with a slot for Plimsoll's.
#[derive(Debug, Default, World)]
struct Shop {
    budget: u32,
    plimsoll: Slot,
}

impl AsMut<Slot> for Shop {
    fn as_mut(&mut self) -> &mut Slot {
        &mut self.plimsoll
    }
}

#[given(expr = "a budget of {int} nodes")]
fn a_budget(shop: &mut Shop, nodes: u32) {
    shop.budget = nodes;
}

#[then(expr = "{string} has stayed within the budget")]
fn within_the_budget(shop: &mut Shop, group: String) {
    let sizes = shop.plimsoll.history().group_sizes(&group).unwrap();
    assert!(sizes.iter().all(|(_, size)| *size <= shop.budget), "its sizes were {sizes:?}");
}

/// A step for Plimsoll's own vocabulary, which `plimsoll::main_with` would take too.
fn size_history() -> Step {
    Step::check(
        "the size(s) of {string} has/have been",
        r#"the sizes of "a" have been:"#,
        "One row with every size that the group has had",
        async |call| {
            let sizes = call.history.group_sizes(&call.values[0])?;
            let sizes: Vec<_> = sizes.iter().map(|(_, size)| size.to_string()).collect();
            assert_eq!(call.table, [sizes]);
            Ok(())
        },
    )
    .with_table()
}

#[tokio::test]
async fn the_shop_scales() {
    let harness = Harness::with_steps(&["--jobs", "1"], [size_history()]).unwrap();
    Shop::cucumber()
        .steps(plimsoll::cucumber::steps(&harness, Shop::collection()))
        .before(move |feature, rule, scenario, shop| {
            plimsoll::cucumber::before(&harness, feature, rule, scenario, shop)
        })
        .after(|_, _, _, ending, shop| plimsoll::cucumber::after(ending, shop))
        .fail_on_skipped()
        .with_default_cli()
        .run_and_exit("tests/cucumber_suite/shop.feature")
        .await;
}
