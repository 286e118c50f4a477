//! The arithmetic of a MachineDeployment's rolling update.

use serde_json::Value;

/// The numbers of one MachineSet.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub wanted: u32,
    /// The Machines that exist, including those that are being deleted.
    pub existing: u32,
    /// The Machines that have a ready node, and are not being deleted.
    pub available: u32,
}

/// A MachineDeployment's size, and how far a rollout may stray from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Strategy {
    pub replicas: u32,
    pub surge: u32,
    pub unavailable: u32,
}

impl Strategy {
    /// Reads the `spec` of a MachineDeployment of either version.
    pub fn of(spec: &Value, replicas: u32) -> Self {
        let limits = spec.pointer("/rollout/strategy/rollingUpdate");
        let limits = limits.unwrap_or(&spec["strategy"]["rollingUpdate"]);
        let hundredths = |limit: &Value| match limit {
            Value::String(text) => {
                Some(text.strip_suffix('%')?.parse::<u64>().ok()?.saturating_mul(replicas.into()))
            }
            other => Some(other.as_u64()?.saturating_mul(100)),
        };
        let whole = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
        let surge = hundredths(&limits["maxSurge"]).map_or(1, |it| whole(it.div_ceil(100)));
        let unavailable = hundredths(&limits["maxUnavailable"]).map_or(0, |it| whole(it / 100));
        // With neither kind of leeway, no rollout could ever begin.
        Self { replicas, surge, unavailable: unavailable.max((surge == 0).into()) }
    }

    /// The next sizes of `sets`, which go from the oldest to the one that has the current template.
    pub fn step(self, sets: &[Counts]) -> Vec<u32> {
        let mut sizes: Vec<_> = sets.iter().map(|set| set.wanted).collect();
        let Some((new, old)) = sets.split_last() else { return sizes };
        let sum = |count: fn(&Counts) -> u32| sets.iter().map(count).fold(0, u32::saturating_add);
        let most = self.replicas.saturating_add(self.surge);
        let room = most.saturating_sub(sum(|set| set.wanted.max(set.existing)));
        sizes[old.len()] = new.wanted.saturating_add(room).min(self.replicas);

        let least = self.replicas.saturating_sub(self.unavailable);
        let mut budget = sum(|set| set.wanted)
            .saturating_sub(sum(|set| set.existing.saturating_sub(set.wanted)))
            .saturating_sub(least)
            .saturating_sub(new.wanted.saturating_sub(new.available));
        // Machines that serve nobody go first, since that costs no availability.
        for (size, set) in sizes.iter_mut().zip(old) {
            let cut = budget.min(set.wanted.saturating_sub(set.available));
            (*size, budget) = (*size - cut, budget - cut);
        }
        budget = budget.min(sum(|set| set.available.min(set.wanted)).saturating_sub(least));
        for size in &mut sizes[..old.len()] {
            let cut = budget.min(*size);
            (*size, budget) = (*size - cut, budget - cut);
        }
        sizes
    }

    /// The sizes of `sets` while the rollout is paused, when only a change of size is followed.
    pub fn hold(self, sets: &[Counts]) -> Vec<u32> {
        let mut sizes: Vec<_> = sets.iter().map(|set| set.wanted).collect();
        let is_midway = sizes.iter().filter(|size| **size > 0).count() > 1;
        let surge = if is_midway && self.replicas > 0 { self.surge } else { 0 };
        let total = sizes.iter().copied().fold(0, u32::saturating_add);
        let newest_active = sizes.iter().rposition(|size| *size > 0).or(sizes.len().checked_sub(1));
        if let Some(index) = newest_active {
            sizes[index] += self.replicas.saturating_sub(total);
        }
        let mut excess = total.saturating_sub(self.replicas.saturating_add(surge));
        for size in &mut sizes {
            let cut = excess.min(*size);
            (*size, excess) = (*size - cut, excess - cut);
        }
        sizes
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const USUAL: Strategy = Strategy { replicas: 2, surge: 1, unavailable: 0 };

    fn sets<const N: usize>(all: [(u32, u32, u32); N]) -> [Counts; N] {
        all.map(|(wanted, existing, available)| Counts { wanted, existing, available })
    }

    #[test]
    fn an_old_machine_goes_only_when_a_new_one_is_available_and_is_replaced_only_when_it_is_gone() {
        assert_eq!(USUAL.step(&sets([(2, 2, 2), (0, 0, 0)])), [2, 1]);
        assert_eq!(USUAL.step(&sets([(2, 2, 2), (1, 1, 0)])), [2, 1]);
        assert_eq!(USUAL.step(&sets([(2, 2, 2), (1, 1, 1)])), [1, 1]);
        assert_eq!(USUAL.step(&sets([(1, 2, 1), (1, 1, 1)])), [1, 1]);
        assert_eq!(USUAL.step(&sets([(1, 1, 1), (1, 1, 1)])), [1, 2]);
        assert_eq!(USUAL.step(&sets([(1, 1, 1), (2, 2, 2)])), [0, 2]);
    }

    #[test]
    fn with_no_surge_an_old_machine_goes_first() {
        let strategy = Strategy::of(&json!({"strategy": {"rollingUpdate": {"maxSurge": 0}}}), 2);
        assert_eq!(strategy.step(&sets([(2, 2, 2), (0, 0, 0)])), [1, 0]);
    }

    #[test]
    fn an_unavailable_machine_goes_before_an_older_one_that_serves() {
        assert_eq!(USUAL.step(&sets([(1, 1, 1), (1, 1, 0), (1, 1, 1)])), [1, 0, 1]);
    }

    #[test]
    fn a_percentage_rounds_the_surge_up_and_the_unavailable_down() {
        let limits = json!({"maxSurge": "25%", "maxUnavailable": "25%"});
        let spec = json!({"rollout": {"strategy": {"rollingUpdate": limits}}});
        assert_eq!(Strategy::of(&spec, 5), Strategy { replicas: 5, surge: 2, unavailable: 1 });
    }

    #[test]
    fn a_paused_deployment_follows_its_size_and_nothing_else() {
        assert_eq!(USUAL.hold(&sets([(2, 2, 2), (1, 1, 1)])), [2, 1]);
        assert_eq!(USUAL.hold(&sets([(1, 1, 1), (0, 0, 0)])), [2, 0]);
        assert_eq!(USUAL.hold(&sets([(3, 3, 3)])), [2]);
        assert_eq!(USUAL.hold(&sets([(0, 0, 0), (0, 0, 0)])), [0, 2]);
    }
}
