//! Minor versions of Kubernetes.

use std::{fmt, str::FromStr};

/// A minor version of Kubernetes: `Version(33)` is 1.33.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32);

#[derive(Debug, thiserror::Error)]
#[error("\"{0}\" is not a minor version of Kubernetes; write it like 1.33")]
pub struct VersionError(String);

impl Version {
    /// Finds the version within a text, such as a package's name or the output of `--version`.
    pub fn within(text: &str) -> Option<Self> {
        let mut numbers = text[text.find(|c: char| c.is_ascii_digit())?..].split('.');
        numbers.next().filter(|major| *major == "1")?;
        numbers.next()?.parse().ok().map(Self)
    }
}

impl FromStr for Version {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        let minor =
            text.trim_start_matches('v').strip_prefix("1.").and_then(|minor| minor.parse().ok());
        minor.map(Self).ok_or_else(|| VersionError(text.to_owned()))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_and_ordered_by_number() {
        assert!("1.9".parse::<Version>().unwrap() < "v1.31".parse().unwrap());
        assert!(["1", "1.31.4", "2.0", "1.x"].iter().all(|text| text.parse::<Version>().is_err()));
        assert_eq!(Version::within("Kubernetes v1.31.4+abc\n"), Some(Version(31)));
        assert_eq!(Version::within("Kubernetes v0.0.0-master"), None);
    }
}
