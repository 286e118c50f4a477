//! Writing a sketch out in the ordinary vocabulary.

use std::collections::BTreeSet;

use cucumber::gherkin::StepType;

use super::{
    sketch::{ARRIVAL, Pick, Sketch, WAIT, Workload},
    traits::{Place, Trait, choose, mark},
};
use crate::{
    providers::Provider,
    suite::writing::{self, indented, table, with_doc_string},
};

/// The requests of a pod with no trait. One such pod fills most of a usual node.
const USUAL_REQUESTS: [(&str, &str); 2] = [("cpu", "3"), ("memory", "1Gi")];

impl Sketch {
    /// The scenario with its tags, indented for a feature file.
    pub fn scenario(&self, title: &str, provider: Provider) -> String {
        let capabilities: BTreeSet<_> = self.picks.iter().flat_map(|it| &it.of.requires).collect();
        let tags: Vec<_> = capabilities.iter().map(|name| format!("requires:{name}")).collect();
        let outcomes = self.oracles.iter().map(|oracle| oracle.step(&self.terms()));
        let outcomes = outcomes.chain(self.expectation.clone()).collect();
        let steps = [
            (StepType::Given, self.set_up(provider)),
            (StepType::When, self.course()),
            (StepType::Then, outcomes),
        ];
        writing::scenario(&tags, title, &steps.map(|(kind, all)| (kind, all.join("\n"))))
    }

    /// The workload as a step names it.
    pub fn label(&self, workload: &str) -> String {
        let kind = self.traits_of(workload).find_map(|pick| pick.of.kind.as_deref());
        format!("{} \"{workload}\"", kind.unwrap_or("deployment"))
    }

    fn traits_of(&self, workload: &str) -> impl Iterator<Item = &Pick> {
        self.picks_of(Place::Workload).filter(move |pick| pick.workload == Some(workload))
    }

    fn fill(&self, pick: &Pick, text: &str) -> String {
        let workload = pick.workload.unwrap_or_default();
        choose(text, &pick.choices)
            .replace("<group>", pick.group.unwrap_or_default())
            .replace("<workload>", &self.label(workload))
            .replace("<name>", workload)
    }

