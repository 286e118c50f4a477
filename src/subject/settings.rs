//! The autoscaler settings that scenarios use, and whether a subject can honour them.

use serde_json::{Value, json};

use super::{Faults, Subject};
use crate::{
    builtin::{
        autoscaler::{Discovery, Flags, Support},
        operator,
    },
    providers::Provider,
    time::duration,
};

/// The flags that connect an autoscaler to its cluster and its cloud.
const CONNECTION_FLAGS: [&str; 5] =
    ["address", "cloud-config", "cloud-provider", "kubeconfig", "kubernetes"];
const DISCOVERY: &str = "node-group-auto-discovery";
/// The flag that turns soft taints off. The built-in operator passes it whatever the
/// ClusterAutoscaler says. An autoscaler that lacks the setting has no soft taints to turn off.
const SOFT_TAINTS: &str = "max-bulk-soft-taint-count";

/// What a subject's autoscaler does with one of a scenario's settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// The autoscaler acts on the setting.
    Applied,
    /// The autoscaler does not act on the setting, which cannot change the verdict.
    Ignored,
    /// The autoscaler would not act on the setting, so the scenario cannot run.
    Unsupported,
}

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

    /// The settings that the built-in operator derives from a ClusterAutoscaler's spec.
    pub fn of_cluster_autoscaler(spec: &Value) -> Vec<Self> {
        let spec = serde_json::from_value(with_required_fields(spec.clone())).unwrap_or_default();
        let args = operator::arguments(&spec, None, &Faults::default());
        let is_constant = |name: &str| {
            CONNECTION_FLAGS.contains(&name) || ["namespace", "v", SOFT_TAINTS].contains(&name)
        };
        let settings = args.iter().map(|arg| Self::from_arg(arg));
        settings.filter(|setting| !is_constant(&setting.name)).collect()
    }

    /// Whether this is a `node-group-auto-discovery` that selects among this provider's groups.
    pub fn is_discovery_for(&self, provider: Provider) -> bool {
        let discovery = self.value.parse::<Discovery>();
        self.is_discovery() && discovery.is_ok_and(|it| it.is_for(provider.cloud_provider))
    }

    /// Whether this flag connects the autoscaler to its cluster or its cloud. The harness or the
    /// subject file sets such flags, so a scenario's value is ignored.
    pub fn is_connection_flag(&self) -> bool {
        CONNECTION_FLAGS.contains(&self.name.as_str())
    }

    pub fn is_upstream_flag(&self) -> bool {
        Flags::has(&self.name) || Support::of(&self.name, &self.value).is_ok()
    }

    pub fn is_discovery(&self) -> bool {
        self.name == DISCOVERY
    }

    /// Whether the value is `text`, or is the same duration.
    fn has_value(&self, text: &str) -> bool {
        let time = |text| duration::parse_go(text).ok();
        self.value == text || time(&self.value).is_some_and(|own| Some(own) == time(text))
    }

    /// Whether the value is a duration, other than a bare `0`.
    pub fn is_timer(&self) -> bool {
        self.value != "0" && duration::parse_go(&self.value).is_ok()
    }
}

/// Gives a patch of a ClusterAutoscaler's spec the fields that a whole one must have.
fn with_required_fields(mut spec: Value) -> Value {
    let required = [
        ("/scaleDown", "enabled", json!(true)),
        ("/resourceLimits/cores", "min", json!(0)),
        ("/resourceLimits/cores", "max", json!(0)),
        ("/resourceLimits/memory", "min", json!(0)),
        ("/resourceLimits/memory", "max", json!(0)),
    ];
    for (place, field, value) in required {
        if let Some(mapping) = spec.pointer_mut(place).and_then(Value::as_object_mut) {
            mapping.entry(field).or_insert(value);
        }
    }
    spec
}

impl Subject {
    /// Checks that upstream or the subject knows the setting, and that its value is well formed. An
    /// error is the scenario's mistake.
    pub fn check_setting(&self, setting: &Setting) -> Result<(), String> {
        let program = self.autoscaler();
        let is_mapped = program.is_some_and(|program| program.flag(&setting.name).is_some());
        // A program may accept other values than the built-in autoscaler does, except in a timer.
        let is_program_defined =
            is_mapped && !(self.can_shorten(&setting.name) && Flags::has(&setting.name));
        if is_program_defined || setting.is_connection_flag() {
            return Ok(());
        }
        Support::of(&setting.name, &setting.value).map(drop).map_err(|error| error.to_string())
    }

    /// What the subject's autoscaler does with this setting. `has_kind` tells whether the scenario
    /// makes objects of a kind.
    pub fn treatment(
        &self,
        setting: &Setting,
        provider: Provider,
        has_kind: impl Fn(&str) -> bool,
    ) -> Treatment {
        let (name, program) = (setting.name.as_str(), self.autoscaler());
        if program.is_some_and(|program| program.flag(name).is_some())
            || provider.object_settings.contains(&name)
            || self.fixed_value(name).is_some_and(|fixed| setting.has_value(fixed))
        {
            return Treatment::Applied;
        }
        let ignored_if =
            |is_idle| if is_idle { Treatment::Ignored } else { Treatment::Unsupported };
        if setting.is_connection_flag()
            || (setting.is_discovery() && !setting.is_discovery_for(provider))
        {
            return Treatment::Ignored;
        }
        // A malformed value comes from an invalid ClusterAutoscaler, which the operator must
        // refuse.
        let of_malformed =
            |_| if Flags::has(name) { Support::Implemented } else { Support::Missing };
        match Support::of(name, &setting.value).unwrap_or_else(of_malformed) {
            Support::Implemented if program.is_none() => Treatment::Applied,
            Support::Implemented => ignored_if(match name {
                // Only a scenario about logs depends on it, and a capability covers those.
                "v" => true,
                // The priority expander reads its ConfigMap from this namespace.
                "namespace" => !has_kind("ConfigMap"),
                // Upstream is about to drop this flag, and to scale down always.
                "scale-down-enabled" => setting.value == "true",
                _ => false,
            }),
            Support::Ignored { unless_kinds } => {
                ignored_if(!unless_kinds.iter().copied().any(has_kind))
            }
            Support::Missing => Treatment::Unsupported,
        }
    }

    /// The one value that the subject's autoscaler has for a setting that it has no flag for.
    pub fn fixed_value(&self, setting: &str) -> Option<&str> {
        self.autoscaler()?.fixed_settings.get(setting)?.as_deref()
    }

    /// Whether the harness can divide this timer setting by the time scale.
    pub fn can_shorten(&self, setting: &str) -> bool {
        let program = self.autoscaler();
        program.is_none_or(|program| {
            program.timers().any(|(flag, _)| Some(flag) == program.flag(setting))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_of_a_cluster_autoscaler_stands_for_settings_too() {
        let patch =
            json!({"scaleDown": {"unneededTime": "1m"}, "resourceLimits": {"cores": {"max": 8}}});
        let settings = Setting::of_cluster_autoscaler(&patch);
        let names: Vec<_> = settings.iter().map(|setting| setting.name.as_str()).collect();
        assert_eq!(names, ["cores-total", "scale-down-enabled", "scale-down-unneeded-time"]);
    }

    #[test]
    fn an_invalid_cluster_autoscaler_is_left_to_the_operator() {
        let invalid = Setting::new("cores-total", "8:4");
        let treatment = Subject::default().treatment(&invalid, Provider::default(), |_| false);
        assert_eq!(treatment, Treatment::Applied);
    }
}
