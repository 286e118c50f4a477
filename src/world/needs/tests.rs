use std::collections::BTreeSet;

use serde_json::json;

use super::{Requirement as R, *};
use crate::{
    cluster::{ClusterOffer, Version},
    k8s::object::labels,
    providers::{aws, machine_api},
    sim::bmc::Backend,
    subject::{FixedTimer, Subject},
    time::Pace,
};

const AUTOSCALER: &str = "extends: upstream-autoscaler\nautoscaler:\n  command: [sh]\n";

/// A run that the tests take things away from. By default it offers everything.
struct Run {
    subject: Subject,
    provider: Provider,
    bmc: Backend,
    time_scale: u32,
    cluster: Option<ClusterOffer>,
}

impl Default for Run {
    fn default() -> Self {
        let cluster = ClusterOffer {
            version: Some(Version(34)),
            own_metrics_apis: BTreeSet::new(),
            real_nodes: Vec::new(),
            marks_evictions: true,
            shares_front_proxy_key: true,
            reaches_host: true,
            can_restart_controllers: true,
            has_alpha_hpa: true,
            can_speed_up_hpa: true,
        };
        Self {
            subject: Subject::default(),
            provider: machine_api::PROVIDER,
            bmc: Backend::Builtin,
            time_scale: 60,
            cluster: Some(cluster),
        }
    }
}

impl Run {
    /// A run of the subject file that has these lines under its head.
    fn of(lines: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("subject.yaml");
        let head = "apiVersion: plimsoll.dev/v1\nkind: Subject\n\
                    implementation: {organization: o, project: p, version: v}\n";
        std::fs::write(&path, format!("{head}{lines}")).unwrap();
        Self { subject: Subject::load(&path, &[]).unwrap(), ..Self::default() }
    }

    fn with_cluster(mut self, change: impl FnOnce(&mut ClusterOffer)) -> Self {
        change(self.cluster.as_mut().unwrap());
        self
    }

    fn offer(&self) -> Offer<'_> {
        Offer {
            subject: &self.subject,
            provider: self.provider,
            bmc: self.bmc,
            pace: Pace::Scaled(self.time_scale),
            cluster: self.cluster.as_ref(),
        }
    }

    #[track_caller]
    fn meets(&self, requirements: &[Requirement]) {
        assert_eq!(needs(requirements).unmet(&self.offer()), None);
    }

    #[track_caller]
    fn lacks(&self, requirements: &[Requirement], party: Party, reason: &str) {
        let unmet = needs(requirements).unmet(&self.offer());
        assert_eq!(unmet.map(|it| (it.party(), it.to_string())), Some((party, reason.to_owned())));
    }
}

fn needs(requirements: &[Requirement]) -> Needs {
    let mut needs = Needs::default();
    requirements.iter().for_each(|requirement| needs.require(requirement.clone()));
    needs
}

fn setting(name: &str, value: &str) -> Requirement {
    R::Setting { line: 1, setting: Setting::new(name, value) }
}

fn capability(name: &str) -> Requirement {
    R::Capability(name.to_owned())
}

#[test]
fn a_program_has_only_the_capabilities_that_its_file_claims() {
    let run = Run::of(&format!("{AUTOSCALER}capabilities: [backoff, teleport]"));
    run.meets(&[capability("backoff"), capability("teleport"), capability("operator-events")]);
    let reason = "the subject does not claim the capability gpus";
    run.lacks(&[capability("gpus"), capability("balancing")], Party::Subject, reason);
    let reason = "the subject does not claim the capability teleport";
    Run::default().lacks(&[capability("teleport")], Party::Subject, reason);
}

#[test]
fn a_metrics_api_takes_its_capability_and_a_cluster_that_does_not_serve_it() {
    let (custom, resource) =
        (R::MetricsApi(MetricsApi::Custom), R::MetricsApi(MetricsApi::Resource));
    let (both, pipeline) = ([resource.clone(), custom], [R::Role(Role::Metrics)]);
    Run::default().meets(&both);
    let server = Run::of("extends: metrics-server\nmetrics: {command: [sh]}");
    server.meets(&[resource]);
    server.lacks(&both, Party::Subject, "the subject does not claim the capability custom-metrics");

    let serving = |api| Run::default().with_cluster(|it| it.own_metrics_apis = [api].into());
    let reason = "the cluster has a custom.metrics.k8s.io of its own";
    serving(MetricsApi::Custom).lacks(&both, Party::Cluster, reason);
    serving(MetricsApi::Custom).meets(&pipeline);
    let reason = "the cluster has a metrics.k8s.io of its own";
    serving(MetricsApi::Resource).lacks(&pipeline, Party::Cluster, reason);
}

