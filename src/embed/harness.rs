//! A pool of clusters and a vocabulary, from which sessions are started.

use std::{ffi::OsString, path::Path, sync::Arc};

use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::{
    Error, ErrorKind, Session,
    runtime::{RUNTIME, within},
};
use crate::{
    cli,
    cli::OptionsError,
    input::text::FileError,
    session::{Config, Lease, Outcome, Pool, PoolEvent, SessionMode, Verdict},
    steps::{OwnStep, Vocabulary},
    suite,
    suite::{Scenario, Source},
    sys::error::describe,
    world::{Needs, Requirement},
};

/// Runs scenarios for a team's own tests. Clones share the clusters, which start when they are first
/// needed and stop when the last clone and the last [`Session`] are dropped.
#[derive(Clone)]
pub struct Harness(Arc<Shared>);

struct Shared {
    config: Config,
    clusters: usize,
    vocabulary: Vocabulary,
    pool: OnceCell<Pool>,
}

impl Harness {
    /// `options` are those of `plimsoll run` that bear on one scenario, such as `--subject`,
    /// `--provider`, `--time-scale` and `--timeout`. `--jobs` limits the number of clusters.
    pub fn new(options: &[&str]) -> Result<Self, Error> {
        Self::with_steps(options, [])
    }

    /// Like [`Self::new`], with more steps in the vocabulary.
    pub fn with_steps(
        options: &[&str],
        steps: impl IntoIterator<Item = OwnStep>,
    ) -> Result<Self, Error> {
        let (config, clusters) = cli::harness_config(options.iter().map(OsString::from).collect())
            .map_err(|error| match error {
                OptionsError::Usage(why) => Error::new(ErrorKind::Invalid, why),
                OptionsError::Programs(error) => Error::new(ErrorKind::Errored, describe(&error)),
            })?;
        let vocabulary =
            Vocabulary::with(steps.into_iter().map(OwnStep::into_definition).collect());
        let vocabulary = vocabulary.map_err(|error| Error::new(ErrorKind::Invalid, error))?;
        crate::sys::process::raise_open_file_limit();
        Ok(Self(Arc::new(Shared { config, clusters, vocabulary, pool: OnceCell::new() })))
    }

    /// Starts the one scenario of a feature's `text`, once a cluster is free. `path` names the feature
    /// in messages, and the files that its steps name are looked for beside it.
    ///
    /// The session runs on the scaled clock, because your code may act between its steps.
    pub async fn start(&self, path: impl AsRef<Path>, text: &str) -> Result<Session, Error> {
        let source = Source::on_disk(path.as_ref(), text.to_owned());
        let name = source.name.clone();
        let scenarios =
            suite::load(&[source], &self.0.vocabulary).map_err(|problems| invalid(&problems))?;
        let [mut scenario] = <[Scenario; 1]>::try_from(scenarios).map_err(|all| {
            Error::new(
                ErrorKind::Invalid,
                format!("{name}: a session runs one scenario, and this has {}", all.len()),
            )
        })?;
        scenario.needs.require(Requirement::OwnCode);
        self.start_scenario(scenario).await
    }

    pub(crate) fn vocabulary(&self) -> &Vocabulary {
        &self.0.vocabulary
    }

    /// Applies the lint's errors, as `plimsoll run` does, and then starts the scenario.
    pub(crate) async fn start_scenario(&self, scenario: Scenario) -> Result<Session, Error> {
        let errors = suite::check(std::slice::from_ref(&scenario), &self.0.config.subject).errors;
        if !errors.is_empty() {
            return Err(invalid(&errors));
        }
        match within(Box::pin(self.lease_and_start(&scenario.needs))).await {
            Ok((lease, running)) => Ok(Session::new(self.clone(), scenario, lease, running)),
            Err(mut outcome) => {
                outcome.hide(&self.0.config.subject.secrets());
                Err(Error::of(&scenario, *outcome)
                    .unwrap_or_else(|| Error::new(ErrorKind::Errored, "it did not start")))
            }
        }
    }

    async fn lease_and_start(
        &self,
        needs: &Needs,
    ) -> Result<(Lease, crate::session::Session), Box<Outcome>> {
        let (Shared { config, clusters, pool, .. }, ended) =
            (&*self.0, |verdict| Box::new(Outcome::new(verdict)));
        if let Some(verdict) = config.verdict_without_running(needs) {
            return Err(ended(verdict));
        }
        let pool = pool.get_or_try_init(|| {
            Pool::open(config.clone(), *clusters, true, CancellationToken::new())
        });
        let pool = pool.await.map_err(|error| ended(error.into()))?;
        let lease = pool.lease(&tell).await.map_err(|error| ended(error.into()))?;
        let mut lease = lease.ok_or_else(|| ended(Verdict::error("the pool has no cluster")))?;
        let running = crate::session::Session::start(
            pool,
            &mut lease,
            needs,
            SessionMode::Judged { fault: None },
        )
        .await?;
        Ok((lease, running))
    }
}

fn invalid(problems: &[FileError]) -> Error {
    Error::new(
        ErrorKind::Invalid,
        Vec::from_iter(problems.iter().map(ToString::to_string)).join("\n"),
    )
}

fn tell(event: PoolEvent) {
    match event {
        PoolEvent::StartingCluster => {}
        PoolEvent::Notice(text) | PoolEvent::CleanupFailed(text) => crate::sys::stdio::warn(text),
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let Some(pool) = self.pool.take() else { return };
        // The caller's thread may belong to a runtime, where it must not block on another.
        _ = std::thread::spawn(move || RUNTIME.block_on(async move { pool.close(&tell).await }))
            .join();
    }
}
