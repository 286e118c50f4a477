//! A kubelet's HTTPS endpoint.

use std::fmt::Write;

use axum::{
    Router,
    http::{HeaderMap, StatusCode, header},
    routing::get,
};

use super::{Kubelets, usage::Meter};
use crate::api::object::Object;

const TEXT_FORMAT: &str = "text/plain; version=0.0.4";

pub fn routes(kubelets: &Kubelets, node: &str) -> Router {
    let (meters, clock, node) =
        (kubelets.meters.clone(), kubelets.context.clock.clone(), node.to_owned());
    let bearer = format!("Bearer {}", kubelets.context.credentials.token);
    let cadvisor = async move |headers: HeaderMap| {
        if headers.get(header::AUTHORIZATION).is_none_or(|given| *given != *bearer) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let meters = meters.lock();
        let page =
            page(&meters.on_node(&node).collect::<Vec<_>>(), clock.timestamp().as_millisecond());
        Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], page))
    };
    Router::new().route("/metrics/cadvisor", get(cadvisor))
}

fn page(meters: &[&Meter], now_ms: i64) -> String {
    let mut page = String::new();
    let mut family = |name: &str, kind: &str, value: &dyn Fn(&Meter) -> Option<f64>| {
        _ = writeln!(page, "# TYPE {name} {kind}");
        for (meter, value) in meters.iter().filter_map(|meter| Some((meter, value(meter)?))) {
            let (container, namespace, pod) = (&meter.container, meter.pod.ns(), meter.pod.name());
            _ = writeln!(
                page,
                r#"{name}{{container="{container}",namespace="{namespace}",pod="{pod}"}} {value} {now_ms}"#
            );
        }
    };
    family("container_cpu_usage_seconds_total", "counter", &|meter| meter.cpu_seconds(now_ms));
    family("container_memory_working_set_bytes", "gauge", &|meter| Some(meter.memory.as_f64()));
    page
}
