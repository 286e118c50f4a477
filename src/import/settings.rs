//! The autoscaler's settings, from its ClusterAutoscaler or from its command line.

use std::{collections::BTreeMap, time::Duration};

use regex::Regex;
use serde_json::{Value, json};

use super::{
    Context, DumpError,
    dump::{Dump, NodeRecord},
    fields::{as_known, list, manifest, tidied},
    providers::Fleet,
};
use crate::{
    k8s::{
        crds::autoscaling::{CLUSTER_AUTOSCALER_NAME, ClusterAutoscalerSpec},
        kinds::OPERATOR_API,
        names::{MACHINE_NAMESPACE, annotation, label},
        object::Key,
    },
    providers::Provider,
    subject::{Setting, Subject, Treatment},
    suite::writing,
    time::duration::parse_go,
};

const PRIORITIES: &str = "cluster-autoscaler-priority-expander";
const IGNORE_LABEL: &str = "balancing-ignore-label";
/// The flags that take the key of a label or a taint, once for each.
const KEY_FLAGS: [&str; 5] =
    [IGNORE_LABEL, "balancing-label", "ignore-taint", "startup-taint", "status-taint"];
/// The flags that say where things are, or that name schedulers, which all become the default one.
const LOCAL_FLAGS: [&str; 7] = [
    "allowed-scheduler-names",
    "bypassed-scheduler-names",
    "namespace",
    "node-group-auto-discovery",
    "nodes",
    "v",
    "write-status-configmap",
];
/// Each limit on the whole cluster, with its field in a ClusterAutoscaler's `resourceLimits`.
const TOTALS: [(&str, &str); 3] =
    [("max-nodes-total", "maxNodesTotal"), ("cores-total", "cores"), ("memory-total", "memory")];
/// The platforms on which the operator tells the autoscaler to overlook some labels.
const PLATFORMS: [&str; 5] = ["AWS", "Azure", "GCP", "IBMCloud", "Nutanix"];

#[derive(Default)]
pub struct Settings {
    /// The settings with the real names of labels and taints.
    real: Vec<Setting>,
    /// The steps that must come before the groups, and the step that starts the autoscaler.
    pub before: Vec<String>,
    pub start: String,
    /// The objects from which the autoscaler reads further settings.
    pub objects: Vec<Value>,
    /// Whether an operator makes the autoscaler's Deployment.
    pub is_operated: bool,
}

/// The namespace and the arguments of each cluster autoscaler. Those in the usual namespaces come
/// first, since others may scale guest clusters, and one that ran comes before one that only would.
fn autoscalers(dump: &Dump) -> Vec<(&str, &Vec<String>)> {
    let running = dump.pods.iter().filter(|(_, it)| !it.has_ended && !it.is_terminating);
    let stated =
        dump.controllers.iter().filter_map(|((_, key), it)| Some((key, it.template.as_ref()?)));
    let templates = running.map(|(key, it)| (key, &it.template)).chain(stated);
    let mut all = Vec::from_iter(
        templates.filter_map(|(key, it)| Some((&*key.namespace, it.autoscaler_command.as_ref()?))),
    );
    // The operator's container has the autoscaler's name among its arguments, and no such flag.
    all.retain(|(_, command)| command.iter().any(|it| it.starts_with('-')));
    all.sort_by_key(|(namespace, _)| !["kube-system", MACHINE_NAMESPACE].contains(namespace));
    all
}

/// The flags of the cluster's own autoscaler.
pub fn autoscaler_flags(dump: &Dump) -> Option<Vec<Setting>> {
    let (_, command) = *autoscalers(dump).first()?;
    let (mut flags, mut words) = (Vec::new(), command.iter().peekable());
    while let Some(word) = words.next() {
        let value = words.next_if(|next| {
            word.starts_with('-') && !word.contains('=') && !next.starts_with("--")
        });
        let word = value.map_or_else(|| word.clone(), |value| format!("{word}={value}"));
        flags.extend(word.starts_with('-').then(|| Setting::from_arg(&word)));
    }
    Some(flags)
}

