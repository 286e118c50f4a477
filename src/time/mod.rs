//! Scenario time: the clock that every participant reads, and durations as people write them.

mod alarm;
mod clock;
pub mod duration;
pub mod timeouts;

pub use self::{
    alarm::Alarm,
    clock::{Actor, Clock, Held, Moment, Pace, Waker},
};
