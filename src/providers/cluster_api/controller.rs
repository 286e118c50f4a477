//! Cluster API's controllers, and those of an infrastructure provider, as one control loop.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use kube::api::DynamicObject;
use parking_lot::Mutex;

use super::{
    blueprint, defaults,
    facts::OwnResizes,
    machines::Server,
    watches::{Shared, Watches},
    writes::ensure,
};
use crate::{
    k8s::{
        client::KubeError,
        cluster_api::{ClusterApiExt, Kind, References},
        node::NodeExt,
        object::Object,
    },
    providers::ledger::Ledger,
    record::Abort,
    sim::{Context, Launches, Simulator, SimulatorError, kubelet::Kubelets, unless_stale},
    time::Alarm,
};

/// The message that each group's Machines carry while they wait for a server, keyed by group name.
pub type Obstacles = Arc<Mutex<HashMap<String, String>>>;

pub struct Controller {
    pub context: Context,
    pub kubelets: Kubelets,
    pub launches: Launches,
    pub watches: Watches,
    pub references: References,
    pub ledger: Ledger,
    pub obstacles: Obstacles,
    pub own_resizes: OwnResizes,
    /// The last size that each group had, keyed by its uid.
    pub sizes: HashMap<String, u32>,
    /// The server behind each Machine, keyed by the Machine's uid.
    pub servers: HashMap<String, Server>,
    /// What each group's template last gave its Machines, keyed by the group's uid.
    pub template_marks: HashMap<String, BTreeSet<String>>,
}

impl Simulator for Controller {
    async fn pass(&mut self, alarm: &mut Alarm) -> Result<(), SimulatorError> {
        let machines = self.watches.all(Kind::Machine);
        self.ledger.note(&machines);
        self.check_group_names();
        for template in self.watches.templates() {
            self.tolerate(
                &template,
                blueprint::publish_capacity(&self.context.kube, &template).await,
            )?;
        }
        // This is read before the MachineDeployments resize their sets, so that a set whose size is
        // about to be put right is recognised below.
        let sets = self.watches.all(Kind::MachineSet);
        let mut outdated = HashSet::new();
        for deployment in self.watches.all(Kind::MachineDeployment) {
            if self.admit(Kind::MachineDeployment, &deployment).await? {
                let done = self.reconcile_deployment(&deployment, &sets, &machines, &mut outdated);
                self.tolerate(&deployment, done.await)?;
            }
        }
        let sets = sets.into_iter().filter(|set| !outdated.contains(set.id()));
        let pools = self.watches.all(Kind::MachinePool).into_iter();
        let sets = sets.map(|it| (Kind::MachineSet, it));
        for (kind, owner) in Vec::from_iter(sets.chain(pools.map(|it| (Kind::MachinePool, it)))) {
            if self.admit(kind, &owner).await? {
                self.tolerate(&owner, self.reconcile_owner(kind, &owner, &machines).await)?;
            }
        }
        for machine in &machines {
            unless_stale(self.reconcile_machine(machine, alarm).await)?;
        }
        Ok(())
    }
}

impl Controller {
    /// Does the work of the admission webhooks. Returns whether the group is ready to be reconciled.
    async fn admit(&mut self, kind: Kind, group: &DynamicObject) -> Result<bool, SimulatorError> {
        // The judge ends the scenario, since only it knows who wrote the group.
        if defaults::refusal(kind, group).is_some() {
            return Ok(false);
        }
        self.sizes.extend(group.replicas().map(|size| (group.id().to_owned(), size)));
        if let Some(patch) = defaults::missing(kind, group, self.sizes.get(group.id()).copied()) {
            self.tolerate(group, ensure(&self.context.kube, group, patch).await.map(drop))?;
            return Ok(false);
        }
        self.watch_template_marks(group);
        Ok(!group.is_deleting() && !self.watches.is_paused(group))
    }

    /// Passes on the error of a write for this object, unless the write lost a race, or the object
    /// asks for something that the API server does not take, such as a malformed label.
    fn tolerate(
        &self,
        object: &DynamicObject,
        result: Result<(), KubeError>,
    ) -> Result<(), SimulatorError> {
        match result {
            Err(error) if error.code() == Some(422) => self.refuse(object, error),
            Err(error) if !error.is_stale() => return Err(error.into()),
            _ => {}
        }
        Ok(())
    }

    /// Ends the scenario as invalid, for a reason that lies in this object.
    pub(super) fn refuse(&self, object: &DynamicObject, why: impl std::fmt::Display) {
        let (kind, name) = (object.kind_name(), object.name());
        self.context.record.abort(Abort::Invalid(format!("{kind} \"{name}\": {why}")));
    }

    /// Facts are kept by a group's name, so those of one group would be taken for its namesake's.
    fn check_group_names(&self) {
        let mut seen = HashMap::new();
        for group in self.watches.groups() {
            if let Some(other) = seen.insert(group.name().to_owned(), group.target()) {
                let why = format!("no step can tell it from the {other}; give it another name");
                self.refuse(&group, why);
            }
        }
    }

    /// Whether the Machine has a ready node, and is not being deleted.
    pub(super) fn is_available(&self, machine: &DynamicObject) -> bool {
        let node = machine.node_name().and_then(|name| self.context.reflectors.nodes.get("", name));
        !machine.is_deleting() && node.is_some_and(|node| node.is_ready())
    }
}

/// The objects among `objects` that `owner` controls.
pub fn owned_by(owner: &DynamicObject, objects: &[Shared]) -> Vec<Shared> {
    objects.iter().filter(|object| object.is_owned_by(owner)).cloned().collect()
}