impl Settings {
    /// `own_node` is the harness's node, if the dump is of `plimsoll up`.
    pub fn find(
        cx: &mut Context<'_>,
        fleet: &Fleet,
        own_node: Option<&NodeRecord>,
    ) -> Result<Self, DumpError> {
        let key = Key::new("", CLUSTER_AUTOSCALER_NAME);
        let mut settings = match cx
            .dump
            .get(OPERATOR_API, "ClusterAutoscaler", &key)
            .filter(|_| fleet.provider.is_none())
        {
            Some(object) => {
                Self::of_object(cx, &object["spec"], own_node.is_none()).ok_or_else(|| {
                    cx.dump.bad_field(
                        OPERATOR_API,
                        "ClusterAutoscaler",
                        &key,
                        "a spec that is not valid",
                    )
                })?
            }
            None => {
                let published = own_node.and_then(|it| {
                    serde_json::from_str::<Vec<String>>(it.annotations.get(annotation::SETTINGS)?)
                        .ok()
                });
                let published =
                    published.map(|all| all.iter().map(|it| Setting::from_arg(it)).collect());
                let flags =
                    published.or_else(|| autoscaler_flags(cx.dump).filter(|_| !fleet.has_types));
                if flags.is_none() && !fleet.has_types {
                    cx.notes.add(
                        "The dump has no ClusterAutoscaler and no autoscaler's Deployment, \
                         so the settings are the defaults",
                    );
                }
                if let [(namespace, own), others @ ..] = &autoscalers(cx.dump)[..]
                    && others.iter().any(|(_, command)| command != own)
                {
                    let note = "The dump has autoscalers with different flags, and the settings \
                         are those of the first in";
                    cx.notes.about(note, cx.names.of("namespace", namespace));
                }
                Self::of_flags(cx, fleet, flags.unwrap_or_default(), own_node.is_none())
            }
        };
        if settings.get("expander").is_some_and(|it| it.contains("priority")) {
            settings.objects.extend(priorities(cx, fleet));
        }
        Ok(settings)
    }

    fn of_object(cx: &mut Context<'_>, stated: &Value, is_real: bool) -> Option<Self> {
        let mut spec = tidied(
            as_known::<Option<ClusterAutoscalerSpec>>(stated)
                .map(|it| if it.is_null() { json!({}) } else { it })?,
        );
        let real = Setting::of_cluster_autoscaler(&spec);
        real.iter().try_for_each(|it| Subject::default().check_setting(it)).ok()?;
        if stated
            .as_object()
            .into_iter()
            .flatten()
            .any(|(field, it)| spec[field].is_null() && tidied(json!({"it": it})) != json!({}))
        {
            cx.notes.add("The ClusterAutoscaler has fields that are not known, and are left out");
        }
        let ran = autoscaler_flags(cx.dump);
        for setting in real
            .iter()
            .filter(|own| ran.as_ref().is_some_and(|all| all.iter().all(|it| it.name != own.name)))
        {
            cx.notes.about(
                "The ClusterAutoscaler asks for these settings, and the real autoscaler was \
                 not given them",
                &setting.name,
            );
        }
        spec.as_object_mut()?.remove("logVerbosity");
        for field in ["balancingIgnoredLabels", "startupTaints"] {
            spec[field] = list(&spec[field])
                .iter()
                .filter_map(Value::as_str)
                .map(|it| cx.names.key(it))
                .collect();
        }
        for gpu in spec
            .pointer_mut("/resourceLimits/gpus")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            gpu["type"] = json!(cx.names.value(label::ACCELERATOR, gpu["type"].as_str()?));
        }
        for (flag, field) in TOTALS.into_iter().filter(|_| is_real) {
            for end in ["", "/min", "/max"] {
                if let Some(number) = spec
                    .pointer_mut(&format!("/resourceLimits/{field}{end}"))
                    .filter(|it| it.as_u64() > Some(0))
                {
                    *number = json!(
                        with_harness_node(cx, flag, &number.to_string()).parse::<u32>().ok()?
                    );
                }
            }
        }
        let infrastructure = cx
            .dump
            .all("config.openshift.io", "Infrastructure")
            .next()
            .map(|(_, it)| &it["status"]);
        let platform = PLATFORMS
            .iter()
            .find(|name| infrastructure.is_some_and(|it| it["platformStatus"]["type"] == **name));
        Some(Self {
            real,
            before: Vec::from_iter(
                platform.map(|name| format!("the cluster's platform is \"{name}\"")),
            ),
            start: writing::with_doc_string(
                "a ClusterAutoscaler with",
                &writing::yaml(&[tidied(spec)]),
            ),
            objects: Vec::new(),
            is_operated: true,
        })
    }

    fn of_flags(cx: &mut Context<'_>, fleet: &Fleet, flags: Vec<Setting>, is_real: bool) -> Self {
        let (built_in, mut real) = (Subject::default(), Vec::<Setting>::new());
        for flag in flags
            .into_iter()
            .filter(|it| !it.is_connection_flag() && !LOCAL_FLAGS.contains(&&*it.name))
        {
            let treatment = built_in.treatment(&flag, Provider::default(), |_| false);
            let is_known = flag.is_upstream_flag();
            match (built_in.check_setting(&flag), treatment) {
                (Ok(()), Treatment::Ignored) => {}
                (Ok(()), Treatment::Applied) => {
                    let is_list = KEY_FLAGS.contains(&&*flag.name)
                        || ["gpu-total", "startup-taint-prefix"].contains(&&*flag.name);
                    real.retain(|it| it.name != flag.name || is_list);
                    real.push(flag);
                }
                _ if is_known => cx.notes.about(
                    "These settings are left out, because their values are not simulated or \
                     not in the dump",
                    flag.name,
                ),
                // Even the name of a stranger's flag may be a secret's value.
                _ => cx.notes.add(
                    "The autoscaler has flags that upstream's does not, and they are left \
                     out",
                ),
            }
        }
        let mut settings = Self { real, ..Self::default() };
        if settings.get("balance-similar-node-groups") == Some("true")
            && settings.get("balancing-label").is_none()
        {
            settings
                .real
                .extend(fleet.per_group_labels.iter().map(|key| Setting::new(IGNORE_LABEL, key)));
        }
        let row = |Setting { name, value }: &Setting| {
            let value = match (name.as_str(), value.split_once(':')) {
                (flag, _) if KEY_FLAGS.contains(&flag) || flag == "startup-taint-prefix" => {
                    cx.names.key(value)
                }
                ("gpu-total", Some((gpu, range))) => {
                    format!("{}:{range}", cx.names.value(label::ACCELERATOR, gpu))
                }
                ("scale-up-from-zero-default-arch", _) => cx.names.value(label::ARCH, value),
                (flag, _) if is_real && TOTALS.iter().any(|it| it.0 == flag) => {
                    Vec::from_iter(value.split(':').map(|it| with_harness_node(cx, flag, it)))
                        .join(":")
                }
                _ => value.clone(),
            };
            vec![name.clone(), value]
        };
        settings.start = match &Vec::from_iter(settings.real.iter().map(row))[..] {
            [] => "the autoscaler is running".to_owned(),
            rows => format!("the autoscaler is running with:\n{}", writing::table(rows)),
        };
        settings
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.real.iter().rfind(|it| it.name == name).map(|it| it.value.as_str())
    }

    pub fn number(&self, name: &str, default: f64) -> f64 {
        self.get(name).and_then(|it| it.parse().ok()).unwrap_or(default)
    }

    /// A timer in whole minutes, rounded up.
    pub fn minutes(&self, name: &str, default: u32) -> u32 {
        self.get(name).and_then(|it| parse_go(it).ok()).map_or(default, whole_minutes)
    }

    /// Whether the autoscaler knows that a taint with this key tells of one node, and not of its group.
    pub fn is_passing_taint(&self, key: &str) -> bool {
        ["startup", "ignore", "status"].iter().any(|kind| self.is_taint_of(kind, key))
    }

    fn is_taint_of(&self, kind: &str, key: &str) -> bool {
        let says_so = |it: &Setting| match it.name.strip_prefix(kind) {
            Some("-taint") => key == it.value,
            Some("-taint-prefix") => key.starts_with(&it.value),
            _ => false,
        };
        key.starts_with(&format!("{kind}-taint.cluster-autoscaler.kubernetes.io/"))
            || self.real.iter().any(says_so)
    }

    /// Whether the node has yet to shed a start-up taint, and so is unready to an autoscaler.
    pub fn is_starting(&self, node: &NodeRecord) -> bool {
        let kinds = ["startup", "ignore"];
        node.taints.iter().any(|it| kinds.iter().any(|kind| self.is_taint_of(kind, &it.key)))
    }
}

