//! A number that a condition asks for.

use std::fmt;

/// An exact number or a one-sided range, as in `at least 3 nodes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Exactly(usize),
    AtLeast(usize),
    AtMost(usize),
}

impl Count {
    /// Whether `actual` satisfies the count.
    pub fn admits(self, actual: usize) -> bool {
        match self {
            Self::Exactly(count) => actual == count,
            Self::AtLeast(count) => actual >= count,
            Self::AtMost(count) => actual <= count,
        }
    }

    /// The largest number that satisfies the count, if there is a largest.
    pub fn ceiling(self) -> Option<usize> {
        match self {
            Self::Exactly(count) | Self::AtMost(count) => Some(count),
            Self::AtLeast(_) => None,
        }
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(count) => write!(f, "{count}"),
            Self::AtLeast(count) => write!(f, "at least {count}"),
            Self::AtMost(count) => write!(f, "at most {count}"),
        }
    }
}