#[test]
fn webhooks_take_an_operator_that_has_them() {
    Run::default().meets(&[R::Webhooks]);
    let reason = "the subject's operator has no `webhooks`, or runs in the cluster";
    Run::of("operator: {command: [sh]}").lacks(&[R::Webhooks], Party::Subject, reason);
}

#[test]
fn only_an_autoscaler_that_is_started_must_support_the_provider() {
    let run = Run::of(&format!("{AUTOSCALER}  providers: {{aws: null}}"));
    let (autoscaler, aws) = (R::Role(Role::Autoscaler), R::Provider(aws::PROVIDER));
    let reason = "the subject does not support the provider aws";
    run.meets(&[autoscaler.clone(), R::RunProvider]);
    run.meets(&[aws.clone(), R::Role(Role::Operator)]);
    run.lacks(&[autoscaler.clone(), aws], Party::Subject, reason);
    Run { provider: aws::PROVIDER, ..run }.lacks(
        &[autoscaler, R::RunProvider],
        Party::Subject,
        &format!("{reason}; run it with --provider machine-api or externalgrpc or cluster-api"),
    );
}

#[test]
fn groups_on_the_runs_provider_suit_only_the_steps_of_that_provider() {
    let on_aws = Run { provider: aws::PROVIDER, ..Run::default() };
    let (aws, machine_api) = (R::Provider(aws::PROVIDER), R::Provider(machine_api::PROVIDER));
    on_aws.meets(&[R::RunProvider, aws.clone()]);
    on_aws.meets(std::slice::from_ref(&machine_api));
    let reason = "it needs MachineSets; run it with --provider machine-api";
    on_aws.lacks(&[R::RunProvider, machine_api], Party::Harness, reason);
    let reason = "it needs auto scaling groups; run it with --provider aws";
    Run::default().lacks(&[R::RunProvider, aws], Party::Harness, reason);
}

#[test]
fn a_setting_takes_an_autoscaler_that_heeds_it() {
    let cores = [setting("cores-total", "0:8")];
    Run::default().meets(&cores);
    Run::of(AUTOSCALER).meets(&cores);
    let without =
        Run::of(&format!("{AUTOSCALER}  settings: {{cores-total: null, namespace: null}}"));
    without.lacks(&cores, Party::Subject, "the subject has no setting cores-total");
    let reason = "the built-in autoscaler does not implement the setting teleport=true";
    Run::default().lacks(&[setting("teleport", "true")], Party::Subject, reason);

    // The namespace matters only to a scenario that puts a ConfigMap there.
    let namespace = setting("namespace", "kube-system");
    without.meets(&[namespace.clone(), R::ObjectOf("Pod".to_owned())]);
    let with_config_map = [namespace, R::ObjectOf("ConfigMap".to_owned())];
    without.lacks(&with_config_map, Party::Subject, "the subject has no setting namespace");
}

#[test]
fn an_implied_setting_binds_only_the_built_in_operator() {
    let implied = [R::ImpliedSetting(Setting::new("teleport", "true"))];
    Run::of("operator: {command: [sh]}").meets(&implied);
    let reason = "the built-in autoscaler does not implement the setting teleport=true";
    Run::default().lacks(&implied, Party::Subject, reason);
}

#[test]
fn the_setting_nodes_takes_aws() {
    let nodes = [setting("nodes", "1:3:a"), R::RunProvider];
    Run { provider: aws::PROVIDER, ..Run::default() }.meets(&nodes);
    let reason = "the setting nodes names auto scaling groups; run it with --provider aws";
    Run::default().lacks(&nodes, Party::Harness, reason);
}

#[test]
fn a_timer_that_the_subject_cannot_shorten_takes_real_time() {
    let slow = || Run::of(&format!("{AUTOSCALER}  durations: {{scan-interval: null}}"));
    for (name, requirement) in [
        ("scan-interval", setting("scan-interval", "10s")),
        ("scan-interval", R::DefaultTimer("scan-interval".to_owned())),
        ("gpu-pod-age", R::FixedTimer(FixedTimer::GpuPodAge)),
        ("aws-refresh", R::FixedTimer(FixedTimer::AwsRefresh)),
    ] {
        let on_aws = [requirement, R::Provider(aws::PROVIDER)];
        let reason =
            format!("the subject cannot shorten its timer {name}; run it with --time-scale 1");
        slow().lacks(&on_aws, Party::Harness, &reason);
        Run { time_scale: 1, ..slow() }.meets(&on_aws);
        Run::default().meets(&on_aws);
    }
    slow().meets(&[R::FixedTimer(FixedTimer::AwsRefresh), R::RunProvider]);
    slow().meets(&[R::DefaultTimer("max-node-provision-time".to_owned())]);
}

