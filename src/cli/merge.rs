//! `plimsoll merge`: making one set of reports from the results of shards, or of a killed run.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use clap::Args;
use walkdir::WalkDir;

use super::{Exit, options::DEFAULT_OUT, recorder, reports::withdraw_results, warn};
use crate::report::{
    Format, JunitDialect, Output, render_junit, resolved,
    results::{self, FILE_NAME, Results},
};

#[derive(Args)]
pub struct MergeOptions {
    /// Results files, or folders in which to look for them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// The folder for reports
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    out: PathBuf,
    /// Where to write JUnit [default: junit.xml in --out]
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Leave the file and the line off each JUnit case, for Jenkins' xUnit plugin
    #[arg(long)]
    junit_strict: bool,
}

/// A results file, with its path.
type Part = (PathBuf, Results);

pub fn merge(options: &MergeOptions) -> Result<Exit, Exit> {
    let (mut parts, mut problems) = (Vec::new(), Vec::new());
    for path in find(&options.paths) {
        match Results::read(&path) {
            Ok(results) => parts.push((path, results)),
            Err(problem) => problems.push(problem),
        }
    }
    let output =
        Output::new(&options.out, options.junit.as_deref()).with_strict_junit(options.junit_strict);
    let own = resolved(&output.path(Format::Results));
    let is_own = |path: &Path| resolved(path) == own;
    let is_named = options.paths.iter().any(|path| is_own(path) || is_own(&path.join(FILE_NAME)));
    clear(options, &output, &parts, is_named)?;
    if !is_named {
        withdraw_results(&output)?;
    }
    if !problems.is_empty() {
        return Err(Exit::bad_input(&problems));
    }

    // What an earlier merge has left in --out must not stand in for the shards.
    let is_remaking = is_named && matches!(&parts[..], [(path, _)] if is_own(path));
    parts.retain(|(path, _)| is_remaking || !is_own(path));
    let mut merged = combine(&parts)?;
    if !is_remaking {
        output.take()?;
        // A folder's copy may get another name, which the merged results must have.
        parts.iter_mut().try_for_each(|(path, part)| output.adopt_evidence(path, part))?;
        merged = combine(&parts)?;
        output.begin(&merged)?;
    }
    merged.troubles().iter().for_each(|trouble| _ = Exit::Harness.because(trouble));
    recorder::conclude(&output, &merged)
}

fn combine(parts: &[Part]) -> Result<Results, Exit> {
    let first = parts.first().ok_or_else(|| {
        Exit::BadInput
            .because(format!("no {FILE_NAME} was found; name the --out folder of each shard"))
    })?;
    results::merge(first, parts).map_err(|problem| Exit::bad_input(&[problem]))
}

/// Removes an earlier merge's reports, and refuses to write over a shard's or a user's files.
/// `is_named` says that the results in `--out` were given as an input.
fn clear(
    options: &MergeOptions,
    output: &Output,
    parts: &[Part],
    is_named: bool,
) -> Result<(), Exit> {
    let overwritten = |path: &Path, option: &str| {
        let path = path.display();
        Exit::BadInput.because(format!(
            "{path} belongs to a shard or an input, and would be overwritten; name another place with {option}"
        ))
    };
    let own = output.path(Format::Results);
    let others: Vec<_> =
        parts.iter().filter(|(path, _)| resolved(path) != resolved(&own)).collect();
    let holds_shard = output.last_results().is_some_and(|last| match last.plan.shard.count {
        // `--out` holds a whole run's results. If the other inputs are shards, those results are an
        // earlier merge's. If another input is a whole run too, they are an input.
        1 => {
            let is_found = others.len() < parts.len();
            let mut wholes = others.iter().filter(|(_, other)| other.plan.shard.count == 1);
            wholes.any(|(_, other)| is_named || is_found && other.plan != last.plan)
        }
        // Nothing is lost if the shard has been copied to one of the paths.
        _ => others.len() < parts.len() || others.iter().all(|(_, other)| *other != last),
    });
    let is_shards_junit = others.iter().any(|part| is_report_of(part, &output.junit));
    if holds_shard {
        let is_outside = resolved(&output.junit).parent() != Some(&resolved(&options.out));
        if is_outside && !is_shards_junit {
            output.discard_junit()?;
        }
        return Err(overwritten(&own, "--out"));
    } else if is_shards_junit && options.junit.is_some() {
        Output::new(&options.out, None).discard_reports()?;
        return Err(overwritten(&output.junit, "--junit"));
    }
    output.discard_reports()?;
    Ok(output.check(&options.paths)?)
}

/// Whether the path is one of a shard's reports, in the shard's folder or where its `--junit` said.
fn is_report_of((results_path, results): &Part, path: &Path) -> bool {
    let mut beside = Format::ALL.iter().map(|it| results_path.with_file_name(it.file_name()));
    // A shard that ran every scenario has the same JUnit report as the merge.
    let is_proper_share = results.cases().count() < results.plan.scenarios.len();
    let is_rendered = |dialect| fs::read(path).ok() == render_junit(results, dialect).ok();
    beside.any(|report| resolved(&report) == resolved(path))
        || (is_proper_share && path.is_file() && JunitDialect::ALL.into_iter().any(is_rendered))
}

/// The files that `paths` name, and every results file in the folders that they name, once each.
fn find(paths: &[PathBuf]) -> Vec<PathBuf> {
    let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
    for entry in paths.iter().flat_map(|path| WalkDir::new(path).sort_by_file_name()) {
        match entry {
            Ok(entry)
                if entry.path().is_file()
                    && (entry.depth() == 0 || entry.file_name() == FILE_NAME) =>
            {
                files.extend(
                    seen.insert(entry.path().canonicalize().ok()).then(|| entry.into_path()),
                );
            }
            Ok(_) => {}
            // A shard that crashed leaves no folder. The report will say that it is missing.
            Err(error) => warn(error),
        }
    }
    files
}
