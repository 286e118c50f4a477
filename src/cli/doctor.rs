//! `setup` and `doctor`: getting a machine ready, and seeing whether it is.

use std::{error::Error, path::PathBuf, time::Instant};

use clap::Args;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use super::{Exit, options::ProgramOptions, say};
use crate::{
    cluster::{LocalCluster, ProgramSource, Programs, Wanted},
    report::headline,
    session::{Config, Outcome, Pool},
    sim::bmc::{Backend, BmcConfig},
    subject::Subject,
    sys::{containers, error::describe},
    time::{duration, timeouts},
};

#[derive(Args)]
pub struct SetupOptions {
    /// Also kind, for --cluster kind, and Prometheus, for a subject that reads from one
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    programs: ProgramOptions,
}

pub fn setup(options: &SetupOptions) -> Result<Exit, Exit> {
    let (source, runtime) = (options.programs.source()?, Runtime::new().map_err(Exit::harness)?);
    let wanted = Wanted { control_plane: true, kind: options.all, prometheus: options.all };
    let programs = runtime.block_on(Programs::find(&source, wanted)).map_err(Exit::harness)?;
    programs.paths().for_each(|path| say(path.display()));
    Ok(Exit::Success)
}

#[derive(Args)]
pub struct DoctorOptions {
    /// Also check this subject file, its programs and its images
    #[arg(long, value_name = "FILE")]
    subject: Option<PathBuf>,
    #[command(flatten)]
    programs: ProgramOptions,
}

/// Reports what this machine can run and what it lacks, without downloading anything.
pub fn doctor(options: &DoctorOptions) -> Result<Exit, Exit> {
    let (source, runtime) = (options.programs.source()?, Runtime::new().map_err(Exit::harness)?);
    let mut exit = Exit::Success;
    let mut tell = |what: &str, result: Result<String, String>, if_lacking: Exit| {
        let word = match &result {
            Ok(_) => "ok",
            Err(_) if if_lacking == Exit::Success => "absent",
            Err(_) => "FAILED",
        };
        if result.is_err() && exit == Exit::Success {
            exit = if_lacking;
        }
        let (Ok(text) | Err(text)) = result;
        say(format!("{word:<8}{what}: {text}"));
    };
    runtime.block_on(async {
        let cluster = local_cluster(&source).await.map_err(|error| describe(&*error));
        tell("The local cluster", cluster.clone().map(|(started, _)| started), Exit::Harness);
        if let Ok((_, obstacle)) = &cluster {
            let clock = obstacle.clone().map_or(Ok("programs can follow it".to_owned()), Err);
            tell("The stepped clock for programs", clock, Exit::Success);
        }
        let engine = containers::engine().await.map(|_| "it answers".to_owned());
        tell(
            "Docker, for --cluster kind and for images",
            engine.map_err(|error| error.to_string()),
            Exit::Success,
        );
        for (name, backend) in [("--bmc sushy", Backend::Sushy), ("--bmc vbmc", Backend::Vbmc)] {
            let found = BmcConfig { backend, image: None }
                .check()
                .await
                .map(|()| "its program is on PATH".to_owned());
            tell(name, found.map_err(|error| describe(&error)), Exit::Success);
        }
        match options.subject.as_deref().map(|path| Subject::load(path, &[])) {
            None => {}
            Some(Err(problem)) => tell("The subject", Err(problem.to_string()), Exit::BadInput),
            Some(Ok(subject)) => {
                let found =
                    subject.check_images(false).await.map(|()| "its programs are there".to_owned());
                tell("The subject", found.map_err(|error| describe(&error)), Exit::Harness);
                if cluster.is_ok() {
                    let clocks = clocks_of(subject, &source).await;
                    for (role, clock) in
                        clocks.unwrap_or_else(|why| vec![("subject".to_owned(), Err(why))])
                    {
                        tell(&format!("The clock of the {role}"), clock, Exit::Success);
                    }
                }
            }
        }
    });
    Ok(exit)
}

/// Starts and stops a local cluster offline, and describes the result. Also returns why its
/// programs cannot follow the stepped clock, if they cannot.
async fn local_cluster(source: &ProgramSource) -> Result<(String, Option<String>), Box<dyn Error>> {
    let (source, began) = (ProgramSource { is_offline: true, ..source.clone() }, Instant::now());
    let programs = Programs::find(&source, Wanted::CONTROL_PLANE).await?;
    let cluster = LocalCluster::start(&programs, &[], None, true).await?;
    cluster.stop().await;
    let version =
        programs.version.map_or("of no known version".to_owned(), |version| version.to_string());
    let seconds = began.elapsed().as_secs_f64();
    let started = format!("Kubernetes {version} started and stopped in {seconds:.1}s");
    Ok((started, cluster.access.participants.clone().err()))
}

/// Starts the subject's programs as a run would, and says which clock each of its roles gets.
async fn clocks_of(
    subject: Subject,
    source: &ProgramSource,
) -> Result<Vec<(String, Result<String, String>)>, String> {
    let programs = ProgramSource { is_offline: true, ..source.clone() };
    let timeout = duration::parse(timeouts::SCENARIO).map_err(|error| describe(&error))?;
    let config = Config { subject, programs, time_scale: 1, timeout, ..Config::default() };
    let pool = Pool::open(config, 1, true, CancellationToken::new()).await;
    let (pool, mut clocks) = (pool.map_err(|error| describe(&error))?, Vec::new());
    for role in pool.config.subject.external_roles() {
        let clock = match pool.obstacle_of(role).await {
            Ok(None) => Ok("stepped".to_owned()),
            Ok(Some(because)) => Ok(format!("scaled, because {because}")),
            Err(verdict) => Err(headline(&Outcome::new(verdict))),
        };
        clocks.push((role.to_string(), clock));
    }
    pool.close(&drop).await;
    Ok(clocks)
}
