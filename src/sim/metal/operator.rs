//! The loop that keeps each host moving through its states.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures::future::join_all;
use serde_json::json;

use super::{
    FINALIZER, Hosts, states,
    visit::{HostError, Visit},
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

const POWER_POLL: Duration = Duration::from_secs(60);
/// On a scaled clock a pass may take this much wall time, and this much of the scenario's. A longer
/// one would make the subject look slow.

pub struct Operator {
    hosts: Hosts,
    /// By the host's uid.
    memories: HashMap<String, Memory>,
}

#[derive(Default)]
struct Memory {
    /// The versions of the spec and of the Secret that were last acted on.
    inputs: (Option<i64>, Option<String>),
    /// When the work of the present state began, if it has.
    began: Option<Moment>,
    /// When to ask the BMC again: a poll, or a retry after an error.
    next_visit: Moment,
}

impl Simulator for Operator {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), SimulatorError> {
        let (all, mut memories) =
            (self.hosts.context.reflectors.hosts.all(), std::mem::take(&mut self.memories));
        // Side by side, because a real BMC takes its time.
        let turns = all.iter().map(|host| {
            let memory = memories.remove(host.id()).unwrap_or_default();
            Turn { hosts: &self.hosts, host, memory, alarm: alarm.clone(), status: None }.take()
        });
        let (in_use, began) = (self.hosts.rack.in_use.lock().await, Instant::now());
        let turns = join_all(turns.collect::<Vec<_>>()).await;
        drop(in_use);
        let Context { clock, kube, .. } = &self.hosts.context;
        if clock.during(began.elapsed().saturating_sub(DEADLINE_ALLOWANCE)) > SLOWEST_BMC_PASS {
            return Err(SimulatorError::SlowBmc(began.elapsed()));
        }
        // In the order of their names, so that the same host is claimed whichever BMC was faster.
        for turn in turns {
            let turn = turn?;
            if let Some(status) = turn.status {
                unless_stale(kube.merge_status(&Target::of(turn.host), json!(status)).await)?;
            }
            if let Some(moment) = turn.alarm.next() {
                alarm.is_due(moment);
            }
            self.memories.insert(turn.host.id().to_owned(), turn.memory);
        }
        Ok(())
    }
}

impl Operator {
    pub fn new(hosts: Hosts) -> Self {
        Self { hosts, memories: HashMap::new() }
    }
}

/// One host's part of a pass.
struct Turn<'a> {
    hosts: &'a Hosts,
    host: &'a BareMetalHost,
    memory: Memory,
    alarm: Alarm,
    /// To be written.
    status: Option<HostStatus>,
}

impl Turn<'_> {
    async fn take(mut self) -> Result<Self, SimulatorError> {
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
                    self.memory.began = None;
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

    async fn advance(&mut self, status: &mut HostStatus) -> Result<(), SimulatorError> {
        let (host, now) = (self.host, self.alarm.now());
        let secrets = &self.hosts.context.reflectors.secrets;
        let secret =
            host.spec.bmc.as_ref().and_then(|bmc| secrets.get(host.ns(), &bmc.credentials_name));
        let inputs = (
            host.metadata.generation,
            secret.and_then(|secret| secret.metadata.resource_version.clone()),
        );
        if std::mem::replace(&mut self.memory.inputs, inputs) != self.memory.inputs {
            self.memory.next_visit = now;
        }
        if host.error().is_some() && !self.alarm.is_due(self.memory.next_visit) {
            return Ok(());
        }
        if let Some(state) = states::diversion(host) {
            // A host that is deleted gets all its tries, whatever failed before.
            if host.is_deleting() {
                status.error_count = 0;
            }
            status.provisioning.state = Some(state);
            return Ok(());
        }
        let Some(state) = host.state().filter(|state| *state != HostState::Unmanaged) else {
            return Ok(());
        };

        let course = states::course(host, &self.hosts.fate(host.name()));
        let is_due = match course {
            Some((time, _)) => {
                self.memory.began.is_none_or(|began| self.alarm.is_due(began + time))
            }
            None => host.is_powered_on() != host.spec.online,
        };
        if !is_due && !self.alarm.is_due(self.memory.next_visit) {
            return Ok(());
        }
        let was_locked_out = host.error() == Some(ErrorType::Registration);
        let must_answer =
            host.spec.bmc.as_ref().is_some_and(|bmc| self.hosts.rack.must_answer(&bmc.address));
        let result = if was_locked_out {
            // Its spec may have changed meanwhile, so the work goes on only in the next pass.
            self.knock().await
        } else {
            self.visit(state, course, status).await
        };
        let pause = match result {
            Ok(()) => {
                // A failure stays on show while its traces are wiped.
                let is_wiping = status.provisioning.state == Some(HostState::Deprovisioning)
                    && status.error_type == Some(ErrorType::Provisioning);
                if !is_wiping {
                    (status.error_type, status.error_message, status.error_count) =
                        Default::default();
                }
                match (is_wiping, course) {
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
                let kind = if error.is_of_registration() {
                    ErrorType::Registration
                } else {
                    states::error_in(state)
                };
                (status.error_type, status.error_message) = (Some(kind), describe(&error));
                status.error_count += 1;
                states::pause_after(status.error_count)
            }
        };
        self.memory.next_visit = now + pause;
        self.alarm.is_due(self.memory.next_visit);
        Ok(())
    }

    async fn knock(&self) -> Result<(), HostError> {
        Visit::open(self.hosts, self.host).await?.close().await;
        Ok(())
    }

    async fn visit(
        &mut self,
        state: HostState,
        course: Option<(Duration, HostState)>,
        status: &mut HostStatus,
    ) -> Result<(), HostError> {
        let mut visit = Visit::open(self.hosts, self.host).await?;
        let work = async {
            let Some((time, next)) = course else {
                return visit.switch(self.host.spec.online).await;
            };
            if self.memory.began.is_none() {
                visit.begin(state).await?;
            }
            let began = *self.memory.began.get_or_insert(self.alarm.now());
            if self.alarm.is_due(began + time) {
                visit.finish(state).await?;
                status.provisioning.state = Some(next);
            }
            Ok(())
        };
        let result = work.await;
        status.powered_on = visit.is_on;
        visit.close().await;
        result
    }
}
