//! The history of one scenario: every change to an object, log line, cloud call and power switch.
//!
//! Conditions read this history and never sample the cluster, so nothing brief escapes them.

mod component;
mod evidence;
mod foreign;
mod groups;
mod late_events;
mod log;
mod reflectors;
mod replicas;
mod secrets;
mod timeline;
mod view;
mod workload;

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::{
    apps::v1::Deployment,
    autoscaling::v2::HorizontalPodAutoscaler,
    core::v1::{Event, Node, Pod},
};
use kube::api::DynamicObject;
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::{
    component::{ComponentId, Crash, Role},
    evidence::{ALWAYS_RECORDED, Evidence},
    foreign::ForeignObjects,
    groups::{Bounds, BoundsOrigin, Group, GroupFact, GroupMachine},
    log::LogLine,
    reflectors::Reflectors,
    replicas::Replicas,
    secrets::{Secrets, is_sensitive},
    timeline::{EventMark, Lane, Timeline},
    view::View,
};
use crate::{
    k8s::{
        crds::{
            machine::{Machine, MachineSet},
            metal::{BareMetalHost, BootDevice, HostState},
        },
        journal::Revision,
        kinds::GroupKind,
        reflector::Update,
    },
    participants::Defect,
    sys::error::HarnessError,
    time::{Clock, Moment},
};

/// One change, with the scenario time at which it was recorded.
#[derive(Debug)]
pub struct Entry {
    pub at: Moment,
    pub change: Change,
    pub source: Source,
}

/// Where a change comes from.
#[derive(Clone, Debug)]
pub enum Source {
    /// The harness has made the change, or no invariant is about changes of this kind.
    Harness,
    /// The change answers a call to a simulated cloud. Only the subject makes such calls.
    CloudClient,
    /// The change is a write to the API server, or is what a provider makes of that write.
    Write(Arc<Revision>),
}

/// Anything that the record can hold.
#[derive(Debug)]
pub enum Change {
    Node(Update<Node>),
    Pod(Update<Pod>),
    Deployment(Update<Deployment>),
    Hpa(Update<HorizontalPodAutoscaler>),
    MachineSet(Update<MachineSet>),
    Machine(Update<Machine>),
    Host(Update<BareMetalHost>),
    Event(Arc<Event>),
    /// An object of a kind that a step has named.
    Object {
        kind: GroupKind,
        update: Update<DynamicObject>,
    },
    Log(LogLine),
    /// Something that the user of `plimsoll up` must be told.
    Notice(String),
    /// The arguments of the autoscaler that now runs, if one does.
    Autoscaler(Option<Vec<String>>),
    /// A metrics API's answer to a request for this path.
    Reply {
        path: String,
        reply: Arc<Reply>,
    },
    /// How long the pod with this uid would take to stop. A pod with no such entry stops at once.
    StopTime {
        pod: String,
        time: Duration,
    },
    /// A host's power state, as its BMC reports it.
    Power {
        host: String,
        on: bool,
    },
    /// A host was powered on, with its BMC set to boot from `device`.
    Boot {
        host: String,
        device: BootDevice,
        state: Option<HostState>,
    },
    /// A request from the bare-metal operator to a BMC, with the answer.
    BmcCall {
        host: String,
        request: String,
        answer: String,
    },
    /// Facts about one node group that became true together. A machine that is in no group is
    /// reported under the empty name.
    Group {
        name: String,
        facts: Vec<GroupFact>,
    },
    CloudCall(CloudCall),
    /// The state of a provider's own object that is not kept in the API server, for the evidence.
    CloudObject {
        kind: &'static str,
        object: serde_json::Value,
    },
    ApiCall(ApiCall),
    Disruption(Disruption),
    /// A step has changed the world.
    Action,
}

