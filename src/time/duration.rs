//! Durations as scenarios and Go programs write them.

use std::time::Duration;

/// The longest duration that is accepted. It exceeds any autoscaler's timer, and is far from
/// overflowing when durations are added.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("\"{0}\" is not a duration; write it like 90 seconds, 1 hour, 15m or 1h30m")]
    Unreadable(String),
    #[error("\"{0}\" is not a duration; write it like 90s, 15m or 1h30m")]
    NotGo(String),
    #[error("\"{0}\" is negative; write 0 or more")]
    Negative(String),
    #[error("it must be above 0")]
    Zero,
}

/// Reads `90 seconds`, `1 hour`, `a minute`, or Go's form.
pub fn parse(text: &str) -> Result<Duration, DurationError> {
    let words = || {
        let (number, unit) = text.split_once(' ')?;
        let number = if matches!(number, "a" | "an") { "1" } else { number };
        let unit = match unit.strip_suffix('s').unwrap_or(unit) {
            "second" => "s",
            "minute" => "m",
            "hour" => "h",
            _ => return None,
        };
        term(number, unit)
    };
    words().or_else(|| parse_go(text).ok()).ok_or_else(|| DurationError::Unreadable(text.into()))
}

/// Reads Go's `15m` or `1h30m`. No timer runs backwards, so only zero may have a minus sign.
pub fn parse_go(text: &str) -> Result<Duration, DurationError> {
    let size = text.strip_prefix(['+', '-']).unwrap_or(text);
    let read = || {
        let (mut rest, mut total) = (size, Duration::ZERO);
        loop {
            let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
            let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
            total = Some(total + term(number, unit)?).filter(|sum| *sum <= LONGEST)?;
            rest = tail;
            if rest.is_empty() {
                return Some(total);
            }
        }
    };
    let zero = (size == "0").then_some(Duration::ZERO);
    match zero.or_else(read) {
        Some(size) if text.starts_with('-') && !size.is_zero() => {
            Err(DurationError::Negative(text.to_owned()))
        }
        size => size.ok_or_else(|| DurationError::NotGo(text.to_owned())),
    }
}

/// Reads the interval of a loop in Go's form. Zero is an error.
pub fn parse_interval(text: &str) -> Result<Duration, DurationError> {
    Some(parse_go(text)?).filter(|interval| !interval.is_zero()).ok_or(DurationError::Zero)
}

fn is_numeric(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

/// Converts one number and its unit, such as `1.5` and `h`, to a duration.
fn term(number: &str, unit: &str) -> Option<Duration> {
    let seconds = match unit {
        "ns" => 1e-9,
        // Go takes both the micro sign and the Greek letter.
        "us" | "\u{b5}s" | "\u{3bc}s" => 1e-6,
        "ms" => 1e-3,
        "s" => 1.0,
        "m" => 60.0,
        "h" => 3600.0,
        _ => return None,
    };
    let number: f64 = Some(number).filter(|n| n.chars().all(is_numeric))?.parse().ok()?;
    Duration::try_from_secs_f64(number * seconds).ok().filter(|value| *value <= LONGEST)
}

/// Formats a duration as Go does, to the millisecond: `15m0s`, `1h0m2.5s`, `250ms`.
pub fn go(duration: Duration) -> String {
    let millis = duration.as_millis();
    let (hours, minutes) = (millis / 3_600_000, millis / 60_000 % 60);
    let seconds = (millis % 60_000) as f64 / 1000.0;
    match (hours, minutes) {
        (0, 0) if (1..1000).contains(&millis) => format!("{millis}ms"),
        (0, 0) => format!("{seconds}s"),
        (0, _) => format!("{minutes}m{seconds}s"),
        _ => format!("{hours}h{minutes}m{seconds}s"),
    }
}

/// Formats a duration for people, to the second: `15m`, `1h30m`, `2m10s`.
pub fn short(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let parts = [(seconds / 3600, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
    let text: String =
        parts.iter().filter(|(n, _)| *n > 0).map(|(n, unit)| format!("{n}{unit}")).collect();
    if text.is_empty() { "0s".to_owned() } else { text }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_words_and_go() {
        for (text, seconds) in
            [("90 seconds", 90), ("1 hour", 3600), ("a minute", 60), ("1h30m", 5400), ("1.5m", 90)]
        {
            assert_eq!(parse(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
    }

    #[test]
    fn reads_a_sign_and_either_mu_as_go_does() {
        for (text, micros) in [("+1ms", 1000), ("-0", 0), ("2\u{b5}s", 2), ("2\u{3bc}s", 2)] {
            assert_eq!(parse_go(text), Ok(Duration::from_micros(micros)), "{text}");
        }
        assert_eq!(parse_go("-1s"), Err(DurationError::Negative("-1s".into())));
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", "5", "m", "5 mins", "-5m", "5m ", "1h30", "1e3 seconds", "9999999h"] {
            assert!(parse(text).is_err(), "{text}");
        }
        assert!(parse_go("5 minutes").is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn both_printed_forms_read_back(millis in 0..400_000_000u64) {
            let duration = Duration::from_millis(millis);
            prop_assert_eq!(parse_go(&go(duration)), Ok(duration));
            prop_assert_eq!(parse(&short(duration)).unwrap().as_secs(), duration.as_secs());
        }

        #[test]
        fn no_text_panics(text in "[0-9.hmsµ ]{0,30}") {
            let _ = parse(&text);
        }
    }
}
