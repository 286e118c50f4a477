//! Writing the feature, and the files of manifests beside it.

use cucumber::gherkin::StepType;

use super::{
    Context, DumpError, Import, UNSIMULATED_KINDS,
    checks::Cluster,
    hpas,
    manifests::Surroundings,
    policies,
    providers::Fleet,
    rows::{self, Row},
    settings::Settings,
    sites::Sites,
    workloads::Workload,
};
use crate::suite::{IMPORTED, writing};

pub const FILE_NAME: &str = "imported.feature";
/// The most objects and bytes in one file of manifests, which stay within what a step reads.
const MOST_OBJECTS: usize = 1000;
const MOST_BYTES: usize = 1 << 20;
/// The minutes after which an autoscaler no longer takes an unready node for a starting one.
const START_UP: u32 = 16;
const COMMENT_WIDTH: usize = 98;

/// The steps so far, and the files that they name.
#[derive(Default)]
struct SetUp {
    steps: Vec<String>,
    files: Vec<(String, String)>,
}

impl SetUp {
    fn table(&mut self, step: &str, rows: &[Row]) {
        self.steps.extend((!rows.is_empty()).then(|| format!("{step}\n{}", rows::table(rows))));
    }

    /// The last file is filled first, so that the objects at the end stay together.
    fn objects(&mut self, name: &str, texts: Vec<String>) {
        let (mut parts, mut bytes) = (Vec::<Vec<String>>::new(), 0);
        for text in texts.into_iter().rev() {
            bytes += text.len();
            match parts.last_mut().filter(|part| part.len() < MOST_OBJECTS && bytes <= MOST_BYTES) {
                Some(part) => part.push(text),
                None => (bytes, _) = (text.len(), parts.push(vec![text])),
            }
        }
        let count = parts.len();
        for (place, mut part) in parts.into_iter().rev().enumerate() {
            let name = if count == 1 {
                format!("{name}.yaml")
            } else {
                format!("{name}-{}.yaml", place + 1)
            };
            part.reverse();
            self.steps.push(format!("the objects in \"{name}\""));
            self.files.push((name, part.join("---\n")));
        }
    }

    fn wait(&mut self, minutes: u32) {
        self.steps.extend(match minutes {
            0 => None,
            1 => Some("1 minute passes".to_owned()),
            _ => Some(format!("{minutes} minutes pass")),
        });
    }

    /// Makes those nodes unready that were, and waits until they have their age.
    fn health(&mut self, cx: &mut Context<'_>, fleet: &Fleet, sites: &Sites) {
        let ill = Vec::from_iter(cx.dump.nodes.iter().filter(|(_, node)| !node.is_ready()));
        let ages = Vec::from_iter(
            ill.iter()
                .map(|(_, node)| cx.minutes_since(node.created).unwrap_or(START_UP).min(START_UP)),
        );
        let Some(age) = ages.iter().max() else { return };
        if *age == START_UP && ages.iter().any(|it| *it < START_UP) {
            cx.notes.add(
                "Some unready nodes were young and some were not, and all are taken to be old",
            );
        }
        let is_dead = |name: &String| cx.dump.nodes[name].readiness.0 != "False";
        let mut rest = Vec::from_iter(ill.iter().map(|(name, _)| *name));
        for group in fleet.groups.iter().filter(|it| !it.nodes.is_empty()) {
            if group.nodes.iter().all(|name| rest.contains(&name) && !is_dead(name)) {
                rest.retain(|name| !group.nodes.contains(name));
                self.steps.push(format!("the nodes of \"{}\" become unready", group.name));
            }
        }
        let row = |name: &String| {
            let state = if is_dead(name) { "dead" } else { "unready" };
            Row::from([
                ("node", sites.all[name].reference.to_string()),
                ("state", state.to_owned()),
            ])
        };
        self.table("these nodes are changed:", &Vec::from_iter(rest.into_iter().map(row)));
        // A node that has died is still ready for a while.
        self.wait((*age).max(ill.iter().any(|(name, _)| is_dead(name)).into()));
    }
}

