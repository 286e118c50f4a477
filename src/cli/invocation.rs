//! How the program was called, so that a report can say how to call it again.

use std::borrow::Cow;

use clap::{ArgMatches, Command, parser::ValueSource};

use super::Exit;
use crate::{
    steps::{Definition, Vocabulary},
    suite::Scenario,
};

/// The options that can affect verdicts.
const VERDICT_OPTIONS: [&str; 12] = [
    "subject",
    "fault",
    "provider",
    "bmc",
    "bmc-image",
    "cluster",
    "kind-image",
    "kubernetes-version",
    "clock",
    "time-scale",
    "expected-failures",
    "fail-on-skip",
];
/// The options that a run needs on this machine. `--mirror` is left out, since it may hold a
/// password.
const LOCAL_OPTIONS: [&str; 6] =
    ["bin-dir", "cache-dir", "kubeconfig", "host-address", "allow-foreign", "timeout"];

/// The program name, subcommand and options that this process was started with.
#[derive(Clone)]
pub struct Invocation {
    program: String,
    pub command: String,
    /// The long name of each option that was given, and its value.
    given: Vec<(String, Option<String>)>,
    /// The steps that a program which embeds Plimsoll adds to the standard ones.
    own_steps: Vec<Definition>,
}

impl Invocation {
    pub fn new(grammar: &Command, matches: &ArgMatches, own_steps: Vec<Definition>) -> Self {
        let (command, matches) = matches.subcommand().unwrap_or(("", matches));
        let mut given = Vec::new();
        for option in grammar.find_subcommand(command).into_iter().flat_map(Command::get_arguments)
        {
            let id = option.get_id().as_str();
            let Some(name) = option.get_long().filter(|name| *name != "help") else { continue };
            if matches.value_source(id) == Some(ValueSource::CommandLine) {
                let values = matches
                    .get_raw(id)
                    .into_iter()
                    .flatten()
                    .map(|value| value.to_string_lossy().into_owned());
                given.extend(values.map(|value| {
                    (name.to_owned(), Some(value).filter(|_| option.get_action().takes_values()))
                }));
            }
        }
        let program = std::env::args_os()
            .next()
            .map_or("plimsoll".into(), |it| it.to_string_lossy().into_owned());
        Self { program, command: command.to_owned(), given, own_steps }
    }

    pub fn vocabulary(&self) -> Result<Vocabulary, Exit> {
        Vocabulary::with(self.own_steps.clone()).map_err(|error| Exit::BadInput.because(error))
    }

    /// A copy without the embedding program's own steps.
    pub fn with_standard_steps(&self) -> Self {
        Self { own_steps: Vec::new(), ..self.clone() }
    }

    /// Sets the option with this long name, in place of any value that it was given.
    pub fn with(mut self, name: &str, value: String) -> Self {
        self.given.retain(|(own, _)| own != name);
        self.given.push((name.to_owned(), Some(value)));
        self
    }

    /// The command-line words of those given options whose long names are in `names`.
    fn words(&self, names: &[&str]) -> Vec<String> {
        let given = self.given.iter().filter(|(name, _)| names.contains(&name.as_str()));
        given
            .flat_map(|(name, value)| [format!("--{name}")].into_iter().chain(value.clone()))
            .collect()
    }

    pub fn verdict_options(&self) -> Vec<String> {
        self.words(&VERDICT_OPTIONS)
    }

    /// The command that runs this one scenario as this run does.
    pub fn repeat_command(&self, scenario: &Scenario, is_bundled: bool) -> String {
        let command = if self.command == "prove" { "prove" } else { "run" };
        let place = format!("{}:{}", scenario.file, scenario.line);
        let head =
            [self.program.as_str(), command].into_iter().chain(is_bundled.then_some("--bundled"));
        let options =
            self.words(&[&VERDICT_OPTIONS[..], &LOCAL_OPTIONS, &["keep-evidence"]].concat());
        // The command gets a new `--out`, or it would replace this run's reports and other
        // evidence.
        shell(head.map(str::to_owned).chain([place]).chain(options)) + r#" --out "$(mktemp -d)""#
    }

    /// The command that runs a feature file with the options of this one.
    pub fn run_command(&self, file: &str) -> String {
        let head = [self.program.as_str(), "run", file].map(str::to_owned);
        shell(head.into_iter().chain(self.words(&[&VERDICT_OPTIONS[..], &LOCAL_OPTIONS].concat())))
    }

    /// The command that repeats a certification, on any machine.
    pub fn certify_command(&self) -> String {
        let options =
            self.words(&[&VERDICT_OPTIONS[..], &LOCAL_OPTIONS, &["profile", "jobs"]].concat());
        shell(["plimsoll".to_owned(), self.command.clone()].into_iter().chain(options))
    }
}

/// Quotes the words for a shell, and joins them.
fn shell(words: impl Iterator<Item = String>) -> String {
    let quoted = words.map(|word| shlex::try_quote(&word).map_or(word.clone(), Cow::into_owned));
    quoted.collect::<Vec<_>>().join(" ")
}
