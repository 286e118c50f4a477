//! A Prometheus exporter that stands for the applications and queues behind the custom and external
//! metrics.

use std::{collections::BTreeMap, io, net::SocketAddr, sync::Arc};

use axum::{Router, http::header, routing::get};
use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;

use super::Context;
use crate::{
    k8s::{
        metrics::{CUSTOM_PAGE, EXTERNAL_PAGE},
        object::{Labels, Object, labels},
        pod::{PodExt, PodSet},
    },
    sys::http::Server,
    wire::{prometheus, prometheus::CONTENT_TYPE},
};

/// What a gauge measures, which decides the series that it has.
#[derive(Clone, Debug)]
pub enum Source {
    /// Each running pod of the set has the whole value.
    EachPod(PodSet),
    /// The value is shared among the ready pods.
    AllPods(PodSet),
    /// An object, as the labels of its series name it.
    Object(Labels),
    External(Labels),
}

/// A metric value that a scenario has set.
#[derive(Clone, Debug)]
pub struct Gauge {
    pub name: String,
    pub source: Source,
    /// The gauge's value. `None` removes its series.
    pub value: Option<f64>,
}

/// The HTTP server that serves the gauges.
#[derive(Clone)]
pub struct Exporter {
    pub address: SocketAddr,
    gauges: Arc<Mutex<Vec<Gauge>>>,
}

impl Exporter {
    pub(super) async fn start(context: &Context) -> io::Result<Self> {
        let server = Server::bind().await?;
        let exporter = Self { address: server.address, gauges: Arc::default() };
        let route = |is_external| {
            let (gauges, pods) = (exporter.gauges.clone(), context.reflectors.pods.clone());
            get(async move || {
                (
                    [(header::CONTENT_TYPE, CONTENT_TYPE)],
                    page(&gauges.lock(), &pods.all(), is_external),
                )
            })
        };
        let routes =
            Router::new().route(CUSTOM_PAGE, route(false)).route(EXTERNAL_PAGE, route(true));
        context.spawn("exporter", server.serve(routes, None));
        Ok(exporter)
    }

    /// Sets a gauge, which overrides any earlier value of the same series.
    pub fn set(&self, gauge: Gauge) {
        self.gauges.lock().push(gauge);
    }
}

/// Renders either the external or the custom metrics as Prometheus text.
fn page(gauges: &[Gauge], pods: &[Arc<Pod>], is_external: bool) -> String {
    let mut series = BTreeMap::new();
    for Gauge { name, source, value } in gauges {
        match source {
            _ if matches!(source, Source::External(_)) != is_external => {}
            Source::Object(labels) | Source::External(labels) => {
                _ = series.insert((name, labels.clone()), *value)
            }
            Source::EachPod(set) | Source::AllPods(set) => {
                let own = || pods.iter().filter(|pod| pod.is_running() && set.contains(pod));
                let ready = own().filter(|pod| pod.is_ready()).count();
                for pod in own() {
                    let part = value.map(|value| match source {
                        Source::AllPods(_) if pod.is_ready() => value / ready as f64,
                        Source::AllPods(_) => 0.0,
                        _ => value,
                    });
                    series.insert(
                        (name, labels([("namespace", pod.ns()), ("pod", pod.name())])),
                        part,
                    );
                }
            }
        }
    }
    let mut page = String::new();
    for ((name, labels), value) in series {
        let labels: Vec<_> =
            labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        value.inspect(|value| prometheus::write(&mut page, name, &labels, *value, None));
    }
    page
}
