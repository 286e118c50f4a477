//! The recent samples of one container or node, and the usage that follows from them.

use std::collections::VecDeque;

use crate::{
    builtin::{Fault, Faults},
    k8s::quantity::Amount,
};

/// How often a sample may repeat before it is stale. Repeats are counted and not timed, so that a
/// pipeline which is short of CPU does not blame the kubelet.
const MAX_REPEATS: u32 = 3;
/// A CPU usage that no machine reaches. A counter that implies more is broken.
const MAX_CORES: f64 = 1e5;
/// A memory usage that no machine reaches. A gauge that shows more is broken.
const MAX_BYTES: f64 = 1e17;

/// One sample of the counter of CPU seconds, and its Unix time in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub seconds: f64,
    pub at_ms: i64,
}

/// What one scrape says of one container or node.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scraped {
    pub cpu: Option<Point>,
    /// The working set, in bytes.
    pub memory: Option<f64>,
    /// The container's start time, in Unix seconds.
    pub started: Option<f64>,
    /// Whether the page has one of these metrics twice for the same container or node.
    pub is_ambiguous: bool,
}

/// The mean CPU usage from `from_ms` to `to_ms`, and the latest memory usage.
#[derive(Debug, PartialEq)]
pub struct Measurement {
    pub cpu: Amount,
    pub memory: Amount,
    pub from_ms: i64,
    pub to_ms: i64,
}

/// The scrape history of one container or node.
#[derive(Default)]
pub struct Series {
    /// The CPU samples from the container's current run. Both their times and their values rise.
    points: VecDeque<Point>,
    latest: Scraped,
    /// How many scrapes in a row have repeated the last CPU sample.
    repeats: u32,
    /// Whether the counter fell at the last sample with no restart. It may then jump back, so no
    /// rate is taken across the next sample either.
    has_fallen: bool,
}

impl Series {
    /// Adds one scrape, and keeps enough samples for a rate over `window` scrapes.
    ///
    /// If the window were timed, a late scrape would give an old pod a longer window than a new
    /// one, and a load that they share would count twice.
    pub fn ingest(&mut self, scraped: Scraped, window: usize, faults: &Faults) {
        let has_restarted = scraped.started != self.latest.started;
        self.latest = scraped;
        let is_sound = |point: &Point| {
            point.seconds.is_finite() && point.seconds >= 0.0 && !scraped.is_ambiguous
        };
        let Some(point) = scraped.cpu.filter(is_sound) else { return self.points.clear() };
        let last = self.points.back().copied().filter(|_| !has_restarted);
        if last == Some(point) {
            self.repeats = self.repeats.saturating_add(1);
            return;
        }
        let falls = last.is_some_and(|last| point.seconds < last.seconds)
            && !faults.has(Fault::FallingCounterTrusted);
        let is_suspect = std::mem::replace(&mut self.has_fallen, falls) || falls;
        if is_suspect || last.is_none_or(|last| point.at_ms <= last.at_ms) {
            self.points.clear();
        }
        self.repeats = 0;
        self.points.push_back(point);
        if self.points.len() - 1 > window {
            self.points.pop_front();
        }
    }

    /// Whether the container has ended, which shows as no CPU series and a memory usage of zero.
    pub fn is_finished(&self) -> bool {
        self.latest.cpu.is_none() && self.latest.memory == Some(0.0) && !self.latest.is_ambiguous
    }

