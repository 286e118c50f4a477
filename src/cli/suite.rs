//! The options that choose scenarios.

use std::path::PathBuf;

use clap::Args;

use super::{Exit, Invocation};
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

    pub fn load(
        &self,
        call: &Invocation,
        subject: &Subject,
    ) -> Result<(Vec<Scenario>, Sources), Exit> {
        let sources = self.sources()?;
        let scenarios = suite::load(&sources.files, &call.vocabulary()?)
            .map_err(|problems| Exit::for_all(&problems))?;
        match &suite::check_settings(&scenarios, subject)[..] {
            [] => Ok((scenarios, sources)),
            problems => Err(Exit::for_all(problems)),
        }
    }
}
