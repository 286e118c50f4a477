//! Reading a step's arguments.

use std::{collections::VecDeque, fmt::Display, io, time::Duration};

use serde::de::DeserializeOwned;

use super::{
    Vocabulary,
    amounts::amount_of,
    facts::{Fact, Name},
};
pub use crate::input::manifest::InputError;
use crate::{
    input::{cells::variant, manifest::ObjectRef, schema::Draft},
    judge::Count,
    k8s::{
        hpa, kinds,
        names::{MACHINE_NAMESPACE, WORKLOAD_NAMESPACE},
        object::Key,
        quantity::Amount,
    },
    time::{duration, timeouts::SHORTEST_HOLD},
    world::{Needs, PodChoice},
};

/// The largest number that a step accepts. It is above what any real scenario needs, and below what
/// would overload a control plane for good.
pub const MAX_NUMBER: u32 = 100_000;

/// The well-known kinds whose pods a step can name.
const HAVE_PODS: [&str; 8] = [
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "ReplicationController",
    "Job",
    "CronJob",
    "Pod",
];

/// A step as it is written in its feature file, without its keyword.
pub struct WrittenStep<'a> {
    pub text: &'a str,
    pub line: usize,
    pub attachment: Attachment,
    /// Reads a file, given its path relative to the feature's folder.
    pub read_file: &'a dyn Fn(&str) -> io::Result<String>,
}

/// The table or doc string under a step.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Attachment {
    None,
    Table(Vec<Row>),
    /// A doc string. `line` is the line of its opening quotes.
    DocString {
        text: String,
        line: usize,
    },
}

/// One row of a step's table, with its line in the feature file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Row {
    pub line: usize,
    pub cells: Vec<String>,
}

/// The optional `within …` or `for the next …` clause at the end of a condition.
#[derive(Clone, Copy)]
pub enum Ending {
    None,
    Within(Duration),
    ForTheNext(Duration),
}

/// The arguments of one step, which its definition consumes in the order of the pattern.
///
/// Reading an argument also collects the step's needs, drafts and facts.
pub struct Args<'a> {
    pub written: &'a WrittenStep<'a>,
    pub vocabulary: &'a Vocabulary,
    values: VecDeque<Option<&'a str>>,
    pub ending: Ending,
    /// The time after `but not before`, which only follows a `within`.
    pub earliest: Option<Duration>,
    rows: &'a [Row],
    pub needs: Needs,
    pub drafts: Vec<Draft>,
    pub facts: Vec<Fact>,
    /// Whether the step has an `at most` count.
    pub has_ceiling: bool,
}

impl<'a> Args<'a> {
    pub fn new(
        vocabulary: &'a Vocabulary,
        written: &'a WrittenStep<'a>,
        values: VecDeque<Option<&'a str>>,
        rows: &'a [Row],
        has_ending: bool,
    ) -> Result<Self, InputError> {
        let mut args = Self {
            written,
            vocabulary,
            values,
            rows,
            ending: Ending::None,
            earliest: None,
            needs: Needs::default(),
            drafts: Vec::new(),
            facts: Vec::new(),
            has_ceiling: false,
        };
        if has_ending
            && let (Some(earliest), Some(Some(time)), Some(Some(words))) =
                (args.values.pop_back(), args.values.pop_back(), args.values.pop_back())
        {
            let time = duration::parse(time).map_err(|error| args.error(error))?;
            if words != "within" && time < SHORTEST_HOLD {
                return Err(args.error(
                    "nothing can go wrong in less than a second; ask for longer, or remove `for the next`",
                ));
            }
            let earliest = earliest.map(duration::parse).transpose();
            args.earliest = earliest.map_err(|error| args.error(error))?;
            match args.earliest {
                Some(_) if words != "within" => {
                    return Err(
                        args.error("`but not before` goes with `within`; write that, or remove it")
                    );
                }
                Some(earliest) if earliest < SHORTEST_HOLD || earliest >= time => {
                    return Err(args.error(
                        "the time after `but not before` must be a second or more, and less than the one after `within`",
                    ));
                }
                _ => {}
            }
            args.facts
                .extend((words != "within" || args.earliest.is_some()).then_some(Fact::Waits));
            args.ending =
                if words == "within" { Ending::Within(time) } else { Ending::ForTheNext(time) };
        }
        Ok(args)
    }

