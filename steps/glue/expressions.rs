//! Spelling a pattern as Cucumber Expressions.
//!
//! An expression can hold optional letters and a choice of words, but no parameter inside either.
//! Wherever a pattern has more than that, it gets an expression for each way to read it.

use super::pattern::{Part, Pattern};

/// The most expressions that a wording gets before its choices of phrases are kept in one. Such a
/// choice needs a backslash before each space, which makes it harder to read.
const MOST_WORDINGS: usize = 12;

/// A piece of one expression. Its text is escaped already.
#[derive(Clone)]
enum Token {
    Space,
    Parameter(String),
    /// The alternatives for a part of a word. Plain text has one.
    Spellings(Vec<String>),
}

/// How a choice between phrases of several words is spelt.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phrases {
    Apart,
    Together,
}

/// Returns the expressions that together match what the pattern matches.
pub fn spell(pattern: &Pattern) -> Vec<String> {
    let is_short = readings(&pattern.wording, Phrases::Apart).len() <= MOST_WORDINGS;
    let parts = [&pattern.wording[..], &pattern.tail].concat();
    let all = readings(&parts, if is_short { Phrases::Apart } else { Phrases::Together });
    let expressions = all.iter().flat_map(|tokens| {
        let words = tokens.split(|token| matches!(token, Token::Space)).map(word);
        combinations(words).into_iter().map(|words| words.join(" "))
    });
    expressions.collect()
}

/// Each way to read the parts that needs an expression of its own.
fn readings(parts: &[Part], phrases: Phrases) -> Vec<Vec<Token>> {
    let ways = parts.iter().map(|part| match part {
        Part::Character(' ') => vec![vec![Token::Space]],
        Part::Parameter(name) => vec![vec![Token::Parameter(format!("{{{name}}}"))]],
        Part::Choice(alternatives) => choice(alternatives, phrases),
        Part::Optional(inner) if letters(inner).is_none() => {
            [vec![Vec::new()], readings(inner, phrases)].concat()
        }
        _ => vec![vec![Token::Spellings(spelling(part).into_iter().collect())]],
    });
    combinations(ways).iter().map(|tokens| tokens.concat()).collect()
}

/// The readings of a choice: one for all of its plain alternatives, and those of each other one.
fn choice(alternatives: &[Vec<Part>], phrases: Phrases) -> Vec<Vec<Token>> {
    let (mut plain, mut others) = (Vec::new(), Vec::new());
    for parts in alternatives {
        let has_text = parts.iter().any(|part| matches!(part, Part::Character(_)));
        match parts.iter().map(spelling).collect::<Option<String>>() {
            Some(text) if has_text && (phrases == Phrases::Together || !text.contains(' ')) => {
                plain.push(text);
            }
            _ => others.extend(readings(parts, phrases)),
        }
    }
    let plain = (!plain.is_empty()).then(|| vec![Token::Spellings(plain)]);
    plain.into_iter().chain(others).collect()
}

/// A character or some optional letters, as an alternative spells them. Other parts have no such
/// spelling.
fn spelling(part: &Part) -> Option<String> {
    match part {
        Part::Character(c) if r"\(){}/ ".contains(*c) => Some(format!("\\{c}")),
        Part::Character(c) => Some(c.to_string()),
        Part::Optional(inner) => letters(inner).map(|letters| format!("({letters})")),
        Part::Parameter(_) | Part::Choice(_) => None,
    }
}

/// The parts as text, if they are only characters and no space. An optional phrase is not put in
/// parentheses, because the server's completion would often insert it with no way to decline.
fn letters(parts: &[Part]) -> Option<String> {
    let letter = |part: &Part| match part {
        Part::Character(c) if *c != ' ' => spelling(part),
        _ => None,
    };
    parts.iter().map(letter).collect()
}

/// The ways to write one word. A slash divides whole words, so the letters around a choice are
/// repeated in each alternative, and a word with a parameter in it is written once for each.
fn word(tokens: &[Token]) -> Vec<String> {
    let pieces = tokens.iter().map(|token| match token {
        Token::Spellings(all) => all.clone(),
        Token::Parameter(text) => vec![text.clone()],
        Token::Space => vec![" ".to_owned()],
    });
    let spellings: Vec<_> = combinations(pieces).iter().map(|pieces| pieces.concat()).collect();
    let has_parameter = tokens.iter().any(|token| matches!(token, Token::Parameter(_)));
    if has_parameter { spellings } else { vec![spellings.join("/")] }
}

/// Every way to take one item from each list, in order.
fn combinations<T: Clone>(lists: impl Iterator<Item = Vec<T>>) -> Vec<Vec<T>> {
    lists.fold(vec![Vec::new()], |heads, list| {
        let extended = |head: &Vec<T>| {
            let longer = list.iter().map(|item| [head, std::slice::from_ref(item)].concat());
            longer.collect::<Vec<_>>()
        };
        heads.iter().flat_map(extended).collect()
    })
}
