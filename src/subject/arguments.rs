//! A program's arguments: a scenario's settings under the program's own flag names, and its timers
//! divided by the time scale.

use std::time::Duration;

use super::{Setting, file::Program};
use crate::{
    k8s::{names::MACHINE_NAMESPACE, object::Labels},
    providers::Provider,
    time::{Pace, duration},
};

/// The prefix that marks a value in a subject file's `settings` as an environment variable.
const ENV_PREFIX: &str = "env:";

/// Rewrites upstream's flags as the program's own. A setting that the program lacks is left out,
/// since a scenario that depends on one does not run.
pub fn translate(program: &Program, args: &[String]) -> Vec<String> {
    let flags = renamed(program, args).filter(|setting| !setting.name.starts_with(ENV_PREFIX));
    flags.map(|setting| setting.to_arg()).collect()
}

/// The settings that the program takes from its environment.
pub fn environment(program: &Program, args: &[String]) -> Labels {
    renamed(program, args)
        .filter_map(|setting| {
            Some((setting.name.strip_prefix(ENV_PREFIX)?.to_owned(), setting.value))
        })
        .collect()
}

/// The settings in `args` that the program has, under the program's names for them.
fn renamed(program: &Program, args: &[String]) -> impl Iterator<Item = Setting> {
    let settings = args.iter().map(|arg| Setting::from_arg(arg));
    settings.filter_map(|setting| Some(Setting::new(program.flag(&setting.name)?, &setting.value)))
}

/// The whole command line of the built-in autoscaler. If `is_of_pod`, `args` come from a pod and
/// may choose the cloud provider. Otherwise they are a scenario's settings.
pub fn for_built_in(provider: Provider, args: &[String], is_of_pod: bool) -> Vec<String> {
    let mut all = vec![
        format!("--namespace={MACHINE_NAMESPACE}"),
        format!("--cloud-provider={}", provider.cloud_provider),
    ];
    let has_discovery = args.iter().any(|arg| Setting::from_arg(arg).is_discovery_for(provider));
    if let Some(discovery) = provider.discovery.filter(|_| !has_discovery) {
        all.push(format!("--node-group-auto-discovery={}", discovery()));
    }
    let is_kept = |arg: &&String| {
        (is_of_pod && arg.starts_with("--cloud-")) || !Setting::from_arg(arg).is_connection_flag()
    };
    all.extend(args.iter().filter(is_kept).cloned());
    all
}

/// Divides each timer flag in `args` by the time scale, and adds the divided default of each missing
/// one. On the stepped clock a program's own defaults are under test, so only a default that the
/// user's file states is added.
pub fn scale(program: &Program, mut args: Vec<String>, pace: Pace) -> Vec<String> {
    let (scale, is_stepped) = (pace.scale(), pace == Pace::Stepped);
    for (flag, default) in program.timers() {
        let mut is_given = false;
        for index in 0..args.len() {
            let (name, value) = args[index]
                .split_once('=')
                .map_or((args[index].as_str(), None), |(name, value)| (name, Some(value)));
            if !name.starts_with('-') || name.trim_start_matches('-') != flag {
                continue;
            }
            is_given = true;
            // Go also takes the value as the next argument.
            let (place, prefix) = if value.is_some() {
                (index, format!("{name}="))
            } else {
                (index + 1, String::new())
            };
            if let Some(time) =
                args.get(place).and_then(|arg| duration::parse_go(&arg[prefix.len()..]).ok())
                && !is_stepped
            {
                args[place] = prefix + &scaled(time, scale);
            }
        }
        if !is_given && (!is_stepped || program.stated_durations.iter().any(|it| it == flag)) {
            args.push(format!("--{flag}={}", scaled(default, scale)));
        }
    }
    args
}

/// Divides `time` by `scale` and writes it in whole milliseconds, which Go and Prometheus both
/// read. It rounds up, so that no timer becomes 0.
pub fn scaled(time: Duration, scale: u32) -> String {
    format!("{}ms", time.as_millis().div_ceil(scale.into()))
}
