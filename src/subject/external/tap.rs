//! A relay to the API server, which shows whether a program gets answers from it. The program knows
//! only our own token, and never the credentials of a cluster that is not ours.

use std::{collections::BTreeMap, io, sync::Arc};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::Request,
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{cluster::Access, sys::http::Server};

/// Above the API server's own limit.
const LARGEST_REQUEST: usize = 8 << 20;

pub struct Tap {
    pub port: u16,
    /// The requests that the API server has let in. A failed handshake or a wrong token is none.
    pub answered: watch::Receiver<usize>,
    unserved: Arc<Mutex<BTreeMap<String, usize>>>,
    _relay: AbortOnDropHandle<io::Result<std::convert::Infallible>>,
}

impl Tap {
    pub async fn start(Access { kube, credentials, .. }: &Access) -> io::Result<Self> {
        let (client, bearer) = (kube.client.clone(), format!("Bearer {}", credentials.token));
        let (count, answered) = watch::channel(0);
        let count = Arc::new(count);
        let unserved = Arc::<Mutex<BTreeMap<String, usize>>>::default();
        let misses = unserved.clone();
        let relay = async move |request: Request| {
            if request.headers().get(header::AUTHORIZATION).is_none_or(|given| *given != *bearer) {
                return StatusCode::UNAUTHORIZED.into_response();
            }
            let collection =
                collection_of(request.uri().path()).filter(|_| request.method() == Method::GET);
            let reply = forward(&client, request).await;
            if let Some((collection, reply)) = collection.zip(reply.as_ref()) {
                match reply.status() {
                    StatusCode::NOT_FOUND => *misses.lock().entry(collection).or_default() += 1,
                    _ => _ = misses.lock().remove(&collection),
                }
            }
            reply
                .inspect(|_| count.send_modify(|count| *count += 1))
                .unwrap_or_else(|| StatusCode::BAD_GATEWAY.into_response())
        };
        let server = Server::bind().await?;
        let port = server.address.port();
        let serving = server.serve(Router::new().fallback(relay), Some(credentials.tls.clone()));
        Ok(Self { port, answered, unserved, _relay: AbortOnDropHandle::new(tokio::spawn(serving)) })
    }

    /// How many times in a row the program has listed or watched each API that is not served.
    pub fn unserved(&self) -> BTreeMap<String, usize> {
        self.unserved.lock().clone()
    }
}

/// The resource, with its group and version, if the path is that of a whole collection.
fn collection_of(path: &str) -> Option<String> {
    match path.strip_prefix("/apis/")?.split('/').collect::<Vec<_>>()[..] {
        [group, version, resource] | [group, version, "namespaces", _, resource] => {
            Some(format!("{resource} of {group}/{version}"))
        }
        _ => None,
    }
}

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
