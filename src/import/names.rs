//! The names that the output goes by.
//!
//! Every text of a dump passes here on its way out. One that holds an address, or stands under a key
//! that looks secret, is always replaced. With `--anonymize`, so is every text that a user has chosen.
//! The same text always gets the same stand-in, so selectors go on matching.

use std::{
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
};

use k8s_openapi::api::core::v1::Taint;
use regex::Regex;
use serde_json::Value;

use super::{fields::scalar, rules::Rules};
use crate::{
    k8s::{
        names::label,
        node::{is_label_key, is_label_value, taint},
        object::Labels,
        quantity::Resources,
    },
    record::is_sensitive,
    sim::InstanceSize,
};

/// An IPv4, IPv6 or MAC address, in the forms that a name or a label can hold.
const ADDRESS: &str = r"(?ix)
    [0-9]{1,3}([-._][0-9]{1,3}){3}
    | (^|[^0-9a-z]) [0-9a-f]{1,4} ((-[0-9a-f]{1,4}){5} | (-[0-9a-f]{1,4})+--)
    | (^|[^0-9a-z]) [2f][0-9a-f]{3}--
";
/// The keys of labels, taints and resources that Kubernetes and the vendors define.
const PUBLIC_KEY: &str = r"(?x)^(
    agentpool | lifecycle | CriticalAddonsOnly | ToBeDeletedByClusterAutoscaler | cluster-api/accelerator
    | pod-template-hash | cpu | memory | pods | nodes | ephemeral-storage | hugepages-[0-9]+[KMG]i
    | node-role\.kubernetes\.io/(master|control-plane|worker|infra|node|agent|etcd)
    | ((beta|node|topology|failure-domain\.beta|node\.cloudprovider)\.)?kubernetes\.io/(
        arch | os | hostname | zone | region | instance-type | metadata\.name | not-ready | unreachable
        | unschedulable | uninitialized | (memory|disk|pid)-pressure | network-unavailable)
    | app\.kubernetes\.io/(name|instance|component|part-of|version)
    | topology\.[a-z.]+\.(aws|azure)\.com/zone | topology\.gke\.io/zone | topology\.k8s\.aws/zone-id
    | (eks|k8s)\.amazonaws\.com/(nodegroup|accelerator|eniConfig|capacityType)
    | cloud\.google\.com/gke-(nodepool|accelerator) | kubernetes\.azure\.com/agentpool
    | alpha\.eksctl\.io/(nodegroup-name|instance-id) | (nvidia|amd)\.com/gpu
    | karpenter\.sh/(nodepool|capacity-type|disrupted) | node\.openshift\.io/os_id
    | plimsoll\.dev/harness-node
    | status-taint\.cluster-autoscaler\.kubernetes\.io/((memory|disk|pid)-pressure|network-unavailable)
)$";
/// The texts that mean something to Kubernetes or to an autoscaler, and tell nothing of their user.
const PUBLIC_WORDS: &str = " default kube-system system-cluster-critical system-node-critical true false linux \
    windows amd64 arm64 ppc64le s390x on-demand spot ";

static PATTERNS: LazyLock<[Regex; 2]> =
    LazyLock::new(|| [ADDRESS, PUBLIC_KEY].map(|it| Regex::new(it).expect("the pattern is valid")));

pub fn holds_address(text: &str) -> bool {
    PATTERNS[0].is_match(text)
}

#[derive(Clone, Default)]
pub struct Names {
    pub is_anonymous: bool,
    stand_ins: HashMap<String, String>,
    /// How many stand-ins begin with each word.
    counts: HashMap<&'static str, usize>,
    /// The keys that go by another name, because the simulation gives their own a meaning.
    pub other_keys: Labels,
    /// The keys whose numbers a selector compares, and that a stand-in would break.
    compared_keys: BTreeSet<String>,
    /// The host name that each of the dump's nodes gets, keyed by its own name and its host name.
    pub hosts: HashMap<String, String>,
    /// The new host names that a selector has asked for.
    pub named_hosts: BTreeSet<String>,
}

impl Names {
    pub fn new(is_anonymous: bool, rules: &Rules) -> Self {
        let (other_keys, compared_keys) = (rules.other_keys(), rules.compared_keys.clone());
        Self { is_anonymous, other_keys, compared_keys, ..Self::default() }
    }

    /// The name for an object or a value. A stand-in begins with `role`.
    pub fn of(&mut self, role: &'static str, text: &str) -> String {
        let is_public = text.is_empty() || PUBLIC_WORDS.split(' ').any(|it| it == text);
        let is_plain = text.split('.').all(is_label_value) || is_label_key(text);
        match is_public || (!self.is_anonymous && is_plain && !holds_address(text)) {
            true => text.to_owned(),
            false => self.stand_in(role, text),
        }
    }

