//! What becomes of a group's new machines.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;

use crate::time::{Actor, Waker};

const DEFAULT_JOIN: Duration = Duration::from_secs(60);

/// How the launch of a new machine turns out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launch {
    /// The machine is one of a group's first: its node joins at once, and has been ready for an
    /// hour.
    Existing,
    /// The node joins this long after the launch began.
    JoinsAfter(Duration),
    /// The server starts, but its node never registers.
    NeverJoins,
    /// The server starts, and is lost this long after the launch began, before its node has joined.
    FailsAfter(Duration),
    /// The request for a server is accepted, but yields neither a server nor an error.
    Stalls,
    /// The request for a server fails with an error.
    Fails,
}

impl Default for Launch {
    fn default() -> Self {
        Self::JoinsAfter(DEFAULT_JOIN)
    }
}

impl Launch {
    /// The time from the launch until the node joins. `None` if it never does.
    pub fn time_to_join(self) -> Option<Duration> {
        match self {
            Self::Existing => Some(Duration::ZERO),
            Self::JoinsAfter(time) => Some(time),
            Self::NeverJoins | Self::FailsAfter(_) | Self::Stalls | Self::Fails => None,
        }
    }

    /// The time from the launch until its server is lost, if that is how it ends.
    pub fn time_to_failure(self) -> Option<Duration> {
        match self {
            Self::FailsAfter(time) => Some(time),
            _ => None,
        }
    }

    /// The time to write a bare-metal host's image. A host spends the first half of its time to
    /// join or to fail on that, and the second half on booting.
    pub fn time_to_image(self) -> Duration {
        self.time_to_join().or(self.time_to_failure()).unwrap_or(DEFAULT_JOIN) / 2
    }

    /// The time until a cloud hands over the instance. It is capped, however long the boot takes.
    pub fn time_to_instance(self) -> Duration {
        self.time_to_image().min(DEFAULT_JOIN)
    }
}

/// How each group's launches turn out, keyed by group name. A machine keeps the launch that applied
/// when it began.
#[derive(Clone, Default)]
pub struct Launches {
    by_group: Arc<Mutex<HashMap<String, Launch>>>,
    wakers: Arc<Mutex<Vec<Waker>>>,
}

impl Launches {
    pub fn set(&self, group: &str, launch: Launch) {
        self.by_group.lock().insert(group.to_owned(), launch);
        self.wakers.lock().iter().for_each(Waker::wake);
    }

    pub fn of(&self, group: &str) -> Launch {
        self.by_group.lock().get(group).copied().unwrap_or_default()
    }

    /// Wakes `actor` at every change.
    pub fn wakes(&self, actor: &Actor) {
        self.wakers.lock().push(actor.waker());
    }
}