pub fn whole_minutes(time: Duration) -> u32 {
    u32::try_from(time.as_secs().div_ceil(60)).unwrap_or(u32::MAX).min(365 * 24 * 60)
}

/// One end of a limit on the whole cluster, with room for the harness's own node, which counts too.
fn with_harness_node(cx: &mut Context<'_>, flag: &str, number: &str) -> String {
    let Some(number) = number.parse::<u32>().ok().filter(|it| (1..i32::MAX as u32).contains(it))
    else {
        return number.to_owned();
    };
    cx.notes.about(
        "These limits are higher by one, because the harness has a small node of its own",
        flag,
    );
    (number + 1).to_string()
}

/// The priority expander's ConfigMap. Its patterns are tried on the real names here, so that they can
/// name the groups as the scenario does.
fn priorities(cx: &mut Context<'_>, fleet: &Fleet) -> Option<Value> {
    let text = cx
        .dump
        .all("", "ConfigMap")
        .find(|(key, _)| key.name == PRIORITIES)
        .and_then(|it| it.1["data"]["priorities"].as_str());
    let Some(stated) =
        text.and_then(|it| serde_saphyr::from_str::<BTreeMap<i32, Vec<String>>>(it).ok())
    else {
        cx.notes.add(
            "The dump has no valid ConfigMap for the priority expander, so no group is preferred",
        );
        return None;
    };
    let lines = stated.iter().filter_map(|(priority, patterns)| {
        let patterns = Vec::from_iter(patterns.iter().filter_map(|it| Regex::new(it).ok()));
        let groups =
            fleet.groups.iter().filter(|group| patterns.iter().any(|it| it.is_match(&group.id)));
        let own = Vec::from_iter(groups.map(|group| format!("(^|/){}$", group.name)));
        (!own.is_empty()).then(|| format!("{priority}: {}\n", json!(own)))
    });
    let metadata = json!({"name": PRIORITIES, "namespace": MACHINE_NAMESPACE});
    Some(manifest(
        "v1",
        "ConfigMap",
        metadata,
        json!({"data": {"priorities": String::from_iter(lines)}}),
    ))
}