/// The API server's misbehaviour towards a component.
#[derive(Debug)]
pub enum Disruption {
    /// A misbehaviour has begun that stands until it has `Ended`.
    Began(Reach),
    Ended(Reach),
    /// A call is being disrupted. If it `is_carried_out`, its effects follow in the record.
    Call {
        component: Arc<str>,
        description: String,
        is_carried_out: bool,
        reach: Reach,
    },
}

/// How far a misbehaviour bears on the autoscaler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// It is towards another role.
    Elsewhere,
    /// The autoscaler sees all, and its writes fail.
    Writes,
    /// The autoscaler may not see the cluster as it is.
    Reads,
}

impl Change {
    /// Makes one change of each run of facts that are about the same group.
    pub fn of_groups(facts: &[(String, GroupFact)]) -> Vec<Self> {
        let change = |run: &[(String, GroupFact)]| Self::Group {
            name: run[0].0.clone(),
            facts: run.iter().map(|(_, fact)| fact.clone()).collect(),
        };
        facts.chunk_by(|(a, _), (b, _)| a == b).map(change).collect()
    }
}

/// The body of a metrics API's answer, or why there was none.
pub type Reply = Result<serde_json::Value, ErrorReply>;

/// Why a request to a metrics API failed.
#[derive(Debug)]
pub struct ErrorReply {
    /// The HTTP status, or `None` if there was no HTTP response.
    pub status: Option<u16>,
    pub message: String,
}

/// A request that went through the gateway, and that either was a write or failed.
#[derive(Debug)]
pub struct ApiCall {
    /// The name of the component or controller that made the request.
    pub participant: Arc<str>,
    pub method: http::Method,
    pub path: String,
    /// The HTTP status, or `None` if the API server gave no answer.
    pub status: Option<u16>,
}

/// A request that a simulated cloud has admitted, and its result.
#[derive(Debug)]
pub struct CloudCall {
    pub action: String,
    /// The names of the node groups that the request is about.
    pub groups: Vec<String>,
    pub desired_capacity: Option<u32>,
    /// The cloud's error code, or `None` if the call succeeded.
    pub error: Option<String>,
}

/// Something that ends a scenario, whatever its steps are waiting for.
#[derive(Clone, Debug)]
pub enum Abort {
    /// A component of the subject has stopped working. In a message, `how` follows its name.
    Crash { component: ComponentId, crash: Crash, how: String },
    /// A part of the harness has failed, so there can be no verdict.
    Harness(HarnessError),
    /// A program does not follow the stepped clock, so there can be no verdict on that clock.
    OffClock { program: String, defect: Defect },
    /// The scenario turns out to ask for something impossible.
    Invalid(String),
    /// A real cluster would now do something that the harness does not simulate.
    Unsimulated(String),
}

impl Abort {
    pub fn harness(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Harness(HarnessError::new(error))
    }
}

/// Turns a change to one of a provider's objects into facts about its groups.
type Translator = Box<dyn FnMut(&Change) -> Vec<Change> + Send>;

/// A shared handle to one scenario's append-only history.
#[derive(Clone)]
pub struct Record(Arc<Shared>);

struct Shared {
    clock: Clock,
    entries: Mutex<Vec<Arc<Entry>>>,
    translators: Mutex<Vec<Translator>>,
    /// The name of the provider of each group that exists.
    group_providers: Mutex<HashMap<String, &'static str>>,
    secrets: Mutex<Secrets>,
    /// Signals each time entries are added.
    grown: watch::Sender<()>,
    /// Why the scenario was aborted, once it has been.
    reason: watch::Sender<Option<Abort>>,
}

impl Record {
    pub fn new(clock: &Clock) -> Self {
        Self(Arc::new(Shared {
            clock: clock.clone(),
            entries: Mutex::default(),
            translators: Mutex::default(),
            group_providers: Mutex::default(),
            secrets: Mutex::default(),
            grown: watch::Sender::default(),
            reason: watch::Sender::default(),
        }))
    }

    /// From now on, follows each change with whatever `translator` makes of it, at the same moment.
    pub fn translate_with(&self, translator: impl FnMut(&Change) -> Vec<Change> + Send + 'static) {
        self.0.translators.lock().push(Box::new(translator));
    }

