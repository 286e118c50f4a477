use std::path::Path;

use crate::{
    steps::Vocabulary,
    subject::Subject,
    suite::{self, Source, Sources},
};

const GROUP: &str = "Given node groups:\n| name | size | min | max |\n| pool | 2 | 1 | 3 |";
const WEB: &str = "Given a deployment \"web\" with 1 replica requesting 1 CPU and 1Gi";
const AUTOSCALER: &str = "Given the autoscaler is running";
const CHECK: &str = "Then Node \"control-plane\" exists";

/// The errors and then the warnings of these sources, one to a line.
fn findings_of(sources: &[Source], vocabulary: &Vocabulary) -> String {
    let (scenarios, unread) = suite::read(sources, vocabulary);
    let found = suite::check(&scenarios, &Subject::default());
    let errors = unread.iter().chain(&found.errors).map(|it| format!("error {it}\n"));
    errors.chain(found.warnings.iter().map(|it| format!("warning {it}\n"))).collect()
}

/// Checks the lint on each case: the steps of a scenario, which begin on line 3, and text that its
/// first finding must contain. `…` separates parts of that text, and an empty text means no
/// finding.
fn expect(cases: &[(&[&str], &str)]) {
    let vocabulary = Vocabulary::standard().unwrap();
    let wrong = cases.iter().filter_map(|(steps, expected)| {
        let text = format!("Feature: f\nScenario: s\n{}\n", steps.join("\n"));
        let found = findings_of(&[Source::on_disk(Path::new("t"), text.clone())], &vocabulary);
        let first = found.lines().next().unwrap_or_default();
        let is_right = expected.split('…').all(|part| first.contains(part))
            && expected.is_empty() == found.is_empty();
        (!is_right).then(|| format!("{text}=> {found}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn yaml(step: &str, text: &str) -> String {
    format!("{step}:\n\"\"\"\n{text}\n\"\"\"")
}

#[test]
fn the_bundled_suite_has_no_error_and_no_warning() {
    let sources = Sources::bundled(&[]).unwrap();
    assert_eq!(findings_of(&sources.files, &Vocabulary::standard().unwrap()), "");
}

#[test]
fn a_name_that_no_step_has_made_is_refused() {
    let asg = GROUP.replace("node groups", "AWS auto scaling groups");
    let metal = GROUP.replace("node groups", "machine sets on bare metal");
    let spare = "Given 1 spare bare-metal host with a Redfish BMC";
    let hpa = "Given an HPA for deployment \"web\" with 1 to 2 replicas targeting 50% CPU";
    let operator = yaml("Given a ClusterAutoscaler with", "{}");
    expect(&[
        (&[GROUP, "Then node group \"poool\" has size 1"], "error t:6: …write \"pool\""),
        (&[GROUP, "And new nodes of \"typo\" never join", CHECK], "error t:6: …one of: pool"),
        (&["Then node group \"pool\" has size 2", GROUP, CHECK], "error t:3: …make it first"),
        (&[WEB, "Then deployment \"wbe\" has 0 pending pods"], "error t:4: …write \"web\""),
        (&[WEB, "Then deployment \"operators/web\" has 1 running pod"], ""),
        (&[WEB, "Then Deployment \"defualt/web\" does not exist"], "error …write \"default/web\""),
        (&[WEB, "Then Pod \"web\" does not exist"], "error t:4: \"web\" is a Deployment"),
        (&[GROUP, "Then Machine \"pool\" does not exist"], "error t:6: \"pool\" is a MachineSet"),
        (
            &[GROUP, "Then MachineSet \"default/pool\" does not exist"],
            "error t:6: …machine-api/pool",
        ),
        (&[GROUP, "Then MachineSet \"other\" does not exist"], "error t:6: no earlier step makes"),
        (&[GROUP, "Then MachineSet \"\" does not exist"], "error t:6: this names no MachineSet"),
        (&["Then Node \"control-plane \" does not exist"], "error t:3: this names no Node"),
        (&[WEB, "Then HPA \"web\" measures 50% CPU"], "error t:4: no earlier step makes"),
        (&[WEB, hpa, "Then HPA \"web\" measures 50% CPU"], ""),
        (&[spare, "Then host \"spare-1\" has not booted from its disk"], "error t:4: …spare-0"),
        (&[&metal, "Then host \"pool-host-1\" is powered on"], ""),
        (&[GROUP, &operator, "Then MachineAutoscaler \"pool\" exists"], ""),
        (&["Then deployment \"web\" does not exist", WEB, CHECK], ""),
        (
            &[&asg, "Then node group \"pool\" has 0 machines in phase Failed"],
            "error …is about MachineSets",
        ),
        (&[&metal, "And AWS has no capacity for \"pool\"", CHECK], "error t:6: …is a MachineSet"),
        (&["Then 0 hosts are free"], "error t:3: no earlier step makes a host"),
        (&["Then the node groups have a total size of 0"], "error t:3: …makes a node group"),
        (&["Then the autoscaler log does not contain \"x\"", AUTOSCALER], "error t:3: …starts an"),
        (
            &[
                "Then the reply to \"/apis/metrics.k8s.io/v1beta1/namespaces/defalt/pods\" lists 0 items",
            ],
            "error t:3: …write \"default\"",
        ),
    ]);
}

#[test]
fn a_namesake_in_another_api_group_hides_no_slip() {
    let objects = |text| yaml("Given these objects", text);
    let widget = objects("{apiVersion: a.dev/v1, kind: Widget, metadata: {name: w}}");
    let crd = objects(
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: c}, \
         spec: {group: cluster.x-k8s.io, scope: Namespaced, names: {kind: MachineSet, plural: machinesets}, versions: []}}",
    );
    let unknown_field = yaml("Then MachineSet \"pool\" matches", "spec: {desiredCount: null}");
    expect(&[
        (&[&widget, "Then Widget.b.dev \"w\" exists"], "error t:7: …write Widget.a.dev"),
        (
            &[&widget, "Then Widget.a.dev \"w\" exists", "And Widget \"w\" exists"],
            "warning t:3: only an existing cluster can have the kind Widget.a.dev",
        ),
        (&[GROUP, &crd, &unknown_field], "error …desiredCount"),
    ]);
}

#[test]
fn a_check_that_checks_nothing_is_refused() {
    let (shrinks, none_deleted) = (
        "Then node group \"pool\" has size at most 1 within 20 minutes",
        "Then no machine of \"pool\" has been deleted",
    );
    let scale = "When deployment \"web\" is scaled to 9";
    expect(&[
        (&[GROUP, AUTOSCALER, shrinks], ""),
        (&[GROUP, AUTOSCALER, &shrinks.replace("most 1", "most 2")], "error t:7: …true at once"),
        (
            &[GROUP, "Then node group \"pool\" has size 2 for the next 0 minutes"],
            "error t:6: nothing",
        ),
        (&[GROUP, &format!("{none_deleted} for the next 30ms")], "error t:6: nothing can go wrong"),
        (&[WEB, CHECK, scale], "error t:5: nothing is checked after this step"),
        (&[GROUP, AUTOSCALER, WEB, none_deleted, scale], ""),
        (&[WEB, "Then the replicas of deployment \"web\" never change twice in 0s"], "error t:4:"),
        (&[WEB, "Then the replicas of deployment \"web\" have been 1 and so on"], "error t:4: any"),
        (&[AUTOSCALER, "Then the autoscaler log matches \"up|\""], "error t:4: …every line"),
        (&[AUTOSCALER, "Then the autoscaler does not have the argument \"--v 4\""], "error t:4:"),
        (&["Then there is no \"Warning\" event"], "error t:3: …is an event's type"),
        (&["Then there is no \"no node fits\" event"], "error t:3: …add `containing"),
        (
            &[WEB, "Then there is no \"SuccessfulRescale\" event for deployment \"web\""],
            "about HPAs",
        ),
        (
            &[GROUP, "Then there is no \"TriggeredScaleUp\" event for MachineSet \"pool\""],
            "about pods",
        ),
        (
            &[GROUP, "Then node group \"pool\" has 0 machines with the annotation \"a=b\""],
            "key alone",
        ),
    ]);
}

#[test]
fn yaml_that_would_match_anything_or_do_nothing_is_refused() {
    let matches = |text| yaml("Then MachineSet \"pool\" matches", text);
    let patch = |text| yaml("When MachineSet \"pool\" is patched with", text);
    let labelled = "{apiVersion: v1, kind: Secret, metadata: {name: s, labels: {team:red}}}";
    expect(&[
        (&[GROUP, &matches("spec: {replicas:9}")], "error t:8: …write `replicas: 9`"),
        (&[GROUP, &matches("metadata: {labels: {team:red}}")], "error t:8: …`team: red`"),
        (&[GROUP, &matches("metadata:\n  labels:\n  team: red")], "error t:9: …write `null`"),
        (&[GROUP, &matches("metadata: {labels: {team: null}}")], ""),
        (&[GROUP, &matches("spec: {replcas: null}")], "error t:6: …the nearest is `replicas`"),
        (&[GROUP, &matches("spec:\n  replicas:9")], "error t:6: …write a mapping"),
        (&[GROUP, &matches("spec: {replicas: 1, replicas: 2}")], "error t:8: bad YAML"),
        (&[GROUP, &patch("spec: {replicas:3}"), CHECK], "error t:8: …write `replicas: 3`"),
        (&[GROUP, &patch("status: {replicas: 3}"), CHECK], "error t:6: …ignores a patch of the"),
        (
            &[GROUP, &yaml("When the nodes of \"pool\" are patched with", "status: {}"), CHECK],
            "error t:6: Node status: the API server ignores",
        ),
        (&[&yaml("Given this object", labelled), CHECK], "error t:5: …write `team: red`"),
    ]);
}

#[test]
fn a_value_that_would_be_dropped_or_misread_is_refused() {
    let settings = |rows| format!("Given the autoscaler is running with:\n{rows}");
    let with = |column, cell| format!("{GROUP} {cell} |").replacen("max |", column, 1);
    expect(&[
        (&[&settings("| v | 1 |\n| --v | 2 |"), CHECK], "error t:5: the setting v is there twice"),
        (&[&settings("| startup-taint | a |\n| startup-taint | b |"), CHECK], ""),
        (&[&WEB.replace("1Gi", "12"), CHECK], "error t:3: …12 bytes; write it like 12Mi"),
        (&[&WEB.replace("1Gi", "12000m"), CHECK], "error t:3: …12 bytes"),
        (&[&WEB.replace("1 CPU", "1Gi CPU"), CHECK], "error t:3: …is no amount of CPU"),
        (&[&WEB.replace("web", "Wéb"), CHECK], "error t:3: …cannot name a Deployment"),
        (&[&with("max | memory |", "16"), CHECK], "error t:5: memory: …16Gi"),
        (&[&with("max | labels |", "a=1, a=2"), CHECK], "error t:5: labels: \"a\" is there twice"),
        (&["Given the cluster's platform is \"azure\"", CHECK], "error t:3: …write \"Azure\""),
        (&["Then HPA \"w\" has condition Scalingactive True"], "error t:3: …write ScalingActive"),
    ]);
}

#[test]
fn a_selector_that_narrowly_misses_its_label_is_refused() {
    let group = format!("{GROUP} team=blue | dedicated=batch:NoSchedule |");
    let group = group.replacen("max |", "max | labels | taints |", 1);
    let pods = |spec| yaml(&format!("{WEB}, and this pod spec"), spec);
    let budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, \
                  spec: {selector: {matchLabels: {app: wbe}}}}";
    expect(&[
        (&[&group, &pods("nodeSelector: {team: bleu}"), CHECK], "error t:6: …write \"blue\""),
        (&[&group, &pods("nodeSelector: {team: green}"), CHECK], ""),
        (&[&group, &pods("tolerations: [{key: dedicted}]"), CHECK], "error …write \"dedicated\""),
        (&[&pods("nodeSelector: {kubernetes.io/arc: arm64}"), CHECK], "error …kubernetes.io/arch"),
        (&[WEB, &yaml("Given this object", budget), CHECK], "error t:4: …write \"web\""),
    ]);
}

#[test]
fn a_reference_that_narrowly_misses_its_object_is_refused() {
    let object = |text| yaml("Given this object", text);
    let hpa = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}, \
               spec: {scaleTargetRef: {kind: Deployment, name: wbe}}}";
    let on_queue = yaml(
        "Given an HPA for deployment \"web\" with",
        "metrics: [{external: {metric: {name: queue_lenght}}}]",
    );
    let queue = "When the external metric \"queue_length\" is 30";
    let annotated = yaml(
        "When the pods of deployment \"web\" are patched with",
        "metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evcit: 'false'}}",
    );
    let pods = |spec| yaml(&format!("{WEB}, and this pod spec"), spec);
    let reply = "Then the reply to \"/apis/metrics.k8s.io/v1beta1/namespaces/default/pods";
    expect(&[
        (&[WEB, &object(hpa), CHECK], "error t:4: …write \"web\""),
        (&[WEB, &object(&hpa.replace("wbe", "gone")), CHECK], ""),
        (&[WEB, &on_queue, queue, CHECK], "error t:4: …write \"queue_length\""),
        (&[WEB, &annotated, CHECK], "error t:4: …/safe-to-evict\""),
        (&[&pods("schedulerName: default-schedular"), CHECK], "error …\"default-scheduler\""),
        (&[&pods("containers: [{resources: {limits: {memory: 12}}}]"), CHECK], "warning …12 bytes"),
        (
            &[&pods("nodeSelector: {node-role.kubernetes.io/worker: ''}"), CHECK],
            "warning …`labels`",
        ),
        (&[WEB, &format!("{reply}?labelSelector=app=wbe\" lists 0 items")], "error …\"web\""),
        (&[WEB, &format!("{reply}/web\" has the status 404")], "error …is a Deployment"),
        (&["Then Pod \"web-*\" does not exist"], "error t:3: this names no Pod"),
    ]);
}

