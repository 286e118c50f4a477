//! Recording what the metrics API says.

use std::{sync::Arc, time::Duration};

use super::World;
use crate::{
    api::{
        error::describe,
        metrics::{PATH, PodMetricsList},
    },
    record::Change,
};

/// The API cannot be watched. This is how often the HPA controller asks it.
const INTERVAL: Duration = Duration::from_secs(15);

impl World {
    /// From now on, asks the API server for the pods' metrics.
    pub fn observe_metrics(&mut self) {
        if std::mem::replace(&mut self.observes_metrics, true) {
            return;
        }
        let (kube, record) = (self.context.kube.clone(), self.context.record.clone());
        let actor = self.context.clock.actor("the reader of the metrics API");
        self.context.tasks.spawn(async move {
            loop {
                let reply = kube.get_path::<PodMetricsList>(&format!("{PATH}/pods")).await;
                record.push(Change::Metrics(
                    reply.map(|list| Arc::new(list.items)).map_err(|error| describe(&error)),
                ));
                actor.sleep(INTERVAL).await;
            }
        });
    }
}
