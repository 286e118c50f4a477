//! Calls that a scenario has made fail.

use std::{collections::VecDeque, time::Duration};

use super::protocol::Refusal;
use crate::{time::Moment, wire::aws::Service};

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Outage {
    /// Throttling, if there is none.
    code: Option<String>,
    extent: Extent,
    /// When the calls of the last minute that got through came.
    admitted: VecDeque<Moment>,
}

#[derive(Clone, Copy)]
pub enum Extent {
    Every,
    Next(u32),
    AbovePerMinute(u32),
}

impl Outage {
    pub fn new(code: Option<String>, extent: Extent) -> Self {
        Self { code, extent, admitted: VecDeque::new() }
    }

    pub(super) fn admit(&mut self, service: Service, now: Moment) -> Result<(), Refusal> {
        match &mut self.extent {
            Extent::Every => {}
            Extent::Next(0) => return Ok(()),
            Extent::Next(left) => *left -= 1,
            Extent::AbovePerMinute(limit) => {
                self.admitted.retain(|then| now < *then + MINUTE);
                if self.admitted.len() < *limit as usize {
                    self.admitted.push_back(now);
                    return Ok(());
                }
            }
        }
        Err(match &self.code {
            Some(code) => Refusal::new(code, "The request could not be carried out."),
            None => Refusal::new(service.throttling_code(), "Rate exceeded"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(extent: Extent) -> [bool; 5] {
        let mut outage = Outage::new(None, extent);
        [0, 10, 59, 60, 61]
            .map(|second| outage.admit(Service::Ec2, Duration::from_secs(second)).is_ok())
    }

    #[test]
    fn an_outage_is_for_good_or_counted_or_a_rate() {
        assert_eq!(admitted(Extent::Every), [false; 5]);
        assert_eq!(admitted(Extent::Next(2)), [false, false, true, true, true]);
        assert_eq!(admitted(Extent::AbovePerMinute(2)), [true, true, false, true, false]);
    }
}
