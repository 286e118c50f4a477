//! A program that a benchmark measures, and that is therefore run with no probes.

use tokio_util::task::AbortOnDropHandle;

use super::{Request, Site, logs, sandbox::Sandbox};
use crate::{
    record::Record,
    subject::{Component, SubjectError},
    sys::{http::local_client, process::Process},
};

/// How many log lines are quoted when the program exits.
const LOG_LINES: usize = 5;

pub struct Unwatched {
    process: Process,
    sandbox: Sandbox,
    client: reqwest::Client,
    record: Record,
    _reader: AbortOnDropHandle<Result<(), String>>,
}

impl Unwatched {
    pub(in crate::subject) async fn start(
        site: &Site,
        component: &Component,
        request: &Request,
    ) -> Result<Self, SubjectError> {
        let (id, record) = (component.id.clone(), site.context.record.clone());
        let sandbox = Sandbox::prepare(site, component, request).await?;
        let ((process, _, output), sink) = (sandbox.spawn(None)?, record.clone());
        let reader = tokio::spawn(async move { logs::capture(output, &id, &sink).await });
        Ok(Self {
            process,
            sandbox,
            client: local_client(None)?,
            record,
            _reader: AbortOnDropHandle::new(reader),
        })
    }

    pub fn pid(&self) -> i32 {
        self.process.pid()
    }

    /// The program's `/metrics` page, if it serves one on its port.
    pub async fn metrics(&self) -> Option<String> {
        let url = format!("http://127.0.0.1:{}/metrics", self.sandbox.port.number);
        self.client.get(url).send().await.ok()?.text().await.ok()
    }

    /// Waits for the program to end, and describes how it did, with its last log lines.
    pub async fn ended(&self) -> String {
        let status = self.process.exited().await;
        tokio::time::sleep(super::LOG_DRAIN_TIME).await;
        let lines = self
            .record
            .last_distinct_log_lines(LOG_LINES)
            .into_iter()
            .map(|(_, line)| format!("\n  {line}"));
        format!("exited by itself ({status}){}", lines.collect::<String>())
    }
}