#[test]
fn a_step_that_watches_or_does_less_than_it_seems_to_is_pointed_out() {
    let asg = GROUP.replace("node groups", "AWS auto scaling groups");
    let (zero, wait) = ("Then 0 machines of \"pool\" have been deleted", "When 20 minutes pass");
    let size = |rest| format!("Then node group \"pool\" has size {rest}");
    let (fails, answers) =
        ("AWS throttles every SetDesiredCapacity call", "AWS answers SetDesiredCapacity calls");
    let operator = "Given the operator is running";
    let page = "{apiVersion: v1, kind: ConfigMap, metadata: {name: m}, data: {a: <html>b</html>}}";
    expect(&[
        (&[GROUP, AUTOSCALER, zero, wait, CHECK], "warning t:7: …write `no`"),
        (&[GROUP, AUTOSCALER, zero, wait, &zero.replace('0', "2")], ""),
        (&[GROUP, AUTOSCALER, &size("at most 2")], "warning t:7: …over in 30 seconds"),
        (&[GROUP, AUTOSCALER, &size("2 within 30 minutes")], "warning t:7: …over in 30 seconds"),
        (&[GROUP, &size("2"), AUTOSCALER, CHECK], "warning t:6: …no autoscaler before this step"),
        (&[GROUP, AUTOSCALER, CHECK, wait], "warning t:8: …only crashes and invariants"),
        (&[&asg, &format!("And {fails}\nAnd {answers} for \"pool\" again"), CHECK], "error t:7:"),
        (&[&asg, &format!("And {fails} for \"pool\"\nAnd {answers} again"), CHECK], ""),
        (&["Given new hosts take 5 minutes to inspect", CHECK], "error t:3: …move it above"),
        (&["Then there is no \"A|B\" event"], "error t:3: …is no reason"),
        (&[GROUP, "Then there is no \"ScaleDown\" event for MachineSet \"pool\""], "not attached"),
        (&[WEB, "Then there is no \"ScaledUpGroup\" event for deployment \"web\""], "not attached"),
        (&[AUTOSCALER, "Then the autoscaler does not have the argument \"--v=\""], "error t:4:"),
        (&[GROUP, operator, "Then MachineAutoscaler \"pool\" does not exist"], ""),
        (&[&yaml("Given this object", page), CHECK], ""),
    ]);
}

