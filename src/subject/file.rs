//! The subject file's format. The doc comments of its fields are also the descriptions in its JSON
//! Schema, which users read in their editors.

use std::{collections::BTreeMap, fmt, num::NonZero, time::Duration};

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_saphyr::Spanned;

use super::{
    schema::{Capability, ProviderName, RoleName},
    template::{Template, Variable},
};
use crate::{
    k8s::{
        metrics::MetricsApi,
        object::{Key, is_dns_name},
    },
    providers::Provider,
    record::Role,
    sys::process::Network,
    time::duration,
};

/// A subject file as it is written, before it is merged with the subjects that it extends.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SubjectFile {
    /// The version of this format, which is `plimsoll.dev/v1`.
    #[serde(rename = "apiVersion")]
    _version: Version,
    /// The kind of this document, which is `Subject`.
    #[serde(rename = "kind")]
    _kind: Kind,
    /// The name of a bundled subject that this one builds on, or a list of such names. `args` and
    /// `manifests` add up, maps merge, `null` removes an entry, and all else is replaced.
    #[schemars(with = "Option<OneOrMany>")]
    pub extends: Option<Spanned<OneOrMany>>,
    /// What is being tested, as reports name it.
    pub implementation: Implementation,
    /// The capabilities that the subject claims. By default they are those of the extended subjects.
    #[schemars(with = "Option<Vec<Capability>>")]
    pub capabilities: Option<Vec<String>>,
    /// Files of CRDs and other objects, relative to the subject file's folder. They are applied
    /// with their status before the first scenario. A CRD replaces the standard one of its name.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub manifests: Vec<Spanned<String>>,
    /// The names of the CRDs that the user's `manifests` must have.
    #[serde(default)]
    pub required_crds: Vec<String>,
    /// The program that scales node groups, in place of the built-in one.
    #[schemars(with = "Option<Program>")]
    pub autoscaler: Option<Spanned<Program>>,
    /// The program that deploys and configures the autoscaler, in place of the built-in one.
    #[schemars(with = "Option<Program>")]
    pub operator: Option<Spanned<Program>>,
    /// The program that serves the metrics APIs, in place of the built-in one.
    #[schemars(with = "Option<Program>")]
    pub metrics: Option<Spanned<Program>>,
    /// Further programs, for a role that has several.
    #[serde(default)]
    #[schemars(with = "Vec<ComponentEntry>")]
    pub components: Vec<Spanned<ComponentEntry>>,
}

/// An entry of `components`. Each of the keys `autoscaler`, `operator` and `metrics` is short for
/// an entry that is named after its role.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ComponentEntry {
    /// The name of the component and of its log file, in lower-case letters, digits and hyphens.
    pub name: ComponentName,
    /// The role that the component is credited to, and with which it starts and stops.
    #[schemars(with = "RoleName")]
    pub role: Role,
    /// The metrics APIs that the program serves on `${PORT}`, by their API groups. The program
    /// starts only in scenarios that use one of them. The component named `metrics` serves the APIs
    /// that no other component lists.
    #[serde(default)]
    pub serves: Vec<ServedApi>,
    /// How to run the component.
    #[schemars(with = "Program")]
    pub program: Spanned<Program>,
}

/// A component's name, which also names its log file and its Service.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct ComponentName(pub String);

impl ComponentName {
    pub const LONGEST: usize = 50;
    /// The names that the evidence has for parts of Plimsoll.
    pub const RESERVED: [&str; 2] = ["harness", "hpa-controller"];
}

