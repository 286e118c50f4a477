//! A kubelet's HTTPS endpoint, and the ways in which it fails.

use std::{
    collections::HashMap,
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
};

use axum::{
    Router,
    body::Body,
    extract::{Path, Query},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get},
};
use futures::stream;
use tokio::task::AbortHandle;

use super::{Kubelets, access, logs, pages, usage::Meters};
use crate::{sys::http::Server, wire::prometheus::CONTENT_TYPE};

const CADVISOR: &str = "/metrics/cadvisor";

/// The way in which a kubelet fails requests for its metrics.
#[derive(Clone, Copy, Debug)]
pub enum KubeletOutage {
    /// The connection breaks.
    Unreachable,
    /// The reply has status 500.
    Errors,
    /// The page breaks off within a number, and something else follows.
    Malformed,
    /// No reply ever comes.
    Hang,
}

/// One node's HTTPS server, with its current outage.
pub struct Endpoint {
    pub server: AbortHandle,
    outage: Option<KubeletOutage>,
}

impl Kubelets {
    /// Serves one cAdvisor page that covers all nodes except those with an outage.
    pub async fn serve_all(&self) -> io::Result<SocketAddr> {
        let endpoints = self.endpoints.clone();
        let page = self.page(None, move |meters, now_ms| {
            let endpoints = endpoints.lock();
            let working = endpoints.iter().filter(|(_, endpoint)| endpoint.outage.is_none());
            pages::cadvisor(meters, working.map(|(node, _)| node.as_str()), now_ms)
        });
        Ok(self.listen(Ipv4Addr::LOCALHOST.into(), Router::new().route(CADVISOR, page)).await?.0)
    }

    pub fn set_outage(&self, node: &str, outage: Option<KubeletOutage>) {
        if let Some(endpoint) = self.endpoints.lock().get_mut(node) {
            endpoint.outage = outage;
        }
    }

    /// Starts the node's HTTPS server, and returns its address.
    pub(super) async fn serve(&self, node: &str) -> io::Result<SocketAddr> {
        let page = |write: fn(&Meters, &str, i64) -> String| {
            let name = node.to_owned();
            self.page(Some(node.to_owned()), move |meters, now_ms| write(meters, &name, now_ms))
        };
        let record = self.context.record.clone();
        let logs = async move |Path((_, _, container)): Path<(String, String, String)>,
                               Query(query): Query<HashMap<String, String>>| {
            logs::of(&container, &record, &query)
        };
        let mut routes = Router::new()
            .route(CADVISOR, page(|meters, node, now_ms| pages::cadvisor(meters, [node], now_ms)))
            .route("/metrics/resource", page(pages::resource));
        if self.control_plane.serves_logs {
            routes = routes.route("/containerLogs/{namespace}/{pod}/{container}", get(logs));
        }
        let (address, server) = self.listen(self.context.credentials.host, routes).await?;
        self.endpoints.lock().insert(node.to_owned(), Endpoint { server, outage: None });
        Ok(address)
    }

    async fn listen(&self, ip: IpAddr, routes: Router) -> io::Result<(SocketAddr, AbortHandle)> {
        let server = Server::bind_to((ip, 0).into()).await?;
        let (address, tls) = (server.address, self.context.credentials.tls.clone());
        Ok((address, self.context.spawn("kubelet", server.serve(routes, Some(tls)))))
    }

    /// Makes the handler of a metrics page that `write` renders. With no `node`, the page is for
    /// all nodes and no outage breaks it.
    fn page(
        &self,
        node: Option<String>,
        write: impl Fn(&Meters, i64) -> String + Clone + Send + Sync + 'static,
    ) -> MethodRouter {
        let (meters, endpoints, clock) =
            (self.meters.clone(), self.endpoints.clone(), self.context.clock.clone());
        let context = self.context.clone();
        get(async move |headers: HeaderMap| {
            if let Err(denial) =
                access::authorize_metrics(&context, &headers, node.as_deref()).await
            {
                return denial.into_response();
            }
            let outage = node.and_then(|node| endpoints.lock().get(&node)?.outage);
            // The time is read under the lock, so that it is never before the meters' last update.
            let page = write(&meters.lock(), clock.timestamp().as_millisecond());
            answer(page, outage).await
        })
    }
}

async fn answer(mut page: String, outage: Option<KubeletOutage>) -> Response {
    let body = match outage {
        None => page.into(),
        Some(KubeletOutage::Unreachable) => {
            Body::from_stream(stream::iter([Err::<String, _>(io::Error::other("outage"))]))
        }
        Some(KubeletOutage::Errors) => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        Some(KubeletOutage::Malformed) => {
            page.truncate(page.trim_end().len().saturating_sub(1));
            (page + "\n<html>{").into()
        }
        Some(KubeletOutage::Hang) => std::future::pending().await,
    };
    ([(header::CONTENT_TYPE, CONTENT_TYPE)], body).into_response()
}
