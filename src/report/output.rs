//! The folder that a run leaves.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::{
    cucumber, html, junit,
    results::{Attempt, FILE_NAME, Journal, Results},
};
use crate::record::Evidence;

const HTML: &str = "report.html";
const CUCUMBER: &str = "cucumber.json";
const CONFORMANCE: &str = "conformance.yaml";
const FAILURES: &str = "failures";
const REPEAT: &str = "repeat.sh";
const LONGEST_NAME: usize = 60;

#[derive(Debug, thiserror::Error)]
#[error("could not write {}; make room, or name another place with --out or --junit", path.display())]
pub struct OutputError {
    path: PathBuf,
    source: io::Error,
}

pub struct Output {
    pub folder: PathBuf,
    pub junit: PathBuf,
}

fn at<T>(path: &Path, work: impl FnOnce(&Path) -> io::Result<T>) -> Result<T, OutputError> {
    work(path).map_err(|source| OutputError { path: path.to_owned(), source })
}

/// Leaves no part of a file, which a reader could take for the whole.
fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<(), OutputError> {
    at(path, |path| {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = fs::File::create(path)?;
        file.write_all(content.as_ref()).inspect_err(|_| _ = remove(path))
    })
}

fn remove(path: &Path) -> Result<(), OutputError> {
    at(path, |path| if path.is_file() { fs::remove_file(path) } else { Ok(()) })
}

impl Output {
    pub fn new(folder: &Path, junit: Option<&Path>) -> Self {
        Self {
            folder: folder.to_owned(),
            junit: junit.map_or(folder.join("junit.xml"), Path::to_owned),
        }
    }

    pub fn results(&self) -> PathBuf {
        self.folder.join(FILE_NAME)
    }

    pub fn html(&self) -> PathBuf {
        self.folder.join(HTML)
    }

    pub fn conformance(&self) -> PathBuf {
        self.folder.join(CONFORMANCE)
    }

    /// Removes an earlier run's reports, which CI could take for this run's.
    pub fn discard_reports(&self) -> Result<(), OutputError> {
        let own = ["junit.xml", HTML, CUCUMBER].map(|name| self.folder.join(name));
        own.iter().chain([&self.junit]).try_for_each(|path| remove(path))
    }

    /// Only another certification replaces one.
    pub fn discard_conformance(&self) -> Result<(), OutputError> {
        remove(&self.conformance())
    }

    /// Removes the rest of what an earlier run has left too, and nothing of the user's.
    pub fn discard(&self) -> Result<(), OutputError> {
        self.discard_reports()?;
        remove(&self.results())?;

        let failures = fs::read_dir(self.folder.join(FAILURES)).into_iter().flatten().flatten();
        let mut ours =
            failures.map(|entry| entry.path()).filter(|path| path.join(REPEAT).is_file());
        ours.try_for_each(|path| at(&path, |path| fs::remove_dir_all(path)))
    }

    /// JUnit is written now as well, so that a run that is killed leaves one that says so.
    pub fn begin(&self, results: &Results) -> Result<Journal, OutputError> {
        at(&self.folder, |path| fs::create_dir_all(path))?;
        self.write_junit(results)?;
        at(&self.results(), |path| Journal::create(path, results))
    }

    pub fn note(&self, written: io::Result<()>) -> Result<(), OutputError> {
        at(&self.results(), |_| written)
    }

    pub fn write_reports(&self, results: &Results) -> Result<(), OutputError> {
        self.write_junit(results)?;
        write(&self.folder.join(CUCUMBER), format!("{:#}\n", cucumber::render(results)))?;
        write(&self.html(), html::render(results))
    }

    pub fn write_conformance(&self, yaml: &str) -> Result<(), OutputError> {
        write(&self.conformance(), yaml)
    }

    fn write_junit(&self, results: &Results) -> Result<(), OutputError> {
        write(&self.junit, at(&self.junit, |_| junit::render(results))?)
    }

    /// Names the attempt's folder, and returns its path. No other scenario has this `number`.
    pub fn write_evidence(
        &self,
        number: &str,
        name: &str,
        attempt: &mut Attempt,
        evidence: &Evidence,
    ) -> Result<PathBuf, OutputError> {
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut name =
            [number].into_iter().chain(words).collect::<Vec<_>>().join("-").to_lowercase();
        name.truncate(LONGEST_NAME);
        let folder = self.folder.join(FAILURES).join(attempt.folder.insert(name));
        let command = attempt.repeat.as_deref().unwrap_or_default();
        write(
            &folder.join(REPEAT),
            format!("# From the folder in which the run began.\n{command}\n"),
        )?;
        write(&folder.join("failure.txt"), &attempt.details)?;
        evidence.iter().try_for_each(|(name, text)| write(&folder.join(name), text))?;
        Ok(folder)
    }

    /// Copies the evidence that lies beside another results file.
    pub fn adopt_evidence(&self, path: &Path, results: &Results) -> Result<(), OutputError> {
        let names = results.attempts.iter().flatten().filter_map(|attempt| attempt.folder.as_ref());
        // A name with a slash in it would lead out of the folder.
        for name in names.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
        {
            let files = fs::read_dir(path.with_file_name(FAILURES).join(name))
                .into_iter()
                .flatten()
                .flatten();
            for file in files.filter(|file| file.file_type().is_ok_and(|it| it.is_file())) {
                let content = at(&file.path(), |path| fs::read(path))?;
                write(&self.folder.join(FAILURES).join(name).join(file.file_name()), content)?;
            }
        }
        Ok(())
    }
}
