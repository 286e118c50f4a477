//! What the steps, the simulated cloud and the record share about pools.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;

use super::catalog::Catalog;

pub type SharedLedger = Arc<Mutex<Ledger>>;

#[derive(Default)]
pub struct Ledger {
    pub catalog: Catalog,
    /// The scenario's `scale-down-unneeded-time`, if it gives one.
    pub unneeded_time: Option<Duration>,
    /// The uids of the pools that have been given that time.
    pub timed_pools: HashSet<String>,
    /// The place of each launched claim in the order of launches, keyed by its uid.
    pub launch_order: HashMap<String, usize>,
    /// The uids of the claims whose server is lost.
    pub lost: HashSet<String>,
    /// The names of the pools whose servers stay when their removal has been asked for.
    pub undeletable: HashSet<String>,
}
