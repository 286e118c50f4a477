//! Probing a program for readiness and for heartbeats.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use parking_lot::Mutex;
use regex::Regex;
use serde_json::Value;
use tokio::net::TcpStream;
use url::Url;

use super::{
    Site,
    mismatch::{self, Mismatch},
    pod::DeployedPod,
    sandbox::Sandbox,
};
use crate::{
    gateway::Traffic,
    record::{Change, Cursor},
    subject::file::Probe,
    sys::http::local_client,
    time::{Moment, duration::short},
};

const POLL: Duration = Duration::from_millis(50);
/// The scenario time between two probes for readiness on the stepped clock.
const READY_PAUSE: Duration = Duration::from_secs(1);
/// The same for a heartbeat, whose exact moment does not matter.
const HEARTBEAT_PAUSE: Duration = Duration::from_secs(6);
/// The size in bytes at which a probe stops reading a response.
const LARGEST_PAGE: usize = 16 << 20;

/// Runs one program's probes. If the subject file names no probe, a metrics pipeline must answer
/// requests, and any other program must make requests of the API server.
pub struct Prober<'a> {
    site: &'a Site,

    sandbox: &'a Sandbox,
    /// The program's pod, if it runs in the cluster. A pod is probed through the API server's
    /// proxy, and its own requests do not pass the gateway.
    pod: Option<&'a DeployedPod>,
    client: reqwest::Client,
    /// The position in the record at which the program started.
    start_cursor: Cursor,
    /// The text that an HTTP probe's pattern has last matched for a heartbeat.
    last_match: Mutex<Option<String>>,
}

impl<'a> Prober<'a> {
    pub fn new(
        site: &'a Site,

        sandbox: &'a Sandbox,
        pod: Option<&'a DeployedPod>,
    ) -> reqwest::Result<Self> {
        let client = local_client(Some(&site.context.credentials.authority_der))?;
        Ok(Self {
            site,
            sandbox,
            pod,
            client,
            start_cursor: Cursor::at_end(&site.context.record),
            last_match: Mutex::default(),
        })
    }

    fn port(&self) -> u16 {
        self.sandbox.port.number
    }

    /// The address at which the cluster reaches the program's port.
    pub async fn address(&self) -> std::io::Result<SocketAddr> {
        match self.pod {
            Some(pod) => Ok((pod.ip, self.port()).into()),
            None => self.site.context.expose(self.port()).await,
        }
    }

    async fn is_listening(&self) -> bool {
        match (self.pod, Url::parse(&format!("https://127.0.0.1:{}/", self.port()))) {
            (Some(pod), Ok(url)) => pod.get(&url).await.is_some(),
            _ => TcpStream::connect((Ipv4Addr::LOCALHOST, self.port())).await.is_ok(),
        }
    }

    /// Waits between two probes. `stepped` is the scenario time to wait on the stepped clock.
    async fn pause(&self, stepped: Duration) {
        match &self.site.context.clock {
            clock if clock.watches_threads() => clock.sleep(stepped).await,
            _ => tokio::time::sleep(POLL).await,
        }
    }

    /// Waits in wall time until the program listens on its port, or has had an API request answered.
    pub async fn await_any_sign(&self) {
        loop {
            tokio::time::sleep(POLL).await;
            if self.traffic().answered() > 0 || self.is_listening().await {
                return;
            }
        }
    }

    /// Waits until the probe has succeeded once since the program started.
    pub async fn await_ready(&self, probe: Option<&Probe>) {
        match probe {
            Some(Probe::Log(pattern)) => self.log_line(self.start_cursor.clone(), pattern).await,
            Some(Probe::Http { url, matches, while_matches }) => {
                _ = self
                    .page(&self.sandbox.fill(url), [matches, while_matches], None, READY_PAUSE)
                    .await
            }
            // The API server is slow to retry an APIService that it once found unreachable.
            None if self.sandbox.serves_metrics() => {
                while !self.is_listening().await {
                    self.pause(READY_PAUSE).await;
                }
            }
            None => self.await_api_request().await,
        }
    }

    /// Waits until the probe succeeds again. If an HTTP probe has `matches`, the matched text must
    /// change, as a loop counter does: from now on if `is_fresh`, and else since the last heartbeat.
    pub async fn await_heartbeat(&self, probe: Option<&Probe>, is_fresh: bool) {
        match probe {
            Some(Probe::Log(pattern)) => {
                self.log_line(Cursor::at_end(&self.site.context.record), pattern).await
            }
            Some(Probe::Http { url, matches, while_matches }) => {
                let (url, patterns) = (self.sandbox.fill(url), [matches, while_matches]);
                let mut old = self.last_match.lock().clone().filter(|_| !is_fresh);
                if old.is_none() && matches.is_some() {
                    old = Some(self.page(&url, patterns, None, HEARTBEAT_PAUSE).await);
                }
                let new = self.page(&url, patterns, old.as_deref(), HEARTBEAT_PAUSE).await;
                *self.last_match.lock() = matches.as_ref().map(|_| new);
            }
            None if self.sandbox.serves_metrics() => {
                for api in self.sandbox.metrics_apis.iter().take(1) {
                    let path = format!("/apis/{}/{}", api.group(), api.versions()[0]);
                    while self.site.context.kube.get_path::<Value>(&path).await.is_err() {
                        self.pause(HEARTBEAT_PAUSE).await;
                    }
                }
            }
            None => {
                let so_far = self.traffic().answered();
                self.traffic().answered_more_than(so_far).await;
            }
        }
    }

