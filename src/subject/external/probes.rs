//! Waiting for a program's signs of life.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use regex::Regex;
use serde_json::Value;
use tokio::net::TcpStream;
use url::Url;

use super::{
    Site,
    mismatch::{
        Mismatch, {self},
    },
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
const LARGEST_PAGE: usize = 16 << 20;

/// With no sign named, a metrics pipeline shows life by answering, and any other program by
/// making requests of the API server.
pub struct Prober<'a> {
    site: &'a Site,

    sandbox: &'a Sandbox,
    /// It is asked through the API server, and its own requests do not pass the gateway.
    pod: Option<&'a DeployedPod>,
    client: reqwest::Client,
    /// Where the record was when the program started.
    birth: Cursor,
}

impl<'a> Prober<'a> {
    pub fn new(
        site: &'a Site,

        sandbox: &'a Sandbox,
        pod: Option<&'a DeployedPod>,
    ) -> reqwest::Result<Self> {
        let client = local_client(Some(&site.context.credentials.authority_der))?;
        Ok(Self { site, sandbox, pod, client, birth: Cursor::at_end(&site.context.record) })
    }

    fn port(&self) -> u16 {
        self.sandbox.port.number
    }

    /// Where the cluster reaches its port.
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

    /// The sign has appeared since the program started.
    pub async fn first(&self, probe: Option<&Probe>) {
        match probe {
            Some(Probe::Log(pattern)) => self.log_line(self.birth.clone(), pattern).await,
            Some(Probe::Http { url, matches }) => {
                _ = self.page(&self.sandbox.fill(url), matches.as_ref(), None).await
            }
            // The API server is slow to forgive a pipeline that it once found absent.
            None if self.sandbox.serves_metrics() => {
                while !self.is_listening().await {
                    tokio::time::sleep(POLL).await;
                }
            }
            None => self.contact().await,
        }
    }

    /// The sign appears anew. What a page matches must change, as a loop counter does.
    pub async fn next(&self, probe: Option<&Probe>) {
        match probe {
            Some(Probe::Log(pattern)) => {
                self.log_line(Cursor::at_end(&self.site.context.record), pattern).await
            }
            Some(Probe::Http { url, matches }) => {
                let url = self.sandbox.fill(url);
                let now = self.page(&url, matches.as_ref(), None).await;
                if matches.is_some() {
                    self.page(&url, matches.as_ref(), Some(&now)).await;
                }
            }
            None if self.sandbox.serves_metrics() => {
                for api in self.sandbox.metrics_apis.iter().take(1) {
                    let path = format!("/apis/{}/{}", api.group(), api.versions()[0]);
                    while self.site.context.kube.get_path::<Value>(&path).await.is_err() {
                        tokio::time::sleep(POLL).await;
                    }
                }
            }
            None => {
                let so_far = self.traffic().answered();
                self.traffic().answered_more_than(so_far).await;
            }
        }
    }

    /// A program that has never asked the API server anything can have decided nothing.
    pub async fn contact(&self) {
        // A pipeline has shown as much by answering through the API server.
        if !self.sandbox.serves_metrics() && self.pod.is_none() {
            self.traffic().answered_more_than(0).await;
        }
    }

    pub fn unserved_api(&self) -> Option<Mismatch> {
        mismatch::unserved_api(self.site, self.sandbox, self.birth.clone())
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
            self.lacking(probe),
            short(limit)
        )
    }

    pub fn lacking(&self, probe: Option<&Probe>) -> String {
        match probe {
            Some(Probe::Log(pattern)) => format!("no log line matched /{pattern}/"),
            Some(Probe::Http { url, matches: Some(pattern) }) => {
                format!("{} showed nothing new for /{pattern}/", self.sandbox.fill(url))
            }
            Some(Probe::Http { url, matches: None }) => {
                format!("{} did not answer", self.sandbox.fill(url))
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

    /// Polls until the page is served and `pattern` matches something other than `old`.
    async fn page(&self, url: &str, pattern: Option<&Regex>, old: Option<&str>) -> String {
        loop {
            let found = self.read(url).await.and_then(|page| match pattern {
                Some(pattern) => Some(pattern.find(&page)?.as_str().to_owned()),
                None => Some(String::new()),
            });
            match found {
                Some(found) if Some(found.as_str()) != old => return found,
                _ => tokio::time::sleep(POLL).await,
            }
        }
    }

    /// One subject file fits the builds of a program from before and after its move to HTTPS.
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
            // A program that asks who we are is up, though it shows nothing.
            (401, _) => Some(String::new()),
            _ => None,
        }
    }

    /// The status and the text of the answer.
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