    pub fn stand_in(&mut self, role: &'static str, text: &str) -> String {
        let Self { stand_ins, counts, .. } = self;
        let new =
            || format!("{role}-{}", counts.entry(role).and_modify(|it| *it += 1).or_insert(1));
        stand_ins.entry(text.to_owned()).or_insert_with(new).clone()
    }

    /// The key of a label or a taint, or the name of a resource.
    pub fn key(&mut self, key: &str) -> String {
        if let Some(other) = self.other_keys.get(key) {
            return other.clone();
        } else if key.is_empty()
            || PATTERNS[1].is_match(key)
            || (!self.is_anonymous && is_label_key(key) && !holds_address(key))
        {
            return key.to_owned();
        }
        // An autoscaler knows a taint that a node sheds by itself by its prefix.
        let prefix = ["startup", "status", "ignore"]
            .map(|it| format!("{it}-taint.cluster-autoscaler.kubernetes.io/"));
        let prefix =
            prefix.iter().find(|it| key.starts_with(*it)).map_or("example.com/", String::as_str);
        format!("{prefix}{}", self.stand_in("key", key))
    }

    pub fn value(&mut self, key: &str, value: &str) -> String {
        let is_type = [label::INSTANCE_TYPE, label::BETA_INSTANCE_TYPE].contains(&key);
        match key {
            label::HOSTNAME => match self.hosts.get(value).cloned() {
                Some(host) => {
                    self.named_hosts.insert(host.clone());
                    host
                }
                None => self.stand_in("host", value),
            },
            _ if self.compared_keys.contains(key) && value.parse::<i64>().is_ok() => {
                value.to_owned()
            }
            _ if !value.is_empty() && is_sensitive(key) => self.stand_in("value", value),
            _ if value.parse::<u16>().is_ok() || (is_type && InstanceSize::of(value).is_some()) => {
                value.to_owned()
            }
            _ if key.ends_with("/zone") => self.of("zone", value),
            _ => self.of(if is_type { "type" } else { "value" }, value),
        }
    }

    pub fn labels(&mut self, labels: &Labels) -> Labels {
        labels.iter().map(|(key, value)| (self.key(key), self.value(key, value))).collect()
    }

    pub fn taints(&mut self, taints: &[Taint]) -> Vec<Taint> {
        let renamed = |it: &Taint| {
            let value = self.value(&it.key, it.value.as_deref().unwrap_or_default());
            taint(&self.key(&it.key), &value, &it.effect)
        };
        taints.iter().map(renamed).collect()
    }

    pub fn resources(&mut self, resources: &Resources) -> Resources {
        resources.iter().map(|(name, amount)| (self.key(name), amount)).collect()
    }

    /// Renames what selectors, affinities, spreads, tolerations and lists of resources name.
    pub fn rename_in(&mut self, rules: &mut Value) {
        let key = rules.get("key").and_then(Value::as_str).unwrap_or_default().to_owned();
        let fields = match rules {
            Value::Array(items) => return items.iter_mut().for_each(|it| self.rename_in(it)),
            Value::Object(fields) => fields,
            _ => return,
        };
        for (name, field) in fields {
            let mut each = |rename: &mut dyn FnMut(&str) -> String| {
                *field = match field.take() {
                    Value::Array(all) => {
                        all.iter().filter_map(scalar).map(|it| Value::from(rename(&it))).collect()
                    }
                    one => scalar(&one).map(|it| rename(&it)).into(),
                }
            };
            match name.as_str() {
                "key" | "topologyKey" | "matchLabelKeys" | "mismatchLabelKeys" => {
                    each(&mut |it| self.key(it))
                }
                "value" | "values" => each(&mut |it| self.value(&key, it)),
                "namespaces" => each(&mut |it| self.of("namespace", it)),
                "nodeSelector" | "matchLabels" => {
                    *field = serde_json::json!(self.labels(&super::fields::strings(field)))
                }
                "requests" | "limits" => {
                    let all = field.as_object().into_iter().flatten();
                    *field = all.map(|(name, amount)| (self.key(name), amount.clone())).collect();
                }
                _ => self.rename_in(field),
            }
        }
    }
}

/// A name of at most `longest` lower-case letters, digits and hyphens that `taken` lacks, and now has.
pub fn unique(wanted: &str, longest: usize, taken: &mut BTreeSet<String>) -> String {
    let plain: String = wanted.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    let cut = |length: usize| plain[..length.min(plain.len())].trim_matches('-').to_owned();
    let numbered = (2..)
        .map(|number: usize| format!("{}-{number}", cut(longest - number.ilog10() as usize - 2)));
    let mut all = [cut(longest)].into_iter().chain(numbered);
    let name = all.find(|name| !taken.contains(name)).unwrap_or_default();
    taken.insert(name.clone());
    name
}
