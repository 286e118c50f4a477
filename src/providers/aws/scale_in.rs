//! Which instances a group gives up when its desired size drops.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Cause, Group, group::GroupConfig, instance::Instance};
use crate::{
    providers::{TooFew, victims},
    sim::Hardware,
    time::Moment,
    wire::aws::Lifecycle,
};

const BILLING_PERIOD_SECONDS: u64 = 3600;
const ALL_PROTECTED: &str = "Could not scale to desired capacity because all remaining instances \
                             are protected from scale-in.";

/// One of AWS's predefined termination policies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TerminationPolicy {
    Default,
    AllocationStrategy,
    OldestLaunchTemplate,
    OldestLaunchConfiguration,
    ClosestToNextInstanceHour,
    NewestInstance,
    OldestInstance,
}

impl Group {
    /// Terminates the instances above the desired size, as far as they are not protected.
    pub(super) fn scale_in(&mut self, now: Moment) {
        for _ in self.config.desired as usize..self.live().count() {
            let live: Vec<_> = self.live().collect();
            let Some(id) = victim(&self.config, &live, now).map(|it| it.id.clone()) else {
                if self.activities.last().is_none_or(|it| it.description != ALL_PROTECTED) {
                    let activity = self.log(None, ALL_PROTECTED.into(), Cause::Size, "Cancelled");
                    activity.ended = Some(activity.started);
                }
                return;
            };
            self.terminate(&id, Cause::Size);
        }
    }

    /// Sets the scale-in protection of all instances, and of those that are launched later.
    pub fn protect_all(&mut self, is_protected: bool) {
        self.protects_new = is_protected;
        self.instances.iter_mut().for_each(|instance| instance.is_protected = is_protected);
    }

    /// Changes the scale-in protection of the oldest instances that have the other setting.
    pub fn protect_oldest(&mut self, count: usize, is_protected: bool) -> Result<(), TooFew> {
        let others = self.live_mut().filter(|instance| instance.is_protected != is_protected);
        victims::first(count, others)?.into_iter().for_each(|it| it.is_protected = is_protected);
        Ok(())
    }
}

