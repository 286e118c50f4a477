//! Turning the dump of a real cluster into a scenario.
//!
//! ```text
//! Dump ─> workloads ─> providers ─> sites ─> placement ─> manifests, settings, checks ─> feature
//! ```
//!
//! Workloads are made from their pods, which show what admission has added to a template. Each text
//! leaves through [`Names`], and each gap and guess goes into [`Notes`].

mod checks;
mod dump;
mod feature;
mod fields;
mod hpas;
mod manifests;
mod names;
mod notes;
mod placement;
mod pod_spec;
mod policies;
mod providers;
mod rows;
mod rules;
mod settings;
mod sites;
mod storage;
mod taints;
#[cfg(test)]
mod tests;
mod workloads;

use std::{collections::BTreeSet, path::PathBuf};

use jiff::Timestamp;

use self::{
    dump::Dump, names::Names, notes::Notes, rules::Rules, settings::Settings, sites::Sites,
};
pub use self::{dump::DumpError, feature::FILE_NAME};

/// The kinds that may bear on scaling, and that are not imported.
const UNSIMULATED_KINDS: [&str; 9] = [
    "CapacityBuffer",
    "CronJob",
    "LimitRange",
    "MachineHealthCheck",
    "ProvisioningRequest",
    "ResourceClaim",
    "ResourceQuota",
    "ScaledObject",
    "VerticalPodAutoscaler",
];

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(transparent)]
    Dump(#[from] DumpError),
    #[error(
        "the dump has no node, node group or workload; add the output of `kubectl get nodes,pods --all-namespaces -o yaml`"
    )]
    Empty,
    #[error(
        "the dump has no workload in the namespace \"{0}\"; check its spelling, or add a dump of it"
    )]
    NoNamespace(String),
}

#[derive(Default)]
pub struct Options {
    /// The namespaces whose workloads are imported. With none, all are.
    pub namespaces: Vec<String>,
    pub is_anonymous: bool,
}

pub struct Import {
    /// The name and the text of each file, beginning with the feature.
    pub files: Vec<(String, String)>,
    /// What the scenario holds, in one sentence.
    pub summary: String,
    pub notes: Vec<String>,
}

/// What every part of an import reads and adds to.
#[derive(Clone)]
struct Context<'a> {
    dump: &'a Dump,
    names: Names,
    notes: Notes,
    rules: &'a Rules,
    /// The capabilities that the scenario needs of a subject.
    capabilities: BTreeSet<&'static str>,
    /// The latest time in the dump, which stands for the moment at which it was taken.
    now: Option<Timestamp>,
}

impl Context<'_> {
    /// How many whole minutes before the dump this was.
    fn minutes_since(&self, time: Option<Timestamp>) -> Option<u32> {
        u32::try_from(self.now?.duration_since(time?).as_secs() / 60).ok()
    }
}

pub fn import(paths: &[PathBuf], options: &Options) -> Result<Import, ImportError> {
    convert(Dump::read(paths)?, options)
}

fn convert(mut dump: Dump, options: &Options) -> Result<Import, ImportError> {
    let own_node = sites::take_harness_node(&mut dump);
    let of_nodes =
        dump.nodes.values().flat_map(|it| [it.created, it.last_heartbeat, it.readiness.1]);
    let rules = &Rules::of(&dump, &options.namespaces);
    let cx = &mut Context {
        dump: &dump,
        names: Names::new(options.is_anonymous, rules),
        notes: Notes::default(),
        rules,
        capabilities: BTreeSet::new(),
        now: of_nodes.chain(dump.pods.values().map(|pod| pod.created)).flatten().max(),
    };
    let fleet = providers::find(cx)?;
    let settings = Settings::find(cx, &fleet, own_node.as_ref())?;
    let mut workloads = workloads::find(cx, &settings, &fleet, &options.namespaces)?;
    let mut sites = Sites::new(cx, &fleet, &settings);
    if workloads.is_empty() && dump.nodes.is_empty() && fleet.is_invented {
        return Err(ImportError::Empty);
    }
    placement::place(cx, &mut workloads, &mut sites)?;
    Ok(feature::write(cx, &fleet, &sites, &settings, &workloads)?)
}
