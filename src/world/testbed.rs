//! All that runs in one scenario: the watches, the simulators, the providers and the subject.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::de::IgnoredAny;

use crate::{
    cluster::{self, Access, Cluster, ClusterError},
    gateway::{Endpoint, Gateway},
    k8s::client::{Kube, Target},
    participants::{Following, Stake},
    providers::{Provider, Providers},
    record::{Record, Reflectors, Role},
    sim::{Context, Simulators, bmc::Emulator, kubelet::ControlPlane},
    subject::{Components, Site, Subject},
    sys::task::Tasks,
    time::{Clock, Pace},
    world::{StepError, StepResult},
};

/// What a testbed is started with.
pub struct TestbedSpec {
    pub subject: Subject,
    /// The providers that the scenario uses.
    pub providers: BTreeSet<Provider>,
    pub pace: Pace,
    /// The programs that follow the stepped clock. `None` on the scaled clock.
    pub stake: Option<Stake>,
    pub has_hpa_controller: bool,
    /// Whether `kubectl logs` works.
    pub serves_logs: bool,
    /// The emulator that serves the hosts' BMCs, in place of the built-in services.
    pub emulator: Option<Emulator>,
    /// The uids of objects that have gone, and whose late events are to be ignored.
    pub earlier_objects: HashSet<String>,
}

/// All that runs in one scenario. Dropping it asks every task to stop, and [`Self::stop`] also
/// waits for that.
pub struct Testbed {
    pub cluster: Access,
    pub context: Context,
    pub simulators: Simulators,
    pub providers: Providers,
    pub components: Arc<Components>,
    pub gateway: Gateway,
    /// Whether a controller-manager follows the stepped clock, and so needs time to start.
    pub has_stepped_controllers: bool,
    _following: Option<Following>,
    control_plane: Arc<Cluster>,
    _emulator: Option<Emulator>,
    /// The gateway endpoint through which the HPA controller reaches the API server.
    _hpa_endpoint: Option<Endpoint>,
}

impl Testbed {
    /// Starts the clock, and everything but the subject's components, which steps start.
    pub async fn start(
        control_plane: Arc<Cluster>,
        mut spec: TestbedSpec,
    ) -> Result<Self, StepError> {
        if let Some(emulator) = &spec.emulator {
            emulator.ready().await?;
        }
        let cluster = control_plane.access().clone();
        install_missing_crds(&control_plane, &spec).await?;
        let gateway = Gateway::new(cluster.kube.clone(), cluster.credentials.clone());
        let hpa_endpoint = match spec.has_hpa_controller {
            true => Some(gateway.endpoint_for("hpa-controller").await?),
            false => None,
        };
        if let (Some(endpoint), Pace::Scaled(scale)) = (&hpa_endpoint, spec.pace) {
            control_plane.start_hpa_controller(scale, endpoint.port).await?;
            spec.earlier_objects.insert(cluster::await_hpa_controller(&cluster.kube).await?);
        }

        let reflectors = Reflectors::start(&cluster.kube).await?;
        let clock = match spec.stake {
            Some(stake) => Clock::stepped(cluster.date_lead(), stake > Stake::Date),
            None => Clock::new(spec.pace),
        };
        let participants = cluster.participants.as_ref().ok().zip(spec.stake);
        let following = participants.map(|(all, stake)| all.follow(&clock, stake));
        if let (Some(endpoint), Pace::Stepped) = (&hpa_endpoint, spec.pace) {
            control_plane.start_hpa_controller(1, endpoint.port).await?;
        }
        let record = Record::new(&clock);
        let credentials = cluster.credentials.clone();
        record.conceal(&credentials.token);
        record.conceal(&credentials.key_pem);
        record.conceal_all(spec.subject.secrets());
        gateway.record_to(&record);
        gateway.follow(&clock);
        let context = Context {
            kube: cluster.kube.clone(),
            clock,
            record,
            reflectors,
            credentials,
            client_environment: spec.subject.autoscaler_environment(&spec.providers).into(),
            tasks: Tasks::default(),
        };

        let started = async {
            let evicts_on_time = spec.stake == Some(Stake::Controllers)
                && cluster.version >= Some(cluster::TAINT_EVICTION_CONTROLLER);
            let has_watching_program = spec.subject.is_external(Role::Autoscaler);
            let facts = ControlPlane {
                version: cluster.version,
                evicts_on_time,
                has_watching_program,
                serves_logs: spec.serves_logs,
            };
            let simulators = Simulators::start(&context, facts, spec.emulator.as_ref()).await?;
            Ok((Providers::start(&context, &simulators, &spec.providers).await?, simulators))
        };
        let (providers, simulators) = match started.await {
            Ok(started) => started,
            Err(error) => {
                context.tasks.stop().await;
                return Err(error);
            }
        };
        // This comes after the providers' start, so that they translate every object into facts.
        context.reflectors.record_to(&context.record, spec.earlier_objects);
        let site = Site {
            context: context.clone(),
            cluster: cluster.clone(),
            gateway: gateway.clone(),
            simulators: simulators.clone(),
            providers: providers.clone(),
            starvation: Default::default(),
        };
        let components = Components::new(spec.subject, site);
        Ok(Self {
            cluster,
            context,
            simulators,
            providers,
            components,
            gateway,
            has_stepped_controllers: spec.stake == Some(Stake::Controllers)
                || (spec.stake.is_some() && spec.has_hpa_controller),
            _following: following,
            control_plane,
            _hpa_endpoint: hpa_endpoint,
            _emulator: spec.emulator,
        })
    }

    pub fn kube(&self) -> &Kube {
        &self.context.kube
    }

    /// Makes the controllers find the kinds of new CRDs. The HPAs' histories are lost.
    pub async fn restart_controllers(&self) -> Result<(), ClusterError> {
        self.control_plane.restart_controllers().await
    }

    /// Stops everything that writes.
    pub async fn stop(&self) {
        self.context.tasks.stop().await;
    }
}

/// Installs the CRDs of the scenario's providers until the next reset. The cluster has those of the
/// run's own provider already.
async fn install_missing_crds(control_plane: &Cluster, spec: &TestbedSpec) -> StepResult {
    let (kube, mut has_new_kinds) = (&control_plane.access().kube, false);
    for crd in spec.providers.iter().flat_map(|it| it.crds_beside(&spec.subject.manifests)) {
        let target = Target::new::<CustomResourceDefinition>("", &crd.object.name);
        kube.require_ours(&target).await?;
        if kube.get::<IgnoredAny>(&target).await?.is_none() {
            cluster::apply(kube, &target, &crd).await?;
            has_new_kinds = true;
        }
    }
    if has_new_kinds {
        control_plane.restart_controllers().await?;
    }
    Ok(())
}

impl Drop for Testbed {
    fn drop(&mut self) {
        self.context.tasks.abort();
    }
}
