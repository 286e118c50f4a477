//! Asking the metrics APIs, and setting what they should find.

use std::{sync::Arc, time::Duration};

use reqwest::{Identity, StatusCode};

use super::{Failure, FailureKind, StepError, StepResult, World};
use crate::{
    cluster::{front_proxy, front_proxy::FrontProxy},
    k8s::metrics::ALL_PODS,
    record::{Change, Refusal},
    sim::exporter::Gauge,
    sys::{
        error::describe,
        http::{REQUEST_LIMIT, local_client_builder},
    },
    time::Waker,
};

/// The APIs cannot be watched. This is how often the HPA controller asks them.
const INTERVAL: Duration = Duration::from_secs(15);

/// A client that says it is the API server, and is not.
#[derive(Clone, Copy, Debug)]
pub enum Stranger {
    NoCertificate,
    OtherAuthority,
    OtherName,
}

fn harness(error: impl std::error::Error) -> StepError {
    StepError::Harness(describe(&error))
}

impl World {
    /// From now on, asks the API server for this path. The waker has it ask at once.
    pub fn observe(&mut self, path: &str) -> Waker {
        if let Some(reader) = self.readers.get(path) {
            return reader.clone();
        }
        let (kube, record, path) =
            (self.context.kube.clone(), self.context.record.clone(), path.to_owned());
        let actor = self.context.clock.actor("a reader of the metrics API");
        let waker = self.readers.entry(path.clone()).or_insert(actor.waker()).clone();
        self.context.tasks.spawn(async move {
            loop {
                let reply = kube.get_path(&path).await;
                let reply = reply
                    .map_err(|error| Refusal { status: error.code(), message: describe(&error) });
                record.push(Change::Reply { path: path.clone(), reply: Arc::new(reply) });
                actor.wait(Some(actor.clock().now() + INTERVAL)).await;
            }
        });
        waker
    }

    pub fn set_gauge(&self, gauge: Gauge) {
        self.infra.exporter.set(gauge);
    }

    /// Goes past the API server, straight to the pipeline's port.
    pub async fn expect_refused(&self, stranger: Stranger) -> StepResult {
        let proxy = &self.context.credentials.front_proxy;
        let identity = match stranger {
            Stranger::NoCertificate => None,
            Stranger::OtherAuthority => {
                Some(FrontProxy::generate().and_then(|other| other.identity(front_proxy::NAME)))
            }
            Stranger::OtherName => Some(proxy.identity("someone-else")),
        };
        let answer = self.ask_directly(identity.transpose().map_err(harness)?).await?;
        // A pipeline that answers nobody has refused nobody.
        let control =
            self.ask_directly(Some(proxy.identity(front_proxy::NAME).map_err(harness)?)).await?;
        let seen = match (answer, control) {
            (Ok(status), _)
                if ![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status) =>
            {
                format!("it answered {status}")
            }
            (_, Ok(StatusCode::OK)) => return Ok(()),
            (_, Ok(status)) => format!("it answers {status} to the API server's certificate too"),
            (_, Err(why)) => {
                format!("it does not answer to the API server's certificate either: {why}")
            }
        };
        Err(Failure::new(FailureKind::Assertion, "401, 403 or a failed handshake", seen).into())
    }

    /// The inner error says why there was no answer.
    async fn ask_directly(
        &self,
        identity: Option<String>,
    ) -> Result<Result<StatusCode, String>, StepError> {
        let port = self.components.metrics_port().await?;
        let port =
            port.ok_or_else(|| StepError::missing("the metrics API is not registered".to_owned()))?;
        let mut client =
            local_client_builder(Some(&self.context.credentials.authority_der)).map_err(harness)?;
        if let Some(pem) = identity {
            client = client.identity(Identity::from_pem(pem.as_bytes()).map_err(harness)?);
        }
        let request = client
            .timeout(REQUEST_LIMIT)
            .build()
            .map_err(harness)?
            .get(format!("https://127.0.0.1:{port}{ALL_PODS}"));
        let request =
            request.header("X-Remote-User", "admin").header("X-Remote-Group", "system:masters");
        Ok(request.send().await.map(|reply| reply.status()).map_err(|error| describe(&error)))
    }
}