    /// One field of each of the picks that has it, filled in.
    fn texts<'a>(
        &self,
        picks: impl Iterator<Item = &'a Pick>,
        field: fn(&Trait) -> &Option<String>,
    ) -> Vec<String> {
        picks.filter_map(|pick| Some(self.fill(pick, field(pick.of).as_ref()?))).collect()
    }

    fn set_up(&self, provider: Provider) -> Vec<String> {
        let step = if self.has(mark::OWN_TABLE) { provider.table_step } else { "node groups:" };
        let mut steps = vec![format!("{step}\n{}", table(&self.group_rows()))];
        let surroundings = self.picks_of(Place::Group).chain(self.picks_of(Place::Cluster));
        steps.extend(self.texts(surroundings, |it| &it.before));
        let arrives =
            |name| self.picks.iter().any(|it| it.of.is(ARRIVAL) && it.workload == Some(name));
        let present = self.workloads.iter().filter(|it| !arrives(it.name));
        steps.extend(present.map(|it| self.creation(it)));
        let settings = self.picks.iter().flat_map(|pick| {
            let cells = pick.of.cells.iter().filter(|_| pick.of.of == Place::Cluster);
            cells
                .chain(&pick.of.settings)
                .map(|(name, value)| vec![name.clone(), self.fill(pick, value)])
        });
        steps.push(match &settings.collect::<Vec<_>>()[..] {
            [] => "the autoscaler is running".to_owned(),
            rows => format!("the autoscaler is running with:\n{}", table(rows)),
        });
        steps
    }

    fn group_rows(&self) -> Vec<Vec<String>> {
        let columns: BTreeSet<_> =
            self.picks_of(Place::Group).flat_map(|it| it.of.cells.keys()).collect();
        let header =
            ["name", "size", "min", "max"].into_iter().chain(columns.iter().map(|it| it.as_str()));
        let rows = self.groups.iter().map(|group| {
            let cell = |column: &&String| {
                let mut own = self.picks_of(Place::Group).filter(|it| it.group == Some(group.name));
                own.find_map(|pick| Some(self.fill(pick, pick.of.cells.get(*column)?)))
                    .unwrap_or_default()
            };
            let numbers = [group.size, group.min, group.max].map(|it| it.to_string());
            [group.name.to_owned()]
                .into_iter()
                .chain(numbers)
                .chain(columns.iter().map(cell))
                .collect()
        });
        [header.map(str::to_owned).collect()].into_iter().chain(rows).collect()
    }

    /// The events, and then the ends of their failures.
    fn course(&self) -> Vec<String> {
        let event =
            |pick: &Pick| match self.workloads.iter().find(|it| Some(it.name) == pick.workload) {
                Some(workload) if pick.of.is(ARRIVAL) => self.creation(workload),
                _ => self.fill(pick, pick.of.steps.as_deref().unwrap_or_default()),
            };
        let (mut steps, mut seconds) = (Vec::new(), 0);
        for pick in self.picks_of(Place::Event) {
            if pick.of.is(WAIT) {
                seconds += event(pick).parse::<u32>().unwrap_or_default();
            } else {
                steps.extend(wait(std::mem::take(&mut seconds)).into_iter().chain([event(pick)]));
            }
        }
        let cures = BTreeSet::from_iter(self.texts(self.picks.iter(), |it| &it.cure));
        if !cures.is_empty() {
            steps.extend(wait(std::mem::take(&mut seconds)).into_iter().chain(cures));
        }
        steps.extend(wait(seconds + 60 * self.lull));
        steps
    }

    fn creation(&self, &Workload { name, replicas }: &Workload) -> String {
        let texts = |field| self.texts(self.traits_of(name), field);
        let [cpu, memory] = USUAL_REQUESTS.map(|(resource, usual)| {
            let own =
                self.traits_of(name).find_map(|it| Some(self.fill(it, it.of.cells.get(resource)?)));
            own.unwrap_or_else(|| usual.to_owned())
        });
        let (mut spec, mut container) = (texts(|it| &it.spec), texts(|it| &it.container));
        let (limits, object) = (texts(|it| &it.limit), texts(|it| &it.object).pop());
        let mut resources = Vec::from_iter(
            (!limits.is_empty()).then(|| format!("limits: {{{}}}", limits.join(", "))),
        );
        if object.is_some() {
            container.insert(0, "image: app".to_owned());
            resources.insert(0, format!("requests: {{cpu: {cpu}, memory: {memory}}}"));
        }
        container.extend(
            (!resources.is_empty()).then(|| format!("resources: {{{}}}", resources.join(", "))),
        );
        spec.extend(
            (!container.is_empty())
                .then(|| format!("containers: [{{name: app, {}}}]", container.join(", "))),
        );
        let (spec, s) = (spec.join("\n"), if replicas == 1 { "" } else { "s" });
        let deployment = format!(
            "a deployment \"{name}\" with {replicas} replica{s} requesting {cpu} CPU and {memory}"
        );
        let step = match object {
            Some(object) => {
                let depth = object.lines().find_map(|line| line.find("<spec>")).unwrap_or_default();
                let object = object.replace("<spec>", indented(&spec, depth).trim_start());
                with_doc_string("this object", &object.replace("<replicas>", &replicas.to_string()))
            }
            None if spec.is_empty() => deployment,
            None => with_doc_string(&format!("{deployment}, and this pod spec"), &spec),
        };
        [texts(|it| &it.before), vec![step], texts(|it| &it.after)].concat().join("\n")
    }
}

/// The step that lets so many seconds pass, unless they are none.
fn wait(seconds: u32) -> Option<String> {
    match seconds {
        0 => None,
        60 => Some("1 minute passes".to_owned()),
        _ if seconds.is_multiple_of(60) => Some(format!("{} minutes pass", seconds / 60)),
        _ => Some(format!("{seconds} seconds pass")),
    }
}
