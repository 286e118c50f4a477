//! The values of `--node-group-auto-discovery`, which say which groups are the autoscaler's.

use std::str::FromStr;

use crate::{builtin::autoscaler::providers::CloudProvider, k8s::object::Labels};

/// The label in which upstream looks for a MachineSet's cluster.
const CLUSTER_NAME: &str = "machine.openshift.io/cluster-name";

/// One value of `--node-group-auto-discovery`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Discovery {
    /// The auto scaling groups that have all of these tags, written as `KEY[=VALUE],…`.
    Tags(String),
    /// The groups of Machines in this namespace, or in any, that have all of these labels.
    MachineSets { namespace: Option<String>, labels: Labels },
    /// The groups of a cloud that the built-in autoscaler has no provider for.
    OtherCloud,
}

impl FromStr for Discovery {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const HINT: &str = "write asg:tag=KEY[=VALUE],… or clusterapi:KEY=VALUE,…";
        match text.split_once(':').ok_or(HINT)? {
            ("asg", rest) => {
                let tags = rest.strip_prefix("tag=").filter(|tags| !tags.is_empty());
                Ok(Self::Tags(tags.ok_or(HINT)?.to_owned()))
            }
            ("clusterapi", rest) => {
                let (mut namespace, mut labels) = (None, Labels::new());
                for pair in rest.split(',').filter(|pair| !pair.is_empty()) {
                    match pair.split_once('=').ok_or(HINT)? {
                        ("namespace", name) => namespace = Some(name.to_owned()),
                        ("clusterName", name) => {
                            _ = labels.insert(CLUSTER_NAME.into(), name.into())
                        }
                        (key, value) => _ = labels.insert(key.into(), value.into()),
                    }
                }
                Ok(Self::MachineSets { namespace, labels })
            }
            ("label" | "magnum" | "mig", _) => Ok(Self::OtherCloud),
            _ => Err(HINT),
        }
    }
}

impl Discovery {
    /// Whether this provider heeds the value.
    pub fn applies_to(&self, provider: CloudProvider) -> bool {
        match self {
            Self::Tags(_) => provider == CloudProvider::Aws,
            Self::MachineSets { .. } => {
                matches!(provider, CloudProvider::MachineApi | CloudProvider::ClusterApi)
            }
            Self::OtherCloud => false,
        }
    }

    /// Whether this value applies to the provider that `--cloud-provider` calls `name`.
    pub fn is_for(&self, name: &str) -> bool {
        clap::ValueEnum::from_str(name, false).is_ok_and(|provider| self.applies_to(provider))
    }

    pub(super) fn tags(&self) -> Option<&str> {
        match self {
            Self::Tags(tags) => Some(tags),
            _ => None,
        }
    }

    /// Whether the value selects a group. `cluster` is the group's `spec.clusterName`, which stands
    /// in for the label of that name.
    pub(super) fn selects(
        &self,
        its_namespace: &str,
        cluster: Option<&str>,
        its_labels: &Labels,
    ) -> bool {
        let Self::MachineSets { namespace, labels } = self else { return false };
        let own = |key: &str| {
            cluster.filter(|_| key == CLUSTER_NAME).or(its_labels.get(key).map(String::as_str))
        };
        namespace.as_ref().is_none_or(|namespace| namespace == its_namespace)
            && labels.iter().all(|(key, value)| own(key) == Some(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::object::labels;

    #[test]
    fn a_machine_set_must_meet_every_part() {
        let selects = |text: &str| {
            let own = labels([(CLUSTER_NAME, "east"), ("pool", "a")]);
            text.parse::<Discovery>().unwrap().selects("machines", None, &own)
        };
        assert!(selects("clusterapi:namespace=machines,clusterName=east,pool=a"));
        for text in
            ["clusterapi:namespace=other", "clusterapi:clusterName=west", "clusterapi:pool=b"]
        {
            assert!(!selects(text), "{text}");
        }
        let east: Discovery = "clusterapi:clusterName=east".parse().unwrap();
        assert!(east.selects("any", Some("east"), &Labels::new()));
        assert!(!east.selects("any", Some("west"), &Labels::new()));
        assert!("asg:enabled".parse::<Discovery>().is_err());
    }
}
