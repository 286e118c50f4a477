//! The catalogue of what generated scenarios are made of. It is data: `traits.yaml`, and a file
//! under `providers/` for each provider that has steps of its own.

use std::{collections::BTreeMap, sync::LazyLock};

use include_dir::{Dir, include_dir};
use regex::{Captures, Regex};
use serde::Deserialize;

use crate::providers::Provider;

static OF_PROVIDERS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/explore/providers");

/// A choice in a trait's text, such as `<1|2>`. The first alternative is the simplest.
static CHOICE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<([^<>\n]*\|[^<>\n]*)>").expect("the pattern is valid"));

/// What a trait is a trait of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    #[default]
    Cluster,
    Group,
    Workload,
    /// Something that happens after the autoscaler has started.
    Event,
}

/// One thing that a scenario can have. Its texts may hold choices, and the placeholders `<group>`,
/// `<workload>` (its kind and name) and `<name>` (its name alone).
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Trait {
    pub id: String,
    pub of: Place,
    /// What a title calls it. A trait with no words is too plain to mention, or to tell findings apart.
    pub words: Option<String>,
    /// How often it is drawn, where 1 is usual.
    pub weight: Option<f64>,
    /// The capabilities that the subject must claim, and those that it must not.
    pub requires: Vec<String>,
    pub unless: Vec<String>,
    /// Its marks. Those in [`mark`] mean something to the code, and the others only to other traits.
    pub is: Vec<String>,
    /// The ids and marks that cannot be in the same scenario.
    pub not_with: Vec<String>,
    /// The ids and marks that cannot be about the same group or workload.
    pub not_beside: Vec<String>,
    /// The ids of the traits that it is most often drawn with, since it does little without them.
    pub invites: Vec<String>,
    /// A group's cells, a workload's `cpu` and `memory`, or a cluster's settings.
    pub cells: BTreeMap<String, String>,
    /// The settings that a trait of a group needs.
    pub settings: BTreeMap<String, String>,
    /// Fields of the pod spec, of its container, and of that container's limits.
    pub spec: Option<String>,
    pub container: Option<String>,
    pub limit: Option<String>,
    /// The kind of a workload that is no Deployment, and its manifest.
    pub kind: Option<String>,
    pub object: Option<String>,
    /// The steps before the autoscaler starts, or before the workload is made.
    pub before: Option<String>,
    /// The steps after the workload is made.
    pub after: Option<String>,
    /// An event's steps, and the step that ends its failure.
    pub steps: Option<String>,
    pub cure: Option<String>,
    /// The minutes by which it may rightly hold an autoscaler up.
    pub patience: u32,
}

/// The marks that mean something to the code.
pub mod mark {
    /// It makes no difference to whether two groups are similar.
    pub const ALIKE: &str = "alike";
    /// The autoscaler may choose as it likes, so two builds need not agree.
    pub const ARBITRARY: &str = "arbitrary";
    pub const BALANCING: &str = "balancing";
    /// The group never delivers a node, so nothing is expected of it, and sizes need not settle.
    pub const BROKEN: &str = "broken";
    /// The event comes before any time has passed, while its group is still small.
    pub const EARLY: &str = "early";
    /// The group's minimum is at least 1, since no autoscaler could know this of an empty one.
    pub const NEEDS_NODE: &str = "needs-node";
    /// The group needs its provider's own table.
    pub const OWN_TABLE: &str = "own-table";
    /// A node is removed after a minute, and not after the default ten.
    pub const QUICK: &str = "quick";
    /// Nodes are bought to replace others, and not for pods.
    pub const REPLACEMENT: &str = "replacement";
    /// The group has no node to begin with, and a minimum of 0.
    pub const STARTS_EMPTY: &str = "starts-empty";
    /// Similar groups may rightly grow unevenly.
    pub const UNEVEN: &str = "uneven";
    /// When it is drawn, every group gets it.
    pub const WIDESPREAD: &str = "widespread";
}

impl Trait {
    /// Whether this is its id or one of its marks.
    pub fn is(&self, name: &str) -> bool {
        self.id == name || self.is.iter().any(|own| own == name)
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        let Self { spec, container, limit, object, before, after, steps, cure, .. } = self;
        [spec, container, limit, object, before, after, steps, cure]
            .into_iter()
            .flatten()
            .chain(self.cells.values())
    }

    pub fn is_about_group(&self) -> bool {
        self.of == Place::Group || self.texts().any(|text| text.contains("<group>"))
    }

    pub fn is_about_workload(&self) -> bool {
        let names_it = |text: &String| text.contains("<workload>") || text.contains("<creation>");
        self.of == Place::Workload || self.texts().any(names_it)
    }

    /// Each of its choices, with the number of its alternatives. A choice that is written twice is
    /// made once, so that a cure matches its failure.
    pub fn choices(&self) -> BTreeMap<&str, usize> {
        let found = self.texts().flat_map(|text| CHOICE.find_iter(text));
        found.map(|it| (it.as_str(), it.as_str().split('|').count())).collect()
    }
}

/// The text with each choice made as `made` says, and else by its first alternative.
pub fn choose(text: &str, made: &BTreeMap<&str, usize>) -> String {
    let alternative = |found: &Captures<'_>| {
        let place = made.get(&found[0]).copied().unwrap_or_default();
        found[1].split('|').nth(place).unwrap_or_default().to_owned()
    };
    CHOICE.replace_all(text, alternative).into_owned()
}

/// The traits that scenarios on this provider can have.
pub fn catalogue(provider: Provider) -> Vec<&'static Trait> {
    fn read(text: &str) -> Vec<Trait> {
        serde_saphyr::from_str(text).expect("a unit test reads every bundled catalogue")
    }
    static COMMON: LazyLock<Vec<Trait>> = LazyLock::new(|| read(include_str!("traits.yaml")));
    static OWN: LazyLock<BTreeMap<Provider, Vec<Trait>>> = LazyLock::new(|| {
        let own = |provider: Provider| {
            Some((
                provider,
                read(OF_PROVIDERS.get_file(format!("{provider}.yaml"))?.contents_utf8()?),
            ))
        };
        Provider::ALL.into_iter().filter_map(own).collect()
    });
    COMMON.iter().chain(OWN.get(&provider).into_iter().flatten()).collect()
}
