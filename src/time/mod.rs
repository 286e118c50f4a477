//! Scenario time: the clock that every participant reads, and durations as people write them.

mod clock;
pub mod duration;
pub mod timeouts;

pub use self::clock::{Actor, Alarm, Clock, Held, Moment, Pace, Waker};
