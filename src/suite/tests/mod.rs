mod catalogue;

use std::path::Path;

use super::*;
use crate::steps::Definition;

const CHECK: &str = "Then node group \"a\" has size 1";

fn load_with(text: &str, more: Vec<Definition>) -> Result<Vec<Scenario>, Vec<FileError>> {
    load(
        &[Source::on_disk(Path::new("t.feature"), text.to_owned())],
        &Vocabulary::with(more).unwrap(),
    )
}

fn names(text: &str) -> Vec<String> {
    load_with(text, vec![])
        .unwrap_or_else(|problems| panic!("{problems:?}"))
        .into_iter()
        .map(|s| s.name)
        .collect()
}

/// The first problem of a scenario whose first step is on line 3.
fn problem(steps: &str) -> String {
    let loaded = load_with(&format!("Feature: f\nScenario: s\n{steps}\n"), vec![]);
    loaded.err().unwrap_or_else(|| panic!("accepted: {steps}"))[0].to_string()
}

#[test]
fn prose_may_hold_any_character() {
    let text =
        format!("Feature: “f”\nIt’s 5\u{a0}GB.\nScenario: “s”\nIt’s slow.\n# “c”\n{CHECK}\n");
    assert_eq!(names(&text), ["“s”"]);
}

#[test]
fn bad_input_is_named_with_its_line_and_cure() {
    let groups = "Given node groups:\n| name | size | min | max |";
    for (steps, expected) in [
        ("Given nod groups:", ":3: undefined step `nod groups:`; the nearest is `node groups:`"),
        ("Then node group “a” has size 1", ":3: this line holds a curly quote"),
        (
            "Then there is no \"Scale\u{200b}Down\" event",
            ":3: this line holds the invisible character U+200B",
        ),
        (
            "Then the autoscaler log does not contain \"No\u{a0}options\"",
            ":3: this line holds a non-breaking",
        ),
        (&format!("{groups}\n| a\u{a0}| 1 | 1 | 2 |"), ":5: this line holds a non-breaking"),
        (
            &format!("{CHECK}\n@a\u{a0}@b\nScenario: t\n{CHECK}"),
            ":4: this line holds a non-breaking",
        ),
        (
            "Given a ClusterAutoscaler with:\n\"\"\"\nbalancingIgnoredLabels: [“a”]\n\"\"\"",
            ":5: this line holds a curly",
        ),
        (
            &format!("Gvien the autoscaler is running\n{CHECK}"),
            ":3: `Gvien` is not a keyword; write `Given`",
        ),
        (&format!("given the autoscaler runs\n{CHECK}"), ":3: `given` is not a keyword"),
        (
            &format!("Assuming the autoscaler is running\n{CHECK}"),
            ":3: `Assuming` is not a keyword",
        ),
        (&format!("the autoscaler is running\n{CHECK}"), ":3: `the` is not a keyword"),
        (&format!("{CHECK}\nAdn 5 minutes pass"), ":4: `Adn` is not a keyword; write `And`"),
        (
            &format!("{CHECK}\nScenaro: t\n{CHECK}"),
            ":4: this looks like a heading; begin it with `Scenario:`",
        ),
        ("Given the autoscaler is running", ":2: this scenario asserts nothing"),
        ("", ":2: this scenario asserts nothing"),
        (
            &format!("{CHECK}\nAnd MachineSet \"a\" is deleted"),
            ":4: this step acts and checks nothing",
        ),
        (
            &format!("{groups}\n| a | 1 | 1 | 2 | 3 |"),
            ":5: this row has 5 cells and the first has 4",
        ),
        (&format!("{groups}\n# note\n| a | x | 1 | 2 |"), ":6: size: \"x\" is not a whole number"),
        (&format!("{groups}\n| a | 1 | 3 | 2 |"), ":5: the minimum 3 is above the maximum 2"),
        (&format!("{groups} cpus |\n| a | 1 | 1 | 2 | 4 |"), ":4: unknown column \"cpus\""),
        (groups, ":3: the table needs a header"),
        ("Given node groups:", ":3: this step needs a table"),
        ("Given the autoscaler is running with:\n| a | b | c |", ":4: each row needs two cells"),
        ("Given these objects:\n\"\"\"\na: 1\nb: [\n\"\"\"", "bad YAML"),
        ("Given these objects:\n\"\"\"\n\nkind: Pod\n\"\"\"", ":6: this object has no apiVersion"),
        ("Given these objects:\n\"\"\"\nkind: Pod", ":4: this doc string never ends"),
        (
            "Given these objects:\n\"\"\"\na:\n\u{a0} b: 1\n\"\"\"",
            ":6: this line holds a non-breaking",
        ),
        ("Then 0 machines of \"a\" have been deleted within 5m", ":3: this count is true at once"),
        (&format!("the nodes of \"a\" becomes unreadyy\n{CHECK}"), ":3: `the` is not a keyword"),
        ("Given the objects in \"nowhere.yaml\"", ":3: could not read \"nowhere.yaml\""),
        ("When 5 mins pass", ":3: \"5 mins\" is not a duration"),
        ("When 0 pods of deployment \"w\" become ready", ":3: with 0 pods"),
        ("When 1 pod of deployment \"w\" becomes ready", "write `that pod`"),
        ("When the samples of that pod are odd", ":3: unknown value `odd`"),
        (
            "Then the metrics of 1 pod of deployment \"w\" show container \"a\" using 0 CPU",
            ":3: a condition is about all the pods",
        ),
        ("When the external metric \"a-b\" is 1", ":3: \"a-b\" cannot name a metric"),
        ("When the external metric \"a\" is nan", "or missing, or NaN"),
        ("When the external metric \"a\" with the labels \"k\" is 1", ":3: write labels like"),
        (
            "Then the reply to \"/api/v1/secrets\" lists 0 items",
            ":3: \"/api/v1/secrets\" is no path of a metrics API",
        ),
        (
            "Then the reply to \"/apis/metrics.k8s.io/v1beta1/../../apps\" lists 0 items",
            "is no path",
        ),
        (
            "Then deployment \"w\" never has fewer than 0 replicas",
            ":3: `never fewer than 0` is always true",
        ),
        (
            "When deployment \"w\" has this total load over time:\n| after | cpu |\n| 2m | 1 |\n| 1m | 1 |",
            ":6: this time is not later",
        ),
        (
            "When deployment \"w\" has this total load over time:\n| after |\n| 2m |",
            ":5: this row has no load",
        ),
        (
            &format!("{CHECK}\n@since-kubernetes:new\nScenario: t\n{CHECK}"),
            ":5: \"new\" is not a minor version",
        ),
        (
            "When deployment \"w\" is scaled to 1000000000",
            ":3: \"1000000000\" is not a whole number from 0 to",
        ),
        (
            "Given a deployment \"w\" with 1 replica requesting 1 CPU and 1GB",
            ":3: \"1GB\" is not a Kubernetes quantity",
        ),
        (
            "Then node group \"a\" has size 1 for the next 5m, but not before 1m",
            ":3: `but not before` goes with `within`",
        ),
        (
            "Then node group \"a\" has size 1 within 5m, but not before 5m",
            ":3: the time after `but not before` must",
        ),
        ("Then no machine of \"a\" has been deleted within 5m", ":3: an absence takes no `within`"),
        ("Then there is a \"X\" event for the next 5m", ":3: what has happened stays so"),
        ("Then node group \"a\" has 0 machines in phase Runing", ":3: unknown value `Runing`"),
        ("Then AWS has received 0 SetCapacity calls", ":3: the mock AWS has no call SetCapacity"),
        ("Then the autoscaler log does not match \"(\"", ":3: bad regular expression"),
        ("Then the autoscaler log contains \"\"", ":3: the text in quotes is empty"),
        ("Then node group \"a\" has size at least 0", ":3: `at least 0` is always true"),
        (
            "Then the autoscaler does not have the argument \"v\"",
            ":3: write the argument with its dashes",
        ),
        (&format!("{CHECK}\nExamples:\n| n |"), ":4: these examples have no rows"),
        (
            &format!("{CHECK}\n@catches:nothing\nScenario: t\n{CHECK}"),
            ":5: there is no fault \"nothing\"",
        ),
    ] {
        let found = problem(steps);
        assert!(found.starts_with("t.feature:") && found.contains(expected), "{steps}\n=> {found}");
    }
}

