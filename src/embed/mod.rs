//! The library's interface for running scenarios from a team's own tests.

mod error;
mod harness;
mod runtime;
mod session;

pub use self::{
    error::{Error, ErrorKind},
    harness::Harness,
    session::Session,
};
