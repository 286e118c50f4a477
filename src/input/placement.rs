//! The annotation that says on which nodes a workload's first pods start.

use std::{fmt, str::FromStr};

use serde_json::Value;

use super::manifest::Manifest;
use crate::k8s::{names::annotation::STARTS_ON, object::is_dns_name};

/// The most pods that one annotation may name.
const MOST_PODS: usize = 100_000;

/// A node as a scenario can name it, though a group's nodes get random names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeRef {
    /// One of the nodes that a group begins with, counted from 1 and written `group/2`.
    First(String, usize),
    /// A node outside any group.
    Lone(String),
}

/// Where one pod starts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Start {
    On(NodeRef),
    /// The scheduler decides.
    Anywhere,
    /// The scheduler must find no node for it.
    Pending,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlacementError {
    #[error("\"{0}\" names no node; write GROUP/NUMBER, as in worker/1, or a lone node's name")]
    Node(String),
    #[error("\"{0}\" has no count from 1 to {MOST_PODS}; write it like worker/1 x3")]
    Count(String),
    #[error(
        "only a Deployment, a ReplicaSet, a StatefulSet, a Job or a Pod can have it; remove it"
    )]
    Kind,
    #[error("it names {named} pods, and there are {wanted}; take some out")]
    TooMany { named: usize, wanted: usize },
    #[error("its controller would not keep pods that it has not made; give it {0}")]
    Unadoptable(&'static str),
}

impl FromStr for NodeRef {
    type Err = PlacementError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let node = match text.split_once('/') {
            Some((group, number)) => (number.parse().ok().filter(|number| *number > 0))
                .map(|number| Self::First(group.to_owned(), number)),
            None => is_dns_name(text).then(|| Self::Lone(text.to_owned())),
        };
        node.ok_or_else(|| PlacementError::Node(text.to_owned()))
    }
}

impl fmt::Display for NodeRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::First(group, number) => write!(f, "{group}/{number}"),
            Self::Lone(name) => f.write_str(name),
        }
    }
}

/// Reads a list such as `a/1, a/2 x3, pending`.
pub fn parse(text: &str) -> Result<Vec<Start>, PlacementError> {
    let mut starts = Vec::new();
    for item in text.split(',').map(str::trim) {
        let (place, count) = item.split_once(" x").unwrap_or((item, "1"));
        let count = count.parse().ok().filter(|it| (1..=MOST_PODS - starts.len()).contains(it));
        let start = match place {
            "anywhere" => Start::Anywhere,
            "pending" => Start::Pending,
            node => Start::On(node.parse()?),
        };
        let count = count.ok_or_else(|| PlacementError::Count(item.to_owned()))?;
        starts.extend(std::iter::repeat_n(start, count));
    }
    Ok(starts)
}

pub fn format(starts: &[Start]) -> String {
    let items = starts.chunk_by(PartialEq::eq).map(|run| {
        let place = match &run[0] {
            Start::On(node) => node.to_string(),
            Start::Anywhere => "anywhere".to_owned(),
            Start::Pending => "pending".to_owned(),
        };
        if run.len() == 1 { place } else { format!("{place} x{}", run.len()) }
    });
    items.collect::<Vec<_>>().join(", ")
}

/// Where the object's first pods start. The list is empty if it has no such annotation.
pub fn of(Manifest { object, body, .. }: &Manifest) -> Result<Vec<Start>, PlacementError> {
    let starts = match &body["metadata"]["annotations"][STARTS_ON] {
        Value::Null => return Ok(Vec::new()),
        Value::String(text) => parse(text)?,
        other => return Err(PlacementError::Node(other.to_string())),
    };
    let spec = &body["spec"];
    let count = match object.kind.as_str() {
        "StatefulSet" if spec["updateStrategy"]["type"] != "OnDelete" => {
            return Err(PlacementError::Unadoptable("`updateStrategy: {type: OnDelete}`"));
        }
        "Job" if spec["manualSelector"] != true => {
            return Err(PlacementError::Unadoptable("a selector and `manualSelector: true`"));
        }
        "Job" => &spec["parallelism"],
        "Deployment" | "ReplicaSet" | "StatefulSet" | "Pod" => &spec["replicas"],
        _ => return Err(PlacementError::Kind),
    };
    match (starts.len(), count.as_u64().unwrap_or(1) as usize) {
        (named, wanted) if named > wanted => Err(PlacementError::TooMany { named, wanted }),
        _ => Ok(starts),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn refusal(kind: &str, starts: &str, spec: &str) -> String {
        let metadata = format!("{{name: a, annotations: {{{STARTS_ON}: {starts}}}}}");
        let text =
            format!("{{apiVersion: apps/v1, kind: {kind}, metadata: {metadata}, spec: {spec}}}");
        of(&Manifest::parse_all(&text).unwrap()[0]).unwrap_err().to_string()
    }

    #[test]
    fn a_placement_that_could_not_hold_is_refused_with_its_cure() {
        for (kind, starts, spec, cure) in [
            ("Deployment", "a/0", "{}", "GROUP/NUMBER"),
            ("Deployment", "3", "{}", "GROUP/NUMBER"),
            ("Deployment", "a/1 x0", "{}", "no count"),
            ("Deployment", "a/1 x99999999", "{}", "no count"),
            ("Deployment", "'a/1, pending x2'", "{replicas: 2}", "names 3 pods, and there are 2"),
            ("StatefulSet", "a/1", "{}", "OnDelete"),
            ("DaemonSet", "a/1", "{}", "only a Deployment"),
        ] {
            assert!(refusal(kind, starts, spec).contains(cure), "{}", refusal(kind, starts, spec));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_list_comes_back_as_it_was_written(places in prop::collection::vec(0..5usize, 1..20)) {
            let start = |place| match place {
                0 => Start::Pending,
                1 => Start::Anywhere,
                2 => Start::On(NodeRef::Lone("x".to_owned())),
                number => Start::On(NodeRef::First("a.b".to_owned(), number)),
            };
            let starts = Vec::from_iter(places.into_iter().map(start));
            prop_assert_eq!(parse(&format(&starts)), Ok(starts));
        }
    }
}
