//! The options that `run` and `prove` share.

use std::{num::NonZero, path::PathBuf, time::Duration};

use clap::{Args, ValueEnum, value_parser};

use crate::{
    clock::duration, cluster::ProgramSource, runner::Config, subject::Subject, suite::Selection,
    world::Provider,
};

/// Each worker's control plane takes about half a gigabyte.
const MOST_DEFAULT_WORKERS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ClockChoice {
    /// Stepped, unless a program that keeps wall time takes part
    Auto,
    /// Scaled for every scenario
    Scaled,
}

#[derive(Args)]
pub struct RunOptions {
    /// Feature files or folders [default: ./features if there is one, else the bundled suite]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub selection: Selection,

    /// What `node groups:` makes
    #[arg(long, default_value = "machine-api")]
    provider: Provider,
    /// Which clock the scenarios run on
    #[arg(long, default_value = "auto")]
    clock: ClockChoice,
    /// Scenario seconds in one wall second, on the scaled clock
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = value_parser!(u32).range(1..=1000))]
    time_scale: u32,
    /// Control planes to run side by side [default: the number of cores, at most 4]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// The wall time that one scenario may take
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration::parse)]
    timeout: Duration,
    /// Run each scenario this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=10_000))]
    pub repeat: u32,
    /// Run the scenarios in a random order
    #[arg(long)]
    pub shuffle: bool,
    /// Repeat the order of an earlier --shuffle
    #[arg(long, value_name = "N", requires = "shuffle")]
    pub seed: Option<u64>,

    /// The folder for reports
    #[arg(long, value_name = "DIR", default_value = "plimsoll-report")]
    out: PathBuf,
    /// Where to write JUnit [default: junit.xml in --out]
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// A folder with etcd, kube-apiserver, kube-scheduler and kube-controller-manager to use
    #[arg(long, value_name = "DIR", env = "PLIMSOLL_BIN_DIR")]
    bin_dir: Option<PathBuf>,
    /// Where downloaded programs are kept [default: ~/.cache/plimsoll]
    #[arg(long, value_name = "DIR", env = "PLIMSOLL_CACHE_DIR")]
    cache_dir: Option<PathBuf>,
    /// The URL of a mirror of the conda-forge channel
    #[arg(long, value_name = "URL", env = "PLIMSOLL_MIRROR", hide_env_values = true)]
    mirror: Option<String>,
}

impl RunOptions {
    pub fn junit_path(&self) -> PathBuf {
        self.junit.clone().unwrap_or_else(|| self.out.join("junit.xml"))
    }

    pub fn config(&self, subject: Subject) -> Config {
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        Config {
            subject,
            programs: ProgramSource {
                bin_dir: self.bin_dir.clone(),
                cache_dir: self.cache_dir.clone(),
                mirror: self.mirror.clone(),
            },
            provider: self.provider,
            time_scale: self.time_scale,
            always_scaled: self.clock == ClockChoice::Scaled,
            workers: self.jobs.map_or_else(|| cores().min(MOST_DEFAULT_WORKERS), NonZero::get),
            timeout: self.timeout,
            keep_order: self.shuffle,
        }
    }
}
