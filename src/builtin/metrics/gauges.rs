//! The custom or external metrics from the latest scrape of an exporter.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use crate::{
    k8s::{
        object::{Labels, labels, selects},
        quantity::Amount,
    },
    wire::prometheus::Sample,
};

/// The bound on a gauge's magnitude. An HPA counts in thousandths, in 64 bits.
const MAX_VALUE: f64 = 9e15;

/// One series of a metric, with its latest value.
pub struct Gauge {
    pub labels: Labels,
    /// The value, or `None` if it is not a number that an HPA can hold.
    pub value: Option<Amount>,
}

/// All series of one scraped page, by metric name.
#[derive(Default)]
pub struct Gauges {
    by_name: BTreeMap<String, Vec<Gauge>>,
    /// The time of the scrape, in RFC 3339.
    pub at: String,
}

impl Gauges {
    pub fn new(samples: &[Sample<'_>], at: Timestamp) -> Self {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for sample in samples {
            let value = (sample.value.abs() < MAX_VALUE).then(|| {
                let millis = (sample.value.fract() * 1e3).round();
                Amount::whole(sample.value as i64) + Amount::from_millis(millis as i64)
            });
            let gauge = Gauge { labels: labels(sample.labels.iter().copied()), value };
            by_name.entry(sample.name.to_owned()).or_default().push(gauge);
        }
        Self { by_name, at: at.to_string() }
    }

    pub fn all(&self) -> impl Iterator<Item = (&str, &[Gauge])> {
        self.by_name.iter().map(|(name, gauges)| (name.as_str(), &gauges[..]))
    }

    /// Returns the metric's series that match `selector`, or `None` if there is no such metric.
    pub fn matching(&self, name: &str, selector: &LabelSelector) -> Option<Vec<&Gauge>> {
        Some(
            self.by_name
                .get(name)?
                .iter()
                .filter(|gauge| selects(selector, &gauge.labels))
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::prometheus::parse;

    #[test]
    fn only_what_an_hpa_can_hold_has_a_value() {
        let page = "a 0.992\na -1.5\na 8e15\na NaN\na +Inf\na -1e300\n";
        let gauges = Gauges::new(&parse(page).unwrap(), Timestamp::UNIX_EPOCH);
        let values = gauges.matching("a", &LabelSelector::default()).unwrap();
        let values: Vec<_> = values.iter().map(|gauge| gauge.value).collect();
        let [small, negative, large] =
            [992, -1500, 8_000_000_000_000_000_000].map(Amount::from_millis);
        assert_eq!(values, [Some(small), Some(negative), Some(large), None, None, None]);
    }
}
