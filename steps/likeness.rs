//! The similarity of two texts, used to spot mistyped steps.
//!
//! Each line of a description is compared with every step, so a text's bigrams are computed once.

/// A text's pairs of adjacent characters, sorted. Whitespace is ignored.
pub struct Bigrams(Vec<u64>);

impl Bigrams {
    pub fn of(text: &str) -> Self {
        let letters = || text.chars().filter(|c| !c.is_whitespace()).map(u64::from);
        let mut pairs: Vec<_> =
            letters().zip(letters().skip(1)).map(|(a, b)| a << 32 | b).collect();
        pairs.sort_unstable();
        Self(pairs)
    }

    /// The Sørensen–Dice coefficient: 0 with no pair in common, and 1 with all.
    pub fn similarity(&self, other: &Self) -> f64 {
        let (mut ours, mut theirs, mut common) = (&self.0[..], &other.0[..], 0);
        while let ([a, our_rest @ ..], [b, their_rest @ ..]) = (ours, theirs) {
            common += usize::from(a == b);
            ours = if a <= b { our_rest } else { ours };
            theirs = if b <= a { their_rest } else { theirs };
        }
        (2 * common) as f64 / (self.0.len() + other.0.len()).max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_is_the_usual_coefficient(a in "[ab]{2}[abc ]{0,12}", b in "[ab]{2}[abc ]{0,12}") {
            prop_assert_eq!(Bigrams::of(&a).similarity(&Bigrams::of(&b)), strsim::sorensen_dice(&a, &b));
        }
    }
}
