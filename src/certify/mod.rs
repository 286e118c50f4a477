//! Certifying an implementation: the profiles, their scores, and `conformance.yaml`.

mod digests;
mod document;
mod score;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    digests::{DigestError, of_subject as subject_digest},
    document::{Conformance, RunDescription},
    score::Grade,
};
use crate::record::Role;

// A set of bundled scenarios that certifies a role of a subject.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Profile {
    NodeScaling,
    Operator,
    ResourceMetrics,
    AiConformance,
}

impl Profile {
    pub const ALL: [Self; 4] =
        [Self::NodeScaling, Self::Operator, Self::ResourceMetrics, Self::AiConformance];

    /// The roles that this profile certifies. Each of its scenarios starts one of them.
    pub fn roles(self) -> &'static [Role] {
        match self {
            Self::NodeScaling => &[Role::Autoscaler],
            Self::Operator => &[Role::Operator],
            Self::ResourceMetrics => &[Role::Metrics],
            Self::AiConformance => &[Role::Autoscaler, Role::Metrics],
        }
    }

    /// Whether a certification that names no profile includes this one.
    pub fn is_default(self) -> bool {
        self != Self::AiConformance
    }

    /// What a reader of the profile's result must be told.
    pub fn notice(self) -> Option<&'static str> {
        (self == Self::AiConformance)
            .then_some("This ran on simulated GPUs, and is no CNCF certificate.")
    }

    /// Whether a scenario with these tags belongs to the profile.
    pub fn has(self, tags: &[String]) -> bool {
        tags.contains(&format!("profile:{self}"))
    }
}

impl std::fmt::Display for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        steps::Vocabulary,
        subject::owner_of_capability,
        suite::{self, Sources},
    };

    /// If a scenario did not start its profile's role, built-in components alone could pass it for
    /// a vendor.
    #[test]
    fn each_scenario_of_a_profile_starts_its_role_and_counts_for_something() {
        let scenarios =
            suite::load(&Sources::bundled(&[]).unwrap().files, &Vocabulary::standard().unwrap())
                .unwrap();
        for scenario in
            scenarios.iter().filter(|scenario| scenario.tagged("profile").next().is_some())
        {
            let profile = Profile::ALL.into_iter().find(|profile| profile.has(&scenario.tags));
            let started =
                profile.unwrap().roles().iter().filter(|role| scenario.needs.starts(**role));
            assert_eq!(started.count(), 1, "{}", scenario.name);
            assert!(
                scenario.tagged("requires").all(|name| owner_of_capability(name).is_some()),
                "{}",
                scenario.name
            );
        }
    }
}