#[test]
fn prometheus_cannot_tell_one_kubelets_page_from_anothers() {
    Run::default().meets(&[R::ScrapePerKubelet]);
    Run::of("extends: prometheus-adapter\nmetrics: {command: [sh]}").lacks(
        &[R::ScrapePerKubelet],
        Party::Harness,
        "on the scaled clock Prometheus scrapes all kubelets as one target, so it would see only a gap",
    );
}

#[test]
fn virtual_media_take_redfish() {
    let on = |bmc| Run { bmc, ..Run::default() };
    on(Backend::Builtin).meets(&[R::VirtualMedia]);
    on(Backend::Sushy).meets(&[R::VirtualMedia]);
    on(Backend::Vbmc).meets(&[R::BareMetal]);
    let reason = "IPMI has no virtual media, and --bmc is vbmc";
    on(Backend::Vbmc).lacks(&[R::VirtualMedia], Party::Harness, reason);
}

#[test]
fn a_cron_job_needs_a_date_that_keeps_up() {
    Run { time_scale: 1, ..Run::default() }.meets(&[R::RealTime("a CronJob")]);
    let reason = "on the scaled clock a CronJob keeps the real time; run it with --time-scale 1";
    Run::default().lacks(&[R::RealTime("a CronJob")], Party::Harness, reason);
}

#[test]
fn what_is_not_simulated_is_never_met() {
    let field = R::UnsimulatedField { line: 7, kind: "Machine".into(), field: "spec.x".into() };
    let reason = "line 7 uses a Machine's spec.x, which is real but not simulated";
    let requirements = [R::Pods, field];
    Run::default().lacks(&requirements, Party::Harness, reason);
    assert_eq!(needs(&requirements).never_met().unwrap().to_string(), reason);
    assert_eq!(needs(&[R::Pods, capability("teleport")]).never_met(), None);
}

#[test]
fn a_version_of_kubernetes_takes_a_control_plane_that_is_known_to_be_as_new() {
    let on = |version| Run::default().with_cluster(|it| it.version = version);
    let since = [R::Kubernetes(Version(33))];
    let reason = "it applies from Kubernetes 1.33 on, and the control plane is";
    on(Some(Version(33))).meets(&since);
    on(Some(Version(32))).lacks(&since, Party::Cluster, &format!("{reason} 1.32"));
    on(None).lacks(&since, Party::Cluster, &format!("{reason} of no known version"));
}

#[test]
fn a_limit_on_the_whole_cluster_takes_a_cluster_without_real_nodes() {
    let run = Run::default().with_cluster(|it| it.real_nodes = vec![labels([])]);
    let implied = R::ImpliedSetting(Setting::new("max-nodes-total", "3"));
    let reason = "max-nodes-total would count the cluster's real nodes too";
    run.lacks(&[setting("max-nodes-total", "3")], Party::Cluster, reason);
    run.lacks(&[implied.clone(), R::Pods], Party::Cluster, reason);
    run.meets(&[implied, setting("scan-interval", "10s")]);
}

#[test]
fn a_quota_or_a_status_must_count_no_real_node() {
    let run = Run::default().with_cluster(|it| it.real_nodes = vec![labels([("os", "linux")])]);
    let quota = |spec, is_patch| {
        let mut needs = Needs::default();
        needs.include_quota(&json!({"spec": spec}), is_patch);
        needs.requirements
    };
    let reason = "a CapacityQuota would count the cluster's real nodes too";
    for spec in [json!({}), json!({"selector": {"matchLabels": {"os": "linux"}}})] {
        run.lacks(&quota(spec.clone(), false), Party::Cluster, reason);
        Run::default().meets(&quota(spec, false));
    }
    run.lacks(&quota(json!({"selector": null}), true), Party::Cluster, reason);
    run.meets(&quota(json!({"limits": {}}), true));
    run.meets(&quota(json!({"selector": {"matchLabels": {"tier": "a"}}}), false));

    let status = |registered| {
        let mut needs = Needs::default();
        let health = json!({"nodeCounts": {"registered": registered}});
        needs.include_status(&json!({"clusterWide": {"health": health}}));
        needs.requirements
    };
    let reason = "the autoscaler's status would count the cluster's real nodes too";
    run.lacks(&status(json!({"ready": 2})), Party::Cluster, reason);
    run.meets(&status(json!({"unready": {"total": 1}})));
}

