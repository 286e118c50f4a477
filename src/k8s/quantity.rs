//! Kubernetes quantities, compared by value.

use std::{collections::BTreeMap, fmt, iter::Sum, ops, str::FromStr};

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

const NANO: i128 = 1_000_000_000;
/// The largest amount that is accepted. Kubernetes has the same cap, and sums cannot overflow.
const LARGEST: i128 = i64::MAX as i128 * NANO;

/// The value of a quantity, in billionths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amount(i128);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("\"{0}\" is not a Kubernetes quantity; write it like 500m, 2 or 16Gi")]
pub struct QuantityError(String);

impl Amount {
    pub const ZERO: Self = Self(0);

    pub const fn whole(units: i64) -> Self {
        Self(units as i128 * NANO)
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis as i128 * 1_000_000)
    }

    pub const fn nanos(self) -> i128 {
        self.0
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64 / NANO as f64
    }

    /// This amount as a fraction of `whole`. A `whole` of zero counts as one billionth.
    pub fn share_of(self, whole: Self) -> f64 {
        self.0 as f64 / whole.0.max(1) as f64
    }

    /// Rounds to the nearest multiple of `unit`.
    pub fn to_nearest(self, unit: Self) -> Self {
        Self((self.0 + unit.0 / 2).div_euclid(unit.0) * unit.0)
    }

    pub fn rounded_up_to(self, unit: Self) -> Self {
        Self((self.0 + unit.0 - 1).div_euclid(unit.0) * unit.0)
    }

    /// How many times `part` fits into this amount, or `usize::MAX` if `part` is zero.
    pub fn holds(self, part: Self) -> usize {
        let times = self.0.max(0).checked_div(part.0);
        times.and_then(|times| times.try_into().ok()).unwrap_or(usize::MAX)
    }

    pub fn times(self, count: usize) -> Self {
        Self(self.0.saturating_mul(count as i128).min(LARGEST))
    }

    /// One of `parts` equal shares.
    pub fn share(self, parts: usize) -> Self {
        Self(self.0 / parts.max(1) as i128)
    }
}

impl FromStr for Amount {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse(text).map(Self).ok_or_else(|| QuantityError(text.to_owned()))
    }
}

/// Parses a quantity into billionths.
fn parse(text: &str) -> Option<i128> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let (twos, tens): (u32, i32) = match suffix {
        "" => (0, 0),
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "k" => (0, 3),
        "M" => (0, 6),
        "G" => (0, 9),
        "T" => (0, 12),
        "P" => (0, 15),
        "E" => (0, 18),
        "Ki" => (10, 0),
        "Mi" => (20, 0),
        "Gi" => (30, 0),
        "Ti" => (40, 0),
        "Pi" => (50, 0),
        "Ei" => (60, 0),
        _ => (0, suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into()),
    };
    let value = digits.checked_mul(1 << twos)?;
    let shift = tens + 9 - i32::try_from(fraction.len()).ok()?;
    let power = 10u128.checked_pow(shift.unsigned_abs())?;
    // Kubernetes rounds up what is finer than a billionth.
    let nanos = if shift >= 0 { value.checked_mul(power)? } else { value.div_ceil(power) };
    i128::try_from(nanos).ok().filter(|nanos| *nanos <= LARGEST)
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [
            (NANO << 30, "Gi"),
            (NANO << 20, "Mi"),
            (NANO << 10, "Ki"),
            (NANO, ""),
            (1_000_000, "m"),
        ];
        match units.iter().find(|(unit, _)| self.0 % unit == 0) {
            _ if self.0 == 0 => f.write_str("0"),
            Some((unit, suffix)) => write!(f, "{}{suffix}", self.0 / unit),
            None => write!(f, "{}n", self.0),
        }
    }
}

impl From<Amount> for Quantity {
    fn from(amount: Amount) -> Self {
        Self(amount.to_string())
    }
}

impl ops::Add for Amount {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl ops::Sub for Amount {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, ops::Add::add)
    }
}

/// Amounts by resource name. An absent resource counts as zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources(BTreeMap<String, Amount>);

impl Resources {
    /// Reads a list that the API server has validated.
    pub fn from_api(list: Option<&BTreeMap<String, Quantity>>) -> Self {
        let entries = list.into_iter().flatten();
        entries.filter_map(|(name, value)| Some((name.clone(), value.0.parse().ok()?))).collect()
    }

    pub fn to_api(&self) -> BTreeMap<String, Quantity> {
        self.iter().map(|(name, amount)| (name.to_owned(), amount.into())).collect()
    }

    pub fn get(&self, name: &str) -> Amount {
        self.0.get(name).copied().unwrap_or_default()
    }

    pub fn set(&mut self, name: &str, amount: Amount) {
        self.0.insert(name.to_owned(), amount);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Amount)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, ops::Add::add);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.combine(other, ops::Sub::sub);
    }

    /// Keeps the larger amount of each resource.
    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, Ord::max);
    }

    fn combine(&mut self, other: &Self, operation: fn(Amount, Amount) -> Amount) {
        for (name, amount) in other.iter() {
            match self.0.get_mut(name) {
                Some(own) => *own = operation(*own, amount),
                None => self.set(name, operation(Amount::ZERO, amount)),
            }
        }
    }
}

impl<S: Into<String>> FromIterator<(S, Amount)> for Resources {
    fn from_iter<I: IntoIterator<Item = (S, Amount)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(name, amount)| (name.into(), amount)).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn amount(text: &str) -> Amount {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_value_are_equal() {
        for (a, b) in [
            ("1", "1000m"),
            ("0.5", "500m"),
            (".5", "500000u"),
            ("1.5Gi", "1536Mi"),
            ("1Ki", "1024"),
            ("1e3", "1k"),
            ("1E", "1e18"),
            ("0.1n", "1n"),
        ] {
            assert_eq!(amount(a), amount(b), "{a} and {b}");
        }
        assert!(amount("1G") < amount("1Gi"));
    }

    #[test]
    fn malformed_quantities_are_refused() {
        for text in ["", "Gi", "1GB", "1gi", "1 Gi", "-1", "1.2.3", "1e", "9999Ei", "1,5"] {
            assert!(text.parse::<Amount>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn printing_then_parsing_keeps_the_value(units in 0..1i128 << 40, shift in 0..50u32) {
            let value = Amount(units << shift);
            prop_assert_eq!(amount(&value.to_string()), value);
        }

        #[test]
        fn no_text_panics(text in "[0-9.+eEKMGimn-]{0,50}|\\PC{0,8}") {
            let _ = text.parse::<Amount>();
        }
    }
}
