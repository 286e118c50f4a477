//! One scenario's world: the cluster, the simulators, the subject and the record, on one clock.

mod autoscaler;
mod cloud;
mod error;
mod groups;
mod hosts;
mod hpas;
mod invariants;
pub mod judge;
mod metrics;
mod needs;
mod nodes;
mod objects;
mod pods;
mod quiet;
mod ties;
mod time;
mod workloads;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::Path,
    rc::Rc,
    sync::Arc,
    time::Instant,
};

use kube::api::DynamicObject;
use tokio::sync::watch;

pub use self::{
    error::{Failure, FailureKind, StepError, StepResult},
    groups::{GroupKind, GroupSpec},
    metrics::Stranger,
    needs::Needs,
    pods::PodChoice,
    time::Allowance,
    workloads::DeploymentSpec,
};
use crate::{
    cluster::{CONTROL_PLANE_NODE, Cluster},
    k8s::reflector::Reflector,
    record::{Cursor, Record, Reflectors, Role, View},
    sim::{Context, Infra, Platform, Tasks, bmc::Emulator},
    subject::{Components, Provider, Subject},
    time::{Clock, Moment, Pace, Waker},
};

pub struct WorldConfig<'a> {
    pub subject: &'a Subject,
    pub needs: &'a Needs,
    pub provider: Provider,
    pub pace: Pace,
    /// Serves the hosts' BMCs, in place of the built-in ones.
    pub emulator: Option<Emulator>,
    /// From [`World::stop`] of the last scenario on this cluster.
    pub earlier_objects: HashSet<String>,
}

pub struct World {
    cluster: Rc<Cluster>,
    context: Context,
    infra: Infra,
    pub components: Arc<Components>,
    provider: Provider,
    /// The state of things as far as `cursor` has read the record.
    view: View,
    cursor: Cursor,
    growth: watch::Receiver<()>,
    /// The index of the step that is running.
    pub step: usize,
    /// When each step so far began.
    pub step_starts: Vec<(Moment, Instant)>,
    /// What a reader of a pass should know, by step.
    pub remarks: Vec<(usize, String)>,

    platform: Option<Platform>,
    /// Those of the groups that tables have made.
    providers_in_use: BTreeSet<Provider>,
    management: Option<autoscaler::Management>,
    /// The minimum and maximum of each MachineSet that a table made.
    bounds: BTreeMap<String, (u32, u32)>,
    first_machines: HashSet<String>,
    pub spares: hosts::Spares,
    /// The kinds that steps have named.
    named_kinds: BTreeMap<String, Reflector<DynamicObject>>,
    /// Of the metrics APIs, by path.
    readers: BTreeMap<String, Waker>,
    allowance: Allowance,
    singled_out: pods::SingledOut,
    absences: judge::Absences,
    invariants: invariants::Invariants,
    /// The activity count at which the world was last found quiet.
    quiet_at: Option<u64>,
    pulse: time::Pulse,
    _emulator: Option<Emulator>,
}

impl World {
    pub async fn start(cluster: Rc<Cluster>, config: WorldConfig<'_>) -> Result<Self, StepError> {
        if let Some(emulator) = &config.emulator {
            emulator.ready().await?;
        }
        let mut earlier_objects = config.earlier_objects;
        if config.needs.hpa {
            earlier_objects.insert(cluster.start_hpa_controller(config.pace.scale()).await?);
        }
        let access = cluster.access();
        let reflectors = Reflectors::start(&access.kube).await?;
        let clock = Clock::new(config.pace);
        let record = Record::new(&clock);
        reflectors.record_to(&record, earlier_objects);
        let credentials = access.credentials.clone();
        let own = [credentials.token.as_str(), &credentials.key_pem];
        own.into_iter().for_each(|secret| record.conceal(secret));
        record.conceal_all(config.subject.secrets());
        let context = Context {
            kube: access.kube.clone(),
            clock,
            record,
            reflectors,
            credentials,
            tasks: Tasks::default(),
        };
        let components = Arc::new(Components::new(config.subject, &context));
        let infra = match Infra::start(&context, components.clone(), config.emulator.as_ref()).await
        {
            Ok(infra) => infra,
            Err(error) => {
                context.tasks.stop().await;
                return Err(error.into());
            }
        };
        components.connect(access, &infra);
        let allowance = Allowance::new(&context.clock, config.subject.latency(&config.needs.roles));
        Ok(Self {
            invariants: invariants::Invariants::new(&context.record, allowance.deadline),
            infra,
            components,
            provider: config.provider,
            view: View::default(),
            cursor: Cursor::new(&context.record),
            growth: context.record.growth(),
            step: 0,
            step_starts: Vec::new(),
            remarks: Vec::new(),
            platform: None,
            providers_in_use: BTreeSet::new(),
            management: None,
            bounds: BTreeMap::new(),
            first_machines: HashSet::new(),
            spares: hosts::Spares::default(),
            _emulator: config.emulator,
            named_kinds: BTreeMap::new(),
            readers: BTreeMap::new(),
            allowance,
            singled_out: pods::SingledOut::default(),
            absences: judge::Absences::default(),
            quiet_at: None,
            pulse: time::Pulse::start(&context),
            cluster,
            context,
        })
    }

    /// Starts what must run before the first step.
    pub async fn prepare(&mut self, needs: &Needs) -> StepResult {
        if needs.roles.contains(&Role::Metrics) {
            self.components.start_metrics(&needs.metrics_apis).await?;
        }

        self.settle().await
    }

    /// Lets `kubectl logs` and `top` reach the pods on the control-plane node too.
    pub async fn open_to_kubectl(&self) -> StepResult {
        Ok(self.infra.kubelets.adopt(CONTROL_PLANE_NODE).await?)
    }

    /// Runs a step that changes the world. The autoscaler is held still meanwhile, so it
    /// sees the whole change at once, and nothing in it is held against the subject.
    pub async fn intervene(
        &mut self,
        change: impl AsyncFnOnce(&mut Self) -> StepResult,
    ) -> StepResult {
        let _frozen = self.components.freeze().await;
        // A scan that has begun ends first.
        self.settle().await?;
        self.invariants.check(&self.bounds)?;
        change(self).await?;
        self.settle().await?;
        self.invariants.excuse();
        // The change may have rolled the autoscaler out anew.
        self.components.ready(Role::Autoscaler).await;
        Ok(())
    }

    pub fn begin_step(&mut self, index: usize) {
        self.step = index;
        self.step_starts.push((self.now(), Instant::now()));
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.cluster.access().kubeconfig
    }

    pub fn record(&self) -> &Record {
        &self.context.record
    }

    pub fn now(&self) -> Moment {
        self.context.clock.now()
    }

    /// The state of things now.
    pub fn view(&mut self) -> &View {
        while let Some(entry) = self.cursor.next_until(Moment::MAX) {
            self.view.apply(&entry);
        }
        &self.view
    }

    /// Stops everything that writes. Returns the objects whose late events the next scenario ignores.
    pub async fn stop(self) -> HashSet<String> {
        self.context.tasks.stop().await;
        self.context.reflectors.uids()
    }
}
