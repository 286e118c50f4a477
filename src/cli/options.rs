//! The options that several commands share.

use std::{
    ffi::OsString,
    num::NonZero,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Args, ValueEnum, value_parser};

use super::{Exit, cluster::ClusterOptions, suite::Paths};
use crate::{
    cluster::{Choice, ProgramSource, ProgramsError, Version},
    providers::Provider,
    record::Role,
    runner::{Policy, Schedule},
    session::Config,
    sim::bmc::{Backend, BmcConfig},
    subject::{Fault, Subject},
    suite::{Selection, Shard},
    sys::process,
    time::{duration, timeouts},
};

pub const DEFAULT_OUT: &str = "plimsoll-report";
/// The usual cap on workers without `--jobs`. Each worker's control plane takes about half a
/// gigabyte.
const MOST_DEFAULT_WORKERS: usize = 4;
/// How many scenarios with an HPA can share a core, since they mostly wait.
const HPA_SCENARIOS_PER_CORE: usize = 4;

/// Why the options give no configuration.
#[derive(Debug, thiserror::Error)]
pub enum OptionsError {
    /// The options, or a file that they name, are wrong.
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Programs(#[from] ProgramsError),
}

impl OptionsError {
    pub(super) fn usage(why: impl ToString) -> Self {
        Self::Usage(why.to_string())
    }
}

impl From<OptionsError> for Exit {
    fn from(error: OptionsError) -> Self {
        match error {
            OptionsError::Usage(why) => Self::BadInput.because(why),
            OptionsError::Programs(error) => Self::harness(error),
        }
    }
}

/// The options of `plimsoll run` that a [`Harness`](crate::Harness) takes.
#[derive(clap::Parser)]
#[command(name = "Harness::new", no_binary_name = true)]
struct HarnessOptions {
    #[command(flatten)]
    pace: PaceOptions,
    #[command(flatten)]
    world: WorldOptions,
}

/// Parses the options of a [`Harness`](crate::Harness). Returns its configuration and its number of
/// clusters.
pub fn harness_config(words: Vec<OsString>) -> Result<(Config, usize), OptionsError> {
    let options: HarnessOptions =
        clap::Parser::try_parse_from(words).map_err(OptionsError::usage)?;
    if options.world.out != Path::new(DEFAULT_OUT) {
        return Err(OptionsError::usage("a Harness writes no reports; drop --out"));
    }
    let (config, schedule) = options.pace.config(&options.world, options.world.subject(&[])?)?;
    Ok((config, schedule.workers))
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ClockChoice {
    /// Stepped, unless a program that cannot follow it takes part
    Auto,
    /// Scaled for every scenario
    Scaled,
}

// The options that say what is tested, on which cluster, and where the reports go.
#[derive(Args)]
pub struct WorldOptions {
    /// A subject file, or the name of a bundled subject [default: the built-in components]
    #[arg(long, value_name = "FILE")]
    pub subject: Option<PathBuf>,
    /// Put a known bug back into a built-in component; see `plimsoll faults`
    #[arg(long, value_name = "NAME")]
    pub fault: Vec<Fault>,
    /// What `node groups:` makes [default: the subject's provider if it has only one, or else machine-api]
    #[arg(long)]
    provider: Option<Provider>,
    /// What serves the bare-metal hosts' BMCs
    #[arg(long, default_value = "builtin")]
    bmc: Backend,
    /// Run sushy or vbmc in a container of this image, not as a program on PATH
    #[arg(long, value_name = "IMAGE")]
    bmc_image: Option<String>,
    /// The folder for reports
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    pub out: PathBuf,
    /// Leave the file and the line off each JUnit case, for Jenkins' xUnit plugin
    #[arg(long)]
    pub junit_strict: bool,
    #[command(flatten)]
    programs: ProgramOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
}

// The options that say where the control plane's programs come from.
#[derive(Args)]
pub struct ProgramOptions {
    /// The minor version of the control plane, such as 1.33 [default: the newest that is pinned]
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<Version>,
    /// A folder with etcd, kube-apiserver, kube-scheduler and kube-controller-manager to use
    #[arg(long, value_name = "DIR", env = "PLIMSOLL_BIN_DIR")]
    bin_dir: Option<PathBuf>,
    /// Where downloaded programs are kept [default: ~/.cache/plimsoll]
    #[arg(long, value_name = "DIR", env = "PLIMSOLL_CACHE_DIR")]
    cache_dir: Option<PathBuf>,
    /// A mirror of the conda-forge channel: a URL, or a folder such as ./mirror
    #[arg(long, value_name = "URL", env = "PLIMSOLL_MIRROR", hide_env_values = true)]
    mirror: Option<String>,
}

#[derive(Args)]
pub struct RunOptions {
    #[command(flatten)]
    pub paths: Paths,
    #[command(flatten)]
    pub selection: Selection,
    /// Only this share of them, as in 1/3; see `plimsoll merge`
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// A name for this run, such as a pipeline's id; `merge` refuses a shard that has another
    #[arg(long, value_name = "ID", env = "PLIMSOLL_RUN_ID")]
    pub run_id: Option<String>,
    /// Only those that failed, or got no verdict, in the last run with this --out
    #[arg(long, conflicts_with = "shard")]
    pub rerun_failed: bool,
    /// Start no more scenarios after one has failed
    #[arg(long)]
    fail_fast: bool,
    /// Count a skipped scenario as failed
    #[arg(long)]
    fail_on_skip: bool,
    /// A list of the scenarios that must fail: an id, a @tag or a name on each line
    #[arg(long, value_name = "FILE")]
    pub expected_failures: Option<PathBuf>,
    /// Keep the logs, events and objects of the scenarios that pass too, in passes/ in --out
    #[arg(long)]
    keep_evidence: bool,
    /// Where to write JUnit [default: junit.xml in --out]
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    #[command(flatten)]
    pace: PaceOptions,
    /// Run each scenario this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=10_000))]
    pub repeat: u32,
    /// Run the scenarios in a random order
    #[arg(long)]
    pub shuffle: bool,
    /// Repeat the order of an earlier --shuffle
    #[arg(long, value_name = "N", requires = "shuffle")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub world: WorldOptions,
}

// The options for the clock, the number of workers and the time limit.
#[derive(Args)]
pub struct PaceOptions {
    /// Which clock the scenarios run on
    #[arg(long, default_value = "auto")]
    clock: ClockChoice,
    /// Scenario seconds in one wall second, on the scaled clock
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = value_parser!(u32).range(1..=1000))]
    time_scale: u32,
    /// Clusters to run side by side [default: for local ones, one more than the cores, at most 4, fewer for a few scenarios, and up to 8 for scenarios with an HPA on the scaled clock; else 1]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// The wall time that one scenario may take
    #[arg(long, value_name = "DURATION", default_value = timeouts::SCENARIO, value_parser = duration::parse)]
    timeout: Duration,
}

