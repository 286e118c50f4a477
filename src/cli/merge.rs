//! `merge`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use clap::Args;
use walkdir::WalkDir;

use super::{Exit, session, warn};
use crate::report::{
    Output,
    results::{self, FILE_NAME, Results},
};

#[derive(Args)]
pub struct MergeOptions {
    /// Results files, or folders in which to look for them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// The folder for reports
    #[arg(long, value_name = "DIR", default_value = "plimsoll-report")]
    out: PathBuf,
    /// Where to write JUnit [default: junit.xml in --out]
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn merge(options: &MergeOptions) -> Result<Exit, Exit> {
    let output = Output::new(&options.out, options.junit.as_deref());
    let own = output.results().canonicalize().ok();
    let is_own = |path: &Path| own.is_some() && path.canonicalize().ok() == own;
    let is_named = options.paths.iter().any(|path| is_own(path) || is_own(&path.join(FILE_NAME)));
    let files = find(&options.paths);
    let parts = files.into_iter().map(|path| Ok((path.clone(), Results::read(&path)?)));
    let parts = parts.collect::<Result<Vec<_>, _>>();
    if let Some((path, _)) =
        parts.iter().flatten().find(|(path, part)| is_own(path) && part.plan.shard.count > 1)
    {
        return Err(Exit::BadInput.because(format!(
            "{} would be overwritten; name another folder with --out",
            path.display()
        )));
    }
    output.discard_reports().map_err(Exit::harness)?;
    let mut parts = parts.map_err(|problem| Exit::for_all(&[problem]))?;
    // What an earlier merge has left in --out must not stand in for the shards.
    let is_remaking = is_named && parts.len() == 1;
    parts.retain(|(path, _)| is_remaking || !is_own(path));
    let Some(first) = parts.first() else {
        return Err(Exit::BadInput
            .because(format!("no {FILE_NAME} was found; name the --out folder of each shard")));
    };
    let merged = results::merge(first, &parts).map_err(|problem| Exit::for_all(&[problem]))?;
    if !is_remaking {
        output.discard().and_then(|()| output.begin(&merged)).map_err(Exit::harness)?;
        parts
            .iter()
            .try_for_each(|(path, part)| output.adopt_evidence(path, part))
            .map_err(Exit::harness)?;
    }
    merged.troubles().iter().for_each(|trouble| _ = Exit::Harness.because(trouble));
    session::conclude(&output, &merged)
}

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
