//! The loop that keeps each host moving through its states.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures::future::join_all;
use serde_json::json;

use super::{
    FINALIZER, Hosts,
    bmc_session::{BmcSession, HostError},
    states,
};
use crate::{
    k8s::{
        client::{Target, unless_stale},
        crds::metal::{BareMetalHost, ErrorType, HostState, HostStatus},
        object::Object,
    },
    sim::{Context, Simulator, SimulatorError, bmc::BmcError},
    sys::error::describe,
    time::{
        Alarm, Moment,
        timeouts::{DEADLINE_ALLOWANCE, SLOWEST_BMC_PASS},
    },
};

/// How often the operator reads the power state of a host that needs nothing else.
const POWER_POLL: Duration = Duration::from_secs(60);

/// The simulated Metal3 bare-metal operator.
pub struct Operator {
    hosts: Hosts,
    /// The progress of each host, keyed by uid.
    progress_by_uid: HashMap<String, HostProgress>,
}

/// What the operator remembers of one host between passes.
#[derive(Default)]
struct HostProgress {
    /// The host's generation and its Secret's resource version, as they were last acted on.
    inputs: (Option<i64>, Option<String>),
    /// When the work of the present state began, if it has.
    began: Option<Moment>,
    /// When to ask the BMC again: a poll, or a retry after an error.
    next_contact: Moment,
    /// The URL of the image that the count of failed provisionings is about.
    image: Option<String>,
}

impl Simulator for Operator {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), SimulatorError> {
        let (all, mut progress_by_uid) =
            (self.hosts.context.reflectors.hosts.all(), std::mem::take(&mut self.progress_by_uid));
        // The hosts are reconciled concurrently, because a real BMC is slow.
        let reconciliations = all.iter().map(|host| {
            let progress = progress_by_uid.remove(host.id()).unwrap_or_default();
            Reconciliation {
                hosts: &self.hosts,
                host,
                progress,
                alarm: alarm.clone(),
                status: None,
            }
            .run()
        });
        let (in_use, began) = (self.hosts.rack.in_use.lock().await, Instant::now());
        let reconciliations = join_all(reconciliations.collect::<Vec<_>>()).await;
        drop(in_use);
        let Context { clock, kube, .. } = &self.hosts.context;
        if clock.during(began.elapsed().saturating_sub(DEADLINE_ALLOWANCE)) > SLOWEST_BMC_PASS {
            return Err(SimulatorError::SlowBmc(began.elapsed()));
        }
        // Statuses are written in the order of the hosts' names, so that the same host is claimed
        // whichever BMC was faster.
        for reconciliation in reconciliations {
            let reconciliation = reconciliation?;
            if let Some(status) = reconciliation.status {
                unless_stale(
                    kube.merge_status(&Target::of(reconciliation.host), json!(status)).await,
                )?;
            }
            if let Some(moment) = reconciliation.alarm.next() {
                alarm.is_due(moment);
            }
            self.progress_by_uid
                .insert(reconciliation.host.id().to_owned(), reconciliation.progress);
        }
        Ok(())
    }
}

impl Operator {
    pub fn new(hosts: Hosts) -> Self {
        Self { hosts, progress_by_uid: HashMap::new() }
    }
}

/// The reconciliation of one host in one pass.
struct Reconciliation<'a> {
    hosts: &'a Hosts,
    host: &'a BareMetalHost,
    progress: HostProgress,
    alarm: Alarm,
    /// The new status to write, if it has changed.
    status: Option<HostStatus>,
}