pub fn write(
    cx: &mut Context<'_>,
    fleet: &Fleet,
    sites: &Sites,
    settings: &Settings,
    workloads: &[Workload<'_>],
) -> Result<Import, DumpError> {
    let text = |object| writing::yaml(&[object]);
    let (mut surroundings, mut own) = (Surroundings::default(), Vec::new());
    // Pods that the scheduler places come last, so that they take no other pod's room.
    let mut order = Vec::from_iter(workloads);
    order.sort_by_key(|it| {
        (it.kind != "DaemonSet" && it.has_unplaced_pods(), it.kind == "DaemonSet")
    });
    for workload in order {
        own.push(text(surroundings.add(cx, workload, sites)?));
    }
    let ((budgets, unready), (hpas, loads)) =
        (policies::budgets(cx, workloads)?, hpas::find(cx, workloads)?);
    let (has_hpas, quotas) = (!hpas.is_empty(), policies::quotas(cx)?);
    let differences = sites.differences(cx);

    let mut set_up = SetUp::default();
    set_up.steps.extend(settings.before.iter().chain(&fleet.before).cloned());
    set_up.table(fleet.provider.map_or("node groups:", |it| it.table_step), &sites.group_rows);
    let has_group = |step: &&String| {
        fleet.groups.iter().any(|group| step.contains(&format!("\"{}\"", group.name)))
    };
    set_up.steps.extend(fleet.after.iter().filter(has_group).cloned());
    let failures = fleet
        .groups
        .iter()
        .filter_map(|it| Some(format!("new nodes of \"{}\" {}", it.name, it.failure?)));
    set_up.steps.extend(failures);
    set_up.table("nodes outside any group:", &sites.lone_rows);
    set_up.table("these nodes are changed:", &differences);
    // The scheduler would give the pending pods to a node that was still ready.
    set_up.health(cx, fleet, sites);
    set_up.objects(
        "cluster",
        surroundings
            .manifests()
            .into_iter()
            .chain(settings.objects.clone())
            .chain(quotas)
            .map(text)
            .collect(),
    );
    set_up.objects("workloads", own);
    set_up.steps.extend(unready);
    set_up.steps.extend(loads);
    set_up.objects("policies", budgets.into_iter().chain(hpas).map(text).collect());

    let checks = Cluster { fleet, settings, sites, workloads, differences: &differences, has_hpas }
        .checks(cx)?;
    note_gaps(cx);
    let tags = [IMPORTED.to_owned()]
        .into_iter()
        .chain(cx.capabilities.iter().map(|it| format!("requires:{it}")));
    let steps = [
        (StepType::Given, set_up.steps.join("\n")),
        (StepType::When, settings.start.clone()),
        (StepType::Then, checks.join("\n")),
    ];
    let scenario = writing::scenario(
        &Vec::from_iter(tags),
        "The cluster scales from the state of its dump",
        &steps,
    );
    let (summary, notes) = (summary(cx, fleet, sites, workloads), cx.notes.sentences());
    let about = writing::description(&format!(
        "It has {summary}. To try a load, add a step that scales a workload before the checks."
    ));
    let comments = String::from_iter(notes.iter().map(|note| comment(note)));
    let feature = format!("Feature: An imported cluster\n\n{about}\n\n{comments}\n{scenario}");
    Ok(Import {
        files: [(FILE_NAME.to_owned(), feature)].into_iter().chain(set_up.files).collect(),
        summary,
        notes,
    })
}

fn note_gaps(cx: &mut Context<'_>) {
    let dump = cx.dump;
    for kind in UNSIMULATED_KINDS.iter().filter(|it| dump.unread_kinds.contains(**it)) {
        cx.notes.about("Objects of these kinds are left out", kind);
    }
    let is_system = |name: &str| name.starts_with("openshift") || name.starts_with("kube-");
    if dump.pods.keys().all(|key| is_system(&key.namespace)) && !dump.nodes.is_empty() {
        cx.notes.add(
            "The dump has no pod of a user's namespace, so the nodes may look emptier than they were; add the \
             output of `oc adm inspect ns/NAME` or `kubectl get pods --all-namespaces -o yaml`",
        );
    }
}

fn summary(cx: &Context<'_>, fleet: &Fleet, sites: &Sites, workloads: &[Workload<'_>]) -> String {
    let counted =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let nodes =
        fleet.groups.iter().map(|group| group.size(cx)).sum::<usize>() + sites.lone_rows.len();
    let pending = workloads
        .iter()
        .filter(|it| it.kind != "DaemonSet")
        .flat_map(|it| &it.pods)
        .filter(|(_, pod)| pod.node.is_none())
        .count();
    let pods = counted(workloads.iter().map(|it| it.replicas).sum(), "pod");
    let [groups, nodes, workloads] =
        [(fleet.groups.len(), "node group"), (nodes, "node"), (workloads.len(), "workload")]
            .map(|it| counted(it.0, it.1));
    format!("{groups}, {nodes}, {workloads} and {pods}, with {pending} pending")
}

fn comment(sentence: &str) -> String {
    let (mut text, mut width) = ("  # -".to_owned(), 5);
    for word in sentence.split_whitespace() {
        if width + word.len() > COMMENT_WIDTH {
            (text, width) = (text + "\n  #  ", 5);
        }
        (text, width) = (text + " " + word, width + word.len() + 1);
    }
    text + "\n"
}