#[test]
fn text_that_gherkin_would_drop_is_refused() {
    let outline = |step: &str, examples: &str| {
        format!("{CHECK}\nScenario Outline: o\n{AUTOSCALER}\n{step}\nExamples:\n{examples}")
    };
    let absent = |text| format!("Then the autoscaler log does not contain \"{text}\"");
    let labels = yaml("Then Node \"n\" matches", "metadata: {labels: {team: <team>}}");
    expect(&[
        (&["Then Node \"n\" matches:\n\"\"\"spec: {}\nkind: Node\n\"\"\""], "error t:4: …dropped"),
        (&[AUTOSCALER, &absent("<line>")], "error t:4: nothing fills in <line>"),
        (&[&labels], "error t:3: nothing fills in <team>"),
        (&[AUTOSCALER, &absent("error: <nil>")], ""),
        (&[AUTOSCALER, "Then the autoscaler log matches \"(?P<n>a)\""], ""),
        (&[&outline(&absent("<a> < a >"), "| a |\n| x |")], "error t:6: …write <a>"),
        (&[&outline(&absent("<a>"), "| a | a |\n| x | y |")], "error t:7: …\"a\" twice"),
        (&[&outline(&absent("x"), "| a |\n| x |")], "error t:7: no step uses these examples"),
        (&[&outline(&absent("<a>"), "| a | b |\n| x | y |")], "warning t:7: …column \"b\""),
        (&[&outline(&labels, "| team |\n| |")], "error t:8: …`team` as a key with no value"),
        (&["# symptoms: size 5", CHECK], "error t:3: …write `# symptom: REGEX`"),
    ]);
}

