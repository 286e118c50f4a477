//! Calls that a scenario has made fail.

use std::{collections::VecDeque, time::Duration};

use super::protocol::ErrorResponse;
use crate::{time::Moment, wire::aws::Service};

const MINUTE: Duration = Duration::from_secs(60);

/// A failure that a scenario injects into one API call.
#[derive(Clone)]
pub struct CallOutage {
    /// The error code to return. `None` stands for the service's throttling error.
    code: Option<String>,
    extent: OutageScope,
    /// The times of the calls that got through in the last minute.
    admitted: VecDeque<Moment>,
}

/// Which calls an outage fails.
#[derive(Clone, Copy)]
pub enum OutageScope {
    Every,
    /// This many more calls fail.
    Next(u32),
    /// Calls fail once this many have got through in the last minute.
    AbovePerMinute(u32),
}

impl CallOutage {
    pub fn new(code: Option<String>, extent: OutageScope) -> Self {
        Self { code, extent, admitted: VecDeque::new() }
    }

    /// Counts one call, and returns the error if the outage fails it.
    pub(super) fn admit(&mut self, service: Service, now: Moment) -> Result<(), ErrorResponse> {
        match &mut self.extent {
            OutageScope::Every => {}
            OutageScope::Next(0) => return Ok(()),
            OutageScope::Next(left) => *left -= 1,
            OutageScope::AbovePerMinute(limit) => {
                self.admitted.retain(|then| now < *then + MINUTE);
                if self.admitted.len() < *limit as usize {
                    self.admitted.push_back(now);
                    return Ok(());
                }
            }
        }
        Err(match &self.code {
            Some(code) => ErrorResponse::new(code, "The request could not be carried out."),
            None => ErrorResponse::new(service.throttling_code(), "Rate exceeded"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(extent: OutageScope) -> [bool; 5] {
        let mut outage = CallOutage::new(None, extent);
        [0, 10, 59, 60, 61]
            .map(|second| outage.admit(Service::Ec2, Duration::from_secs(second)).is_ok())
    }

    #[test]
    fn an_outage_is_for_good_or_counted_or_a_rate() {
        assert_eq!(admitted(OutageScope::Every), [false; 5]);
        assert_eq!(admitted(OutageScope::Next(2)), [false, false, true, true, true]);
        assert_eq!(admitted(OutageScope::AbovePerMinute(2)), [true, true, false, true, false]);
    }
}
