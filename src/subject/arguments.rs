//! A program's arguments: our settings under its names, and its timers at the scenario's pace.

use std::time::Duration;

use super::{Setting, file::Program};
use crate::{
    k8s::{names::MACHINE_NAMESPACE, object::Labels},
    providers::Provider,
    time::duration,
};

/// In a subject file's `settings`, this prefix names a variable of the environment, and not a flag.
const VARIABLE: &str = "env:";

/// A setting that the program lacks is left out: a scenario that depends on one does not run.
pub fn translate(program: &Program, args: &[String]) -> Vec<String> {
    let flags = renamed(program, args).filter(|setting| !setting.name.starts_with(VARIABLE));
    flags.map(|setting| setting.to_arg()).collect()
}

/// The settings that the program takes from its environment.
pub fn environment(program: &Program, args: &[String]) -> Labels {
    renamed(program, args)
        .filter_map(|setting| {
            Some((setting.name.strip_prefix(VARIABLE)?.to_owned(), setting.value))
        })
        .collect()
}

fn renamed(program: &Program, args: &[String]) -> impl Iterator<Item = Setting> {
    let settings = args.iter().map(|arg| Setting::from_arg(arg));
    settings.filter_map(|setting| Some(Setting::new(program.flag(&setting.name)?, &setting.value)))
}

/// The whole command line of the built-in autoscaler. `args` are a pod's, which may choose the
/// cloud, or else a scenario's settings.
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
        (is_of_pod && arg.starts_with("--cloud-")) || !Setting::from_arg(arg).is_plumbing()
    };
    all.extend(args.iter().filter(is_kept).cloned());
    all
}

/// Divides each timer that is given, and adds the divided default of each that is not.
pub fn scale(program: &Program, mut args: Vec<String>, scale: u32) -> Vec<String> {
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
            {
                args[place] = prefix + &scaled(time, scale);
            }
        }
        if !is_given {
            args.push(format!("--{flag}={}", scaled(default, scale)));
        }
    }
    args
}

/// In whole milliseconds, which Go and Prometheus both read; rounded up, so that none becomes 0.
pub fn scaled(time: Duration, scale: u32) -> String {
    format!("{}ms", time.as_millis().div_ceil(scale.into()))
}
