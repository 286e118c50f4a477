//! The counts and waits in a script that can be made smaller.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use serde_json::{Value, json};

use super::script::{Body, Line, Script};

/// A count in an action's text. Quoted names match too, so that no digit in one is taken for it.
static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    let nouns = "replica|node|pod|machine|instance|spare|write|hour|minute|second";
    let pattern = format!(r#""[^"]*"|scaled to ([0-9]+)|(?:^| )([0-9]+) (?:{nouns})"#);
    Regex::new(&pattern).expect("the pattern is valid")
});
static PLURAL_OF_ONE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"((?:^| )1 [a-z]+)s\b").expect("the pattern is valid"));

/// One number, in the line with this index.
#[derive(Clone, Copy, Debug)]
pub struct Number(usize, Place);

#[derive(Clone, Copy, Debug)]
enum Place {
    /// The count with this index in the step's text.
    Words(usize),
    Size {
        row: usize,
        column: usize,
    },
    Replicas {
        object: usize,
    },
}

fn counts(words: &str) -> impl Iterator<Item = Range<usize>> {
    COUNT.captures_iter(words).filter_map(|found| Some(found.get(1).or(found.get(2))?.range()))
}

impl Script {
    pub fn numbers(&self) -> Vec<Number> {
        let lines = self.lines.iter().enumerate().filter(|(_, line)| !line.is_fixed);
        lines
            .flat_map(|(at, line)| places(line).into_iter().map(move |it| Number(at, it)))
            .collect()
    }

    /// The script with each smaller value that is worth a trial, from the smallest up.
    pub fn with_less(&self, Number(at, place): Number) -> Vec<Self> {
        let line = &self.lines[at];
        let now: Option<u64> = match (place, &line.body) {
            (Place::Words(index), _) => {
                counts(&line.words).nth(index).and_then(|it| line.words[it].parse().ok())
            }
            (Place::Size { row, column }, Body::Table(rows)) => rows[row][column].parse().ok(),
            (Place::Replicas { object }, Body::Objects(all)) => {
                all[object]["spec"]["replicas"].as_u64()
            }
            _ => None,
        };
        let now = now.unwrap_or_default();
        // No step of one is tried on a large number, which would take as many trials.
        let mut values = vec![1, now / 2, now - now.div_ceil(8)];
        values.retain(|value| (1..now).contains(value));
        values.dedup();
        let with = |value: u64| {
            let mut script = self.clone();
            let Line { words, body, .. } = &mut script.lines[at];
            match (place, body) {
                (Place::Words(index), _) => {
                    let range = counts(words).nth(index).unwrap_or_default();
                    words.replace_range(range, &value.to_string());
                    *words = PLURAL_OF_ONE.replace_all(words, "$1").into_owned();
                    *words += if value == 1 && words.ends_with(" pass") { "es" } else { "" };
                }
                (Place::Size { row, column }, Body::Table(rows)) => {
                    rows[row][column] = value.to_string()
                }
                (Place::Replicas { object }, Body::Objects(all)) => {
                    all[object]["spec"]["replicas"] = json!(value)
                }
                _ => {}
            }
            script
        };
        values.into_iter().map(with).collect()
    }
}

fn places(line: &Line) -> Vec<Place> {
    let mut places = Vec::from_iter((0..counts(&line.words).count()).map(Place::Words));
    match &line.body {
        Body::Table(rows) => {
            // A group's minimum comes first, since its size should not fall below that.
            for name in ["min", "size"] {
                let column = rows[0].iter().position(|it| it.eq_ignore_ascii_case(name));
                let cells =
                    (1..rows.len()).filter_map(|row| Some(Place::Size { row, column: column? }));
                places.extend(cells);
            }
        }
        Body::Objects(all) => {
            let has_replicas =
                |object: &usize| matches!(all[*object]["spec"]["replicas"], Value::Number(_));
            places.extend(
                (0..all.len()).filter(has_replicas).map(|object| Place::Replicas { object }),
            );
        }
        _ => {}
    }
    places
}
