//! How each control-plane program is started. File names are relative to the work folder.

use std::time::Duration;

use super::{Version, front_proxy::NAME};
use crate::time::duration;

/// The file name of etcd's client socket. etcd wants a URL with a host and a port, and names its
/// socket file after both.
pub const ETCD_SOCKET: &str = "etcd:0";
pub const KUBECONFIG: &str = "kubeconfig";
pub const HPA_KUBECONFIG: &str = "hpa-kubeconfig";
pub const CERTIFICATE: &str = "server.crt";
pub const KEY: &str = "server.key";
pub const SIGNING_KEY: &str = "accounts.key";
pub const VERIFYING_KEY: &str = "accounts.pub";
pub const TOKENS: &str = "tokens.csv";
pub const SCHEDULER_CONFIG: &str = "scheduler.json";
pub const POLICY: &str = "policy.jsonl";
pub const PROXY_AUTHORITY: &str = "front-proxy-ca.crt";
/// The file with the API server's front-proxy client certificate and its key.
pub const PROXY_IDENTITY: &str = "front-proxy.pem";

/// The alpha features of the HPA, each with the version that brought it. They change nothing for
/// an HPA that does not ask for them.
const GATES: [(&str, Version); 2] =
    [("HPAScaleToZero", Version(16)), ("HPAConfigurableTolerance", Version(33))];

/// The controllers of the main controller-manager.
const CONTROLLERS: [&str; 17] = [
    "cronjob",
    "daemonset",
    "deployment",
    "disruption",
    "ephemeral-volume",
    "garbagecollector",
    "job",
    "namespace",
    "nodelifecycle",
    "persistentvolume-binder",
    "pv-protection",
    "pvc-protection",
    "replicaset",
    "replicationcontroller",
    "resourcequota",
    "statefulset",
    "ttl-after-finished",
];
/// The version from which the eviction of pods from tainted nodes has a controller of its own.
pub const TAINT_EVICTION_CONTROLLER: Version = Version(29);
/// The version from which dynamic resource allocation is on.
pub const DEVICES: Version = Version(34);
/// The version from which the scheduler reads the stable form of its configuration.
const SCHEDULER_CONFIG_V1: Version = Version(25);
/// Further controllers, each with the version from which it runs.
const NEWER_CONTROLLERS: [(&str, Version); 2] = [
    ("taint-eviction-controller", TAINT_EVICTION_CONTROLLER),
    ("resourceclaim-controller", DEVICES),
];

/// Returns the HPA's feature gates that a version has. An unknown version gets none.
pub fn gates_of(version: Option<Version>) -> impl Iterator<Item = &'static str> {
    GATES.into_iter().filter(move |(_, since)| version >= Some(*since)).map(|(name, _)| name)
}

/// Builds the `--feature-gates` flag that turns these gates on.
fn gates(names: impl Iterator<Item = &'static str>) -> String {
    let gates: Vec<_> = names.map(|name| format!("{name}=true")).collect();
    format!("--feature-gates={}", gates.join(","))
}

fn flags(fixed: &[&str], computed: impl IntoIterator<Item = String>) -> Vec<String> {
    fixed.iter().map(|flag| (*flag).to_owned()).chain(computed).collect()
}

/// Returns the flags for serving HTTPS on a loopback port.
fn serving(port: u16) -> [String; 4] {
    [
        "--bind-address=127.0.0.1".to_owned(),
        format!("--secure-port={port}"),
        format!("--tls-cert-file={CERTIFICATE}"),
        format!("--tls-private-key-file={KEY}"),
    ]
}

/// The flags that turn off leader election and all but lift the client-side rate limit.
pub const UNTHROTTLED: [&str; 3] =
    ["--leader-elect=false", "--kube-api-qps=5000", "--kube-api-burst=5000"];

/// The scheduler's flags that open its metrics and health pages to anybody, and disable the metrics
/// that make up most of the page, since the tracker reads it often.
pub const OPEN_METRICS: [&str; 2] = [
    "--authorization-always-allow-paths=/metrics,/readyz,/livez,/healthz",
    "--disabled-metrics=scheduler_plugin_execution_duration_seconds,kubernetes_feature_enabled,\
         scheduler_framework_extension_point_duration_seconds,scheduler_plugin_evaluation_total,\
         rest_client_request_duration_seconds,rest_client_rate_limiter_duration_seconds,\
         rest_client_request_size_bytes,rest_client_response_size_bytes",
];

/// Returns the flags with which a program connects to the API server.
fn client(kubeconfig: &str) -> Vec<String> {
    flags(&UNTHROTTLED, [format!("--kubeconfig={kubeconfig}")])
}

