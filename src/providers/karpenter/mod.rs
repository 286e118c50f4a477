//! Karpenter's API. A group is a NodePool, and its machines are the NodeClaims that the autoscaler
//! itself makes and launches. The harness is the cloud behind them.

mod catalog;
mod cloud;
mod facts;
mod ledger;
mod objects;
mod pools;
mod starting;

use std::{
    collections::{BTreeMap, HashMap},
    net::SocketAddr,
    time::Duration,
};

use serde_json::json;

pub use self::catalog::{Catalog, Contradiction, ON_DEMAND, Offering};
use self::{cloud::Cloud, facts::Translator, ledger::SharedLedger, pools::PoolKeeper};
use crate::{
    k8s::{
        client::Target,
        crds::karpenter::{NodeClaim, NodeClass, NodePool, POOL_LABEL, condition},
        names::label,
        node::{NodeExt, is_label_value},
        object::{Labels, Object, labels},
        reflector::Reflector,
    },
    providers::{
        ClientSettings, Column, Descriptor, GroupSpec, NodeProvider, Provider, TooFew, Victims,
        Work, victims,
    },
    record::{Abort, Bounds, Change, GroupFact},
    sim::{Context, Platform, SimulatorError, Simulators},
    time::{Waker, duration::parse_go},
    wire::kwok::INSTANCE_TYPES,
};

/// The column that names a pool's instance types.
pub const TYPES_COLUMN: &str = "types";
/// The column that names the type of each of a pool's first nodes, as `TYPE` or `TYPE in ZONE`.
pub const FIRST_NODES_COLUMN: &str = "first nodes";
const UNNEEDED_TIME: &str = "scale-down-unneeded-time";
/// The unneeded time of a scenario that gives none, which is the cluster autoscaler's default.
const DEFAULT_UNNEEDED_TIME: Duration = Duration::from_secs(600);

pub const PROVIDER: Provider = Provider(&Descriptor {
    name: "karpenter",
    help: "NodePools of Karpenter, with the classes of its kwok provider",
    a_group: "a NodePool",
    groups: "NodePools",
    table_step: "node pools:",
    columns: &[
        Column { name: TYPES_COLUMN, check: check_types },
        Column { name: FIRST_NODES_COLUMN, check: |cell| check_types(&cell.replace(" in ", ",")) },
    ],
    check_name: objects::check_name,
    platform: Some(Platform::Generic),
    group_kind: Some("NodePool"),
    kinds: &["NodePool", "NodeClaim", "KWOKNodeClass"],
    crds: objects::crds,
    has_minimum: false,
    operator_bounds: None,
    is_served_by_harness: false,
    variables: &[INSTANCE_TYPES],
    settings: &[],
    object_settings: &[UNNEEDED_TIME],
    fixed_timers: &[],
    cloud_provider: "karpenter",
    discovery: None,
    start: |context, simulators| {
        Box::pin(async { Ok(Box::new(Karpenter::start(context, simulators).await?) as _) })
    },
});

fn type_names(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(',').map(str::trim)
}

fn check_types(cell: &str) -> Result<(), String> {
    let are_names = type_names(cell).all(|name| !name.is_empty() && is_label_value(name));
    are_names
        .then_some(())
        .ok_or_else(|| "write names of instance types with commas between them".to_owned())
}

#[derive(Clone)]
struct Watches {
    pools: Reflector<NodePool>,
    claims: Reflector<NodeClaim>,
    classes: Reflector<NodeClass>,
}

pub struct Karpenter {
    context: Context,
    watches: Watches,
    ledger: SharedLedger,
    /// Wake the cloud and the keeper of the pools, after a change to the ledger.
    wakers: [Waker; 2],
}

impl Karpenter {
    async fn start(context: &Context, simulators: &Simulators) -> Result<Self, SimulatorError> {
        let (Simulators { kubelets, launches, .. }, kube) = (simulators, &context.kube);
        let (pools, claims, classes) = tokio::try_join!(
            Reflector::start(kube),
            Reflector::start(kube),
            Reflector::start(kube)
        )?;
        let (watches, ledger) = (Watches { pools, claims, classes }, SharedLedger::default());
        let mut translator = Translator::new(ledger.clone());
        context.record.translate_with(move |change| translator.translate(change));

        let actors = ["the cloud behind the NodeClaims", "the keeper of the NodePools"]
            .map(|name| context.clock.actor(name));
        let wakers = actors.each_ref().map(|actor| actor.waker());
        let [cloud_actor, keeper_actor] = actors;
        watches.claims.wakes(&cloud_actor);
        context.reflectors.nodes.wakes(&cloud_actor);
        watches.pools.wakes(&keeper_actor);
        watches.claims.wakes(&keeper_actor);
        watches.classes.wakes(&keeper_actor);
        launches.wakes(&keeper_actor);
        let cloud = Cloud {
            context: context.clone(),
            watches: watches.clone(),
            ledger: ledger.clone(),
            kubelets: kubelets.clone(),
            launches: launches.clone(),
            servers: BTreeMap::new(),
        };
        let keeper = PoolKeeper {
            context: context.clone(),
            watches: watches.clone(),
            ledger: ledger.clone(),
            launches: launches.clone(),
            minimum_budgets: HashMap::new(),
        };
        context.simulate("cloud of the NodeClaims", cloud_actor, cloud);
        context.simulate("keeper of the NodePools", keeper_actor, keeper);
        Ok(Self { context: context.clone(), watches, ledger, wakers })
    }

