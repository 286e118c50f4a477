//! The `/metrics` page of a component that runs as a program.

use std::{
    convert::Infallible,
    io,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use axum::{Router, routing::get};

use crate::api::http::Server;

/// How many loops the autoscaler has finished.
#[derive(Clone, Default)]
pub struct Loops(Arc<AtomicU64>);

impl Loops {
    pub fn count_one(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// With no address it serves nothing, for ever.
pub async fn serve(address: Option<SocketAddr>, loops: Loops) -> io::Result<Infallible> {
    let Some(address) = address else { return std::future::pending().await };
    let page = async move || match loops.0.load(Relaxed) {
        0 => String::new(),
        count => format!(
            "cluster_autoscaler_function_duration_seconds_count{{function=\"main\"}} {count}\n"
        ),
    };
    Server::bind_to(address).await?.serve(Router::new().route("/metrics", get(page)), None).await
}