    /// Waits for the program's first answered API request, without which it can have decided
    /// nothing. A pod's requests cannot be seen, so a pod is not waited for.
    pub async fn await_api_request(&self) {
        // A metrics pipeline has already shown that it works, by answering through the API server.
        if !self.sandbox.serves_metrics() && self.pod.is_none() {
            self.traffic().answered_more_than(0).await;
        }
    }

    /// The API that the program keeps asking for and the cluster does not serve, if there is one.
    pub fn unserved_api(&self) -> Option<Mismatch> {
        mismatch::unserved_api(self.site, self.sandbox, self.start_cursor.clone())
    }

    pub fn why_not_ready(&self, probe: Option<&Probe>, limit: Duration) -> String {
        if !self.sandbox.serves_metrics() && self.pod.is_none() && self.traffic().answered() == 0 {
            return format!(
                "does nothing: in {} the API server answered no request of it; \
                 does it use $KUBECONFIG?",
                short(limit)
            );
        }
        format!(
            "hangs at its start: {} in {}; check `ready`, or raise `startTimeout`",
            self.describe_failure(probe),
            short(limit)
        )
    }

    /// Describes how the probe has failed, for an error message.
    pub fn describe_failure(&self, probe: Option<&Probe>) -> String {
        match probe {
            Some(Probe::Log(pattern)) => format!("no log line matched /{pattern}/"),
            Some(Probe::Http { url, matches, while_matches }) => {
                let lack = matches.as_ref().map_or("did not answer".to_owned(), |it| {
                    format!("showed nothing new for /{it}/")
                });
                let beside =
                    while_matches.as_ref().map(|it| format!(" beside /{it}/")).unwrap_or_default();
                format!("{} {lack}{beside}", self.sandbox.fill(url))
            }
            None if self.sandbox.serves_metrics() => {
                format!("it did not serve the metrics APIs on port {}", self.port())
            }
            None => "the API server answered no request of it".to_owned(),
        }
    }

    fn traffic(&self) -> &Traffic {
        &self.sandbox.endpoint.traffic
    }

    /// Waits for a line of the program's log, from `cursor` on, that matches `pattern`.
    async fn log_line(&self, mut cursor: Cursor, pattern: &Regex) {
        let mut growth = self.site.context.record.growth();
        loop {
            while let Some(entry) = cursor.next_until(Moment::MAX) {
                if matches!(&entry.change, Change::Log(line) if line.component == self.sandbox.component && line.matches(pattern))
                {
                    return;
                }
            }
            _ = growth.changed().await;
        }
    }

    /// Polls until the page is served, `pattern` matches something other than `old`, and `beside`
    /// matches too.
    async fn page(
        &self,
        url: &str,
        [pattern, beside]: [&Option<Regex>; 2],
        old: Option<&str>,
        pause: Duration,
    ) -> String {
        loop {
            let page =
                self.read(url).await.filter(|page| beside.iter().all(|it| it.is_match(page)));
            let found = page.and_then(|page| match pattern {
                Some(pattern) => Some(pattern.find(&page)?.as_str().to_owned()),
                None => Some(String::new()),
            });
            match found {
                Some(found) if Some(found.as_str()) != old => return found,
                _ => self.pause(pause).await,
            }
        }
    }

    /// Fetches a probe's page, over HTTPS if the server refuses HTTP. So one subject file fits a
    /// program's builds from before and after its move to HTTPS.
    async fn read(&self, url: &str) -> Option<String> {
        let mut url: Url = url.parse().ok()?;
        let mut answer = self.get(&url).await?;
        // This is how a Go server with TLS answers plain HTTP.
        if answer.0 == 400 && url.scheme() == "http" {
            url.set_scheme("https").ok()?;
            answer = self.get(&url).await?;
        }
        match answer {
            (200..=399, page) => Some(page),
            // A program that demands authentication is up, though its page cannot be read.
            (401, _) => Some(String::new()),
            _ => None,
        }
    }

    /// Sends a GET, and returns the status and the body. `None` if there is no answer.
    async fn get(&self, url: &Url) -> Option<(u16, String)> {
        if let Some(pod) = self.pod {
            return pod.get(url).await;
        }
        let mut response = self.client.get(url.clone()).send().await.ok()?;
        let mut page = Vec::new();
        while response.status().is_success()
            && page.len() < LARGEST_PAGE
            && let Some(chunk) = response.chunk().await.ok()?
        {
            page.extend(chunk);
        }
        Some((response.status().as_u16(), String::from_utf8_lossy(&page).into_owned()))
    }
}
