//! A program's arguments: our settings under its names, and its timers at the scenario's pace.

use std::time::Duration;

use super::{Setting, file::Program};
use crate::clock::duration;

/// A setting that the program lacks is left out: a scenario that depends on one does not run.
pub fn translate(program: &Program, args: &[String]) -> Vec<String> {
    let settings = args.iter().map(|arg| Setting::from_arg(arg));
    settings
        .filter_map(|setting| {
            Some(Setting::new(program.flag(&setting.name)?, &setting.value).to_arg())
        })
        .collect()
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
