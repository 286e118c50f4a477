use std::path::Path;

use super::*;
use crate::providers::{aws, machine_api};
use crate::time::Pace;

const HEAD: &str = "apiVersion: plimsoll.dev/v1\nkind: Subject\nimplementation: {organization: o, project: p, version: 1.20}\n";
const UPSTREAM: &str = "extends: upstream-autoscaler\nautoscaler:\n  command: [sh]\n";

fn load(text: &str) -> Result<Subject, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("s.yaml");
    std::fs::write(&path, text).unwrap();
    std::fs::write(folder.path().join("bad.yaml"), "\nkind: Pod\n").unwrap();
    Subject::load(&path, &[])
        .map_err(|problem| format!("{}: {}", problem.line.unwrap(), problem.message))
}

fn upstream(more: &str) -> Subject {
    load(&format!("{HEAD}{UPSTREAM}{more}")).unwrap()
}

#[test]
fn a_wrong_file_is_named_with_its_line_and_field() {
    let with = |more: &str| format!("{HEAD}{UPSTREAM}{more}");
    for (text, expected) in [
        (HEAD.replace("/v1", "/v2"), "1: apiVersion: unknown value `plimsoll.dev/v2`"),
        (HEAD.replace("Subject", "Pod"), "2: kind: unknown value `Pod`"),
        (HEAD.replace("kind: ", "kind:\u{a0}"), "2: this line holds a non-breaking space"),
        (HEAD.replace("project: p, ", ""), "3: implementation: missing field `project`"),
        (HEAD.to_owned(), "1: this subject replaces nothing"),
        (format!("{HEAD}autoscalar: {{}}"), "4: autoscalar: unknown field `autoscalar`"),
        (
            format!("{HEAD}extends: upstream"),
            "4: extends: there is no bundled subject \"upstream\"; there are: karpenter-kwok, metrics-server, openshift-operator",
        ),
        (format!("{HEAD}operator:\n  args: []"), "5: operator.command: say how to run it"),
        (
            format!("{HEAD}operator:\n  args: []\n  command: [./absent]"),
            "6: operator.command: there is no executable \"./absent\"",
        ),
        (format!("{HEAD}operator:\n  command: sh"), "5: operator.command: "),
        (format!("{HEAD}autoscaler:\n  command: [sh]"), "5: autoscaler.providers: name those"),
        (with("  comand: []"), "7: autoscaler.comand: unknown field `comand`"),
        (with("  command: [sh]"), "7: autoscaler"),
        (
            with("  args:\n    - --a\n    - --b=${HOME}"),
            "9: autoscaler.args[1]: unknown variable ${HOME}",
        ),
        (
            with("  durations:\n    a: 1s\n    b: 5 minutes"),
            "9: autoscaler.durations.b: \"5 minutes\" is not a duration",
        ),
        (with("  providers:\n    gce: {}"), "8: autoscaler.providers"),
        (with("  ready:\n    log: '('"), "8: autoscaler.ready.log: bad regular expression"),
        (with("  ready: {}"), "7: autoscaler.ready: give either"),
        (
            with("  ready: {http: 'http://example.invalid/'}"),
            "7: autoscaler.ready: the URL must begin with",
        ),
        (with("  files:\n    ../x: y"), "8: autoscaler.files"),
        (with("manifests:\n  - absent.yaml"), "8: manifests: could not read \"absent.yaml\""),
        (with("manifests: [bad.yaml]"), "7: manifests: bad.yaml:2: this object has no apiVersion"),
    ] {
        let found = load(&text).err().unwrap_or_else(|| panic!("accepted: {text}"));
        assert!(found.starts_with(expected), "{text}\n=> {found}");
    }
}

#[test]
fn every_bundled_subject_loads() {
    for (name, role) in [
        ("upstream-autoscaler", Role::Autoscaler),
        ("openshift-operator", Role::Operator),
        ("prometheus-adapter", Role::Metrics),
    ] {
        let subject =
            Subject::load(Path::new(name), &[role]).unwrap_or_else(|problem| panic!("{problem}"));
        assert_eq!(subject.external_roles().collect::<Vec<_>>(), [role]);
        assert_eq!(subject.needs_prometheus(), role == Role::Metrics);
    }
}

