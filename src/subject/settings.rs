//! The autoscaler settings that scenarios use, and whether a subject can honour them.

use serde_json::Value;

use super::{Faults, Subject, load::is_upstream_setting};
use crate::{
    builtin::{autoscaler::Settings, operator},
    clock::duration,
    record::Role,
};

/// What the harness or the subject file decides, and no scenario.
pub const PLUMBING: [&str; 2] = ["cloud-provider", "namespace"];
/// Only a scenario about logs depends on it, and a capability covers those.
pub const VERBOSITY: &str = "v";

/// A setting under upstream's flag name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub name: String,
    pub value: String,
}

impl Setting {
    pub fn new(name: &str, value: &str) -> Self {
        Self { name: name.to_owned(), value: value.to_owned() }
    }

    /// Reads `--name=value`, or `--name` for `true`.
    pub fn from_arg(arg: &str) -> Self {
        let arg = arg.trim_start_matches('-');
        let (name, value) = arg.split_once('=').unwrap_or((arg, "true"));
        Self::new(name, value)
    }

    pub fn to_arg(&self) -> String {
        format!("--{}={}", self.name, self.value)
    }

    /// Those that the built-in operator makes of a ClusterAutoscaler's spec.
    pub fn of_cluster_autoscaler(spec: &Value) -> Vec<Self> {
        let spec = serde_json::from_value(spec.clone()).unwrap_or_default();
        let settings = operator::arguments(&spec, None, &Faults::default())
            .into_iter()
            .map(|arg| Self::from_arg(&arg));
        settings
            .filter(|setting| {
                !PLUMBING.contains(&setting.name.as_str()) && setting.name != VERBOSITY
            })
            .collect()
    }

    pub fn is_timer(&self) -> bool {
        self.value != "0" && duration::parse_go(&self.value).is_ok()
    }
}

impl Subject {
    /// Whether the setting is anybody's, and its value well formed. If not, the scenario is wrong.
    pub fn check_setting(&self, setting: &Setting) -> Result<(), String> {
        let program = self.programs.get(&Role::Autoscaler);
        let is_mapped = program.is_some_and(|program| program.flag(&setting.name).is_some());
        // A program may take other values than the built-in autoscaler does, but for a timer.
        let is_its_business = is_mapped && !self.can_shorten(&setting.name);
        if is_its_business
            || (!Settings::has(&setting.name) && (is_mapped || is_upstream_setting(&setting.name)))
        {
            return Ok(());
        }
        Settings::from_args(&[setting.to_arg()]).map(drop).map_err(|error| error.to_string())
    }

    pub fn has_setting(&self, name: &str) -> bool {
        self.programs
            .get(&Role::Autoscaler)
            .map_or(Settings::has(name), |program| program.flag(name).is_some())
    }

    /// Whether this timer follows the scenario's clock.
    pub fn can_shorten(&self, setting: &str) -> bool {
        let program = self.programs.get(&Role::Autoscaler);
        program.is_none_or(|program| {
            program.timers().any(|(flag, _)| Some(flag) == program.flag(setting))
        })
    }
}