impl TryFrom<String> for ComponentName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if Self::RESERVED.contains(&name.as_str()) {
            Err(format!("the evidence has \"{name}\" for a part of Plimsoll; choose another name"))
        } else if !is_dns_name(&name) || name.contains('.') || name.len() > Self::LONGEST {
            Err(format!(
                "\"{name}\" cannot name a component; use at most {} lower-case letters, digits and hyphens",
                Self::LONGEST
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

#[derive(Deserialize, JsonSchema)]
enum Version {
    #[serde(rename = "plimsoll.dev/v1")]
    V1,
}

#[derive(Deserialize, JsonSchema)]
enum Kind {
    Subject,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Implementation {
    /// Who makes the software.
    pub organization: String,
    /// The name of the software.
    pub project: String,
    /// The version of the build that is tested.
    pub version: String,
}

impl fmt::Display for Implementation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.organization, self.project, self.version)
    }
}

/// A delay in the autoscaler that no flag shortens, and that affects only some scenarios.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum FixedTimer {
    /// The delay before the autoscaler acts on a pod that asks for a GPU.
    GpuPodAge,
    /// The delay before the autoscaler sees a change in AWS, even an instance that it asked for.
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

/// A map in which `null` removes the entry that an extended subject has.
pub type Overridable<K, V> = BTreeMap<K, Option<V>>;

/// How to run one component.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Program {
    /// The program and its first arguments. The program is looked for in this file's folder and on
    /// PATH. A word that begins with `./` or `../` is a path from this file.
    #[schemars(with = "Option<Vec<String>>")]
    pub command: Option<Spanned<Vec<String>>>,
    /// The image that the program runs in: as a container, or as a pod if `deployment` is set. It
    /// drops the `command` of an extended subject.
    pub image: Option<String>,
    /// The Deployment whose pod template is used to run the program in the cluster, as
    /// `NAMESPACE/NAME`. It drops the `command` of an extended subject.
    pub deployment: Option<DeploymentName>,
    /// Further arguments, which may hold variables such as `${KUBECONFIG}` and `${PORT}`.
    pub args: Vec<Template>,
    /// Environment variables, whose values may hold variables as arguments do.
    pub env: Overridable<String, Template>,
    /// Files to write to `${FOLDER}`, by name. Their contents may hold variables.
    pub files: Overridable<FileName, Template>,
    /// The probe that shows that the program has started.
    #[schemars(with = "Option<ProbeFields>")]
    pub ready: Option<Probe>,
    /// The probe that shows, again and again, that the program still works.
    #[schemars(with = "Option<ProbeFields>")]
    pub heartbeat: Option<Probe>,
    /// The wall time that the program has to become ready. The default is `20s`.
    pub start_timeout: Option<Span>,
    /// The longest that the program takes to react, in wall time. The default is `0s`. On the
    /// scaled clock, deadlines and holds allow for it, and more than `3s` lowers the default time
    /// scale.
    pub latency: Option<Span>,
    /// The highest time scale at which the program still accepts its shortened timers. On the
    /// scaled clock, scenarios that start the program run no faster.
    pub max_time_scale: Option<NonZero<u32>>,
    /// The program's flags that are timers, each with its real-world default. On the scaled clock,
    /// each is passed divided by the time scale. On the stepped clock, only those that your own
    /// file names are passed, and they are not divided.
    pub durations: Overridable<String, Span>,
    /// The flags under `durations` that the user's own file gives, and not a bundled subject.
    #[serde(skip)]
    pub stated_durations: Vec<String>,
    /// The autoscaler's waits that no flag shortens. On the scaled clock, unless `--time-scale` is
    /// 1, `gpu-pod-age` skips scenarios with GPU pods. `aws-refresh` skips those in which a step
    /// changes something in AWS, and those that are tagged `@timer:aws-refresh`. Give that tag to a
    /// scenario that grows a group and then shrinks it, or that outlasts the provision time.
    pub fixed_timers: Option<Vec<FixedTimer>>,
    /// The autoscaler's flag for each setting, keyed by upstream's name for the setting, which
    /// scenarios use. `env:NAME` in place of a flag passes the value in that environment variable.
    pub settings: Overridable<String, String>,
    /// The value of each setting that the autoscaler has no flag for, keyed by the setting's name.
    /// A scenario that gives another value is unsupported.
    pub fixed_settings: Overridable<String, String>,
    /// Whether the harness keeps all the program's sockets on loopback, for a program that would
    /// listen on every address. This needs Linux 5.14, and is refused for a container.
    pub loopback_only: Option<bool>,
    /// A text that the program's own executable holds, and that a wrapper of it does not. An
    /// executable with this text loses each provider whose `onlyIfExecutableContains` it lacks.
    pub executable_mark: Option<String>,
    /// The arguments that make the program print its flags and exit. Inherited `settings` and
    /// `durations` whose flags it does not list are dropped, so name a hidden flag in your own
    /// file. With `[]`, the program is not asked.
    pub help: Option<Vec<String>>,
    /// The inherited flags that are dropped if the program cannot be asked for its help, as an
    /// image or a Deployment cannot.
    pub newer_flags: Option<Vec<String>>,
    /// The providers that the autoscaler supports, each with the arguments and environment that
    /// select it. The keys are the values of `--provider`.
    #[schemars(with = "Overridable<ProviderName, Addition>")]
    pub providers: Overridable<Provider, Addition>,
    /// The arguments and environment that turn the operator's admission webhooks on. The operator
    /// must register them under a Service, and serve them on `${WEBHOOK_PORT}`.
    pub webhooks: Option<Addition>,
}

/// Arguments and environment that only some scenarios call for.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Addition {
    /// Further arguments, which may hold variables.
    pub args: Vec<Template>,
    /// Further arguments for some builds, keyed by a text that only their executables contain.
    pub args_if_executable_contains: BTreeMap<String, Vec<Template>>,
    /// A text without which a build lacks this provider, if it has the program's `executableMark`.
    pub only_if_executable_contains: Option<String>,
    /// Further environment variables, whose values may hold variables.
    pub env: BTreeMap<String, Template>,
}

