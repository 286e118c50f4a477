//! Choosing a scenario's clock, and saying why if it is the scaled one.

use super::Config;
use crate::{
    cluster::{Access, Choice},
    participants::Stake,
    record::Role,
    sys::vdso,
    time::Pace,
    world::{Needs, Requirement},
};

/// The clock that a scenario runs on.
#[derive(Clone, Debug, PartialEq)]
pub enum Timing {
    Stepped(Stake),
    Scaled { scale: u32, because: String },
}

impl Timing {
    pub fn pace(&self) -> Pace {
        match self {
            Self::Stepped(_) => Pace::Stepped,
            Self::Scaled { scale, .. } => Pace::Scaled(*scale),
        }
    }

    pub fn stake(&self) -> Option<Stake> {
        match self {
            Self::Stepped(stake) => Some(*stake),
            Self::Scaled { .. } => None,
        }
    }

    pub fn scaled_because(&self) -> Option<&str> {
        match self {
            Self::Stepped(_) => None,
            Self::Scaled { because, .. } => Some(because),
        }
    }
}

impl Config {
    /// The clock of a scenario with these needs, as far as is known. Until a `cluster` runs and the
    /// subject's programs have had their trial, those are expected to follow the stepped clock.
    pub fn timing(&self, needs: &Needs, cluster: Option<&Access>) -> Timing {
        let least = if self.subject.has_programs() { Stake::Programs } else { Stake::Date };
        let stake = needs.stake().max(least);
        match self.obstacle(needs, stake, cluster) {
            Some(because) => Timing::Scaled { scale: self.time_scale_for(needs), because },
            None => Timing::Stepped(stake),
        }
    }

    /// The roles whose programs a scenario may start. Any scenario may make a pod that starts the
    /// autoscaler.
    pub(super) fn roles_at_stake(&self, needs: &Needs) -> impl Iterator<Item = Role> {
        self.subject
            .external_roles()
            .filter(|role| *role == Role::Autoscaler || needs.starts(*role))
    }

    /// What keeps a scenario off the stepped clock, if anything does.
    fn obstacle(&self, needs: &Needs, stake: Stake, cluster: Option<&Access>) -> Option<String> {
        let fixed = match self.cluster {
            _ if self.always_scaled => Some("--clock scaled asks for it"),
            Choice::Existing { .. } => Some("an existing cluster's programs keep the real time"),
            _ if needs.has(&Requirement::OwnCode) => {
                Some("steps of your own may act where the harness cannot see")
            }
            _ if stake == Stake::Date => return None,
            Choice::Kind(_) => Some("kind's programs keep the real time"),
            Choice::Local => vdso::unavailability(),
        };
        let of_role =
            |role| self.subject.clock_obstacle(role).or_else(|| self.trials.obstacle(role));
        fixed
            .map(str::to_owned)
            .or_else(|| cluster?.participants.clone().err())
            .or_else(|| self.roles_at_stake(needs).find_map(of_role))
    }
}