    pub fn push(&self, change: Change) {
        let revision = match &change {
            Change::Node(update) => Some(Revision::of(update)),
            Change::MachineSet(update) => Some(Revision::of(update)),
            Change::Machine(update) => Some(Revision::of(update)),
            Change::Object { update, .. } => Some(Revision::of(update)),
            _ => None,
        };
        self.push_from(&revision.map_or(Source::Harness, |it| Source::Write(it.into())), change);
    }

    pub fn push_from(&self, source: &Source, change: Change) {
        // A translator may count, so its lock is held until its facts are in the record.
        let mut translators = self.0.translators.lock();
        let derived: Vec<_> =
            translators.iter_mut().flat_map(|translate| translate(&change)).collect();
        derived.iter().chain([&change]).for_each(|change| self.check_group_name(change));
        // The time is taken under the lock, so that the entries are in the order of their times.
        let mut entries = self.0.entries.lock();
        let at = self.0.clock.now();
        let entry = |change| Arc::new(Entry { at, change, source: source.clone() });
        entries.extend([change].into_iter().chain(derived).map(entry));
        self.0.grown.send_replace(());
    }

    /// Aborts the scenario if two providers have a group of one name at the same time. Facts are
    /// kept by a group's name, so those of one group would be taken for the other's.
    fn check_group_name(&self, change: &Change) {
        let Change::Group { name, facts } = change else { return };
        let mut providers = self.0.group_providers.lock();
        for fact in facts {
            match *fact {
                GroupFact::Size { provider, .. } => {
                    let first = *providers.entry(name.clone()).or_insert(provider);
                    if first != provider {
                        self.abort(Abort::Invalid(format!(
                            "the providers {first} and {provider} both have a node group \"{name}\", \
                             which no step can tell apart; give the scenario's group another name"
                        )));
                    }
                }
                GroupFact::Deleted => _ = providers.remove(name),
                _ => {}
            }
        }
    }

    /// Brings an earlier copy of the entries up to date.
    pub fn update_copy(&self, copy: &mut Vec<Arc<Entry>>) {
        copy.extend_from_slice(&self.0.entries.lock()[copy.len()..]);
    }

    pub fn get(&self, index: usize) -> Option<Arc<Entry>> {
        self.0.entries.lock().get(index).cloned()
    }

    /// The number of entries so far.
    pub fn length(&self) -> usize {
        self.0.entries.lock().len()
    }

    pub fn entries(&self) -> Vec<Arc<Entry>> {
        self.0.entries.lock().clone()
    }

    /// A receiver that is notified each time entries are added.
    pub fn growth(&self) -> watch::Receiver<()> {
        self.0.grown.subscribe()
    }

    /// Ends the scenario. Only the first reason is kept, since later ones follow from it.
    pub fn abort(&self, reason: Abort) {
        tracing::warn!("the scenario is aborted: {reason:?}");
        self.0.reason.send_modify(|first| _ = first.get_or_insert(reason));
    }

    pub fn abort_reason(&self) -> Option<Abort> {
        self.0.reason.borrow().clone()
    }

    pub async fn aborted(&self) {
        _ = self.0.reason.subscribe().wait_for(Option::is_some).await;
    }
}

/// A reader's place in the record.
#[derive(Clone)]
pub struct Cursor {
    record: Record,
    next: usize,
}

impl Cursor {
    pub fn new(record: &Record) -> Self {
        Self { record: record.clone(), next: 0 }
    }

    pub fn at_end(record: &Record) -> Self {
        Self { record: record.clone(), next: record.0.entries.lock().len() }
    }

    /// The next entry, unless it is later than `limit`.
    pub fn next_until(&mut self, limit: Moment) -> Option<Arc<Entry>> {
        let entry = self.record.get(self.next).filter(|entry| entry.at <= limit)?;
        self.next += 1;
        Some(entry)
    }
}
