//! AWS's query protocol: signed, form-encoded requests and XML replies. Auto Scaling and EC2 each
//! have a dialect of it.

mod reply;
mod request;
mod signature;

pub use self::{
    reply::{ErrorResponse, Outcome, reply},
    request::{Filter, Request},
    signature::verify,
};