#[test]
fn each_feature_of_a_cluster_is_required_until_a_cluster_is_known_to_lack_it() {
    type Change = fn(&mut ClusterOffer);
    let reach = "the cluster must reach this machine; see --host-address";
    let cases: [(Requirement, Change, &str); 7] = [
        (
            R::MarkedEvictions,
            |it| it.marks_evictions = false,
            "the control plane is too old to mark an evicted pod, or of no known version",
        ),
        (
            R::FrontProxyKey,
            |it| it.shares_front_proxy_key = false,
            "only a local cluster gives away the key of its front proxy",
        ),
        (R::Webhooks, |it| it.reaches_host = false, reach),
        (R::Role(Role::Metrics), |it| it.reaches_host = false, reach),
        (
            R::NewKinds,
            |it| it.can_restart_controllers = false,
            "it applies a CRD, and the cluster's controllers cannot be restarted to find it",
        ),
        (R::AlphaHpa, |it| it.has_alpha_hpa = false, "it needs an alpha feature of the HPA"),
        (
            R::HpaController,
            |it| it.can_speed_up_hpa = false,
            "the cluster's HPA controller keeps real time; run it with --time-scale 1",
        ),
    ];
    for (requirement, change, reason) in cases {
        let (requirement, poorer) = ([requirement], Run::default().with_cluster(change));
        Run::default().meets(&requirement);
        Run { cluster: None, ..Run::default() }.meets(&requirement);
        poorer.lacks(&requirement, Party::Cluster, reason);
        poorer.meets(&[R::Pods, R::Role(Role::Operator), R::OwnCode]);
    }
    let in_real_time = Run { time_scale: 1, ..Run::default() };
    in_real_time.with_cluster(|it| it.can_speed_up_hpa = false).meets(&[R::HpaController]);
}

#[test]
fn only_an_autoscaler_in_a_pod_that_calls_our_cloud_must_reach_this_machine() {
    let out_of_reach = |lines: &str| Run::of(lines).with_cluster(|it| it.reaches_host = false);
    let on_aws = [R::Role(Role::Autoscaler), R::Provider(aws::PROVIDER)];
    let deployed = out_of_reach(
        "autoscaler:\n  deployment: a/b\n  ready: {log: up}\n  heartbeat: {log: up}\n  \
         providers: {aws: {}, machine-api: {}}",
    );
    let reason = "the cluster must reach this machine; see --host-address";
    deployed.lacks(&on_aws, Party::Cluster, reason);
    deployed.meets(&[R::Role(Role::Autoscaler), R::RunProvider]);
    out_of_reach(AUTOSCALER).meets(&on_aws);
}

#[test]
fn what_the_subject_lacks_is_told_before_what_the_harness_or_the_cluster_lacks() {
    let run = Run::default().with_cluster(|it| it.has_alpha_hpa = false);
    let field = R::UnsimulatedField { line: 7, kind: "Machine".into(), field: "spec.x".into() };
    let all = [R::AlphaHpa, field, capability("teleport")];
    let party = |requirements| needs(requirements).unmet(&run.offer()).unwrap().party();
    let parties = [&all[..], &all[..2], &all[..1]].map(party);
    assert_eq!(parties, [Party::Subject, Party::Harness, Party::Cluster]);
    assert_eq!(needs(&all).unmet_by_cluster(&run.offer()), Some(Unmet::AlphaHpa));
}

#[test]
fn pods_and_gpus_are_found_in_pod_specs_and_not_in_other_text() {
    let found = |body| {
        let mut needs = Needs::default();
        needs.include_pods_of(&body);
        (needs.has(&R::Pods), needs.has(&R::FixedTimer(FixedTimer::GpuPodAge)))
    };
    let with_gpu = |list: &str| json!([{"resources": {list: {"nvidia.com/gpu": 1}}}]);
    assert_eq!(found(json!({"containers": with_gpu("limits")})), (true, true));
    let workload =
        json!({"spec": {"template": {"spec": {"initContainers": with_gpu("requests")}}}});
    assert_eq!(found(workload), (true, true));
    assert_eq!(found(json!({"containers": [{"args": ["nvidia.com/gpu"]}]})), (true, false));
    assert_eq!(found(json!({"data": {"containers": "nvidia.com/gpu"}})), (false, false));
    assert_eq!(found(json!({"status": {"capacity": {"nvidia.com/gpu": 1}}})), (false, false));
}

#[test]
fn the_needs_of_steps_add_up() {
    let step = |kind, seconds: u32| {
        let mut needs = Needs { spare_hosts: 1, first_nodes: 2, ..Needs::default() };
        let down = json!({"stabilizationWindowSeconds": seconds});
        let up = json!({"selectPolicy": "Disabled"});
        needs.include_hpa(&json!({"behavior": {"scaleDown": down, "scaleUp": up}}));
        needs.include_kind(kind);
        needs
    };
    let mut all = step("Job", 60);
    all.include(&step("Namespace", 90));
    assert_eq!((step("Pod", 60).stake(), all.stake()), (Stake::Programs, Stake::Controllers));
    assert_eq!(all.hpa_time_unit().scale_up_to(120), 30);
    assert_eq!((all.roles(), all.hosts_to_rack()), ([Role::Metrics].into(), 2));
    all.require(R::BareMetal);
    assert_eq!(all.hosts_to_rack(), 6);
}
