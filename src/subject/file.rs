//! The subject file's format.

use std::{collections::BTreeMap, fmt, num::NonZero, time::Duration};

use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_saphyr::Spanned;

use super::template::{Template, Variable};
use crate::{
    k8s::{
        metrics::MetricsApi,
        object::{Key, is_dns_name},
    },
    providers::Provider,
    record::Role,
    time::duration,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SubjectFile {
    #[serde(rename = "apiVersion")]
    _version: Version,
    #[serde(rename = "kind")]
    _kind: Kind,
    pub extends: Option<Spanned<OneOrMany>>,
    pub implementation: Implementation,
    pub capabilities: Option<Vec<String>>,
    #[serde(default)]
    pub manifests: Vec<Spanned<String>>,
    pub autoscaler: Option<Spanned<Program>>,
    pub operator: Option<Spanned<Program>>,
    pub metrics: Option<Spanned<Program>>,
    #[serde(default)]
    pub components: Vec<Spanned<ComponentEntry>>,
}

/// An entry of `components`. Each of the keys `autoscaler`, `operator` and `metrics` is short for
/// an entry that is named after its role.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ComponentEntry {
    pub name: ComponentName,
    pub role: Role,
    /// The metrics APIs that the program serves on its port.
    #[serde(default)]
    pub serves: Vec<ServedApi>,
    pub program: Spanned<Program>,
}

/// A component's name, which also names its log file and its Service.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct ComponentName(pub String);

impl TryFrom<String> for ComponentName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        const LONGEST: usize = 50;
        if ["harness", "hpa-controller"].contains(&name.as_str()) {
            Err(format!("the evidence has \"{name}\" for a part of Plimsoll; choose another name"))
        } else if !is_dns_name(&name) || name.contains('.') || name.len() > LONGEST {
            Err(format!(
                "\"{name}\" cannot name a component; use at most {LONGEST} lower-case letters, digits and hyphens"
            ))
        } else {
            Ok(Self(name))
        }
    }
}

/// A metrics API, which a subject file names by its API group.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct ServedApi(pub MetricsApi);

impl TryFrom<String> for ServedApi {
    type Error = String;

    fn try_from(group: String) -> Result<Self, String> {
        let found = MetricsApi::ALL.into_iter().find(|api| api.group() == group);
        found.map(Self).ok_or_else(|| {
            format!(
                "\"{group}\" is no metrics API; write one of {}",
                MetricsApi::ALL.map(MetricsApi::group).join(", ")
            )
        })
    }
}

#[derive(Deserialize)]
enum Version {
    #[serde(rename = "plimsoll.dev/v1")]
    V1,
}

#[derive(Deserialize)]
enum Kind {
    Subject,
}

#[derive(Clone, Debug, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Implementation {
    pub organization: String,
    pub project: String,
    pub version: String,
}

impl fmt::Display for Implementation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.organization, self.project, self.version)
    }
}

/// A wait that no flag shortens, and that only some scenarios meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FixedTimer {
    /// Before it heeds a pod that asks for a GPU.
    GpuPodAge,
    /// Before it learns of a change in AWS, even of the instances that it has asked for.
    AwsRefresh,
}

impl FixedTimer {
    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }
}

impl fmt::Display for FixedTimer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// In a map, `null` removes the entry of the subject that is extended.
pub type Overridable<K, V> = BTreeMap<K, Option<V>>;

/// How to run one component.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Program {
    pub command: Option<Spanned<Vec<String>>>,
    /// It runs in a container of this image …
    pub image: Option<String>,
    /// … or in the cluster, in a pod like this Deployment's.
    pub deployment: Option<DeploymentName>,
    pub args: Vec<Template>,
    pub env: Overridable<String, Template>,
    pub files: Overridable<FileName, Template>,
    pub ready: Option<Probe>,
    pub heartbeat: Option<Probe>,
    pub start_timeout: Option<Span>,
    pub latency: Option<Span>,
    /// Above it, the program would refuse its timers.
    pub max_time_scale: Option<NonZero<u32>>,
    /// Its flags that are timers, and their real-world defaults.
    pub durations: Overridable<String, Span>,
    pub fixed_timers: Option<Vec<FixedTimer>>,
    /// Its flag for each of our settings.
    pub settings: Overridable<String, String>,
    pub providers: Overridable<Provider, Addition>,
    /// What turns its admission webhooks on.
    pub webhooks: Option<Addition>,
}

/// Arguments and environment that only some scenarios call for.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Addition {
    pub args: Vec<Template>,
    /// Further arguments, by a text that only the builds that need them contain.
    pub args_if_executable_contains: BTreeMap<String, Vec<Template>>,
    pub env: BTreeMap<String, Template>,
}

