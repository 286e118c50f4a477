//! The history of one scenario: every change to an object, log line, cloud call and power switch.
//!
//! Conditions read this history and never sample the cluster, so nothing brief escapes them.

mod evidence;
mod late_events;
mod log;
mod reflectors;
mod replicas;
mod secrets;
mod strangers;
mod timeline;
mod view;

use std::sync::Arc;

use k8s_openapi::api::{
    apps::v1::Deployment,
    autoscaling::v2::HorizontalPodAutoscaler,
    core::v1::{Event, Node, Pod},
};
use kube::api::DynamicObject;
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::{
    evidence::Evidence,
    log::{LogLine, Role},
    reflectors::Reflectors,
    replicas::Replicas,
    secrets::Secrets,
    strangers::Strangers,
    timeline::{Lane, Mark, Timeline},
    view::{Group, View},
};
use crate::{
    k8s::{
        crds::{
            machine::{Machine, MachineSet},
            metal::{BareMetalHost, BootDevice, HostState},
        },
        reflector::Update,
    },
    time::{Clock, Moment},
    wire::aws::Lifecycle,
};

#[derive(Debug)]
pub struct Entry {
    pub at: Moment,
    pub change: Change,
}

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
        kind: String,
        update: Update<DynamicObject>,
    },
    Log(LogLine),
    /// Something that the user of `plimsoll up` must be told.
    Notice(String),
    /// The arguments of the autoscaler that now runs, if one does.
    Autoscaler(Option<Vec<String>>),
    /// What a metrics API has answered.
    Reply {
        path: String,
        reply: Arc<Reply>,
    },
    /// A BMC's own word on its host's power.
    Power {
        host: String,
        on: bool,
    },
    /// A host was powered on, with its BMC set to boot from this.
    Boot {
        host: String,
        device: BootDevice,
        state: Option<HostState>,
    },
    /// What the bare-metal operator has asked of a BMC.
    BmcCall {
        host: String,
        request: String,
        answer: String,
    },
    AwsCall(AwsCall),
    AwsGroup(AwsGroup),
    /// The mock has refused to resize a group so.
    BeyondBounds {
        group: String,
        from: u32,
        to: i64,
        bounds: (u32, u32),
    },
    InstanceTerminated {
        group: String,
        instance: String,
    },
}

pub type Reply = Result<serde_json::Value, Refusal>;

#[derive(Debug)]
pub struct Refusal {
    /// `None` if there was no answer in HTTP.
    pub status: Option<u16>,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AwsGroup {
    pub name: String,
    pub desired: u32,
    /// By provider id.
    pub instances: Vec<(String, Lifecycle)>,
}

/// A rightly signed request, and what came of it.
#[derive(Debug)]
pub struct AwsCall {
    pub action: String,
    pub groups: Vec<String>,
    pub desired_capacity: Option<u32>,
    /// The error's code.
    pub error: Option<String>,
}

/// Something that ends a scenario, whatever its steps are waiting for.
#[derive(Clone, Debug)]
pub enum Trouble {
    /// A part of the subject ended by itself, hangs, or is otherwise broken.
    Subject { role: Role, how: String },
    /// A part of the harness failed, so there can be no verdict.
    Harness(String),
    /// The scenario turns out to ask for something that cannot be.
    Input(String),
}

#[derive(Clone)]
pub struct Record(Arc<Shared>);

struct Shared {
    clock: Clock,
    entries: Mutex<Vec<Arc<Entry>>>,
    secrets: Mutex<Secrets>,
    grown: watch::Sender<()>,
    trouble: watch::Sender<Option<Trouble>>,
}

impl Record {
    pub fn new(clock: &Clock) -> Self {
        Self(Arc::new(Shared {
            clock: clock.clone(),
            entries: Mutex::default(),
            secrets: Mutex::default(),
            grown: watch::Sender::default(),
            trouble: watch::Sender::default(),
        }))
    }

    pub fn push(&self, change: Change) {
        // Stamped under the lock, so that the entries are in the order of their times.
        let mut entries = self.0.entries.lock();
        entries.push(Arc::new(Entry { at: self.0.clock.now(), change }));
        self.0.grown.send_replace(());
    }

    pub fn get(&self, index: usize) -> Option<Arc<Entry>> {
        self.0.entries.lock().get(index).cloned()
    }

    pub fn entries(&self) -> Vec<Arc<Entry>> {
        self.0.entries.lock().clone()
    }

    pub fn growth(&self) -> watch::Receiver<()> {
        self.0.grown.subscribe()
    }

    /// Only the first trouble is kept: later ones follow from it.
    pub fn report(&self, trouble: Trouble) {
        self.0.trouble.send_modify(|first| _ = first.get_or_insert(trouble));
    }

    pub fn trouble(&self) -> Option<Trouble> {
        self.0.trouble.borrow().clone()
    }

    pub async fn troubled(&self) {
        _ = self.0.trouble.subscribe().wait_for(Option::is_some).await;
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

    /// How many entries it has read.
    pub fn position(&self) -> usize {
        self.next
    }

    /// The next entry, unless it is later than `limit`.
    pub fn next_until(&mut self, limit: Moment) -> Option<Arc<Entry>> {
        let entry = self.record.get(self.next).filter(|entry| entry.at <= limit)?;
        self.next += 1;
        Some(entry)
    }
}
