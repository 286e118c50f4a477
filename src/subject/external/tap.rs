//! A relay to the API server, which shows whether a program gets answers from it.

use std::{io, sync::Arc};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::Request,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::stream;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    api::http::{Server, local_client_builder},
    cluster::Credentials,
    subject::SubjectError,
};

/// Above the API server's own limit.
const LARGEST_REQUEST: usize = 8 << 20;

pub struct Tap {
    pub port: u16,
    /// The requests that the API server has let in. A failed handshake or a wrong token is none.
    pub answered: watch::Receiver<usize>,
    _relay: AbortOnDropHandle<io::Result<std::convert::Infallible>>,
}

impl Tap {
    pub async fn start(api_port: u16, credentials: &Credentials) -> Result<Self, SubjectError> {
        // No time limit, since a watch lasts.
        let client = local_client_builder(Some(&credentials.authority_der))?.build()?;
        let (count, answered) = watch::channel(0);
        let count = Arc::new(count);
        let relay = async move |request| {
            let reply = forward(&client, api_port, request).await;
            let reply = reply.unwrap_or_else(|| StatusCode::BAD_GATEWAY.into_response());
            if !matches!(reply.status(), StatusCode::UNAUTHORIZED | StatusCode::BAD_GATEWAY) {
                count.send_modify(|count| *count += 1);
            }
            reply
        };
        let server = Server::bind().await?;
        let port = server.address.port();
        let serving = server.serve(Router::new().fallback(relay), Some(credentials.tls.clone()));
        Ok(Self { port, answered, _relay: AbortOnDropHandle::new(tokio::spawn(serving)) })
    }
}

async fn forward(client: &reqwest::Client, port: u16, request: Request) -> Option<Response> {
    let (mut head, body) = request.into_parts();
    head.headers.remove(header::TRANSFER_ENCODING);
    let path = head.uri.path_and_query().filter(|path| path.path().starts_with('/'))?;
    let request = client.request(head.method, format!("https://127.0.0.1:{port}{path}"));
    let body = to_bytes(body, LARGEST_REQUEST).await.ok()?;
    let reply = request.headers(head.headers).body(body).send().await.ok()?;

    let (status, mut headers) = (reply.status(), reply.headers().clone());
    headers.remove(header::TRANSFER_ENCODING);
    let chunks = stream::try_unfold(reply, async |mut reply| {
        reply.chunk().await.map(|chunk| chunk.map(|chunk| (chunk, reply)))
    });
    Some((status, headers, Body::from_stream(chunks)).into_response())
}
