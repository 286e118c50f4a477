//! A kubelet's HTTPS endpoint: usage counters and container logs.

use std::{collections::HashMap, convert::Infallible, fmt::Write, io, net::SocketAddr};

use axum::{
    Router,
    body::Body,
    extract::{Path, Query},
    http::{HeaderMap, StatusCode, header},
    routing::get,
};
use futures::{StreamExt, stream};

use super::{Kubelets, usage::Meter};
use crate::{
    api::{http::Server, names::AUTOSCALER_PROGRAM, object::Object, pod::PodExt},
    clock::Moment,
    record::{Change, Cursor, Record, Role},
};

const TEXT_FORMAT: &str = "text/plain; version=0.0.4";

impl Kubelets {
    /// Serves the counters of all nodes on one page.
    pub async fn serve_all(&self) -> io::Result<SocketAddr> {
        self.serve(None).await
    }

    pub(super) async fn serve(&self, node: Option<&str>) -> io::Result<SocketAddr> {
        let server = Server::bind().await?;
        let address = server.address;
        let serving = server.serve(
            self.routes(node.map(str::to_owned)),
            Some(self.context.credentials.tls.clone()),
        );
        let task = self.context.spawn("kubelet", serving);
        self.endpoints.lock().extend(node.map(|node| (node.to_owned(), task)));
        Ok(address)
    }

    fn routes(&self, node: Option<String>) -> Router {
        let (meters, clock, record) =
            (self.meters.clone(), self.context.clock.clone(), self.context.record.clone());
        let bearer = format!("Bearer {}", self.context.credentials.token);
        let cadvisor = async move |headers: HeaderMap| {
            if headers.get(header::AUTHORIZATION).is_none_or(|given| *given != *bearer) {
                return Err(StatusCode::UNAUTHORIZED);
            }
            let meters = meters.lock();
            let page = page(
                &meters.on_node(node.as_deref()).collect::<Vec<_>>(),
                clock.timestamp().as_millisecond(),
            );
            Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], page))
        };
        // No other container runs anything, so no other has a log.
        let logs = async move |Path((_, _, container)): Path<(String, String, String)>,
                               Query(query): Query<HashMap<String, String>>| {
            if container == AUTOSCALER_PROGRAM {
                autoscaler_log(&record, &query)
            } else {
                Body::empty()
            }
        };
        Router::new()
            .route("/metrics/cadvisor", get(cadvisor))
            .route("/containerLogs/{namespace}/{pod}/{container}", get(logs))
    }
}

fn autoscaler_log(record: &Record, query: &HashMap<String, String>) -> Body {
    let read = |cursor: &mut Cursor| {
        let entries = std::iter::from_fn(|| cursor.next_until(Moment::MAX));
        let lines = entries.filter_map(|entry| match &entry.change {
            Change::Log(line) if line.role == Role::Autoscaler => Some(format!("{}\n", line.text)),
            _ => None,
        });
        lines.collect::<Vec<_>>()
    };
    let (mut cursor, growth) = (Cursor::new(record), record.growth());
    let lines = read(&mut cursor);
    let tail = query.get("tailLines").and_then(|count| count.parse().ok()).unwrap_or(usize::MAX);
    let so_far = lines[lines.len().saturating_sub(tail)..].concat();
    if query.get("follow").is_none_or(|follow| follow != "true") {
        return Body::from(so_far);
    }
    let later = stream::unfold((cursor, growth), move |(mut cursor, mut growth)| async move {
        growth.changed().await.ok()?;
        Some((read(&mut cursor).concat(), (cursor, growth)))
    });
    Body::from_stream(stream::iter([so_far]).chain(later).map(Ok::<_, Infallible>))
}

fn page(meters: &[&Meter], now_ms: i64) -> String {
    let mut page = String::new();
    let mut family = |name: &str, kind: &str, value: &dyn Fn(&Meter) -> Option<f64>| {
        _ = writeln!(page, "# TYPE {name} {kind}");
        for (meter, value) in meters.iter().filter_map(|meter| Some((meter, value(meter)?))) {
            let (container, namespace, pod) = (&meter.container, meter.pod.ns(), meter.pod.name());
            let node = meter.pod.node_name().unwrap_or_default();
            _ = writeln!(
                page,
                r#"{name}{{container="{container}",namespace="{namespace}",node="{node}",pod="{pod}"}} {value} {now_ms}"#
            );
        }
    };
    family("container_cpu_usage_seconds_total", "counter", &|meter| meter.cpu_seconds(now_ms));
    family("container_memory_working_set_bytes", "gauge", &|meter| Some(meter.memory.as_f64()));
    page
}