    /// Returns the usage, or `None` if the samples are too few, stale or implausible.
    pub fn measure(&self) -> Option<Measurement> {
        let (from, to) = (self.points.front()?, self.points.back()?);
        let cores = (to.seconds - from.seconds) * 1e3 / to.at_ms.abs_diff(from.at_ms) as f64;
        let bytes = self.latest.memory.filter(|bytes| (0.0..MAX_BYTES).contains(bytes))?;
        (self.points.len() > 1 && cores < MAX_CORES && self.repeats <= MAX_REPEATS).then(|| {
            Measurement {
                cpu: Amount::from_millis((cores * 1e3).round() as i64),
                memory: Amount::whole(bytes as i64),
                from_ms: from.at_ms,
                to_ms: to.at_ms,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn scraped(second: i64, seconds: f64) -> Scraped {
        Scraped {
            cpu: Some(Point { seconds, at_ms: second * 1000 }),
            memory: Some(1.0),
            ..Scraped::default()
        }
    }

    /// The rate after each scrape, with "-" for none.
    fn rates(window: usize, scrapes: impl IntoIterator<Item = Scraped>) -> String {
        let mut series = Series::default();
        let rates = scrapes.into_iter().map(|scraped| {
            series.ingest(scraped, window, &Faults::default());
            series.measure().map_or("-".to_owned(), |measure| measure.cpu.to_string())
        });
        rates.collect::<Vec<_>>().join(" ")
    }

    fn every_ten_seconds(values: &[f64]) -> impl Iterator<Item = Scraped> {
        values.iter().zip((0..).step_by(10)).map(|(value, second)| scraped(second, *value))
    }

    #[test]
    fn a_rate_spans_the_window_or_as_much_of_it_as_there_is() {
        let values = [0.0, 10.0, 40.0, 70.0, 100.0, 130.0];
        assert_eq!(rates(1, every_ten_seconds(&values)), "- 1 3 3 3 3");
        assert_eq!(rates(3, every_ten_seconds(&values)), "- 1 2 2333m 3 3");
    }

    #[test]
    fn no_rate_spans_a_fall_a_gap_or_a_value_that_is_no_count() {
        for odd in [f64::NAN, f64::INFINITY, -5.0] {
            assert_eq!(rates(3, every_ten_seconds(&[0.0, 10.0, odd, 30.0, 40.0])), "- 1 - - 1");
        }
        assert_eq!(
            rates(3, every_ten_seconds(&[50.0, 60.0, 5.0, 80.0, 90.0, 1e300])),
            "- 1 - - 1 -"
        );
        assert_eq!(rates(3, [scraped(10, 1.0), scraped(5, 2.0), scraped(5, 3.0)]), "- - -");
    }

    #[test]
    fn a_restart_shows_in_the_start_time_even_if_the_counter_has_caught_up() {
        let restarted =
            |second, seconds| Scraped { started: Some(12.0), ..scraped(second, seconds) };
        assert_eq!(
            rates(1, [scraped(0, 0.0), scraped(10, 1.0), restarted(20, 8.0), restarted(30, 18.0)]),
            "- 100m - 1"
        );
    }

    #[test]
    fn a_sample_that_keeps_coming_goes_stale() {
        let scrapes = [vec![scraped(0, 0.0)], vec![scraped(10, 10.0); 5], vec![scraped(60, 110.0)]];
        assert_eq!(rates(1, scrapes.concat()), "- 1 1 1 1 - 2");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_samples_give_a_usage_out_of_range(
            scrapes in prop::collection::vec(
                (prop_oneof![0..9_i64, any::<i64>()], prop_oneof![0.0..9.0, prop::num::f64::ANY], prop_oneof![Just(1.0), prop::num::f64::ANY]),
                0..12,
            )
        ) {
            let mut series = Series::default();
            for (at_ms, seconds, memory) in scrapes {
                let scraped = Scraped { cpu: Some(Point { seconds, at_ms }), memory: Some(memory), ..Scraped::default() };
                series.ingest(scraped, 2, &Faults::default());
                if let Some(measure) = series.measure() {
                    prop_assert!(seconds >= 0.0 && memory >= 0.0 && measure.from_ms < measure.to_ms);
                    prop_assert!((0.0..=MAX_CORES).contains(&measure.cpu.as_f64()));
                    prop_assert!((0.0..=MAX_BYTES).contains(&measure.memory.as_f64()));
                }
            }
        }
    }
}