#[test]
fn a_misspelt_first_heading_does_not_swallow_its_steps() {
    for heading in ["Scenaro: s", "scenario: s", "Scenario s", "Test case"] {
        let problems =
            load_with(&format!("Feature: f\n{heading}\n{CHECK}\n"), vec![]).err().unwrap();
        assert!(matches!(problems[0].line, Some(2 | 3)), "{heading}: {problems:?}");
    }
}

#[test]
fn an_ambiguous_step_names_both_readings() {
    let rival =
        |pattern, example| Definition::state(pattern, example, "", |_| Step::new(async |_| Ok(())));
    let rivals = vec![
        rival("node {word} {text} has {words}", r#"node x "a" has y"#),
        rival("node {word} {text} {word} size {number}", r#"node x "a" y size 3"#),
    ];
    let feature = format!("Feature: f\nScenario: s\n{CHECK}\n");
    assert!(load_with(&feature, rivals[..1].to_vec()).is_ok(), "a team's own step goes first");
    assert_eq!(
        load_with(&feature, rivals).err().unwrap()[0].to_string(),
        r#"t.feature:3: ambiguous step: it reads both as `node x "a" has y` and as `node x "a" y size 3`; reword it"#
    );
}

#[test]
fn another_language_is_read_and_screened_as_english_is() {
    let check = CHECK.strip_prefix("Then ").unwrap();
    for (code, feature, outline, given, then, examples) in [
        ("de", "Funktionalität", "Szenariogrundriss", "Gegeben sei ", "Dann ", "Beispiele"),
        ("fr", "Fonctionnalité", "Plan du scénario", "Etant donné qu'", "Alors ", "Exemples"),
        ("ja", "機能", "シナリオアウトライン", "前提", "ならば", "例"),
    ] {
        let text = format!(
            "# A licence.\n# language: {code} \n{feature}: f\n{outline}: s\n\
             {given}the autoscaler is running\n{given}<n> minutes pass\n{then}{check}\n\
             {examples}:\n| n |\n| 1 |\n"
        );
        let scenarios = load_with(&text, vec![]).unwrap_or_else(|problems| panic!("{problems:?}"));
        let outcomes: Vec<_> = scenarios[0].steps.iter().map(|step| step.is_outcome()).collect();
        assert_eq!((scenarios[0].line, outcomes), (10, vec![false, false, true]), "{code}");

        let problems = load_with(&text.replacen(given, "Given ", 1), vec![]).err().unwrap();
        assert!(problems[0].to_string().contains(":5: `Given` is not a keyword"), "{problems:?}");
    }
    let problems = load_with("# language: deutsch\nFeature: f\n", vec![]).err().unwrap();
    assert!(problems[0].to_string().contains(":1: Gherkin has no language \"deutsch\""));
}

#[test]
fn an_escaped_fence_in_a_doc_string_is_a_fence() {
    let text =
        "Feature: f\nScenario: s\nThen Node \"n\" matches:\n\"\"\"\nkind: '\\\"\\\"\\\"'\n\"\"\"\n";
    let scenarios = load_with(text, vec![]).unwrap();
    assert_eq!(scenarios[0].steps[0].step.drafts[0].body["kind"], "\"\"\"");
}

#[test]
fn prose_is_left_alone() {
    let text = format!(
        "Feature: f\nWhen a host is slow, it goes.\nNote: see the report.\nScenario: s\nThe host is slow.\nAn aside.\n{CHECK}\n"
    );
    assert_eq!(names(&text), ["s"]);
}

#[test]
fn names_are_unique_and_hold_no_line_numbers() {
    let outline =
        "Scenario Outline: o\nThen node group \"a\" has size <n>\nExamples:\n| n |\n| 1 |\n| 2 |";
    let text =
        format!("Feature: f\nScenario: s\n{CHECK}\nScenario: s\n{CHECK}\nRule: r\n{outline}\n");
    assert_eq!(names(&text), ["s", "s (2)", "r: o [1]", "r: o [2]"]);
    assert_eq!(names(&text.replace("\nScenario", "\n\n# moved\nScenario")), names(&text));
}

#[test]
fn singular_and_plural_both_work() {
    let steps = [
        "Given 1 spare bare-metal host with an IPMI BMC",
        "And a spare bare-metal host with a Redfish BMC",
        "And a deployment \"w\" with 1 replica requesting 500m CPU and 1Gi",
        "And 1 minute passes",
        "And 1h30m pass",
        "Then 2 machines of \"a\" have been deleted within 1 hour",
        "And node group \"a\" has at most 1 ready node for the next 90 seconds",
        "And there is an \"X\" event for Node \"n\" containing \"a \\\"b\\\"\" within 15m",
        "And a machine of \"a\" has gone through the phases Provisioning, Failed within 2 minutes",
        "And MachineSet \"a\" matches for the next 5 minutes:\n\"\"\"yaml\n    spec:\n      replicas: 1\n\"\"\"",
    ];
    assert_eq!(names(&format!("Feature: f\nScenario: s\n{}\n", steps.join("\n"))), ["s"]);
}

#[test]
fn a_scenario_of_a_profile_has_an_id_of_its_own_and_one_place() {
    let first_problem = |tags: [&str; 2]| {
        let scenarios = tags.map(|tags| format!("{tags}\nScenario: s\n{CHECK}\n")).concat();
        let loaded = load_with(&format!("@profile:p\nFeature: f\n{scenarios}"), vec![]);
        loaded.err().map(|problems| problems[0].to_string()).unwrap_or_default()
    };
    assert_eq!(first_problem(["@id:a @core", "@id:b @requires:x"]), "");
    for (second, expected) in [
        ("@id:a @core", ":7: the id a is also used at t.feature:4"),
        ("@core", ":7: a scenario of a profile needs one tag @id:NAME"),
        ("@id:b", "either @core or @requires"),
        ("@id:b @core @requires:x", "either @core or @requires"),
    ] {
        assert!(first_problem(["@id:a @core", second]).contains(expected), "{second}");
    }
}

#[test]
fn an_outlines_tags_take_its_values() {
    let text = format!(
        "Feature: f\n@id:row-<n>\nScenario Outline: s\n{CHECK}\nExamples:\n| n |\n| 1 |\n| 2 |\n"
    );
    let scenarios = load_with(&text, vec![]).unwrap();
    assert_eq!(
        scenarios.iter().flat_map(|scenario| scenario.tagged("id")).collect::<Vec<_>>(),
        ["row-1", "row-2"]
    );
}