#[test]
fn a_misspelt_tag_is_refused_and_an_unknown_one_gets_a_warning() {
    let tagged = |tag| format!("{CHECK}\n{tag}\nScenario: t\n{CHECK}");
    expect(&[
        (&[&tagged("@requires:gpu")], "error t:5: …write @requires:gpus"),
        (&[&tagged("@require:gpus")], "error t:5: …write @requires:gpus"),
        (&[&tagged("@Requires=gpus")], "error t:5: …write @requires:gpus"),
        (&[&tagged("@catch:zone-id-not-ignored")], "error t:5: …write @catches:zone-id"),
        (&[&tagged("@requires:gpus,backoff")], "error t:5: …a tag of its own"),
        (&[&tagged("@requires:teleport")], "warning t:5: the capability teleport is unknown"),
        (&[&tagged("@since-kubernets:1.33")], "warning t:5: …has no effect"),
        (&[&tagged("@requires:gpus @tier:1 @slow")], ""),
    ]);
}

#[test]
fn a_scenario_that_lacks_what_it_seems_to_test_gets_a_warning() {
    let holds = "Then node group \"pool\" has size 2 for the next 30 minutes";
    let asg = GROUP.replace("node groups", "AWS auto scaling groups");
    let tried = "{apiVersion: autoscaling.openshift.io/v1, kind: ClusterAutoscaler, metadata: {name: default}}";
    expect(&[
        (&[GROUP, holds], "warning t:6: this scenario starts no autoscaler"),
        (&[CHECK, "@no-autoscaler\nScenario: t", GROUP, holds], ""),
        (&[GROUP, AUTOSCALER, holds], ""),
        (&[AUTOSCALER, &asg, holds], "warning t:4: the autoscaler has started before these groups"),
        (&[WEB, "Then deployment \"web\" never has more than 2 replicas"], "warning t:4: …no HPA"),
        (&[&yaml("Then this object would be accepted with no warning", tried)], "warning …webhook"),
        (&["Then there is no \"TriggeredScaleup\" event"], "warning t:3: …\"TriggeredScaleUp\""),
    ]);
}
