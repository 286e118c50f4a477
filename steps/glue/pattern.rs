//! Reading a definition's pattern into the parts that a Cucumber Expression can be made of.

use cucumber_expressions::{Alternative, Expression, SingleExpression};
use regex_syntax::ast::{self, Ast, RepetitionKind};

use crate::steps::{
    Definition,
    definition::{ENDING, PLACEHOLDERS, expand},
};

/// The names that completions show for those regular expressions in patterns that are no
/// placeholder. One that is not listed gets a number for a name.
const NAMES: [(&str, &str); 7] = [
    (r#"(?:[^"\\]|\\.)*"#, "text"),
    (r#"[^"]*"#, "name"),
    (r#""[^"]*"(?: or "[^"]*")*"#, "names"),
    (r"[0-9]+\.?[0-9]*", "price"),
    (r"[0-9][0-9, ]*?", "numbers"),
    (r"[a-z0-9]+", "resource"),
    (r"[A-Za-z]+|[A-Za-z]+:[A-Za-z]+", "state"),
];

/// A pattern could not be read.
#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error(transparent)]
    Regex(#[from] Box<ast::Error>),
    /// The parser's own error borrows the pattern, so only its message can be kept.
    #[error("{0}")]
    Expression(String),
}

/// A piece of a pattern.
#[derive(Clone)]
pub enum Part {
    Character(char),
    /// An argument, by the name of its parameter type.
    Parameter(String),
    Optional(Vec<Part>),
    Choice(Vec<Vec<Part>>),
}

/// A step's wording, and what may or must follow it.
pub struct Pattern {
    pub wording: Vec<Part>,
    pub tail: Vec<Part>,
}

/// The name and the regular expression of each parameter type that some pattern has used.
#[derive(Default)]
pub struct ParameterTypes(Vec<(String, String)>);

impl ParameterTypes {
    pub fn iter(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter()
    }

    /// Returns the parameter for a regular expression, and defines its type if that is new.
    fn parameter(&mut self, name: Option<&str>, regex: &str) -> Part {
        if let Some((name, _)) = self.0.iter().find(|(_, known)| known == regex) {
            return Part::Parameter(name.clone());
        }
        let name = name.map_or_else(|| format!("value {}", self.0.len() + 1), str::to_owned);
        self.0.push((name.clone(), regex.to_owned()));
        Part::Parameter(name)
    }
}

pub fn read(definition: &Definition, types: &mut ParameterTypes) -> Result<Pattern, PatternError> {
    let mut tail = Vec::new();
    if definition.has_ending() {
        // With a parameter for all endings, a condition has two completions and not five.
        let ending = types.parameter(Some("ending"), &expand(ENDING));
        tail.push(Part::Optional(vec![Part::Character(' '), ending]));
    }
    tail.extend(of_regex(definition.colon(), types)?);
    let wording = match &definition.expansion {
        _ if definition.is_cucumber_expression() => of_expression(&definition.pattern)?,
        Ok(regex) => of_regex(regex, types)?,
        Err(problem) => return Err(PatternError::Expression(problem.clone())),
    };
    Ok(Pattern { wording, tail })
}

fn of_regex(regex: &str, types: &mut ParameterTypes) -> Result<Vec<Part>, PatternError> {
    let tree = ast::parse::Parser::new().parse(regex).map_err(Box::new)?;
    Ok(of_node(&tree, regex, types))
}

fn of_node(node: &Ast, regex: &str, types: &mut ParameterTypes) -> Vec<Part> {
    let source = &regex[node.span().start.offset..node.span().end.offset];
    if let Some(name) = name_of(source) {
        return vec![types.parameter(Some(name), source)];
    }
    let mut parts = |node| of_node(node, regex, types);
    match node {
        Ast::Empty(_) => Vec::new(),
        Ast::Literal(literal) => vec![Part::Character(literal.c)],
        Ast::Group(group) => parts(&group.ast),
        Ast::Concat(all) => all.asts.iter().flat_map(parts).collect(),
        Ast::Alternation(any) => vec![Part::Choice(any.asts.iter().map(parts).collect())],
        Ast::Repetition(it) if it.op.kind == RepetitionKind::ZeroOrOne => {
            vec![Part::Optional(parts(&it.ast))]
        }
        _ => vec![types.parameter(None, source)],
    }
}

fn name_of(regex: &str) -> Option<&'static str> {
    let placeholders =
        PLACEHOLDERS.iter().filter(|(_, group)| group.starts_with('(')).map(|(name, group)| {
            // Cucumber has a `{word}` of its own, which matches more and cannot be replaced.
            (&group[1..group.len() - 1], if *name == "word" { "value" } else { name })
        });
    placeholders.chain(NAMES).find(|(known, _)| *known == regex).map(|(_, name)| name)
}

/// Reads a team's Cucumber Expression, whose parameter types the server knows already.
fn of_expression(text: &str) -> Result<Vec<Part>, PatternError> {
    let expression =
        Expression::parse(text).map_err(|error| PatternError::Expression(error.to_string()))?;
    let alternative = |piece: &Alternative<_>| match piece {
        Alternative::Text(text) => unescaped(text),
        Alternative::Optional(text) => vec![Part::Optional(unescaped(&text.0))],
    };
    let parts = expression.iter().flat_map(|single| match single {
        SingleExpression::Text(text) | SingleExpression::Whitespaces(text) => unescaped(text),
        SingleExpression::Optional(text) => vec![Part::Optional(unescaped(&text.0))],
        SingleExpression::Parameter(it) => vec![Part::Parameter(it.input.to_string())],
        SingleExpression::Alternation(any) => {
            let each = any.iter().map(|pieces| pieces.iter().flat_map(alternative).collect());
            vec![Part::Choice(each.collect())]
        }
    });
    Ok(parts.collect())
}

fn unescaped(text: &cucumber_expressions::Spanned<'_>) -> Vec<Part> {
    let mut characters = text.fragment().chars();
    let next =
        || characters.next().and_then(|c| if c == '\\' { characters.next() } else { Some(c) });
    std::iter::from_fn(next).map(Part::Character).collect()
}