/// The instance that goes next. The share of spot instances comes first, then the balance of the
/// zones, then each of the group's policies, and then chance.
fn victim<'a>(config: &GroupConfig, live: &[&'a Instance], now: Moment) -> Option<&'a Instance> {
    let tally = |key: fn(&Hardware) -> &str| {
        let mut counts = HashMap::<_, i64>::new();
        live.iter().for_each(|it| *counts.entry(key(&it.hardware)).or_default() += 1);
        counts
    };
    let (in_zone, of_type) = (tally(Hardware::aws_zone), tally(Hardware::aws_instance_type));
    let sheds_spot = config.mix.sheds_spot(live);
    // Each criterion is lowest for the instance that it would terminate.
    let criteria = |instance: &Instance| {
        let kind = instance.hardware.aws_instance_type();
        let priority = config.mix.types.iter().position(|it| it.name == kind).unwrap_or_default();
        let allocation = if instance.is_spot { -of_type[kind] } else { -(priority as i64) };
        let age = now.saturating_sub(instance.launched).as_secs();
        let billing = -((age % BILLING_PERIOD_SECONDS) as i64);
        let (version, number) = (i64::from(instance.version), i64::from(instance.number));
        let mut criteria =
            vec![(instance.is_spot != sheds_spot).into(), -in_zone[instance.hardware.aws_zone()]];
        for policy in &config.termination_policies {
            use TerminationPolicy::*;
            match policy {
                Default => criteria.extend([allocation, version, billing]),
                AllocationStrategy => criteria.push(allocation),
                OldestLaunchTemplate | OldestLaunchConfiguration => criteria.push(version),
                ClosestToNextInstanceHour => criteria.push(billing),
                NewestInstance => criteria.push(-number),
                OldestInstance => criteria.push(number),
            }
        }
        (criteria, victims::lot(instance.number))
    };
    let exposed = live.iter().filter(|it| !it.is_protected || it.state != Lifecycle::InService);
    exposed.copied().min_by_key(|instance| criteria(instance))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{TerminationPolicy as Policy, *};
    use crate::{
        providers::aws::mix::Mix,
        sim::{Launch, ec2_types},
    };

    /// Instances in service that a group with this mix has launched at these minutes.
    fn launched(mix: &Mix, minutes: &[u64]) -> Vec<Instance> {
        let mut all = Vec::new();
        for (minute, number) in minutes.iter().zip(1..) {
            let live: Vec<_> = all.iter().collect();
            let hardware = mix.next_hardware(&Hardware::default(), &live);
            let new =
                Instance::new(number, hardware, Launch::default(), Duration::from_mins(*minute));
            all.push(Instance {
                is_spot: mix.launches_spot(&live),
                state: Lifecycle::InService,
                ..new
            });
        }
        all
    }

    /// The number of the instance that goes at minute 130.
    fn chosen(mix: &Mix, policies: &[Policy], all: &[Instance]) -> Option<u32> {
        let termination_policies = policies.to_vec();
        let config =
            GroupConfig { mix: mix.clone(), termination_policies, ..GroupConfig::default() };
        victim(&config, &Vec::from_iter(all), Duration::from_mins(130)).map(|it| it.number)
    }

    #[test]
    fn each_policy_has_its_own_victim() {
        let mix = Mix::default();
        let mut all = launched(&mix, &[0, 50, 75, 120]);
        (all[0].version, all[2].version, all[3].version) = (2, 2, 2);
        for (policies, number) in [
            (&[Policy::Default][..], 2),
            (&[Policy::OldestLaunchTemplate], 2),
            (&[Policy::ClosestToNextInstanceHour], 3),
            (&[Policy::OldestInstance], 1),
            (&[Policy::NewestInstance], 4),
            (&[Policy::AllocationStrategy, Policy::NewestInstance], 4),
        ] {
            assert_eq!(chosen(&mix, policies, &all), Some(number), "{policies:?}");
        }
    }

    #[test]
    fn by_default_the_billing_hour_decides_and_then_the_lot() {
        let mix = Mix::default();
        assert_eq!(chosen(&mix, &[Policy::Default], &launched(&mix, &[0, 50, 75])), Some(3));
        assert_eq!(chosen(&mix, &[Policy::Default], &launched(&mix, &[0, 0, 0])), Some(2));
    }

    #[test]
    fn the_balance_of_zones_and_of_spot_instances_outranks_a_policy() {
        let zones = Mix { zones: vec!["a".into(), "b".into()], ..Mix::default() };
        let all = launched(&zones, &[0, 1, 2, 3]);
        assert_eq!(chosen(&zones, &[Policy::OldestInstance], &all[1..]), Some(2));
        assert_eq!(
            chosen(&zones, &[Policy::NewestInstance], &[&all[..1], &all[2..]].concat()),
            Some(3)
        );

        let half = Mix { spot_percent: 50, ..Mix::default() };
        let all = launched(&half, &[0, 1, 2, 3]);
        assert_eq!(Vec::from_iter(all.iter().map(|it| it.is_spot)), [false, true, false, true]);
        assert_eq!(chosen(&half, &[Policy::OldestInstance], &all), Some(2));
        assert_eq!(chosen(&half, &[Policy::OldestInstance], &all[..3]), Some(1));
    }

    #[test]
    fn a_mixed_group_gives_up_its_last_type_first() {
        let types = ["m5.large", "m5.xlarge", "c5.large"].map(|it| ec2_types::find(it).unwrap());
        let mix = Mix { types: types.to_vec(), ..Mix::default() };
        assert_eq!(chosen(&mix, &[Policy::Default], &launched(&mix, &[0; 4])), Some(3));
    }

    #[test]
    fn protection_begins_in_service() {
        let mix = Mix::default();
        let mut all = launched(&mix, &[0, 0]);
        all.iter_mut().for_each(|instance| instance.is_protected = true);
        assert_eq!(chosen(&mix, &[Policy::Default], &all), None);
        all[0].state = Lifecycle::Pending;
        assert_eq!(chosen(&mix, &[Policy::Default], &all), Some(1));
    }
}