impl Program {
    /// Arguments add up, maps merge, and all else is replaced.
    pub fn extend(&mut self, own: Self) {
        self.args.extend(own.args);
        self.env.extend(own.env);
        self.files.extend(own.files);
        self.durations.extend(own.durations);
        self.settings.extend(own.settings);
        self.providers.extend(own.providers);
        // A program on PATH means nothing in an image.
        let keeps_command = own.image.is_none() && own.deployment.is_none();
        self.command = own.command.or(self.command.take().filter(|_| keeps_command));
        self.image = own.image.or(self.image.take());
        self.deployment = own.deployment.or(self.deployment.take());
        self.ready = own.ready.or(self.ready.take());
        self.heartbeat = own.heartbeat.or(self.heartbeat.take());
        self.start_timeout = own.start_timeout.or(self.start_timeout);
        self.latency = own.latency.or(self.latency);
        self.max_time_scale = own.max_time_scale.or(self.max_time_scale);
        self.webhooks = own.webhooks.or(self.webhooks.take());
        self.fixed_timers = own.fixed_timers.or(self.fixed_timers.take());
    }

    /// Whether it is the program that scales node groups, and so takes the scenario's settings.
    pub fn has_providers(&self) -> bool {
        self.providers.values().any(Option::is_some)
    }

    pub fn is_process(&self) -> bool {
        self.image.is_none() && self.deployment.is_none()
    }

    pub fn provider(&self, provider: Provider) -> Option<&Addition> {
        self.providers.get(&provider)?.as_ref()
    }

    /// What any provider or its webhooks would add.
    pub fn additions(&self) -> impl Iterator<Item = &Addition> {
        self.providers.values().flatten().chain(&self.webhooks)
    }

    /// Its own arguments, and those of every addition.
    pub fn all_args(&self) -> impl Iterator<Item = &Template> {
        self.args.iter().chain(self.additions().flat_map(|addition| &addition.args))
    }

    pub fn flag(&self, setting: &str) -> Option<&str> {
        Some(self.settings.get(setting)?.as_deref()?.trim_start_matches('-'))
    }

    pub fn timers(&self) -> impl Iterator<Item = (&str, Duration)> {
        self.durations
            .iter()
            .filter_map(|(flag, default)| Some((flag.trim_start_matches('-'), (*default)?.0)))
    }

    pub fn uses(&self, variable: Variable) -> bool {
        let values = self.env.values().chain(self.files.values()).flatten();
        self.args.iter().chain(values).any(|template| template.uses(variable))
    }
}

/// Something that shows a program to be ready, or still at work.
#[derive(Clone, Deserialize)]
#[serde(try_from = "ProbeFields")]
pub enum Probe {
    Log(Regex),
    Http { url: Template, matches: Option<Regex> },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProbeFields {
    log: Option<Pattern>,
    http: Option<Template>,
    matches: Option<Pattern>,
}

impl TryFrom<ProbeFields> for Probe {
    type Error = &'static str;

    fn try_from(fields: ProbeFields) -> Result<Self, Self::Error> {
        match (fields.log, fields.http, fields.matches) {
            (Some(log), None, None) => Ok(Self::Log(log.0)),
            (None, Some(url), matches) if url.is_own_url() => {
                Ok(Self::Http { url, matches: matches.map(|pattern| pattern.0) })
            }
            (None, Some(_), _) => {
                Err("the URL must begin with http://127.0.0.1:${PORT}/, or the same with https")
            }
            _ => Err("give either `log`, or `http` with an optional `matches`"),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Regex::new(&text).map(Self).map_err(|error| {
            format!(
                "bad regular expression: {}",
                error.to_string().lines().last().unwrap_or_default()
            )
        })
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = duration::DurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        duration::parse_go(&text).map(Self)
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct FileName(pub String);

impl TryFrom<String> for FileName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.contains('/') || name.trim_matches('.').is_empty() {
            true => Err(format!(
                "\"{name}\" must be a plain file name; it is written to the program's own folder"
            )),
            false => Ok(Self(name)),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct DeploymentName(pub Key);

impl TryFrom<String> for DeploymentName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parts = text
            .split_once('/')
            .filter(|(namespace, name)| is_dns_name(namespace) && is_dns_name(name));
        parts
            .map(|(namespace, name)| Self(Key::new(namespace, name)))
            .ok_or("write it as NAMESPACE/NAME")
    }
}

pub struct OneOrMany(pub Vec<String>);

impl<'de> Deserialize<'de> for OneOrMany {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let list = if value.is_array() { value } else { vec![value].into() };
        serde_json::from_value(list)
            .map(Self)
            .map_err(|_| de::Error::custom("give a name, or a list of names"))
    }
}
