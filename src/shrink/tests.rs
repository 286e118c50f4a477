//! The search, with a text in place of a cluster.

use std::convert::Infallible;

use proptest::prelude::*;

use super::*;

/// Takes a script to show the failure if it has each of these texts.
struct Needs {
    texts: Vec<String>,
    width: usize,
    best: Script,
    trials: usize,
}

impl search::Judge for Needs {
    type Stop = Infallible;

    fn width(&self) -> usize {
        self.width
    }

    fn shows(&mut self, scripts: &[Script]) -> Result<Vec<bool>, Infallible> {
        self.trials += scripts.len();
        let shows = |text: String| self.texts.iter().all(|it| text.contains(it));
        Ok(scripts.iter().map(|script| shows(script.text("f", ""))).collect())
    }

    fn keep(&mut self, script: &Script) {
        self.best = script.clone();
    }
}

fn script(steps: &str) -> Script {
    let source = Source::on_disk(
        Path::new("t.feature"),
        format!("Feature: f\n@id:a @timer:b\nScenario: s\n{steps}"),
    );
    let scenarios = suite::load(std::slice::from_ref(&source), &Vocabulary::standard().unwrap());
    Script::of(&scenarios.map_err(|it| it[0].to_string()).unwrap()[0], &source)
}

fn shrunk(script: Script, failing: usize, texts: &[String], width: usize) -> Needs {
    let mut judge = Needs { texts: texts.to_vec(), width, best: script.clone(), trials: 0 };
    search::minimise(script, Some(failing), &mut judge).unwrap();
    judge
}

#[test]
fn steps_rows_cells_objects_fields_and_numbers_are_all_cut() {
    let original = script(
        r#"Given node groups:
        | name | size | min | max | zone | labels   |
        | a    | 4    | 2   | 9   | z    | k=v, l=w |
        | b    | 1    | 1   | 9   | z    |          |
        And these objects:
        """
        {apiVersion: v1, kind: Namespace, metadata: {name: unused}}
        ---
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, annotations: {plimsoll.dev/starts-on: "a/1 x2, a/2, pending"}}
        spec: {replicas: 4, paused: false, template: {spec: {nodeSelector: {k: v, l: w}}}}
        """
        And the autoscaler is running with:
        | scan-interval | 1m |
        When deployment "web" is scaled to 40
        And 20 minutes pass
        Then node group "a" has size 7
        And node group "b" has size 1"#,
    );
    let texts = ["l=w", "l: w", "a/2", "is running", "scaled", " pass"].map(str::to_owned);
    let text = shrunk(original, 5, &texts, 2).best.text("f", "");
    assert_eq!(
        Vec::from_iter(text.split_whitespace()).join(" "),
        "Feature: f @timer:b Scenario: s Given node groups: | name | size | min | max | labels | \
         | a | 1 | 1 | 9 | l=w | And these objects: \"\"\" apiVersion: apps/v1 kind: Deployment \
         metadata: annotations: plimsoll.dev/starts-on: a/2 name: web spec: template: spec: \
         nodeSelector: l: w \"\"\" And the autoscaler is running When deployment \"web\" is scaled \
         to 1 And 1 minute passes Then node group \"a\" has size 7"
    );
}

#[test]
fn a_script_is_read_back_as_it_was() {
    let original = script(
        "Given node groups:\n| name | size | min | max |\n| a{1..3} | 1 | 1 | 2 |\n\
         And the autoscaler is running with:\n| status-taint | a\\|b\\\\c |\n\
         Then Node \"x\" matches:\n```\nmetadata: {name: '\"\"\"'}\n```",
    );
    let text = original.text("f", "");
    assert_eq!(script(text.split_once("Scenario: s\n").unwrap().1).lines, original.lines);
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 16, ..crate::seeded() })]

    #[test]
    fn just_the_needed_rows_are_left_after_few_trials(
        needed in prop::collection::btree_set(0..200usize, 1..4),
        width in 1..4usize,
    ) {
        let row = |number| Vec::from([format!("n{number}x")]);
        let mut original = Script::default();
        original.lines.push(script::Line {
            origin: 1,
            kind: cucumber::gherkin::StepType::Given,
            words: String::new(),
            body: script::Body::Table([vec!["name".to_owned()]].into_iter().chain((0..200).map(row)).collect()),
            is_fixed: false,
        });
        let texts = Vec::from_iter(needed.iter().flat_map(|it| row(*it)));
        let judge = shrunk(original, 2, &texts, width);
        prop_assert_eq!(judge.best.objects_and_rows(), (0, needed.len()));
        prop_assert!(judge.trials < 25 * needed.len(), "{}", judge.trials);
    }
}
