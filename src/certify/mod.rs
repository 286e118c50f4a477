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

// A set of bundled scenarios that certifies one role of a subject.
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
}

impl Profile {
    pub const ALL: [Self; 3] = [Self::NodeScaling, Self::Operator, Self::ResourceMetrics];

    /// The role that this profile certifies.
    pub fn role(self) -> Role {
        match self {
            Self::NodeScaling => Role::Autoscaler,
            Self::Operator => Role::Operator,
            Self::ResourceMetrics => Role::Metrics,
        }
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
            let role = Profile::ALL
                .into_iter()
                .find(|profile| profile.has(&scenario.tags))
                .unwrap()
                .role();
            assert!(scenario.needs.starts(role), "{}", scenario.name);
            assert!(
                scenario.tagged("requires").all(|name| owner_of_capability(name).is_some()),
                "{}",
                scenario.name
            );
        }
    }
}
