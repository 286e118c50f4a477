//! Somebody else's cluster, made of the local control plane's programs. It has RBAC and all the
//! usual controllers, and its nodes are mere objects.

use std::{
    fs::File,
    net::TcpListener,
    path::PathBuf,
    process::{Child, Command},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use rcgen::KeyPair;
use reqwest::Method;
use rustls::crypto::CryptoProvider;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{Folder, Run, Up, one_core, output_of};

pub const NODES: &str = "/api/v1/nodes";
pub const OUR_NAMESPACE: &str = "/api/v1/namespaces/openshift-machine-api";
const PATIENCE: Duration = Duration::from_secs(120);

pub struct ControlPlane {
    pub folder: Folder,
    pub server: String,
    token: String,
    programs: Vec<PathBuf>,
    children: Mutex<Vec<Child>>,
    runtime: Runtime,
    client: reqwest::Client,
}

/// Polls until `look` finds something.
#[track_caller]
pub fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn install_tls() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "post-quantum TLS does nothing for loopback")]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.clone().install_default();
    Arc::new(provider)
}

/// `entry` holds further fields of the cluster.
pub fn kubeconfig(server: &str, mut entry: Value, user: Value) -> String {
    (entry["server"], entry["insecure-skip-tls-verify"]) = (json!(server), json!(true));
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": entry}],
        "users": [{"name": "u", "user": user}],
    });
    kubeconfig.to_string()
}

impl ControlPlane {
    /// Its one node has the given name.
    pub fn start(node: &str) -> Self {
        Self::start_with(node, Folder::new(), &[])
    }

    /// The API server also gets `flags`, whose files are in `folder`.
    pub fn start_with(node: &str, folder: Folder, flags: &[&str]) -> Self {
        let _cores = one_core();
        install_tls();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        // The API server and the kubelets sign their own certificates.
        let client = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
        let cluster = Self {
            programs: output_of(&mut folder.command(&["setup"])).lines().map(Into::into).collect(),
            folder,
            server: format!("https://127.0.0.1:{port}"),
            token: hex::encode(rand::random::<[u8; 16]>()),
            children: Mutex::default(),
            runtime: Runtime::new().unwrap(),
            client: client.build().unwrap(),
        };
        let key = KeyPair::generate().unwrap();
        cluster.folder.write("accounts.key", &key.serialize_pem());
        cluster.folder.write("accounts.pub", &key.public_key_pem());
        cluster.folder.write("tokens", &format!("{},admin,admin,system:masters", cluster.token));
        for name in ["admin", "config"] {
            cluster.write_kubeconfig(name, json!({}), cluster.admin());
        }
        let etcd = "--listen-peer-urls=unix://peer:0 --initial-advertise-peer-urls=unix://peer:0 \
            --initial-cluster=default=unix://peer:0 --listen-client-urls=unix://etcd:0 \
            --advertise-client-urls=unix://etcd:0 --heartbeat-interval=50 --election-timeout=250";
        cluster.spawn("etcd", etcd);
        let api_server = format!(
            "--etcd-servers=unix://etcd:0 --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --secure-port={port} --cert-dir=. --token-auth-file=tokens --authorization-mode=RBAC \
             --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key \
             --service-account-issuer=https://kubernetes.default.svc --endpoint-reconciler-type=none \
             --service-cluster-ip-range=10.96.0.0/16 {}",
            flags.join(" ")
        );
        cluster.spawn("kube-apiserver", &api_server);
        let ready = format!("{}/readyz", cluster.server);
        until("the API server", || {
            (cluster.status_of(&ready, &cluster.token) == 200).then_some(())
        });
        cluster.add_node(node);
        cluster
    }

    pub fn admin(&self) -> Value {
        json!({"token": self.token})
    }

    /// Plimsoll is given the file `config`.
    pub fn write_kubeconfig(&self, name: &str, entry: Value, user: Value) {
        self.folder.write(name, &kubeconfig(&self.server, entry, user));
    }

