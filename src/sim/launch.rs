//! What becomes of a group's new machines.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;

const DEFAULT_JOIN: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launch {
    /// One of a group's first nodes: there at once, and ready for an hour already.
    Existing,
    JoinsAfter(Duration),
    NeverJoins,
    /// It is asked for, and nothing comes of that: no server, and no error.
    Stalls,
    Fails,
}

impl Default for Launch {
    fn default() -> Self {
        Self::JoinsAfter(DEFAULT_JOIN)
    }
}

impl Launch {
    pub fn time_to_join(self) -> Option<Duration> {
        match self {
            Self::Existing => Some(Duration::ZERO),
            Self::JoinsAfter(time) => Some(time),
            Self::NeverJoins | Self::Stalls | Self::Fails => None,
        }
    }

    /// A host spends the first half of its time being imaged, and the second booting.
    pub fn time_to_image(self) -> Duration {
        self.time_to_join().unwrap_or(DEFAULT_JOIN) / 2
    }

    /// A cloud hands over an instance soon, however long that takes to boot.
    pub fn time_to_instance(self) -> Duration {
        self.time_to_image().min(DEFAULT_JOIN)
    }
}

/// By group. A machine keeps the launch that applied when it began.
#[derive(Clone, Default)]
pub struct Launches(Arc<Mutex<HashMap<String, Launch>>>);

impl Launches {
    pub fn set(&self, group: &str, launch: Launch) {
        self.0.lock().insert(group.to_owned(), launch);
    }

    pub fn of(&self, group: &str) -> Launch {
        self.0.lock().get(group).copied().unwrap_or_default()
    }
}
