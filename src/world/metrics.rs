//! Calling a metrics pipeline directly, as only the API server should be able to.

use reqwest::{Identity, StatusCode};

use crate::{
    cluster::{front_proxy, front_proxy::FrontProxy},
    judge::{Failure, StepCheck},
    k8s::metrics::ALL_PODS,
    sys::{error::describe, http::local_client_builder},
    time::timeouts::HTTP_REQUEST,
    world::{StepError, StepResult, Testbed},
};

/// A client that says it is the API server, and is not.
#[derive(Clone, Copy, Debug)]
pub enum Impostor {
    /// The client has no certificate.
    NoCertificate,
    /// The certificate has the front proxy's name, but another authority signed it.
    OtherAuthority,
    /// The front proxy's authority signed the certificate, but for another name.
    OtherName,
}

/// Fails unless the pipeline refuses the impostor, and answers the same request when it has the API
/// server's certificate.
pub async fn expect_refused(testbed: &Testbed, impostor: Impostor) -> StepResult {
    let proxy = &testbed.context.credentials.front_proxy;
    let identity = match impostor {
        Impostor::NoCertificate => None,
        Impostor::OtherAuthority => {
            Some(FrontProxy::generate().and_then(|other| other.identity(front_proxy::NAME)))
        }
        Impostor::OtherName => Some(proxy.identity("someone-else")),
    };
    let answer = ask_directly(testbed, identity.transpose().map_err(StepError::harness)?).await?;
    // A refusal proves nothing unless the pipeline does answer the genuine client.
    let genuine = proxy.identity(front_proxy::NAME).map_err(StepError::harness)?;
    let seen = match (answer, ask_directly(testbed, Some(genuine)).await?) {
        (Ok(status), _) if ![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status) => {
            format!("it answered {status}")
        }
        (_, Ok(StatusCode::OK)) => return Ok(()),
        (_, Ok(status)) => format!("it answers {status} to the API server's certificate too"),
        (_, Err(error)) => format!(
            "it does not answer to the API server's certificate either: {}",
            describe(&error)
        ),
    };
    Err(Failure::new(StepCheck::Answer, "401, 403 or a failed handshake", seen).into())
}

/// Requests pod metrics from the pipeline's own port. `identity` is a client certificate and its
/// key, in PEM. The inner error says why there was no answer.
async fn ask_directly(
    testbed: &Testbed,
    identity: Option<String>,
) -> Result<reqwest::Result<StatusCode>, StepError> {
    let port = testbed.components.metrics_port().await?;
    let port =
        port.ok_or_else(|| StepError::missing("the metrics API is not registered".to_owned()))?;
    let client = || {
        let mut client = local_client_builder(Some(&testbed.context.credentials.authority_der))?;
        if let Some(pem) = identity {
            client = client.identity(Identity::from_pem(pem.as_bytes())?);
        }
        client.timeout(HTTP_REQUEST).build()
    };
    let request =
        client().map_err(StepError::harness)?.get(format!("https://127.0.0.1:{port}{ALL_PODS}"));
    let request =
        request.header("X-Remote-User", "admin").header("X-Remote-Group", "system:masters");
    Ok(request.send().await.map(|reply| reply.status()))
}
