//! Telling a misspelt name from another name.

/// The shortest word that can hold a typo. A shorter one tells siblings apart, as in `worker-a` and
/// `worker-b`.
const SHORTEST_WORD: usize = 3;
/// The shortest text in which a typo is looked for. A shorter one is a letter away from too many
/// others.
const SHORTEST_TEXT: usize = 8;

/// Whether two different names differ only in letter case, in punctuation, or by one letter.
pub fn is_near_miss(written: &str, known: &str) -> bool {
    written != known && (skeleton(written) == skeleton(known) || is_one_typo(written, known))
}

/// The name that `written` is a near miss of. There is none if `written` itself is known.
pub fn near_miss<T: AsRef<str>>(written: &str, known: impl IntoIterator<Item = T>) -> Option<T> {
    let mut found = None;
    for name in known {
        if name.as_ref() == written {
            return None;
        } else if found.is_none() && is_near_miss(written, name.as_ref()) {
            found = Some(name);
        }
    }
    found
}

/// Whether `line` holds the whole words of `written` in another letter case, with other spaces, or
/// with one typo.
pub fn nearly_contains(line: &str, written: &str) -> bool {
    let (line, written) = (normalised(line), normalised(written));
    let length = written.chars().count();
    let (line, wanted): (Vec<_>, Vec<_>) = (line.chars().collect(), written.chars().collect());
    // One typo leaves the text's beginning or its end as it is, so only those places are tried.
    let anchor = (length / 2).saturating_sub(1);
    let sizes =
        if length < SHORTEST_TEXT { length.max(1)..=length } else { length - 1..=length + 1 };
    let is_letter = |place: Option<&char>| place.is_some_and(|it| it.is_alphanumeric());
    let is_edge = |own: Option<&char>, found: Option<&char>, beyond: Option<&char>| {
        if is_letter(own) { is_letter(found) && !is_letter(beyond) } else { own == found }
    };
    sizes.into_iter().any(|size| {
        line.windows(size).enumerate().any(|(start, part)| {
            let before = start.checked_sub(1).and_then(|place| line.get(place));
            (part.starts_with(&wanted[..anchor]) || part.ends_with(&wanted[length - anchor..]))
                && is_edge(wanted.first(), part.first(), before)
                && is_edge(wanted.last(), part.last(), line.get(start + size))
                && (part == wanted
                    || length >= SHORTEST_TEXT && is_near_miss(&written, &String::from_iter(part)))
        })
    })
}

/// The text in lower case, with each run of whitespace cut to one character.
fn normalised(text: &str) -> String {
    let mut letters: Vec<_> = text.to_lowercase().chars().collect();
    letters.dedup_by(|later, earlier| later.is_whitespace() && earlier.is_whitespace());
    letters.into_iter().collect()
}

/// A name's letters and digits in lower case, and its runs of digits. Comparing these ignores
/// punctuation, except where it separates two numbers.
fn skeleton(name: &str) -> (String, Vec<&str>) {
    let letters = name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase);
    let numbers = name.split(|it: char| !it.is_ascii_digit()).filter(|it| !it.is_empty());
    (letters.collect(), numbers.collect())
}

fn is_one_typo(written: &str, known: &str) -> bool {
    let (written, known) = (written.to_lowercase(), known.to_lowercase());
    let (ours, theirs): (Vec<_>, Vec<_>) = (written.chars().collect(), known.chars().collect());
    if ours.len().abs_diff(theirs.len()) > 1 || strsim::osa_distance(&written, &known) != 1 {
        return false;
    }
    let place = ours.iter().zip(&theirs).take_while(|(a, b)| a == b).count();
    let words = [word_at(&ours, place), word_at(&theirs, place)];
    words.iter().any(|word| word.len() >= SHORTEST_WORD)
        && !words.concat().iter().any(char::is_ascii_digit)
}

/// The run of letters and digits around the index `place`.
fn word_at(letters: &[char], place: usize) -> &[char] {
    let is_gap = |letter: &char| !letter.is_alphanumeric();
    let start = letters[..place].iter().rposition(is_gap).map_or(0, |gap| gap + 1);
    let end = letters[place..].iter().position(is_gap).map_or(letters.len(), |gap| place + gap);
    &letters[start..end]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_slip_is_a_near_miss_and_a_sibling_is_not() {
        for (written, known) in [
            ("poool", "pool"),
            ("wbe", "web"),
            ("TriggeredScaleup", "TriggeredScaleUp"),
            ("-max-nodes-total", "--max_nodes_total"),
            ("openshift-machine-aip", "openshift-machine-api"),
            ("spare0", "spare-0"),
        ] {
            assert!(is_near_miss(written, known), "{written}");
        }
        for (written, known) in [
            ("web", "web"),
            ("a", "b"),
            ("worker-a", "worker-b"),
            ("db-1", "db-2"),
            ("web", "web2"),
            ("1.5", "15"),
            ("group-min-size", "group-max-size"),
        ] {
            assert!(!is_near_miss(written, known), "{written}");
        }
    }

    #[test]
    fn a_known_name_misses_no_other() {
        assert_eq!(near_miss("pool", ["pools", "pool"]), None);
        assert_eq!(near_miss("pol", ["web", "pool"]), Some("pool"));
    }

    #[test]
    fn a_line_nearly_contains_a_misspelt_text_and_no_other() {
        let line = "Failed to scale up: group b-2 needs 3 nodes";
        for text in ["failed", "to  scale", "Faild to scale up", "Failed to scale-up", "3 ndoes"] {
            assert_eq!(nearly_contains(line, text), text != "3 ndoes", "{text}");
        }
        for text in ["Failed to scale down", "needs 4 nodes", "group a-2", "Ailed", "up: group b "]
        {
            assert!(!nearly_contains(line, text), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_dropped_letter_is_found_anywhere(word in "[a-z]{9,20}", place in 0..9usize) {
            let mut written = word.clone();
            written.remove(place);
            prop_assert!(is_near_miss(&written, &word) && is_near_miss(&word, &written));
            let line = format!("Now {word} ends");
            prop_assert!(nearly_contains(&line, &written));
        }

        #[test]
        fn no_text_panics(line in "[aİß -]{0,14}", written in "[aİß -]{0,12}") {
            nearly_contains(&line, &written);
            prop_assert_eq!(is_near_miss(&line, &written), is_near_miss(&written, &line));
        }
    }
}
