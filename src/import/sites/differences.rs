//! What single nodes have beside what their tables give them.

use super::{COLUMNS, Sites};
use crate::{
    import::{
        Context,
        rows::{self, Row, Size},
        taints::{condition_of, is_for_state, is_going},
    },
    input::placement::NodeRef,
    k8s::{
        crds::karpenter::{CAPACITY_TYPE_LABEL, POOL_LABEL},
        names::{annotation, label},
        node::taint,
        quantity::Resources,
    },
};

/// An autoscaler does not expect a taint with this prefix on a group's next node.
const STATUS_TAINT: &str = "status-taint.cluster-autoscaler.kubernetes.io/";

impl Sites {
    /// The rows for what single nodes have beside what their tables give them. It comes after the
    /// manifests, which decide whose host names are asked for.
    pub fn differences(&self, cx: &mut Context<'_>) -> Vec<Row> {
        let mut rows = Vec::new();
        for (real, site) in &self.all {
            let node = &cx.dump.nodes[real];
            let is_given = |key: &str| {
                let of_type = [
                    label::ZONE,
                    label::INSTANCE_TYPE,
                    label::ARCH,
                    label::OS,
                    POOL_LABEL,
                    CAPACITY_TYPE_LABEL,
                ];
                self.has_types
                    && matches!(site.reference, NodeRef::First(..))
                    && of_type.contains(&key)
                    && !cx.names.other_keys.contains_key(key)
            };
            let mut labels = node.labels.clone();
            labels.retain(|key, value| match key.as_str() {
                label::HOSTNAME => {
                    matches!(site.reference, NodeRef::First(..))
                        && cx.names.named_hosts.contains(&cx.names.hosts[real])
                }
                _ if site.labels.get(key) == Some(value)
                    || label::PLATFORM.contains(&(key, value)) =>
                {
                    false
                }
                _ => {
                    (cx.rules.read_keys.contains(key) || COLUMNS.iter().any(|it| it.1 == key))
                        && self.keeps_label(cx, key)
                        && !is_given(key)
                }
            });
            let mut taints = Vec::new();
            for own in node.taints.iter().filter(|it| !site.taints.contains(it)) {
                match condition_of(&own.key) {
                    // Kubernetes would lift its own taint, since the simulated node has no such condition.
                    Some(condition) => {
                        taints.push(taint(&format!("{STATUS_TAINT}{condition}"), "", "NoSchedule"));
                        cx.capabilities.extend((!self.has_types).then_some("startup-taints"));
                    }
                    None => taints.extend((!is_for_state(&own.key)).then(|| own.clone())),
                }
            }
            if is_going(node) {
                let note = "An autoscaler had begun to remove these nodes, and the scenario begins \
                     before that";
                cx.notes.about(note, &site.reference);
            }
            let keys = [annotation::SCALE_DOWN_DISABLED, annotation::DO_NOT_DISRUPT].into_iter();
            let annotations =
                keys.filter(|key| node.annotations.get(*key).is_some_and(|it| it == "true"));
            let own = Size::of(node);
            // A few kibibytes of memory are no difference, unless a pod needs them.
            let differs = |name: &str| {
                let (given, real) = (site.size.allocatable.get(name), own.allocatable.get(name));
                real != given
                    && (site.used.get(name) > given
                        || !(0.99..=1.01).contains(&real.share_of(given)))
            };
            let all = || {
                site.size
                    .allocatable
                    .iter()
                    .chain(own.allocatable.iter())
                    .map(|(name, _)| name)
                    .filter(|name| differs(name))
            };
            let part =
                |of: &Resources| all().map(|name| (name, of.get(name))).collect::<Resources>();
            let row = Row::from([
                ("node", site.reference.to_string()),
                ("state", if node.is_cordoned { "cordoned" } else { "" }.to_owned()),
                ("labels", rows::labels(&mut cx.names, &labels)),
                ("annotations", rows::joined(annotations.map(|key| format!("{key}=true")))),
                ("taints", rows::taints(&mut cx.names, &taints)),
                ("capacity", rows::resources(&mut cx.names, &part(&own.capacity))),
                ("allocatable", rows::resources(&mut cx.names, &part(&own.allocatable))),
            ]);
            rows.extend(row[1..].iter().any(|(_, cell)| !cell.is_empty()).then_some(row));
        }
        rows
    }
}