impl WorldOptions {
    /// Loads the subject, with the faults of `--fault`. `manual` lists the roles that the user
    /// starts.
    pub fn subject(&self, manual: &[Role]) -> Result<Subject, OptionsError> {
        let loaded = self.subject.as_ref().map(|path| Subject::load(path, manual)).transpose();
        let subject = loaded.map_err(OptionsError::usage)?.unwrap_or_default();
        if let Some(fault) = self.fault.iter().find(|fault| subject.replaces_component_of(**fault))
        {
            let role = fault.about().component;
            return Err(OptionsError::usage(format!(
                "the fault {fault} is in the built-in {role}, which the subject replaces; \
                 drop one of them"
            )));
        }
        Ok(subject.with_faults(self.fault.clone()))
    }

    pub fn config(&self, subject: Subject, time_scale: u32) -> Result<Config, OptionsError> {
        if self.bmc == Backend::Builtin && self.bmc_image.is_some() {
            return Err(OptionsError::usage("--bmc-image needs --bmc sushy or --bmc vbmc"));
        }
        let (programs, bmc) = (
            self.programs.source()?,
            BmcConfig { backend: self.bmc, image: self.bmc_image.clone() },
        );
        Ok(Config {
            cluster: self.cluster.choice(&programs, &subject)?,
            provider: self.provider.or(subject.only_provider()).unwrap_or_default(),
            subject,
            programs,
            bmc,
            time_scale,
            ..Config::default()
        })
    }
}

impl ProgramOptions {
    pub fn source(&self) -> Result<ProgramSource, OptionsError> {
        let source = ProgramSource {
            bin_dir: self.bin_dir.clone(),
            cache_dir: self.cache_dir.clone(),
            mirror: self.mirror.clone(),
            version: self.kubernetes_version,
            is_offline: false,
        };
        source.check().map(|()| source).map_err(OptionsError::usage)
    }
}

impl RunOptions {
    /// The files and folders that the options name for reading.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.paths.iter().chain(&self.expected_failures).chain(&self.world.subject)
    }

    pub fn config(&self, subject: Subject) -> Result<(Config, Schedule), OptionsError> {
        let (config, schedule) = self.pace.config(&self.world, subject)?;
        // A kind cluster outlives the run by itself.
        let keep = self.world.cluster.keep && !matches!(config.cluster, Choice::Kind(_));
        let policy = Policy {
            fail_fast: self.fail_fast,
            fail_on_skip: self.fail_on_skip,
            keep,
            keep_evidence: self.keep_evidence,
        };
        Ok((config, Schedule { keep_order: self.shuffle, policy, ..schedule }))
    }
}

impl PaceOptions {
    pub fn config(
        &self,
        world: &WorldOptions,
        subject: Subject,
    ) -> Result<(Config, Schedule), OptionsError> {
        // One more than the cores, because a scenario on the scaled clock mostly waits.
        let usual = (process::cores() + 1).min(MOST_DEFAULT_WORKERS);
        let with_hpas = (process::cores() * HPA_SCENARIOS_PER_CORE).min(2 * MOST_DEFAULT_WORKERS);
        let config = world.config(subject, self.time_scale)?;
        let (workers, spare_workers) = match (&config.cluster, self.jobs.map(NonZero::get)) {
            (Choice::Existing { .. }, Some(2..)) => {
                return Err(OptionsError::usage(
                    "an existing cluster runs one scenario at a time; drop --jobs",
                ));
            }
            (_, Some(jobs)) => (jobs, 0),
            (Choice::Local, None) => (usual, with_hpas - usual),
            (_, None) => (1, 0),
        };
        Ok((
            Config {
                always_scaled: self.clock == ClockChoice::Scaled,
                timeout: self.timeout,
                ..config
            },
            Schedule { workers, spare_workers, ..Schedule::default() },
        ))
    }
}
