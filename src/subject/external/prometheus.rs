//! A real Prometheus, for a metrics pipeline that reads from one.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{process::Command, task::AbortHandle};

use super::{Site, liveness::STEPPED_HEARTBEAT_PAUSE};
use crate::{
    k8s::metrics::{CUSTOM_PAGE, EXTERNAL_PAGE},
    participants::{Defect, Membership, Part, Participants, Stake},
    record::Abort,
    subject::{SubjectError, arguments::scaled},
    sys::{
        http::local_client,
        process::{Network, Port, Process},
    },
    time::{
        Clock,
        timeouts::{DEADLINE_ALLOWANCE, HELPER_START, HTTP_REQUEST, WRAPPER_EXEC},
    },
};

const SCRAPE_INTERVAL: Duration = Duration::from_secs(15);
/// Prometheus's `--query.lookback-delta`, before it is divided by the time scale.
const LOOKBACK: Duration = Duration::from_secs(5 * 60);
const HEARTBEAT_PAUSE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(100);
const STEPPED_POLL: Duration = Duration::from_secs(5);

pub struct Prometheus {
    port: Port,
    /// The task that aborts the scenario if Prometheus dies or stops answering.
    monitor: AbortHandle,
    _process: Process,
    _membership: Option<Membership>,
    _dir: TempDir,
}

impl Prometheus {
    /// Starts Prometheus, and returns once it has scraped its first targets.
    pub async fn start(site: &Site) -> Result<Self, SubjectError> {
        let (dir, port, credentials) =
            (tempfile::tempdir_in(&site.cluster.dir)?, Port::reserve()?, &site.context.credentials);
        let interval = scaled(SCRAPE_INTERVAL, site.time_scale());
        let mut job = json!({
            "job_name": "kubelets",
            "scheme": "https",
            "metrics_path": "/metrics/cadvisor",
            "bearer_token": credentials.token,
            "tls_config": {"ca_file": "ca.crt"},
        });
        let clock = site.context.clock.clone();
        let first_targets = if clock.watches_threads() {
            let nodes = json!({"role": "node", "kubeconfig_file": site.cluster.kubeconfig});
            job["kubernetes_sd_configs"] = json!([nodes]);
            "2"
        } else {
            // Prometheus takes up to 10 s to start on a new target, which no flag shortens. So it
            // gets all the kubelets as one, and a new node is scraped at once.
            let all = site.simulators.kubelets.serve_all().await?;
            job["static_configs"] = json!([{"targets": [all]}]);
            "3"
        };
        let exported = [CUSTOM_PAGE, EXTERNAL_PAGE].map(|page| {
            let labels = json!({"plimsoll_page": page.trim_start_matches('/')});
            json!({
                "job_name": page,
                "metrics_path": page,
                "honor_labels": true,
                "static_configs": [{"targets": [site.simulators.exporter.address], "labels": labels}],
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
        let (process, membership) = Participants::spawn_among(
            site.participants(),
            Network::Any,
            command,
            Part::Timers(Stake::Programs),
        )?;
        if let Some(membership) = &membership {
            let attached = tokio::time::timeout(WRAPPER_EXEC, membership.attached()).await;
            attached.map_err(|_| SubjectError::PrometheusOffClock(Defect::NotGo))?;
        }
        let defect = Membership::defect_of(membership.as_ref());

        let (exited, stopped) = (process.exited(), process.stopped());
        let loss = async move {
            tokio::select! {
                status = exited => {
                    let log = fs::read_to_string(log).unwrap_or_default();
                    format!("it died ({status}): {}", log.lines().last().unwrap_or_default())
                }
                () = stopped => "it was stopped by a signal".to_owned(),
                defect = defect => format!("it {defect}"),
            }
        };
        let (mut loss, client, number) = (Box::pin(loss), local_client(None)?, port.number);
        let scraped = async {
            while targets_up(&client, number).await.is_none_or(|count| count != first_targets) {
                match clock.watches_threads() {
                    true => clock.sleep(STEPPED_POLL).await,
                    false => tokio::time::sleep(POLL).await,
                }
            }
        };
        tokio::select! {
            how = &mut loss => return Err(SubjectError::Prometheus(how)),
            scraped = tokio::time::timeout(HELPER_START, scraped) => scraped.map_err(|_| {
                SubjectError::Prometheus(format!("it had scraped nothing after {HELPER_START:?}"))
            })?,
        }

        if let Some(membership) = &membership {
            membership.verify().map_err(SubjectError::PrometheusOffClock)?;
        }

        let record = site.context.record.clone();
        let monitor = site.context.tasks.spawn(async move {
            let how = tokio::select! {
                how = loss => how,
                limit = silence(&clock, &client, number) => format!("it gave no answer for {limit:?}"),
            };
            record.abort(Abort::harness(SubjectError::Prometheus(how)));
        });
        Ok(Self { port, monitor, _process: process, _membership: membership, _dir: dir })
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port.number).into()
    }
}

async fn targets_up(client: &reqwest::Client, port: u16) -> Option<Value> {
    let url = format!("http://127.0.0.1:{port}/api/v1/query?query=sum(up)");
    let reply: Value = client.get(url).send().await.ok()?.json().await.ok()?;
    Some(reply["data"]["result"][0]["value"][1].clone())
}

/// Resolves when a query gets no answer in time, and returns that time.
async fn silence(clock: &Clock, client: &reqwest::Client, port: u16) -> Duration {
    if clock.watches_threads() {
        // The clock stands for as long as a query takes, however slow the machine is.
        let actor = clock.actor("the probe of Prometheus");
        while tokio::time::timeout(HTTP_REQUEST / 2, targets_up(client, port)).await.is_ok() {
            actor.sleep(STEPPED_HEARTBEAT_PAUSE).await;
        }
        return HTTP_REQUEST / 2;
    }
    while tokio::time::timeout(DEADLINE_ALLOWANCE, targets_up(client, port)).await.is_ok() {
        tokio::time::sleep(HEARTBEAT_PAUSE).await;
    }
    DEADLINE_ALLOWANCE
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.monitor.abort();
    }
}
