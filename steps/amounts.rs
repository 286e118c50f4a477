//! Parsing quantities of CPU and memory. Units that Kubernetes accepts but that are almost surely
//! mistakes, such as `512m` of memory, are refused.

use crate::k8s::quantity::Amount;

/// The least memory that may be written in plain bytes. No container runs in less, so a smaller
/// number has lost its unit.
const MIN_PLAIN_BYTES: Amount = Amount::whole(1 << 20);

/// Parses a quantity of `resource`, which is `CPU` or `memory` in any letter case.
pub fn amount_of(resource: &str, text: &str) -> Result<Amount, String> {
    let amount: Amount = text.parse().map_err(|error| format!("{error}"))?;
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let is_fraction = matches!(&text[number.len()..], "" | "m" | "u" | "n");
    match resource.eq_ignore_ascii_case("memory") {
        true if is_fraction && amount > Amount::ZERO && amount < MIN_PLAIN_BYTES => Err(format!(
            "\"{text}\" of memory is {} bytes; write it like {number}Mi or {number}Gi",
            amount.as_f64()
        )),
        false if !is_fraction => {
            Err(format!("\"{text}\" is no amount of CPU; write it like 500m or 2"))
        }
        _ => Ok(amount),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_of_the_other_resource_is_refused() {
        for (resource, text) in
            [("memory", "12"), ("memory", "512m"), ("CPU", "1Gi"), ("cpu", "5M")]
        {
            assert!(amount_of(resource, text).is_err(), "{text}");
        }
        for (resource, text) in
            [("memory", "0"), ("memory", "1e9"), ("memory", "4Ki"), ("CPU", "0.5"), ("CPU", "9m")]
        {
            assert_eq!(amount_of(resource, text).ok(), text.parse().ok(), "{text}");
        }
    }
}
