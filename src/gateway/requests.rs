//! Counting the requests that the stepped clock must wait for.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use crate::k8s::metrics::MetricsApi;

/// The requests of all of one scenario's participants.
#[derive(Default)]
pub struct Requests {
    made: AtomicU64,
    in_flight: AtomicU64,
}

/// Counts a request as in flight until it is dropped.
pub struct InFlight(Arc<Requests>);

impl Requests {
    /// Counts a request. One for a metrics API is not waited for, since the API server passes it on
    /// to the subject, and time must pass for a subject that does not answer to be found out.
    pub fn begin(self: &Arc<Self>, path: &str) -> Option<InFlight> {
        self.made.fetch_add(1, Ordering::SeqCst);
        let group = path.strip_prefix("/apis/").and_then(|rest| rest.split('/').next());
        if MetricsApi::ALL.iter().any(|api| Some(api.group()) == group) {
            return None;
        }
        self.in_flight.fetch_add(1, Ordering::SeqCst);
        Some(InFlight(self.clone()))
    }

    pub fn made(&self) -> u64 {
        self.made.load(Ordering::SeqCst)
    }

    pub fn any_in_flight(&self) -> bool {
        self.in_flight.load(Ordering::SeqCst) > 0
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Ordering::SeqCst);
    }
}