impl Reconciliation<'_> {
    async fn run(mut self) -> Result<Self, SimulatorError> {
        let (kube, host) = (&self.hosts.context.kube, self.host);
        let is_held = host.metadata.finalizers.iter().flatten().any(|name| name == FINALIZER);
        match (host.is_deleting(), is_held) {
            (false, false) => unless_stale(kube.set_finalizer(host, FINALIZER, true).await)?,
            (true, false) => {}
            (true, true) if host.state() == Some(HostState::Deleting) => {
                unless_stale(kube.set_finalizer(host, FINALIZER, false).await)?;
            }
            (_, true) => {
                let mut status = host.status.clone().unwrap_or_default();
                self.advance(&mut status).await?;
                if status.provisioning.state != host.state() {
                    self.progress.began = None;
                }
                status.operational_status = match (status.error_type, status.provisioning.state) {
                    (Some(_), _) => "error",
                    (_, Some(HostState::Unmanaged)) => "discovered",
                    _ => "OK",
                }
                .to_owned();
                self.status = Some(status).filter(|status| host.status.as_ref() != Some(status));
            }
        }
        Ok(self)
    }

    /// Moves the host one step through its states, and updates `status` with the result.
    async fn advance(&mut self, status: &mut HostStatus) -> Result<(), SimulatorError> {
        let (host, now) = (self.host, self.alarm.now());
        let secrets = &self.hosts.context.reflectors.secrets;
        let secret =
            host.spec.bmc.as_ref().and_then(|bmc| secrets.get(host.ns(), &bmc.credentials_name));
        let inputs = (
            host.metadata.generation,
            secret.and_then(|secret| secret.metadata.resource_version.clone()),
        );
        if std::mem::replace(&mut self.progress.inputs, inputs) != self.progress.inputs {
            self.progress.next_contact = now;
        }
        if self.has_given_up_provisioning(status) {
            return Ok(());
        }
        if host.error().is_some() && !self.alarm.is_due(self.progress.next_contact) {
            return Ok(());
        }
        if let Some(state) = states::forced_transition(host) {
            match host.state() {
                // A server that could not be wiped gets one try to be switched off.
                Some(HostState::Deprovisioning) if host.is_deleting() => {
                    status.error_count = states::FAILURES_BEFORE_ABANDONING;
                }
                // A host that is deleted gets all its tries, whatever failed before.
                _ if host.is_deleting() => status.error_count = 0,
                Some(HostState::Provisioning) if host.error().is_some() => {
                    status.provisioning_fail_count =
                        status.provisioning_fail_count.saturating_add(1);
                }
                _ => {}
            }
            status.provisioning.state = Some(state);
            return Ok(());
        }
        let Some(state) = host.state().filter(|state| *state != HostState::Unmanaged) else {
            return Ok(());
        };

        let timed_transition = states::timed_transition(host, &self.hosts.behaviour(host.name()));
        let is_due = match timed_transition {
            Some((time, _)) => {
                self.progress.began.is_none_or(|began| self.alarm.is_due(began + time))
            }
            None => host.is_powered_on() != host.spec.online,
        };
        if !is_due && !self.alarm.is_due(self.progress.next_contact) {
            return Ok(());
        }
        let was_locked_out = host.error() == Some(ErrorType::Registration);
        let must_answer =
            host.spec.bmc.as_ref().is_some_and(|bmc| self.hosts.rack.must_answer(&bmc.address));
        let result = if was_locked_out {
            // The host's spec may have changed while its BMC refused the login, so the work goes on
            // only in the next pass.
            self.check_login().await
        } else {
            self.do_work(state, timed_transition, status).await
        };
        let pause = match result {
            Ok(()) => {
                // A provisioning error stays in the status while the host is deprovisioned.
                let is_wiping = status.provisioning.state == Some(HostState::Deprovisioning)
                    && status.error_type == Some(ErrorType::Provisioning);
                if !is_wiping {
                    (status.error_type, status.error_message, status.error_count) =
                        Default::default();
                }
                match (is_wiping, timed_transition) {
                    (true, Some((time, _))) => time,
                    _ => POWER_POLL,
                }
            }
            Err(HostError::Bmc(error @ BmcError::Broken(_))) => return Err(error.into()),
            Err(HostError::Bmc(error @ (BmcError::Refused(_) | BmcError::Unreachable(_))))
                if must_answer =>
            {
                return Err(error.into());
            }
            Err(error) => {
                let kind = if error.is_registration_error() {
                    ErrorType::Registration
                } else {
                    states::error_in(state)
                };
                (status.error_type, status.error_message) = (Some(kind), describe(&error));
                status.error_count += 1;
                if host.is_deleting() && status.error_count > states::FAILURES_BEFORE_ABANDONING {
                    Duration::ZERO
                } else {
                    states::backoff(status.error_count)
                }
            }
        };
        self.progress.next_contact = now + pause;
        self.alarm.is_due(self.progress.next_contact);
        Ok(())
    }

    /// Whether an available host has failed too often with its image, in which case `status` gets an
    /// error that says so. Another image, or none, begins the count anew.
    fn has_given_up_provisioning(&mut self, status: &mut HostStatus) -> bool {
        if self.host.state() != Some(HostState::Available) || self.host.is_deleting() {
            return false;
        }
        let image = self.host.spec.image.as_ref().map(|image| image.url.clone());
        if image.is_none() || image != self.progress.image {
            (self.progress.image, status.provisioning_fail_count) = (image, 0);
        }
        let failures = status.provisioning_fail_count;
        if failures < states::PROVISIONING_TRIES {
            return false;
        }
        (status.error_type, status.error_count) = (Some(ErrorType::Provisioning), 1);
        status.error_message = format!(
            "provisioning failed {failures} times, and is not tried again until the image changes"
        );
        true
    }

    /// Checks that the BMC accepts the host's address and credentials.
    async fn check_login(&self) -> Result<(), HostError> {
        BmcSession::open(self.hosts, self.host).await?.close().await;
        Ok(())
    }

    /// Does the work of `state` through the BMC. In a steady state, that is to match the power to
    /// `spec.online`.
    async fn do_work(
        &mut self,
        state: HostState,
        timed_transition: Option<(Duration, HostState)>,
        status: &mut HostStatus,
    ) -> Result<(), HostError> {
        let mut session = BmcSession::open(self.hosts, self.host).await?;
        let work = async {
            let Some((time, next)) = timed_transition else {
                return session.switch(self.host.spec.online).await;
            };
            if self.progress.began.is_none() {
                session.begin(state).await?;
            }
            let began = *self.progress.began.get_or_insert(self.alarm.now());
            if self.alarm.is_due(began + time) {
                session.finish(state).await?;
                status.provisioning.state = Some(next);
                if next == HostState::Provisioned {
                    status.provisioning_fail_count = 0;
                }
            }
            Ok(())
        };
        let result = work.await;
        status.powered_on = session.is_on;
        session.close().await;
        result
    }
}
