//! What an autoscaler's loop costs in a large cluster.
//!
//! Nothing else runs: no scheduler, no controller and no simulator. So the nodes that the
//! autoscaler asks for stay upcoming, and each later loop has to place the pending pods on them
//! again.

mod layout;

use std::{
    collections::HashSet,
    fmt, fs, io,
    sync::Arc,
    time::{Duration, Instant},
};

pub use self::layout::Layout;
use crate::{
    cluster::{Cluster, ClusterError, LocalCluster, Programs},
    k8s::{client::KubeError, object::Object},
    providers::Provider,
    sim::Context,
    subject::{Setting, Subject, SubjectError, Unwatched},
    time::Pace,
    wire::prometheus,
    world::{StepError, Testbed, TestbedSpec},
};

const SCAN_INTERVAL: Duration = Duration::from_secs(5);
/// How many loops are measured after the scale-up.
const LATER_LOOPS: u32 = 5;
const POLL: Duration = Duration::from_millis(500);
/// The longest wait for the scale-up, and for each series of loops after it.
const PLAN_LIMIT: Duration = Duration::from_secs(600);
/// Upstream's metric of the time spent in each function, where `main` is the whole loop.
const DURATIONS: &str = "cluster_autoscaler_function_duration_seconds";

#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error(transparent)]
    Testbed(#[from] StepError),
    #[error(transparent)]
    Subject(#[from] SubjectError),
    #[error("could not read the autoscaler's use of CPU and memory")]
    Usage(#[from] io::Error),
    #[error("the autoscaler {0}")]
    Misbehaved(String),
}

pub struct Measurement {
    /// Each group's size before and after.
    plan: Vec<(String, u32, u32)>,
    /// The longest loop up to the scale-up, and the median of the later loops. `None` if the
    /// autoscaler does not serve upstream's metrics.
    loops: Option<(Duration, Duration)>,
    cpu_per_loop: Duration,
    peak_megabytes: u64,
}

/// The provider whose objects the benchmark's cluster is made of.
pub fn provider() -> Provider {
    Provider::of_kind("MachineSet").unwrap_or_default()
}

pub async fn run(
    programs: &Programs,
    subject: &Subject,
    layout: Layout,
) -> Result<Measurement, BenchError> {
    let local = LocalCluster::start(programs, &subject.manifests, None, false).await?;
    let cluster = Arc::new(Cluster::Local(Box::new(local)));
    let measured = tokio::select! {
        measured = run_in(&cluster, subject, layout) => measured,
        death = cluster.failure() => Err(death.into()),
    };
    cluster.stop().await?;
    measured
}

async fn run_in(
    cluster: &Arc<Cluster>,
    subject: &Subject,
    layout: Layout,
) -> Result<Measurement, BenchError> {
    let Cluster::Local(local) = &**cluster else { unreachable!("`run` starts a local cluster") };
    let spec = TestbedSpec {
        subject: subject.clone(),
        providers: [provider()].into(),
        pace: Pace::Scaled(1),
        stake: None,
        has_hpa_controller: false,
        serves_logs: false,
        emulator: None,
        earlier_objects: HashSet::new(),
    };
    let testbed = Testbed::start(cluster.clone(), spec).await?;
    testbed.stop().await;
    local.stop_controllers().await;
    layout.build(local).await?;

    let interval = Setting::new("scan-interval", &crate::time::duration::go(SCAN_INTERVAL));
    let settings = [interval, Setting::new("balance-similar-node-groups", "true")];
    let program = testbed.components.spawn_unwatched(provider(), &settings).await?;
    tokio::select! {
        measured = measure(&testbed.context, &program) => measured,
        how = program.ended() => Err(BenchError::Misbehaved(how)),
    }
}

async fn measure(context: &Context, program: &Unwatched) -> Result<Measurement, BenchError> {
    let sizes = || context.reflectors.machine_sets.all().into_iter().map(|set| set.spec.replicas);
    let (before, began, mut loops) =
        (sizes().collect::<Vec<_>>(), Instant::now(), Loops::default());
    while sizes().eq(before.iter().copied()) {
        if began.elapsed() > PLAN_LIMIT {
            return Err(BenchError::Misbehaved(format!("grew no group in {PLAN_LIMIT:?}")));
        }
        loops.poll(program).await;
    }
    // The planning loop may not have ended yet, and its events are still being written.
    loops.await_loops(program, 2).await;
    let (planning, cpu) = (loops.durations.drain(..).max(), cpu_time(program.pid())?);
    loops.await_loops(program, LATER_LOOPS).await;
    loops.durations.sort();

    let sets = context.reflectors.machine_sets.all().into_iter().zip(before);
    Ok(Measurement {
        plan: sets
            .map(|(set, before)| (set.name().to_owned(), before, set.spec.replicas))
            .collect(),
        loops: planning.zip(loops.durations.get(loops.durations.len() / 2).copied()),
        cpu_per_loop: cpu_time(program.pid())?.saturating_sub(cpu) / LATER_LOOPS,
        peak_megabytes: peak_kibibytes(program.pid())? * 1024 / 1_000_000,
    })
}

/// The autoscaler's loops so far, as its metrics show them.
#[derive(Default)]
struct Loops {
    count: f64,
    /// The total time of all `count` loops.
    seconds: f64,
    /// The mean duration of the new loops at each poll that found any.
    durations: Vec<Duration>,
}

impl Loops {
    async fn poll(&mut self, program: &Unwatched) {
        tokio::time::sleep(POLL).await;
        let page = program.metrics().await.unwrap_or_default();
        let [count, seconds] = ["count", "sum"].map(|part| {
            let name = format!("{DURATIONS}_{part}");
            let main =
                prometheus::samples(&page, &name).find(|s| s.label("function") == Some("main"));
            main.map_or(0.0, |sample| sample.value)
        });
        if count > self.count {
            self.durations.extend(Duration::try_from_secs_f64(
                (seconds - self.seconds) / (count - self.count),
            ));
            (self.count, self.seconds) = (count, seconds);
        }
    }

    /// Waits for this many more loops. If the program counts none, a scan interval stands for one.
    async fn await_loops(&mut self, program: &Unwatched, loops: u32) {
        let (goal, began) = (self.count + f64::from(loops), Instant::now());
        while self.count < goal
            && began.elapsed() < if self.count > 0.0 { PLAN_LIMIT } else { SCAN_INTERVAL * loops }
        {
            self.poll(program).await;
        }
    }
}

/// The CPU time that all threads of a process have used.
fn cpu_time(pid: i32) -> io::Result<Duration> {
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid))?;
    Ok(clock.now()?.into())
}

fn peak_kibibytes(pid: i32) -> io::Result<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
    peak.ok_or_else(|| io::ErrorKind::InvalidData.into())
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan: Vec<_> =
            self.plan.iter().map(|(name, from, to)| format!("{name} {from}->{to}")).collect();
        writeln!(f, "plan            {}", plan.join(", "))?;
        match self.loops {
            Some((planning, later)) => {
                writeln!(f, "planning loop   {planning:.1?}\nlater loop      {later:.1?}")?
            }
            None => writeln!(f, "loops           unknown: it serves no {DURATIONS}")?,
        }
        writeln!(f, "CPU of a loop   {:.1?}", self.cpu_per_loop)?;
        write!(f, "peak memory     {} MB", self.peak_megabytes)
    }
}