    pub fn error(&self, message: impl Display) -> InputError {
        InputError { line: self.written.line, message: message.to_string() }
    }

    /// Reads an argument that the step may leave out.
    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.values.front()?.is_some() {
            return Some(read(self));
        }
        self.values.pop_front();
        None
    }

    /// Takes the next argument as written. An optional argument that was left out is empty.
    pub fn word(&mut self) -> &'a str {
        self.values.pop_front().flatten().unwrap_or_default()
    }

    /// Takes all remaining arguments, skipping the optional ones that were left out.
    pub fn rest(&mut self) -> impl Iterator<Item = &'a str> {
        self.values.drain(..).flatten()
    }

    /// Takes a quoted argument and unescapes `\"`. Other backslashes stay, for regular expressions.
    pub fn text(&mut self) -> String {
        self.word().replace("\\\"", "\"")
    }

    /// Takes a quoted text to search for. An empty text is an error, since it matches everything.
    pub fn needle(&mut self) -> Result<String, InputError> {
        Some(self.text())
            .filter(|text| !text.is_empty())
            .ok_or_else(|| self.error("the text in quotes is empty; say what to look for"))
    }

    pub fn number(&mut self) -> Result<u32, InputError> {
        number(self.word()).map_err(|message| self.error(message))
    }

    pub fn count(&mut self) -> Result<Count, InputError> {
        let count = count(self.word()).map_err(|message| self.error(message))?;
        self.has_ceiling |= matches!(count, Count::AtMost(_));
        Ok(count)
    }

    /// Takes a minimum and a maximum, and checks their order.
    pub fn bounds(&mut self) -> Result<(u32, u32), InputError> {
        let (min, max) = (self.number()?, self.number()?);
        check_bounds(min, max).map(|()| (min, max)).map_err(|message| self.error(message))
    }

    pub fn duration(&mut self) -> Result<Duration, InputError> {
        duration::parse(self.word()).map_err(|error| self.error(error))
    }

    /// Takes a quantity of `resource`, which is `CPU` or `memory`.
    pub fn amount_of(&mut self, resource: &str) -> Result<Amount, InputError> {
        amount_of(resource, self.word()).map_err(|message| self.error(message))
    }

    /// Takes a quantity and the resource after it. The resource is returned as `cpu` or `memory`.
    pub fn amount_and_resource(&mut self) -> Result<(Amount, String), InputError> {
        let (text, resource) = (self.word(), self.word().to_lowercase());
        Ok((amount_of(&resource, text).map_err(|message| self.error(message))?, resource))
    }

    /// Notes a name that the step counts. If a count of 0 would pass, so would a misspelt name, and
    /// the fact is `Denies` in place of `Names`.
    pub fn note_counted(&mut self, name: Name, count: Count) {
        self.facts.push(if count.admits(0) { Fact::Denies(name) } else { Fact::Names(name) });
    }

    /// Takes the name of a node group that an earlier step must have made.
    pub fn group(&mut self) -> String {
        let name = self.text();
        self.facts.push(Fact::Names(Name::Group(name.clone())));
        name
    }

    /// Takes a workload that must exist. A well-known kind that has no pods is an error, since any
    /// count of them would be 0.
    pub fn workload(&mut self) -> Result<ObjectRef, InputError> {
        let object = self.object();
        if kinds::default_group(&object.kind).is_some()
            && !HAVE_PODS.contains(&object.kind.as_str())
        {
            return Err(self.error(format!(
                "a {} has no pods of its own; name one of: {}",
                object.kind,
                HAVE_PODS.join(", ")
            )));
        }
        Ok(object)
    }

    /// Takes the name of a Deployment that this step creates.
    pub fn new_deployment(&mut self) -> Key {
        self.key("Deployment", WORKLOAD_NAMESPACE, Fact::Makes)
    }

    pub fn hpa(&mut self) -> Key {
        self.key(hpa::KIND, WORKLOAD_NAMESPACE, |it| Fact::Names(Name::Object(it)))
    }

    pub fn host(&mut self) -> Key {
        self.key("BareMetalHost", MACHINE_NAMESPACE, |it| Fact::Names(Name::Object(it)))
    }

    /// Takes `"name"` or `"namespace/name"`, and notes `fact` about that object.
    fn key(&mut self, kind: &str, default_namespace: &str, fact: fn(ObjectRef) -> Fact) -> Key {
        let object = reference(kind, self.word());
        let key = Key::new(object.namespace.as_deref().unwrap_or(default_namespace), &object.name);
        self.facts.push(fact(object));
        key
    }

    /// Takes a `{pods}` argument: all pods of a workload, a number of them, or those picked last.
    pub fn pods(&mut self) -> Result<PodChoice, InputError> {
        let words = self.word();
        let Some((before, _)) = words.split_once('"') else { return Ok(PodChoice::LastPicked) };
        let Some((amount, _)) = before.split_once(" of ") else {
            return Ok(PodChoice::All(self.object_in(words)));
        };
        let object = self.object_in(&words[amount.len() + " of ".len()..]);
        match amount.split(' ').next().filter(|word| *word != "the").map(number) {
            None => Ok(PodChoice::All(object)),
            Some(Ok(0)) => {
                Err(self.error("with 0 pods this step would do nothing; name at least 1"))
            }
            Some(count) => {
                Ok(PodChoice::Pick(count.map_err(|message| self.error(message))?, object))
            }
        }
    }

    /// Takes a `{pods}` argument of a condition. A condition cannot pick a number of pods, since
    /// its verdict would depend on which ones it got.
    pub fn known_pods(&mut self) -> Result<PodChoice, InputError> {
        match self.pods()? {
            PodChoice::Pick(..) => Err(self.error(
                "a condition is about all the pods of a workload, or about `that pod` or `those pods`",
            )),
            known => Ok(known),
        }
    }

    /// Takes a reference to an object that must exist.
    pub fn object(&mut self) -> ObjectRef {
        let words = self.word();
        self.object_in(words)
    }

    /// Takes a reference to an object that need not exist.
    pub fn possible_object(&mut self) -> ObjectRef {
        let words = self.word();
        self.possible_object_in(words)
    }

    fn object_in(&mut self, words: &str) -> ObjectRef {
        let object = self.possible_object_in(words);
        self.facts.push(Fact::Names(Name::Object(object.clone())));
        object
    }

    fn possible_object_in(&mut self, words: &str) -> ObjectRef {
        let (kind, quoted) = words.split_once(' ').unwrap_or_default();
        let kind = match kind {
            "HPA" => hpa::KIND,
            "deployment" => "Deployment",
            "host" => "BareMetalHost",
            kind => kind,
        };
        let object = reference(kind, quoted.trim_matches('"'));
        self.needs.include_kind(&object.kind);
        object
    }

    /// Parses `word` as a variant of an enum, spelt as in the API.
    pub fn variant<T: DeserializeOwned>(&self, word: &str) -> Result<T, InputError> {
        variant(word).map_err(|message| self.error(message))
    }

    /// The rows of the step's table, header included, with their ranges expanded.
    pub fn rows(&self) -> &'a [Row] {
        self.rows
    }
}

