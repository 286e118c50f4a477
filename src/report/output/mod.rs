//! The `--out` folder, where a run writes its reports and evidence.
//!
//! Three rules hold here. Plimsoll replaces or removes only what it can show that it wrote. An
//! earlier run's reports are removed first, even if this run is then refused, because CI would take
//! them for this run's. And only one run at a time may use the folder and the JUnit file.

mod error;
mod evidence;
mod features;
mod file;
mod format;

use std::{
    cell::{OnceCell, RefCell},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

pub use self::{error::OutputError, features::write_new_feature, file::resolved, format::Format};
use self::{error::at, file::ReportFile};
use super::{
    cucumber, html, junit,
    results::{Attempt, Journal, Results},
};
use crate::record::Evidence;

/// The places that one command writes its reports to, and its locks on them.
pub struct Output {
    folder: PathBuf,
    pub junit: PathBuf,
    junit_dialect: junit::Dialect,
    folder_lock: OnceCell<File>,
    /// The JUnit file, which stays open, and so locked, from its first write to the end of the run.
    open_junit: RefCell<Option<File>>,
}

impl Output {
    pub fn new(folder: &Path, junit: Option<&Path>) -> Self {
        Self {
            folder: folder.to_owned(),
            junit: junit.map_or(folder.join(Format::Junit.file_name()), Path::to_owned),
            junit_dialect: junit::Dialect::WithLocations,
            folder_lock: OnceCell::new(),
            open_junit: RefCell::new(None),
        }
    }

    /// Leaves the file and the line off each JUnit case, if `is_wanted`.
    pub fn with_strict_junit(self, is_wanted: bool) -> Self {
        let junit_dialect =
            if is_wanted { junit::Dialect::Strict } else { junit::Dialect::WithLocations };
        Self { junit_dialect, ..self }
    }

    pub fn path(&self, format: Format) -> PathBuf {
        match format {
            Format::Junit => self.junit.clone(),
            _ => self.folder.join(format.file_name()),
        }
    }

    fn file(&self, format: Format) -> ReportFile {
        ReportFile { path: self.path(format), format }
    }

    /// Locks the folder if it exists. A missing one is not created, so that a refused run leaves
    /// none.
    fn lock_folder(&self) -> Result<(), OutputError> {
        if self.folder_lock.get().is_some() || !self.folder.exists() {
            return Ok(());
        } else if !self.folder.is_dir() {
            return Err(OutputError::NoFolder(self.folder.clone()));
        }
        let lock = file::lock(at(&self.folder, |path| File::open(path))?, &self.folder, "--out")?;
        self.folder_lock.get_or_init(|| lock);
        Ok(())
    }

    /// Removes an earlier run's JUnit report from the place of this run's.
    pub fn discard_junit(&self) -> Result<(), OutputError> {
        self.file(Format::Junit).discard()
    }

    /// Locks the folder, and removes the earlier reports that `merge` can make again.
    pub fn discard_reports(&self) -> Result<(), OutputError> {
        // If another run has locked only the folder or only the JUnit file, the other is still
        // cleared.
        let (locked, junit) = (self.lock_folder(), self.discard_junit());
        locked?;
        let usual = self.folder.join(Format::Junit.file_name());
        match (ReportFile { path: usual, format: Format::Junit }).discard() {
            // Another run has named it with `--junit`.
            Err(OutputError::InUse { .. }) => {}
            discarded => discarded?,
        }
        self.file(Format::Html).discard()?;
        self.file(Format::Cucumber).discard()?;
        junit
    }

    /// Removes the earlier results, with the evidence that they list.
    pub fn discard_results(&self) -> Result<(), OutputError> {
        self.lock_folder()?;
        if let Some(results) = self.last_results() {
            evidence::discard(&self.folder, &results)?;
        }
        self.file(Format::Results).discard()
    }

    /// Removes an earlier `conformance.yaml`. Only `certify` does this, so other runs leave the
    /// file.
    pub fn discard_conformance(&self) -> Result<(), OutputError> {
        self.lock_folder()?;
        self.file(Format::Conformance).discard()
    }

    /// The folders of a search's findings, and of all the scenarios that it has generated.
    pub fn search_folders(&self) -> [PathBuf; 2] {
        ["findings", "explored"].map(|name| self.folder.join(name))
    }

    /// Removes an earlier search's features. Only `explore` does this, so that a finding can be run
    /// with the same `--out`.
    pub fn discard_features(&self) -> Result<(), OutputError> {
        self.lock_folder()?;
        self.search_folders().iter().try_for_each(|folder| features::discard(folder))
    }

    /// Writes a search's feature, and returns its path. That has a number added if `path` is taken.
    pub fn write_feature(&self, path: &Path, text: &str) -> Result<PathBuf, OutputError> {
        features::write(path, text)
    }

    /// The results in the folder, if it has any that can be read.
    pub fn last_results(&self) -> Option<Results> {
        let path = self.path(Format::Results);
        path.is_file().then(|| Results::read(&path).ok())?
    }

    /// Fails if a report would take the place of a user's file, another report or one of `inputs`.
    pub fn check<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<(), OutputError> {
        let junit = resolved(&self.junit);
        let clash = |role| Err(OutputError::JunitClash { path: self.junit.clone(), role });
        let mut others = Format::ALL.into_iter().filter(|format| *format != Format::Junit);
        let mut folders = Attempt::EVIDENCE_PARENTS.iter().map(|name| self.folder.join(name));
        if others.any(|format| resolved(&self.path(format)) == junit) {
            return clash("the place of another report");
        } else if folders.any(|folder| resolved(&folder).starts_with(&junit)) {
            return clash("a folder of the reports");
        } else if junit.extension().is_some_and(|it| it.eq_ignore_ascii_case("feature")) {
            return clash("the name of a feature file");
        } else if inputs.into_iter().any(|input| resolved(input) == junit) {
            return clash("an input");
        }
        [Format::Junit, Format::Results, Format::Html, Format::Cucumber]
            .into_iter()
            .try_for_each(|format| self.file(format).check())
    }

    /// Fails if `conformance.yaml` would overwrite a file that Plimsoll did not write.
    pub fn check_conformance(&self) -> Result<(), OutputError> {
        self.file(Format::Conformance).check()
    }

    /// Creates and locks the folder, and removes an earlier run's reports, results and evidence.
    pub fn take(&self) -> Result<(), OutputError> {
        at(&self.folder, |path| fs::create_dir_all(path))?;
        self.discard_reports()?;
        self.discard_results()
    }

    /// Starts the results file. It also writes a first JUnit report, so that a killed run leaves
    /// one that shows its scenarios as not run.
    pub fn begin(&self, results: &Results) -> Result<Journal, OutputError> {
        if !self.file(Format::Junit).is_stream() {
            self.write_junit(results)?;
        }
        let file = self.file(Format::Results).create()?;
        self.note(Journal::begin(file, results))
    }

    /// Adds the path of the results file to the error of a write to that file.
    pub fn note<T>(&self, written: io::Result<T>) -> Result<T, OutputError> {
        at(&self.path(Format::Results), |_| written)
    }

    pub fn write_reports(&self, results: &Results) -> Result<(), OutputError> {
        self.write_junit(results)?;
        self.file(Format::Cucumber).write(format!("{:#}\n", cucumber::render(results)))?;
        self.file(Format::Html).write(html::render(results))
    }

    pub fn write_conformance(&self, yaml: &str) -> Result<(), OutputError> {
        self.file(Format::Conformance).write(yaml)
    }

    fn write_junit(&self, results: &Results) -> Result<(), OutputError> {
        let (report, mut open) = (self.file(Format::Junit), self.open_junit.borrow_mut());
        // Somebody may have removed or replaced the file during the run.
        let file = match open.take().filter(|file| file::is_at(file, &self.junit)) {
            Some(file) => file,
            None => report.create()?,
        };
        report.fill(
            open.insert(file),
            &at(&self.junit, |_| junit::render(results, self.junit_dialect))?,
        )
    }

    /// Creates the log of `plimsoll up`. The log has its own lock, so a run may share the folder.
    pub fn create_subject_log(&self) -> Result<File, OutputError> {
        self.file(Format::SubjectLog).create()
    }

    /// Writes a folder that is named after the title, notes it in the attempt, and returns its path.
    pub fn write_evidence(
        &self,
        title: &str,
        attempt: &mut Attempt,
        evidence: &Evidence,
    ) -> Result<PathBuf, OutputError> {
        evidence::write(&self.folder, title, attempt, evidence)
    }

    /// Copies the evidence that lies beside another results file, and notes the copies in `results`.
    pub fn adopt_evidence(&self, path: &Path, results: &mut Results) -> Result<(), OutputError> {
        let source = path.parent().unwrap_or(path);
        let mut attempts = results.attempts.iter_mut().flatten();
        attempts.try_for_each(|attempt| evidence::copy(source, &self.folder, attempt))
    }
}
