//! A real Prometheus, for a metrics pipeline that reads from one.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{process::Command, task::AbortHandle};

use super::Site;
use crate::{
    api::{
        http::local_client,
        metrics::{CUSTOM_PAGE, EXTERNAL_PAGE},
    },
    process::{Port, Process},
    record::Trouble,
    subject::{SubjectError, arguments::scaled},
};

const SCRAPE_INTERVAL: Duration = Duration::from_secs(15);
const LOOKBACK: Duration = Duration::from_secs(5 * 60);
const START_LIMIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);

pub struct Prometheus {
    port: Port,
    mourner: AbortHandle,
    _process: Process,
    _dir: TempDir,
}

impl Prometheus {
    /// Returns once it has scraped its three targets.
    pub async fn start(site: &Site) -> Result<Self, SubjectError> {
        let (dir, port, credentials) =
            (tempfile::tempdir_in(&site.cluster.dir)?, Port::reserve()?, &site.context.credentials);
        let interval = scaled(SCRAPE_INTERVAL, site.time_scale());
        // Prometheus takes up to 10 s of wall time to start on a new target. So it gets all the
        // kubelets as one, and a new node is scraped at once.
        let job = json!({
            "job_name": "kubelets",
            "scheme": "https",
            "metrics_path": "/metrics/cadvisor",
            "bearer_token": credentials.token,
            "tls_config": {"ca_file": "ca.crt"},
            "static_configs": [{"targets": [site.kubelets.serve_all().await?]}],
        });
        let exported = [CUSTOM_PAGE, EXTERNAL_PAGE].map(|page| {
            let labels = json!({"plimsoll_page": page.trim_start_matches('/')});
            json!({
                "job_name": page,
                "metrics_path": page,
                "honor_labels": true,
                "static_configs": [{"targets": [site.exporter], "labels": labels}],
            })
        });
        let config = json!({
            "global": {"scrape_interval": interval, "scrape_timeout": interval},
            "scrape_configs": [job, exported[0], exported[1]],
        });
        fs::write(dir.path().join("prometheus.yml"), config.to_string())?;
        fs::write(dir.path().join("ca.crt"), &credentials.authority_pem)?;

        let log = dir.path().join("log");
        let mut command = Command::new(site.cluster.programs.path("prometheus"));
        command.arg(format!("--web.listen-address=127.0.0.1:{}", port.number));
        command.arg(format!("--query.lookback-delta={}", scaled(LOOKBACK, site.time_scale())));
        command
            .env_clear()
            .current_dir(dir.path())
            .stderr(fs::File::create(&log)?)
            .stdout(std::process::Stdio::null());
        let process = Process::spawn(&mut command)?;

        let (exited, record) = (process.exited(), site.context.record.clone());
        let mourner = site.context.tasks.spawn(async move {
            let status = exited.await;
            let log = fs::read_to_string(log).unwrap_or_default();
            record.report(Trouble::Harness(format!(
                "Prometheus died ({status}): {}",
                log.lines().last().unwrap_or_default()
            )));
        });
        let prometheus = Self { port, mourner, _process: process, _dir: dir };
        let scraped =
            tokio::time::timeout(START_LIMIT, prometheus.first_scrape(local_client(None)?)).await;
        scraped.map(|()| prometheus).map_err(|_| {
            SubjectError::Prometheus(format!("it had scraped nothing after {START_LIMIT:?}"))
        })
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port.number).into()
    }

    async fn first_scrape(&self, client: reqwest::Client) {
        let is_up = async || {
            let reply: Value = client
                .get(format!("http://{}/api/v1/query?query=sum(up)", self.address()))
                .send()
                .await
                .ok()?
                .json()
                .await
                .ok()?;
            Some(reply["data"]["result"][0]["value"][1] == "3")
        };
        while is_up().await != Some(true) {
            tokio::time::sleep(POLL).await;
        }
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.mourner.abort();
    }
}
