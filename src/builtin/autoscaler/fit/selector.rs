//! Selectors of pods, namespaces and nodes, in one form.

use k8s_openapi::{
    api::core::v1::{self as core, NodeSelectorRequirement},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};

use crate::k8s::object::Labels;

/// A label selector, whose rules must all hold. A selector with no rules selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(Vec<Rule>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Rule {
    key: String,
    operator: Operator,
}

/// A selector operator with its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Operator {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    DoesNotExist,
    Above(i64),
    Below(i64),
    /// Matches nothing. It stands for an absent selector or a malformed rule.
    Never,
}

impl Rule {
    fn new(key: &str, operator: &str, values: Option<&Vec<String>>) -> Self {
        let values = values.cloned().unwrap_or_default();
        let bound = values.first().and_then(|value| value.parse().ok());
        let operator = match (operator, bound) {
            ("In", _) => Operator::In(values),
            ("NotIn", _) => Operator::NotIn(values),
            ("Exists", _) => Operator::Exists,
            ("DoesNotExist", _) => Operator::DoesNotExist,
            ("Gt", Some(bound)) => Operator::Above(bound),
            ("Lt", Some(bound)) => Operator::Below(bound),
            _ => Operator::Never,
        };
        Self { key: key.to_owned(), operator }
    }

    fn admits(&self, value: Option<&String>) -> bool {
        let number = || value?.parse::<i64>().ok();
        match &self.operator {
            Operator::In(values) => value.is_some_and(|value| values.contains(value)),
            Operator::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Above(bound) => number().is_some_and(|number| number > *bound),
            Operator::Below(bound) => number().is_some_and(|number| number < *bound),
            Operator::Never => false,
        }
    }
}

impl Selector {
    /// Converts a label selector. An absent selector selects nothing.
    pub fn new(selector: Option<&LabelSelector>) -> Self {
        let Some(selector) = selector else {
            return Self(vec![Rule { key: String::new(), operator: Operator::Never }]);
        };
        let expressions = selector.match_expressions.iter().flatten();
        let rules = expressions.map(|e| Rule::new(&e.key, &e.operator, e.values.as_ref()));
        Self(rules.collect()).and_equal(selector.match_labels.iter().flatten())
    }

    fn of_nodes(requirements: Option<&Vec<NodeSelectorRequirement>>) -> Self {
        let requirements = requirements.into_iter().flatten();
        Self(requirements.map(|r| Rule::new(&r.key, &r.operator, r.values.as_ref())).collect())
    }

    /// Adds a `key=value` rule for each pair.
    pub fn and_equal<'a>(mut self, pairs: impl Iterator<Item = (&'a String, &'a String)>) -> Self {
        let rule = |(key, value): (&String, &String)| Rule {
            key: key.clone(),
            operator: Operator::In(vec![value.clone()]),
        };
        self.0.extend(pairs.map(rule));
        self
    }

    /// Each label that a match must have, with the values that it may have.
    pub fn needs(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.0.iter().filter_map(|rule| match &rule.operator {
            Operator::In(values) => Some((rule.key.as_str(), values.as_slice())),
            Operator::Never => Some((rule.key.as_str(), [].as_slice())),
            _ => None,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|rule| rule.admits(labels.get(&rule.key)))
    }
}

/// A required node affinity. A node must match at least one of its terms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeSelector(Vec<NodeTerm>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct NodeTerm {
    labels: Selector,
    /// The term's `matchFields`. The node's name is the only field that they can test.
    name: Selector,
}

impl NodeSelector {
    pub fn new(selector: &core::NodeSelector) -> Self {
        let terms = selector.node_selector_terms.iter().map(|term| NodeTerm {
            labels: Selector::of_nodes(term.match_expressions.as_ref()),
            name: Selector::of_nodes(term.match_fields.as_ref()),
        });
        // An empty term matches no node.
        Self(terms.filter(|term| !term.labels.is_empty() || !term.name.is_empty()).collect())
    }

    /// The name of the one node that the selector can match, if it names one.
    pub fn only_node(&self) -> Option<&String> {
        let [term] = &self.0[..] else { return None };
        term.name.needs().find_map(|(_, names)| names.first().filter(|_| names.len() == 1))
    }

    pub fn matches(&self, name: &String, labels: &Labels) -> bool {
        self.0.iter().any(|term| {
            term.labels.matches(labels) && term.name.0.iter().all(|rule| rule.admits(Some(name)))
        })
    }
}
