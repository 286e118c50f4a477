//! Required affinity and anti-affinity between pods.

use k8s_openapi::api::core::v1::PodAffinityTerm;

use super::{
    ClusterContext, FilterFailure, FitResult, NodeId, PodShape, Selector,
    neighbours::{Counted, Neighbours, TallyId},
    require,
    tally::Shortlist,
    topology::Scope,
};

/// The pods that a rule selects, and the node label that defines its domains.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub pods: Selector,
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: String,
}

impl Term {
    /// Converts a term of a pod in `own_namespace`. `matchLabelKeys` is not read, because the API
    /// server has already folded it into the selector.
    pub fn new(term: &PodAffinityTerm, own_namespace: &str) -> Self {
        let mut namespaces = term.namespaces.clone().unwrap_or_default();
        if namespaces.is_empty() && term.namespace_selector.is_none() {
            namespaces.push(own_namespace.to_owned());
        }
        Self {
            pods: Selector::new(term.label_selector.as_ref()),
            namespaces,
            namespace_selector: term.namespace_selector.as_ref().map(|s| Selector::new(Some(s))),
            topology_key: term.topology_key.clone(),
        }
    }

    pub fn matches(&self, pod: &PodShape, context: &ClusterContext) -> bool {
        let selects_namespace = |selector: &Selector| {
            let labels = context.namespaces.get(&pod.namespace);
            labels.map_or(selector.is_empty(), |labels| selector.matches(labels))
        };
        (self.namespaces.contains(&pod.namespace)
            || self.namespace_selector.as_ref().is_some_and(selects_namespace))
            && self.pods.matches(&pod.labels)
    }

    /// The domains of an affinity term, in which every node with the label takes part.
    pub fn scope(&self) -> Scope {
        Scope { key: self.topology_key.clone(), spread: None }
    }
}

/// The tallies that decide where affinity and anti-affinity let one pod go.
pub struct Affinity {
    /// For each affinity term, the pods that match all of those terms.
    wanted: Vec<TallyId>,
    /// Whether the pod matches all of its own affinity terms.
    wants_itself: bool,
    /// For each anti-affinity term, the pods that match it.
    shunned: Vec<TallyId>,
    /// The pods whose own anti-affinity matches this pod.
    repelling: Vec<TallyId>,
}

impl Affinity {
    pub fn new(pod: &PodShape, neighbours: &mut Neighbours<'_>, context: &ClusterContext) -> Self {
        let mut tally = |term: &Term, all: &[Term]| {
            neighbours.tally(term.scope(), Counted::Matching(all.to_vec()))
        };
        Self {
            wanted: pod.affinity.iter().map(|term| tally(term, &pod.affinity)).collect(),
            wants_itself: pod.affinity.iter().all(|term| term.matches(pod, context)),
            shunned: (pod.anti_affinity.iter())
                .map(|term| tally(term, std::slice::from_ref(term)))
                .collect(),
            repelling: neighbours.repelling(pod),
        }
    }

    pub fn check_fit(&self, node: NodeId, neighbours: &Neighbours<'_>) -> FitResult {
        let wanted = || self.wanted.iter().map(|id| neighbours.counts(*id));
        let is_apart = |all: &[TallyId]| all.iter().all(|id| !neighbours.counts(*id).is_near(node));
        // If no pod matches yet, a pod that matches its own terms may go to any node with the
        // topology labels. Otherwise pods with affinity to each other could never start.
        let is_first = || {
            self.wants_itself
                && wanted().all(|pods| pods.is_empty() && pods.topology.domain_of(node).is_some())
        };
        require(wanted().all(|pods| pods.is_near(node)) || is_first(), FilterFailure::PodAffinity)?;
        require(is_apart(&self.shunned), FilterFailure::PodAntiAffinity)?;
        require(is_apart(&self.repelling), FilterFailure::OthersAntiAffinity)
    }

    /// The few domains outside which no node passes [`Self::check_fit`], if a rule gives such.
    pub fn shortlist<'a>(&self, neighbours: &'a Neighbours<'_>) -> Option<Shortlist<'a>> {
        let counts = |id: &TallyId| neighbours.counts(*id);
        let may_be_first = self.wants_itself && self.wanted.iter().all(|id| counts(id).is_empty());
        let mut wanted = self.wanted.iter().filter(|_| !may_be_first);
        let mut unwanted = self.shunned.iter().chain(&self.repelling);
        (wanted.find_map(|id| counts(id).few_near()))
            .or_else(|| unwanted.find_map(|id| counts(id).few_apart()))
    }
}
