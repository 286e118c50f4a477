//! Amounts of CPU and memory, without the units that Kubernetes takes and nobody means.

use crate::k8s::quantity::Amount;

/// No container runs in less, so a smaller number with no unit is not meant as bytes.
const LEAST_BYTES: Amount = Amount::whole(1 << 20);

/// `resource` is `CPU` or `memory`, in any letter case.
pub fn amount_of(resource: &str, text: &str) -> Result<Amount, String> {
    let amount: Amount = text.parse().map_err(|error| format!("{error}"))?;
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let is_fraction = matches!(&text[number.len()..], "" | "m" | "u" | "n");
    match resource.eq_ignore_ascii_case("memory") {
        true if is_fraction && amount > Amount::ZERO && amount < LEAST_BYTES => Err(format!(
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