#[test]
fn a_subject_keeps_what_it_extends_unless_it_says_otherwise() {
    let heeds_cores = |subject: &Subject| {
        let setting = Setting::new("cores-total", "0:8");
        subject.treatment(&setting, machine_api::PROVIDER, |_| false) == Treatment::Applied
    };
    let plain = upstream("");
    assert_eq!(plain.implementation.as_ref().unwrap().version, "1.20");
    assert!(plain.has_capability("upstream-logs") && plain.has_provider(aws::PROVIDER));
    assert!(heeds_cores(&plain) && plain.can_shorten("scan-interval"));

    let own = upstream(
        "  providers: {aws: null}\n  settings: {cores-total: null}\n  durations: {scan-interval: null}\ncapabilities: []",
    );
    assert!(!own.has_capability("upstream-logs") && !own.has_provider(aws::PROVIDER));
    assert!(!heeds_cores(&own) && !own.can_shorten("scan-interval"));
    assert!(own.has_provider(machine_api::PROVIDER) && own.can_shorten("max-node-provision-time"));
}

#[test]
fn settings_take_the_subjects_names_and_timers_are_divided() {
    let text = "autoscaler:\n  command: [sh]\n  providers: {aws: {}}\n  settings: {scan-interval: tick, max-nodes-total: --cap}\n  durations: {tick: 10s, wait: 15m, tiny: 1ms}";
    let subject = load(&format!("{HEAD}{text}")).unwrap();
    let program = subject.autoscaler().unwrap();
    let given = ["--v=4", "--scan-interval=1m", "--max-nodes-total=60"].map(String::from);
    let args = arguments::scale(program, arguments::translate(program, &given), Pace::Scaled(60));
    assert_eq!(args, ["--tick=1000ms", "--cap=60", "--tiny=1ms", "--wait=15000ms"]);
    let apart = arguments::scale(
        program,
        ["-wait", "1h", "--tick=bad", "--tiny=0"].map(String::from).into(),
        Pace::Scaled(60),
    );
    assert_eq!(apart, ["-wait", "60000ms", "--tick=bad", "--tiny=0ms"]);
}

#[test]
fn the_stepped_clock_leaves_a_program_its_own_defaults_unless_the_users_file_states_one() {
    let text = "extends: upstream-autoscaler\nautoscaler: {command: [sh], durations: {pause: 1m}}";
    let subject = load(&format!("{HEAD}{text}")).unwrap();
    let given = vec!["--scale-down-unneeded-time=12m".to_owned()];
    let args = arguments::scale(subject.autoscaler().unwrap(), given, Pace::Stepped);
    assert_eq!(args, ["--scale-down-unneeded-time=12m", "--pause=60000ms"]);
}

#[test]
fn only_a_setting_that_nobody_has_is_the_scenarios_mistake() {
    let check = |subject: &Subject, name, value| subject.check_setting(&Setting::new(name, value));
    let (built_in, vendor) = (Subject::default(), upstream("  settings: {own-knob: knob}"));
    let upstreams_own = "unremovable-node-recheck-timeout";
    assert!(check(&built_in, upstreams_own, "1m").is_ok());
    let treatment =
        built_in.treatment(&Setting::new(upstreams_own, "1m"), machine_api::PROVIDER, |_| false);
    assert_eq!(treatment, Treatment::Unsupported);
    assert!(check(&built_in, "own-knob", "1").is_err() && check(&vendor, "own-knob", "1").is_ok());
    assert!(check(&vendor, "scan-intervall", "1s").unwrap_err().contains("'--scan-interval'"));
    assert!(check(&vendor, "scan-interval", "5 minutes").is_err());
    assert!(check(&vendor, "expander", "price").is_ok());
}

#[test]
fn a_doubled_dollar_is_no_variable() {
    let template = template::Template::try_from("$${HOME}:${PORT}$".to_owned()).unwrap();
    assert_eq!(template.fill(|_| "80".to_owned()), "${HOME}:80$");
}

#[test]
fn the_suite_and_upstreams_subjects_name_the_same_capabilities() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let sources = crate::suite::Sources::bundled(&[]).unwrap().files;
    let suite =
        crate::suite::load(&sources, &crate::steps::Vocabulary::standard().unwrap()).unwrap();
    let read = |path| std::fs::read_to_string(root.join(path)).unwrap();
    let claims = read("fixtures/subjects/upstream-autoscaler.yaml")
        + &read("fixtures/subjects/karpenter-kwok.yaml")
        + &read("fixtures/subjects/openshift-operator.yaml")
        + &read("fixtures/subjects/prometheus-adapter.yaml");
    for capability in suite.iter().flat_map(|scenario| scenario.tagged("requires")) {
        assert!(owner_of_capability(capability).is_some(), "{capability}");
        // Neither of upstream's pipelines withholds a bad sample.
        assert_eq!(
            claims.contains(&format!("- {capability}\n")),
            capability != "withheld-samples",
            "{capability}"
        );
    }
}

