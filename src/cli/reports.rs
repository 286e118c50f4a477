//! Removing an earlier run's reports. A command does this first, before it can be refused for any
//! other reason.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{Exit, options::DEFAULT_OUT};
use crate::report::{Format, Output, OutputError, resolved};

/// Removes all that an earlier run has left, and refuses a place that is not Plimsoll's to write.
pub fn clear<'a>(
    output: &Output,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Exit> {
    if let Err(refusal) = output.discard_reports().and_then(|()| output.check(inputs)) {
        _ = withdraw_results(output);
        return Err(refusal.into());
    }
    Ok(output.discard_results()?)
}

/// Removes the earlier results when a command is refused, unless they are an unsharded run's and
/// have failures, which the user may still need with their evidence. Other results must go, or
/// `merge` or `--rerun-failed` would report them as this run's success.
pub fn withdraw_results(output: &Output) -> Result<(), OutputError> {
    let has_failures = output.last_results().is_some_and(|results| {
        results.plan.shard.count == 1 && results.cases().any(|case| case.last.verdict.is_bad())
    });
    if has_failures { Ok(()) } else { output.discard_results() }
}

/// Removes the reports that a command would have replaced, if its options had parsed.
///
/// The parser stops at the first mistake, so this looks for `--out` and `--junit` itself.
pub fn clear_after_bad_usage(args: &[OsString]) -> Result<(), OutputError> {
    let Some(command @ ("run" | "prove" | "certify" | "merge" | "explore")) =
        args.get(1).and_then(|word| word.to_str())
    else {
        return Ok(());
    };
    let out = value_of("--out", args).unwrap_or(DEFAULT_OUT.into());
    let output = Output::new(&out, value_of("--junit", args).as_deref());
    if command == "merge" {
        let is_shards = |folder: &Path| {
            let results = Output::new(folder, None).last_results();
            results.is_some_and(|results| results.plan.shard.count > 1)
        };
        let names_shard = is_shards(&out) || output.junit.parent().is_some_and(is_shards);
        if names_shard {
            return Ok(());
        }
        output.discard_reports()?;
        let own = [resolved(&out), resolved(&output.path(Format::Results))];
        let mut inputs = args.windows(2).filter(|pair| pair[0] != "--out");
        let is_input = inputs.any(|pair| own.contains(&resolved(Path::new(&pair[1]))));
        return if is_input { Ok(()) } else { withdraw_results(&output) };
    }
    output.discard_reports()?;
    if command == "explore" {
        output.discard_features()?;
    }
    if command == "certify" {
        output.discard_conformance()?;
    }
    if args.iter().any(|arg| arg == "--rerun-failed") { Ok(()) } else { withdraw_results(&output) }
}

fn value_of(option: &str, args: &[OsString]) -> Option<PathBuf> {
    let prefix = format!("{option}=");
    args.iter().enumerate().find_map(|(index, arg)| {
        let joined = arg.as_bytes().strip_prefix(prefix.as_bytes()).map(OsStr::from_bytes);
        let next = args.get(index + 1).filter(|_| arg == option).map(OsString::as_os_str);
        joined.or(next).map(PathBuf::from)
    })
}

impl From<OutputError> for Exit {
    fn from(error: OutputError) -> Self {
        if error.is_bad_usage() { Self::BadInput.because(error) } else { Self::harness(error) }
    }
}