/// Returns etcd's flags. etcd has no authentication, so it listens only on sockets in the private
/// folder.
pub fn etcd() -> Vec<String> {
    let fixed = [
        "--data-dir=etcd-data",
        "--listen-peer-urls=unix://peer:0",
        "--initial-advertise-peer-urls=unix://peer:0",
        "--initial-cluster=default=unix://peer:0",
        // With these timers etcd elects itself before the API server asks. A quicker heartbeat
        // would only burn CPU.
        "--heartbeat-interval=50",
        "--election-timeout=250",
        // By default etcd keeps its last 100,000 writes in memory, and five 64 MB logs of them.
        "--snapshot-count=2000",
        "--max-wals=1",
    ];
    let urls =
        ["listen", "advertise"].map(|use_| format!("--{use_}-client-urls=unix://{ETCD_SOCKET}"));
    flags(&fixed, urls)
}

pub fn api_server(port: u16, version: Option<Version>) -> Vec<String> {
    let fixed = [
        "--advertise-address=127.0.0.1",
        "--anonymous-auth=false",
        "--authorization-mode=ABAC",
        "--requestheader-username-headers=X-Remote-User",
        "--requestheader-group-headers=X-Remote-Group",
        "--requestheader-extra-headers-prefix=X-Remote-Extra-",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--endpoint-reconciler-type=none",
        // No controller makes service accounts, and a simulated node is ready when it registers.
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        "--enable-priority-and-fairness=false",
        "--etcd-compaction-interval=1m",
        "--kubelet-preferred-address-types=InternalIP",
        "--profiling=false",
    ];
    let files = [
        format!("--etcd-servers=unix://{ETCD_SOCKET}"),
        format!("--authorization-policy-file={POLICY}"),
        format!("--requestheader-client-ca-file={PROXY_AUTHORITY}"),
        format!("--requestheader-allowed-names={NAME}"),
        format!("--proxy-client-cert-file={PROXY_IDENTITY}"),
        format!("--proxy-client-key-file={PROXY_IDENTITY}"),
        format!("--token-auth-file={TOKENS}"),
        format!("--service-account-key-file={VERIFYING_KEY}"),
        format!("--service-account-signing-key-file={SIGNING_KEY}"),
    ];
    let marks_evictions = (version == Some(Version(25))).then_some("PodDisruptionConditions");
    let gates = gates(gates_of(version).chain(marks_evictions));
    flags(&fixed, files.into_iter().chain(serving(port)).chain([gates]))
}

pub fn scheduler(port: u16, version: Option<Version>) -> Vec<String> {
    let settings = match version >= Some(SCHEDULER_CONFIG_V1) {
        true => vec![format!("--config={SCHEDULER_CONFIG}")],
        false => flags(&["--profiling=false"], client(KUBECONFIG)),
    };
    flags(&OPEN_METRICS, settings.into_iter().chain(serving(port)))
}

/// Returns the scheduler's configuration for a cluster with so many cores. Its plugins are the
/// default ones.
pub fn scheduler_config(cores: usize) -> String {
    serde_json::json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": KUBECONFIG, "qps": 5000, "burst": 5000},
        "leaderElection": {"leaderElect": false},
        "enableProfiling": false,
        "parallelism": cores,
        // It always ranks at least 100 nodes that fit, so this changes nothing in a smaller cluster.
        // In a larger one it may pick another of the nodes that fit, as it does by default too.
        "percentageOfNodesToScore": 5,
    })
    .to_string()
}

pub fn controller_manager(version: Option<Version>) -> Vec<String> {
    let fixed = [
        "--secure-port=0",
        // Simulated kubelets give no heartbeats, and themselves mark a dead node `Unknown`.
        "--node-monitor-grace-period=100000h",
        "--node-startup-grace-period=100000h",
    ];
    let newer = NEWER_CONTROLLERS.into_iter().filter(|(_, since)| version >= Some(*since));
    let names: Vec<_> = CONTROLLERS.into_iter().chain(newer.map(|(name, _)| name)).collect();
    flags(
        &fixed,
        client(KUBECONFIG).into_iter().chain([format!("--controllers={}", names.join(","))]),
    )
}

/// Returns the flags of the second controller-manager, which runs only the HPA controller.
pub fn hpa_controller(time_scale: u32, version: Option<Version>) -> Vec<String> {
    let fixed = ["--controllers=horizontalpodautoscaling", "--secure-port=0"];
    flags(
        &fixed,
        client(HPA_KUBECONFIG)
            .into_iter()
            .chain(hpa_timers(time_scale).into_iter().filter(|_| time_scale > 1))
            .chain([gates(gates_of(version))]),
    )
}

/// Returns the flags for the HPA controller's timers on the scaled clock, which are Kubernetes'
/// defaults divided by the time scale.
pub fn hpa_timers(time_scale: u32) -> [String; 4] {
    let timers = [
        ("sync-period", 15),
        ("downscale-stabilization", 300),
        ("cpu-initialization-period", 300),
        ("initial-readiness-delay", 30),
    ];
    timers.map(|(name, seconds)| {
        let value = duration::go(Duration::from_secs(seconds) / time_scale);
        format!("--horizontal-pod-autoscaler-{name}={value}")
    })
}