/// Parses `name` or `namespace/name`.
fn reference(kind: &str, text: &str) -> ObjectRef {
    match text.split_once('/') {
        Some((namespace, name)) => ObjectRef::new(kind, Some(namespace), name),
        None => ObjectRef::new(kind, None, text),
    }
}

/// Parses a whole number up to [`MAX_NUMBER`]. "a" and "an" mean 1.
pub fn number(text: &str) -> Result<u32, String> {
    let number = if matches!(text, "a" | "an") { Some(1) } else { text.parse().ok() };
    number
        .filter(|number| *number <= MAX_NUMBER)
        .ok_or_else(|| format!("\"{text}\" is not a whole number from 0 to {MAX_NUMBER}"))
}

/// Parses `N`, `at least N` or `at most N`.
pub fn count(text: &str) -> Result<Count, String> {
    let read = |text| number(text).map(|number| number as usize);
    match (text.strip_prefix("at least "), text.strip_prefix("at most ")) {
        (Some("0"), _) => Err("`at least 0` is always true; ask for what you mean".to_owned()),
        (Some(least), _) => read(least).map(Count::AtLeast),
        (_, Some(most)) => read(most).map(Count::AtMost),
        _ => read(text).map(Count::Exactly),
    }
}

pub fn check_bounds(min: u32, max: u32) -> Result<(), String> {
    if min > max {
        Err(format!("the minimum {min} is above the maximum {max}; swap them"))
    } else {
        Ok(())
    }
}