    pub fn sell(&self, offering: Offering) -> Result<(), Contradiction> {
        self.ledger.lock().catalog.add(offering)
    }

    pub fn catalog(&self) -> Catalog {
        self.ledger.lock().catalog.clone()
    }

    fn wake(&self) {
        self.wakers.iter().for_each(Waker::wake);
    }

    /// An offering of each of the group's types. The error is the scenario's mistake.
    fn offerings_of(&self, spec: &GroupSpec) -> Result<Vec<Offering>, String> {
        let Some(cell) = spec.own_cells.get(TYPES_COLUMN) else {
            let own = Offering::of_group(spec);
            return self.sell(own.clone()).map(|()| vec![own]).map_err(|error| error.to_string());
        };
        let (catalog, zone) = (self.catalog(), stated_zone(spec));
        let find = |name| {
            catalog.find(name, zone).cloned().ok_or_else(|| {
                let place = zone.map(|zone| format!(" in the zone {zone}")).unwrap_or_default();
                format!("there is no instance type \"{name}\"{place}; add it to an earlier `instance types:`")
            })
        };
        type_names(cell).map(find).collect()
    }

    /// The offering of each node that the group begins with.
    fn first_nodes(
        &self,
        spec: &GroupSpec,
        offerings: &[Offering],
    ) -> Result<Vec<Offering>, String> {
        let Some(cell) = spec.own_cells.get(FIRST_NODES_COLUMN) else {
            return Ok(vec![offerings[0].clone(); spec.size as usize]);
        };
        let catalog = self.catalog();
        let find = |item: &str| {
            let (name, zone) =
                item.split_once(" in ").map_or((item, None), |it| (it.0, Some(it.1)));
            let is_allowed = offerings.iter().any(|it| it.name() == name);
            let found = catalog.find(name, zone.or(stated_zone(spec))).filter(|_| is_allowed);
            found.cloned().ok_or_else(|| {
                format!("the pool cannot launch \"{item}\"; name one of its types, in a zone that sells it")
            })
        };
        let nodes: Vec<_> = type_names(cell).map(find).collect::<Result<_, _>>()?;
        (nodes.len() == spec.size as usize).then_some(nodes).ok_or_else(|| {
            format!("\"{}\" has size {}; name as many first nodes", spec.name, spec.size)
        })
    }

    async fn create_pool(
        &self,
        spec: &GroupSpec,
        offerings: &[Offering],
        first_nodes: &[Offering],
    ) -> Result<(), SimulatorError> {
        let (Context { kube, clock, .. }, first) = (&self.context, &offerings[0]);
        let class = Target::new::<NodeClass>("", &spec.name);
        kube.apply("plimsoll", &class, objects::node_class()).await?;
        kube.merge_status(
            &class,
            json!({"conditions": [condition("Ready", None, clock.timestamp())]}),
        )
        .await?;

        let types = offerings.iter().map(|it| it.name().to_owned()).collect();
        // Another group may have the same type in another zone.
        let zone = if spec.own_cells.contains_key(TYPES_COLUMN) {
            stated_zone(spec)
        } else {
            Some(first.zone())
        };
        let pool =
            objects::node_pool(spec, types, zone, DEFAULT_UNNEEDED_TIME / clock.pace().scale());
        let pool = kube.create(&Target::new::<NodePool>("", &spec.name), pool).await?;
        let pool: NodePool = serde_json::from_value(pool).map_err(std::io::Error::from)?;
        for offering in first_nodes {
            let claim = pool.claim(&offering.labels());
            let claim = kube.create(&Target::new::<NodeClaim>("", ""), claim).await?;
            let name = claim["metadata"]["name"].as_str().unwrap_or_default();
            let status = objects::status_in_service(name, offering, clock.timestamp());
            kube.merge_status(&Target::new::<NodeClaim>("", name), status).await?;
        }
        Ok(())
    }
}

