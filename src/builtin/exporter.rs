//! The `/metrics` page of a component that runs as a program.

use std::{convert::Infallible, io, net::SocketAddr};

use axum::{Router, routing::get};
pub use prometheus::Registry;
use prometheus::TextEncoder;

use crate::sys::http::Server;

/// Serves `/metrics` on `address`. With no address, it serves nothing and never returns.
pub async fn serve(address: Option<SocketAddr>, registry: Registry) -> io::Result<Infallible> {
    let Some(address) = address else { return std::future::pending().await };
    let handler = async move || page(&registry);
    Server::bind_to(address).await?.serve(Router::new().route("/metrics", get(handler)), None).await
}

/// Renders the registry in Prometheus' text format.
pub fn page(registry: &Registry) -> String {
    TextEncoder.encode_to_string(&registry.gather()).unwrap_or_default()
}
