//! `conformance.yaml`. Vendors publish these files: add only optional fields, and rename none.

use std::{collections::BTreeSet, fmt, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    DigestError, Grade, Profile,
    digests::{self, Digest},
    score::{ProfileResult, ScenarioResult},
};
use crate::{
    cluster::Choice,
    record::Role,
    report::{
        VerdictKind,
        results::{ClockUse, Results},
    },
    session::Config,
    subject::{Implementation, capability_applies},
    time::duration,
};

/// The result of `plimsoll certify`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Conformance {
    api_version: ApiVersion,
    kind: DocumentKind,
    /// When the run began, in RFC 3339.
    date: String,
    implementation: Implementation,
    /// The worst of the profiles' results, and no success if there are troubles.
    pub result: Grade,
    run: RunDescription,
    /// What went wrong outside any scenario.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    troubles: Vec<String>,
    profiles: Vec<ProfileResult>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
enum ApiVersion {
    #[serde(rename = "plimsoll.dev/v1")]
    V1,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
enum DocumentKind {
    ConformanceReport,
}

/// What was tested, and with what.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Setting")]
pub struct RunDescription {
    /// The command that repeats the run.
    command: String,
    plimsoll_version: String,
    /// The digest of the bundled suite's files.
    suite_digest: String,
    /// Empty if no cluster started, or if it did not tell.
    kubernetes_version: String,
    cluster: String,
    provider: String,
    /// The clocks that the scenarios ran on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    clocks: Vec<ClockUse>,
    /// The greatest time scale of the scenarios on the scaled clock.
    time_scale: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    subject_file: Option<Digest>,
    roles: Vec<RoleRecord>,
}

// The programs or images that filled one role in the run.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Player")]
struct RoleRecord {
    role: String,
    /// Whether Plimsoll played the role, so that the implementation has no credit for it.
    built_in: bool,
    /// The files of its components' commands, or their images.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    artifacts: Vec<Digest>,
    /// Its subject file's `latency`, which was added to the deadlines on the scaled clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    latency: Option<String>,
    /// The greatest time scale of the scenarios that started the role.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max_time_scale: Option<u32>,
}

impl RunDescription {
    /// Describes a run and hashes its subject. `file` is the subject file, and `command` repeats
    /// the run.
    pub async fn of(
        config: &Config,
        file: Option<&Path>,
        command: String,
    ) -> Result<Self, DigestError> {
        let mut roles = Vec::new();
        for role in Role::ALL {
            let artifacts =
                digests::of_role(&config.subject, role, matches!(config.cluster, Choice::Kind(_)))
                    .await?;
            roles.push(RoleRecord {
                role: role.key().to_owned(),
                built_in: !config.subject.is_external(role),
                artifacts,
                latency: Some(config.subject.latency(&[role].into()))
                    .filter(|it| !it.is_zero())
                    .map(duration::go),
                max_time_scale: config.subject.max_time_scale(role),
            });
        }
        let cluster = match config.cluster {
            Choice::Local => "local",
            Choice::Kind(_) => "kind",
            Choice::Existing { .. } => "existing",
        };
        Ok(Self {
            command,
            plimsoll_version: env!("CARGO_PKG_VERSION").to_owned(),
            suite_digest: digests::of_suite(),
            kubernetes_version: String::new(),
            cluster: cluster.to_owned(),
            provider: config.provider.to_string(),
            clocks: Vec::new(),
            time_scale: config.time_scale,
            subject_file: file.filter(|file| file.is_file()).map(digests::of_file).transpose()?,
            roles,
        })
    }

    /// Whether both runs have the same programs and images in every role.
    pub fn has_same_subject(&self, other: &Self) -> bool {
        self.roles.iter().map(|it| &it.artifacts).eq(other.roles.iter().map(|it| &it.artifacts))
    }
}

impl Conformance {
    pub fn new(
        run: RunDescription,
        Config { subject, provider, .. }: &Config,
        profiles: &[Profile],
        results: &Results,
    ) -> Self {
        let score = |profile: &Profile| {
            let cases = results.cases().filter(|case| profile.has(&case.planned.tags));
            ProfileResult::new(*profile, cases.map(ScenarioResult::new).collect(), |name| {
                subject.has_capability(name) && capability_applies(name, *provider)
            })
        };
        let profiles: Vec<_> = profiles.iter().map(score).collect();
        let best = if results.troubles().is_empty() { Grade::Success } else { Grade::Partial };
        let versions: BTreeSet<_> =
            results.cases().filter_map(|case| case.last.kubernetes.as_deref()).collect();
        let own = || Implementation {
            organization: "Plimsoll".to_owned(),
            project: "built-in components".to_owned(),
            version: run.plimsoll_version.clone(),
        };
        Self {
            api_version: ApiVersion::V1,
            kind: DocumentKind::ConformanceReport,
            date: results.plan.began.clone(),
            implementation: subject.implementation.clone().unwrap_or_else(own),
            result: profiles.iter().fold(best, |worst, profile| worst.max(profile.result)),
            run: RunDescription {
                kubernetes_version: Vec::from_iter(versions).join(", "),
                clocks: results.clocks(),
                ..run
            },
            troubles: results.troubles().to_vec(),
            profiles,
        }
    }
}

/// Writes the summary that `plimsoll certify` prints.
impl fmt::Display for Conformance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for profile in &self.profiles {
            writeln!(f, "{}: {}", profile.name, profile.result)?;
            profile.notice.iter().try_for_each(|notice| writeln!(f, "  {notice}"))?;
            let capabilities =
                profile.capabilities.iter().map(|(name, score)| (name.as_str(), score));
            for (name, score) in [("core", &profile.core)].into_iter().chain(capabilities) {
                let counts: Vec<_> = score
                    .counts
                    .iter()
                    .map(|(kind, count)| format!("{count} {}", kind.word()))
                    .collect();
                writeln!(f, "  {name:<26}{:<13}{}", score.result.to_string(), counts.join(", "))?;
            }
            for name in &profile.unsupported_capabilities {
                writeln!(f, "  {name:<26}unsupported")?;
            }
            for it in profile.scenarios.iter().filter(|it| it.verdict == VerdictKind::Inconclusive)
            {
                writeln!(f, "  {} is inconclusive: {}", it.id, it.reason)?;
            }
        }
        write!(f, "{}: {}", self.implementation, self.result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_schema_is_this_formats() {
        let schema = format!("{:#}\n", schemars::schema_for!(Conformance).to_value());
        crate::assert_generated("docs/conformance-v1.schema.json", &schema);
    }

    #[test]
    fn a_stored_report_opens_whole() {
        let stored = include_str!("../../tests/stored/conformance-v1.yaml");
        let report: Conformance = serde_saphyr::from_str(stored).unwrap();
        assert_eq!(
            serde_json::json!(report),
            serde_saphyr::from_str::<serde_json::Value>(stored).unwrap()
        );
    }
}
