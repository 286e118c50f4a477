//! A proxy of the API server for one program. The program knows only the harness's own token, and
//! never the credentials of a cluster that is not ours.

use std::{io, sync::Arc};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::Request,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{cluster::Credentials, gateway::Traffic, sys::http::Server};

/// This is above the API server's own limit on the size of a request.
const LARGEST_REQUEST: usize = 8 << 20;

/// The proxy serves HTTPS on loopback until this is dropped.
pub struct Endpoint {
    pub port: u16,
    pub traffic: Arc<Traffic>,
    _server: AbortOnDropHandle<()>,
}

impl Endpoint {
    pub(super) async fn serve(
        client: kube::Client,
        traffic: Arc<Traffic>,
        credentials: &Credentials,
    ) -> io::Result<Self> {
        let bearer = format!("Bearer {}", credentials.token);
        let proxy = async move |request: Request| {
            if request.headers().get(header::AUTHORIZATION).is_none_or(|given| *given != *bearer) {
                return StatusCode::UNAUTHORIZED.into_response();
            }
            forward(&client, request)
                .await
                .unwrap_or_else(|| StatusCode::BAD_GATEWAY.into_response())
        };
        let server = Server::bind().await?;
        let port = server.address.port();
        let serving = server.serve(Router::new().fallback(proxy), Some(credentials.tls.clone()));
        let server = crate::sys::task::spawn(async move {
            let Err(error) = serving.await;
            tracing::warn!("the gateway on port {port} accepts no more connections: {error}");
        });
        Ok(Self { port, traffic, _server: AbortOnDropHandle::new(server) })
    }
}

/// Returns the API server's answer as a stream, or `None` if there is no answer.
async fn forward(client: &kube::Client, request: Request) -> Option<Response> {
    let (mut head, body) = request.into_parts();
    for name in [header::AUTHORIZATION, header::HOST, header::TRANSFER_ENCODING] {
        head.headers.remove(name);
    }
    head.uri =
        head.uri.path_and_query().filter(|path| path.path().starts_with('/'))?.clone().into();
    let body = to_bytes(body, LARGEST_REQUEST).await.ok()?;
    let mut reply = client.send(http::Request::from_parts(head, body.into())).await.ok()?;
    reply.headers_mut().remove(header::TRANSFER_ENCODING);
    Some(reply.map(Body::new))
}
