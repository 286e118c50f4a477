//! Splitting a run's scenarios into shards, to run on several machines.

use std::{cmp::Reverse, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::Scenario;
use crate::participants::Stake;

const MAX_SHARDS: usize = 1000;
/// Roughly how many times longer a step takes if its scenario depends on the timers of programs.
const TIMED_WEIGHT: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// The shard's number, counted from 1.
    pub index: usize,
    pub count: usize,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("write it like 1/3: the shards count from 1, and there are at most {MAX_SHARDS}")]
pub struct ShardError;

impl Shard {
    /// The single shard of a run that is not split.
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// Returns the shard number of each scenario. The result depends on the scenarios' names and
    /// steps, and not on their order.
    pub fn assign<'a>(self, scenarios: impl Iterator<Item = &'a Scenario>) -> Vec<usize> {
        let weighed = scenarios.map(|scenario| {
            let weight = if scenario.needs.stake() > Stake::Date { TIMED_WEIGHT } else { 1 };
            (weight * scenario.steps.len(), (&scenario.feature, &scenario.name))
        });
        balance(&weighed.collect::<Vec<_>>(), self.count)
    }
}

/// Assigns items to `count` shards, heaviest first, each to the shard with the least load so far.
/// An item is a weight and a key that breaks ties.
fn balance(items: &[(usize, impl Ord)], count: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..items.len()).collect();
    order.sort_by_key(|index| (Reverse(items[*index].0), &items[*index].1));
    let (mut loads, mut shards) = (vec![0; count], vec![0; items.len()]);
    for index in order {
        let lightest = (0..count).min_by_key(|shard| loads[*shard]).unwrap_or_default();
        loads[lightest] += items[index].0;
        shards[index] = lightest + 1;
    }
    shards
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let read = || {
            let (index, count) = text.split_once('/')?;
            Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
        };
        read()
            .filter(|it| (1..=it.count).contains(&it.index) && it.count <= MAX_SHARDS)
            .ok_or(ShardError)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn shards_are_even_in_any_order(weights in prop::collection::vec(1..80_usize, 1..60), count in 1..7_usize) {
            let mut items: Vec<_> = weights.iter().copied().zip(0..).collect();
            let shards = balance(&items, count);
            let load = |shard| weights.iter().zip(&shards).filter(|(_, own)| **own == shard).map(|(weight, _)| weight).sum();
            let loads: Vec<usize> = (1..=count).map(load).collect();
            prop_assert_eq!(loads.iter().sum::<usize>(), weights.iter().sum::<usize>());
            prop_assert!(loads.iter().max().unwrap() - loads.iter().min().unwrap() <= *weights.iter().max().unwrap());
            items.reverse();
            prop_assert!(balance(&items, count).iter().rev().eq(&shards));
        }
    }

    #[test]
    fn a_shard_is_one_of_its_count() {
        assert_eq!("2/3".parse::<Shard>().unwrap(), Shard { index: 2, count: 3 });
        assert!(
            ["0/3", "4/3", "1", "1/0", "1/9999", "a/b"]
                .iter()
                .all(|text| text.parse::<Shard>().is_err())
        );
    }
}
