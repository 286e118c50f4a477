//! The options that choose scenarios.

use std::path::PathBuf;

use clap::Args;

use super::{Exit, Invocation, warn};
use crate::{
    subject::Subject,
    suite::{self, Scenario, Sources},
};

#[derive(Args, Clone, Default)]
pub struct Paths {
    /// Feature files, folders or FILE:LINE [default: ./features if there is one, else the bundled suite]
    pub paths: Vec<PathBuf>,
    /// Look in the bundled suite, whatever is on disk
    #[arg(long)]
    pub bundled: bool,
}

impl Paths {
    pub fn sources(&self) -> Result<Sources, Exit> {
        let found =
            if self.bundled { Sources::bundled(&self.paths) } else { Sources::find(&self.paths) };
        found.map_err(|problem| Exit::BadInput.because(problem))
    }

    /// Applies every check that needs no cluster, and prints the warnings.
    pub fn load(
        &self,
        call: &Invocation,
        subject: &Subject,
    ) -> Result<(Vec<Scenario>, Sources), Exit> {
        let sources = self.sources()?;
        let (scenarios, mut errors) = suite::read(&sources.files, &call.vocabulary()?);
        let mut findings = suite::check(&scenarios, subject);
        if errors.is_empty() && !scenarios.is_empty() {
            findings.warnings.extend(suite::empty_files(&sources.files, &scenarios));
        }
        findings.warnings.iter().for_each(warn);
        errors.append(&mut findings.errors);
        errors.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        if errors.is_empty() { Ok((scenarios, sources)) } else { Err(Exit::bad_input(&errors)) }
    }
}