    /// Adds a small node, so that the scheduler would rather use a simulated one.
    pub fn add_node(&self, name: &str) {
        let room = json!({"cpu": "1", "memory": "1Gi", "pods": "20"});
        let ready = json!([{"type": "Ready", "status": "True"}]);
        let node = json!({
            "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
            "status": {"capacity": room, "allocatable": room, "conditions": ready},
        });
        self.create(NODES, node);
    }

    pub fn up(&self, steps: &str, options: &[&str]) -> Up {
        let kubeconfig = self.folder.path("config").display().to_string();
        let args = ["--cluster", "existing", "--kubeconfig", &kubeconfig];
        self.host(|| Up::start(steps, &[&args, options].concat()))
    }

    pub fn run(&self, feature: &str, options: &[&str]) -> Run {
        self.folder.write("t.feature", feature);
        let args = ["run", "t.feature", "--cluster", "existing", "--kubeconfig", "config"];
        self.host(|| self.folder.run(&[&args, options].concat()))
    }

    /// Starts the controllers once the guest has installed its CRDs. A garbage collector that
    /// started earlier would take 30 seconds to find them.
    fn host<T>(&self, guest: impl FnOnce() -> T) -> T {
        let has_ended = AtomicBool::new(false);
        let controllers = || {
            let has_come = || has_ended.load(SeqCst) || self.get(OUR_NAMESPACE).is_some();
            until("the CRDs", || has_come().then_some(()));
            let common = "--kubeconfig=admin --leader-elect=false --secure-port=0 \
                --kube-api-qps=1000 --kube-api-burst=1000";
            // No kubelet renews the lease of its own node.
            self.spawn(
                "kube-controller-manager",
                &format!("{common} --node-monitor-grace-period=1h"),
            );
            self.spawn("kube-scheduler", common);
        };
        std::thread::scope(|scope| {
            scope.spawn(controllers);
            let result = guest();
            has_ended.store(true, SeqCst);
            result
        })
    }

    fn spawn(&self, name: &str, flags: &str) {
        let program = self.programs.iter().find(|path| path.ends_with(name)).unwrap();
        let log = File::create(self.folder.path(&format!("{name}.log"))).unwrap();
        let mut command = Command::new(program);
        command.args(flags.split_whitespace()).env_clear().current_dir(self.folder.path(""));
        command.stdout(log.try_clone().unwrap()).stderr(log);
        self.children.lock().unwrap().push(command.spawn().unwrap());
    }

    /// Zero if nothing answers.
    pub fn status_of(&self, url: &str, token: &str) -> u16 {
        let request = self.client.get(url).bearer_auth(token);
        let reply = self.runtime.block_on(async { request.send().await });
        reply.map_or(0, |reply| reply.status().as_u16())
    }

    pub fn get(&self, path: &str) -> Option<Value> {
        self.send(Method::GET, path, None)
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path).unwrap()["items"].as_array().unwrap().clone()
    }

    pub fn create(&self, path: &str, object: Value) -> Value {
        self.send(Method::POST, path, Some(("application/json", object))).unwrap()
    }

    pub fn patch(&self, path: &str, patch: Value) {
        self.send(Method::PATCH, path, Some(("application/merge-patch+json", patch))).unwrap();
    }

    pub fn delete(&self, path: &str) {
        self.send(Method::DELETE, path, None).unwrap();
    }

    /// `None` if there is no such object.
    fn send(&self, method: Method, path: &str, body: Option<(&str, Value)>) -> Option<Value> {
        let mut request =
            self.client.request(method, format!("{}{path}", self.server)).bearer_auth(&self.token);
        if let Some((format, body)) = body {
            request = request.header("content-type", format).body(body.to_string());
        }
        self.runtime.block_on(async {
            let reply = request.send().await.unwrap();
            let (status, object) = (reply.status(), reply.json::<Value>().await.unwrap());
            assert!(status.is_success() || status == 404, "{path}: {object}");
            status.is_success().then_some(object)
        })
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        for child in self.children.get_mut().unwrap() {
            _ = child.kill();
            _ = child.wait();
        }
    }
}