impl Program {
    /// Applies `own` on top of this program: arguments add up, maps merge, and all else is
    /// replaced.
    pub fn extend(&mut self, own: Self) {
        self.args.extend(own.args);
        self.env.extend(own.env);
        self.files.extend(own.files);
        self.durations.extend(own.durations);
        self.stated_durations.extend(own.stated_durations);
        self.settings.extend(own.settings);
        self.fixed_settings.extend(own.fixed_settings);
        self.loopback_only = own.loopback_only.or(self.loopback_only);
        self.executable_mark = own.executable_mark.or(self.executable_mark.take());
        self.providers.extend(own.providers);
        // An inherited command names a program on this machine, which an image does not have.
        let keeps_command = own.image.is_none() && own.deployment.is_none();
        self.command = own.command.or(self.command.take().filter(|_| keeps_command));
        self.image = own.image.or(self.image.take());
        self.deployment = own.deployment.or(self.deployment.take());
        self.ready = own.ready.or(self.ready.take());
        self.heartbeat = own.heartbeat.or(self.heartbeat.take());
        self.start_timeout = own.start_timeout.or(self.start_timeout);
        self.latency = own.latency.or(self.latency);
        self.max_time_scale = own.max_time_scale.or(self.max_time_scale);
        self.help = own.help.or(self.help.take());
        self.newer_flags = own.newer_flags.or(self.newer_flags.take());
        self.webhooks = own.webhooks.or(self.webhooks.take());
        self.fixed_timers = own.fixed_timers.or(self.fixed_timers.take());
    }

    /// Whether this is the program that scales node groups, and so takes the scenario's settings.
    pub fn has_providers(&self) -> bool {
        self.providers.values().any(Option::is_some)
    }

    /// Whether the program runs as a process on this machine, and not in a container or a pod.
    pub fn is_process(&self) -> bool {
        self.image.is_none() && self.deployment.is_none()
    }

    pub fn network(&self) -> Network {
        if self.loopback_only == Some(true) { Network::Loopback } else { Network::Any }
    }

    pub fn provider(&self, provider: Provider) -> Option<&Addition> {
        self.providers.get(&provider)?.as_ref()
    }

    /// The additions for all of the program's providers, and for its webhooks.
    pub fn additions(&self) -> impl Iterator<Item = &Addition> {
        self.providers.values().flatten().chain(&self.webhooks)
    }

    /// The program's own arguments, and those of every addition.
    pub fn all_args(&self) -> impl Iterator<Item = &Template> {
        self.args.iter().chain(self.additions().flat_map(|addition| &addition.args))
    }

    /// The program's name for a setting, without leading dashes. `None` if it lacks the setting.
    pub fn flag(&self, setting: &str) -> Option<&str> {
        Some(self.settings.get(setting)?.as_deref()?.trim_start_matches('-'))
    }

    /// Each timer's flag, without leading dashes, and its default.
    pub fn timers(&self) -> impl Iterator<Item = (&str, Duration)> {
        self.durations
            .iter()
            .filter_map(|(flag, default)| Some((flag.trim_start_matches('-'), (*default)?.0)))
    }

    /// Whether the variable occurs anywhere, including the additions of its providers and webhooks.
    pub fn uses(&self, variable: Variable) -> bool {
        let values = self.env.values().chain(self.files.values()).flatten();
        let added = self.additions().flat_map(|addition| addition.env.values());
        self.all_args().chain(values).chain(added).any(|template| template.uses(variable))
    }
}

/// A check that a program is ready, or still at work: a log line or an HTTP response.
#[derive(Clone, Deserialize)]
#[serde(try_from = "ProbeFields")]
pub enum Probe {
    Log(Regex),
    Http { url: Template, matches: Option<Regex>, while_matches: Option<Regex> },
}

/// A [`Probe`] as it is written, before its combination of fields is checked.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Probe", description = "A line of the log, or an answer over HTTP.")]
#[schemars(extend("oneOf" = [{"required": ["log"]}, {"required": ["http"]}]))]
#[schemars(extend("dependencies" = {"matches": ["http"], "whileMatches": ["http"]}))]
struct ProbeFields {
    /// A regular expression that a line of the program's log must match.
    log: Option<Pattern>,
    /// A URL that must answer, which begins with `http://127.0.0.1:${PORT}/` or the same with https.
    http: Option<Template>,
    /// A regular expression that the page must match. In a heartbeat, that text must keep changing.
    matches: Option<Pattern>,
    /// What the page must also show, though it need not change.
    while_matches: Option<Pattern>,
}

impl TryFrom<ProbeFields> for Probe {
    type Error = &'static str;

    fn try_from(fields: ProbeFields) -> Result<Self, Self::Error> {
        match (fields.log, fields.http, fields.matches) {
            (Some(log), None, None) if fields.while_matches.is_none() => Ok(Self::Log(log.0)),
            (None, Some(url), matches) if url.is_own_url() => {
                let [matches, while_matches] =
                    [matches, fields.while_matches].map(|it| it.map(|pattern| pattern.0));
                Ok(Self::Http { url, matches, while_matches })
            }
            (None, Some(_), _) => {
                Err("the URL must begin with http://127.0.0.1:${PORT}/, or the same with https")
            }
            _ => Err("give either `log`, or `http` with an optional `matches` and `whileMatches`"),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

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

/// A duration in Go's syntax, such as `1m30s`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = duration::DurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        duration::parse_go(&text).map(Self)
    }
}

/// A plain file name, with no folder.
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

/// A Deployment's name, written as `NAMESPACE/NAME`.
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

/// A list of names, which may be written as a single name.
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
