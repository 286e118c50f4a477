//! An account's groups and instances, which the mock AWS and the gRPC provider each have one of.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{
    providers::{
        GroupSpec, Provider,
        aws::{
            CallOutage, Group, columns,
            fleet::{Fleet, IdAllocator},
            group::GroupConfig,
        },
    },
    record::{Record, Source},
    sim::{Context, Launches, Simulators},
    time::{Clock, Waker},
};

/// The state of one simulated cloud account.
pub struct Account {
    /// The provider that the groups are reported under.
    provider: Provider,
    pub(super) clock: Clock,
    pub(super) record: Record,
    pub groups: BTreeMap<String, Group>,
    /// The outages, keyed by the call's name and, if only one group's calls fail, by that group.
    pub(super) outages: HashMap<(&'static str, Option<String>), CallOutage>,
    pub(super) launches: Launches,
    pub(super) id_allocator: IdAllocator,
}

impl Account {
    pub(super) fn new(provider: Provider, clock: &Clock, record: &Record) -> Self {
        Self {
            provider,
            clock: clock.clone(),
            record: record.clone(),
            groups: BTreeMap::new(),
            outages: HashMap::new(),
            launches: Launches::default(),
            id_allocator: IdAllocator::default(),
        }
    }

    pub(super) fn create(&mut self, config: GroupConfig) {
        let group =
            Group::new(config, self.groups.len() + 1, self.provider, &self.clock, &self.record);
        self.groups.insert(group.config.name.clone(), group);
    }
}

/// An account that servers and steps change, and that a [`Fleet`] keeps at its groups' sizes.
#[derive(Clone)]
pub struct SharedAccount {
    pub(super) state: Arc<Mutex<Account>>,
    /// Wakes the fleet.
    pub(super) waker: Waker,
}

impl SharedAccount {
    pub fn start(provider: Provider, context: &Context, simulators: &Simulators) -> Self {
        let actor = context.clock.actor("the simulated cloud");
        let account = Account {
            launches: simulators.launches.clone(),
            id_allocator: IdAllocator::avoiding(context.reflectors.foreign.clone()),
            ..Account::new(provider, &context.clock, &context.record)
        };
        let account = Self { state: Arc::new(Mutex::new(account)), waker: actor.waker() };
        let fleet = Fleet { account: account.clone(), kubelets: simulators.kubelets.clone() };
        context.simulate("cloud", actor, fleet);
        account
    }

    pub fn create_group(&self, spec: &GroupSpec) {
        self.change(|account| account.create(columns::group_config(spec)));
    }

    /// Changes one group, as [`Self::change`] does. Returns `None` if there is no such group.
    pub fn change_group<T>(&self, name: &str, change: impl FnOnce(&mut Group) -> T) -> Option<T> {
        self.change(|account| account.groups.get_mut(name).map(change))
    }

    /// Changes the account, records what has become of its groups, and lets the fleet act on that.
    pub fn change<T>(&self, change: impl FnOnce(&mut Account) -> T) -> T {
        self.change_from(&Source::Harness, change)
    }

    /// Like [`Self::change`], for a client's call. The record has its effects as the subject's.
    pub fn serve<T>(&self, call: impl FnOnce(&mut Account) -> T) -> T {
        self.change_from(&Source::CloudClient, call)
    }

    fn change_from<T>(&self, source: &Source, change: impl FnOnce(&mut Account) -> T) -> T {
        let mut account = self.state.lock();
        account.groups.values_mut().for_each(|group| group.source = source.clone());
        let result = change(&mut account);
        for group in account.groups.values_mut() {
            group.publish();
            group.source = Source::Harness;
        }
        self.waker.wake();
        result
    }
}