#[test]
fn an_image_or_a_deployment_stands_for_the_command() {
    let load_autoscaler =
        |fields: &str| load(&format!("{HEAD}extends: upstream-autoscaler\nautoscaler: {fields}"));
    let subject = load_autoscaler("{image: own}").unwrap();
    assert!(
        subject.autoscaler().unwrap().command.is_none() && !subject.is_process(Role::Autoscaler)
    );
    let error = |loaded: Result<Subject, String>| loaded.err().unwrap();
    assert!(error(load_autoscaler("{deployment: own}")).contains("NAMESPACE/NAME"));
    assert!(
        error(load(&format!("{HEAD}operator: {{deployment: a/b}}")))
            .contains("add `ready` and `heartbeat`")
    );
}

fn with_components(components: &[&str]) -> Result<Subject, String> {
    let entries: String = components.iter().map(|it| format!("\n  - {{{it}}}")).collect();
    load(&format!("{HEAD}components:{entries}\n"))
}

#[test]
fn a_role_can_have_several_components() {
    let subject = with_components(&[
        "name: queues, role: metrics, serves: [external.metrics.k8s.io], program: {command: [sh], latency: 4s}",
        "name: metrics, role: metrics, program: {command: [sh], latency: 1s, maxTimeScale: 5}",
        "name: admission, role: autoscaler, program: {command: [sh]}",
        "name: grower, role: autoscaler, program: {command: [sh], providers: {aws: {}}}",
    ])
    .unwrap();
    let served: Vec<_> =
        subject.components_of(Role::Metrics).map(|it| Vec::from_iter(it.serves.clone())).collect();
    assert_eq!(
        served,
        [vec![MetricsApi::External], vec![MetricsApi::Resource, MetricsApi::Custom]]
    );
    assert_eq!(Vec::from_iter(subject.external_roles()), [Role::Autoscaler, Role::Metrics]);
    assert_eq!(subject.latency(&[Role::Metrics].into()).as_secs(), 4);
    assert_eq!(subject.max_time_scale(Role::Metrics), Some(5));
    assert_eq!(subject.artifacts(Role::Autoscaler).count(), 2);
    assert!(subject.has_provider(aws::PROVIDER) && !subject.has_provider(machine_api::PROVIDER));
}

#[test]
fn components_that_do_not_fit_together_are_refused_at_their_line() {
    let grower = "name: a, role: autoscaler, program: {command: [sh], providers: {aws: {}}}";
    let server = "name: a, role: metrics, serves: [metrics.k8s.io], program: {command: [sh]}";
    let renamed = |entry: &str, name: &str| entry.replace("name: a,", &format!("name: {name},"));
    for (components, expected) in [
        (vec![grower, grower], "6: components[1].name: \"a\" is there twice"),
        (vec![grower, &renamed(grower, "b")], "6: components[1].program.providers: only one"),
        (vec![server, &renamed(server, "b")], "6: components[1].serves: two components"),
        (
            vec![&renamed(grower, "operator")],
            "5: components[0].name: \"operator\" is the name of another role",
        ),
        (vec![&renamed(grower, "harness")], "5: components[0].name: the evidence has"),
        (vec![&renamed(grower, "../x")], "5: components[0].name: \"../x\" cannot name"),
        (
            vec![&server.replace("[metrics", "[custom.metrics")],
            "5: components[0].serves: no component serves metrics.k8s.io",
        ),
        (
            vec![&server.replace("[metrics", "[logs")],
            "5: components[0].serves[0]: \"logs.k8s.io\" is no",
        ),
        (
            vec![&server.replace("role: metrics", "role: operator")],
            "5: components[0].serves: only a",
        ),
    ] {
        let found = with_components(&components)
            .err()
            .unwrap_or_else(|| panic!("accepted: {components:?}"));
        assert!(found.starts_with(expected), "{components:?}\n=> {found}");
    }
}

#[test]
fn a_variable_counts_in_a_providers_arguments_too() {
    assert!(!upstream("").needs_prometheus());
    assert!(
        upstream("  providers: {aws: {args: ['--from=${PROMETHEUS_URL}']}}").needs_prometheus()
    );
}