fn stated_zone(spec: &GroupSpec) -> Option<&str> {
    spec.labels.get(label::ZONE).or(spec.hardware.zone.as_ref()).map(String::as_str)
}

impl NodeProvider for Karpenter {
    /// Puts the group's type on sale. A mistake in it is reported by the step that makes the group.
    fn announce_group(&self, spec: &GroupSpec) {
        _ = self.offerings_of(spec);
    }

    fn prepare_group<'a>(&'a self, _: &'a GroupSpec) -> Work<'a, bool> {
        Box::pin(async { Ok(false) })
    }

    fn create_group<'a>(&'a self, spec: &'a GroupSpec) -> Work<'a> {
        Box::pin(async {
            match self.offerings_of(spec).and_then(|all| Ok((self.first_nodes(spec, &all)?, all))) {
                Ok((first, all)) => return self.create_pool(spec, &all, &first).await,
                Err(why) => self.context.record.abort(Abort::Invalid(why)),
            }
            Ok(())
        })
    }

    /// Does nothing. The cloud launches any claim, so only the judge checks the limit.
    fn enforce_bounds(&self, _: &str, _: Bounds) {}

    fn advertise_bounds<'a>(&'a self, group: &'a str, bounds: Bounds) -> Work<'a> {
        Box::pin(async move {
            self.context
                .kube
                .merge(&Target::new::<NodePool>("", group), objects::bounds(bounds))
                .await?;
            Ok(())
        })
    }

    fn apply_settings<'a>(&'a self, settings: &'a Labels) -> Work<'a> {
        let mut ledger = self.ledger.lock();
        let time = settings.get(UNNEEDED_TIME).and_then(|text| parse_go(text).ok());
        // A second start that gives no time goes back to the default, as it does with flags.
        ledger.unneeded_time = time.or(ledger.unneeded_time.and(Some(DEFAULT_UNNEEDED_TIME)));
        ledger.timed_pools.clear();
        self.wake();
        Box::pin(async { Ok(()) })
    }

    fn fail_machines(
        &self,
        group: &str,
        Victims { count, are_new }: Victims,
    ) -> Result<(), TooFew> {
        let (nodes, mut claims) = (self.context.reflectors.nodes.all(), self.watches.claims.all());
        let has_joined = |claim: &NodeClaim| {
            claim
                .provider_id()
                .is_some_and(|id| nodes.iter().any(|node| node.provider_id() == Some(id)))
        };
        let chosen = {
            let mut ledger = self.ledger.lock();
            claims.retain(|claim| {
                claim.pool() == group
                    && !claim.is_deleting()
                    && !ledger.lost.contains(claim.id())
                    && (!are_new || !has_joined(claim))
            });
            claims.sort_by_key(|claim| {
                ledger.launch_order.get(claim.id()).copied().unwrap_or(usize::MAX)
            });
            let chosen = victims::first(count, claims.iter())?;
            ledger.lost.extend(chosen.iter().map(|claim| claim.id().to_owned()));
            chosen
        };
        // No drain can stop the pods of a dead node, and that is not the subject's doing.
        let facts = chosen
            .iter()
            .filter_map(|it| Some(GroupFact::DrainSkipped(it.provider_id()?.to_owned())));
        self.context.record.push(Change::Group { name: group.to_owned(), facts: facts.collect() });
        self.wake();
        Ok(())
    }

    fn set_deletable(&self, group: &str, is_deletable: bool) {
        let undeletable = &mut self.ledger.lock().undeletable;
        _ = if is_deletable {
            undeletable.remove(group)
        } else {
            undeletable.insert(group.to_owned())
        };
        self.wake();
    }

    fn describe_next_node(&self, spec: &mut GroupSpec) {
        let offerings = self.offerings_of(spec).unwrap_or_default();
        if let Some(first) = offerings.first().filter(|_| spec.own_cells.contains_key(TYPES_COLUMN))
        {
            spec.hardware = first.hardware();
        }
        spec.hardware.zone = Some(spec.hardware.aws_zone().to_owned());
        if let Some(pool) = self.watches.pools.get("", &spec.name) {
            let template = &pool.spec.template;
            (spec.labels, spec.taints) =
                (template.metadata.labels.clone(), template.spec.taints.clone());
            spec.labels.insert(POOL_LABEL.to_owned(), spec.name.clone());
            spec.labels.extend(offerings.first().into_iter().flat_map(Offering::labels));
        }
    }

    fn port(&self) -> Option<u16> {
        None
    }

    fn client_settings(&self, _: Option<SocketAddr>) -> ClientSettings {
        let named =
            labels([(INSTANCE_TYPES, json!(self.catalog().to_wire()).to_string().as_str())]);
        ClientSettings { variables: named.clone(), environment: named, safeguards: Labels::new() }
    }
}
