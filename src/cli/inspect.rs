//! `lint`, `list`, `steps` and `faults`, which need no cluster.

use std::path::PathBuf;

use clap::Args;

use super::{Exit, Invocation, plural, say, suite::Paths};
use crate::{
    steps::{Glue, reference},
    subject::{Fault, Subject},
    suite::{self, Selection, Shard},
};

#[derive(Args)]
pub struct LintOptions {
    #[command(flatten)]
    paths: Paths,
    /// Also check this subject file, and allow its settings, kinds and capabilities
    #[arg(long, value_name = "FILE")]
    subject: Option<PathBuf>,
}

pub fn lint(call: &Invocation, options: &LintOptions) -> Result<Exit, Exit> {
    let subject = options.subject.as_deref().map(Subject::read).transpose();
    let subject = subject.map_err(|problem| Exit::BadInput.because(problem))?.unwrap_or_default();
    let (scenarios, sources) = options.paths.load(call, &subject)?;
    if scenarios.is_empty() {
        return Err(Exit::NothingRan.because(format!(
            "there is no scenario in {}; `plimsoll init` writes one",
            sources.origin
        )));
    }
    say(format!("No problem in {} from {}", plural(scenarios.len(), "scenario"), sources.origin));
    Ok(Exit::Success)
}

#[derive(Args)]
pub struct ListOptions {
    #[command(flatten)]
    paths: Paths,
    #[command(flatten)]
    selection: Selection,
    /// Only the scenarios of this shard, as in 1/3
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

pub fn list(call: &Invocation, options: &ListOptions) -> Result<Exit, Exit> {
    let (sources, shard) = (options.paths.sources()?, options.shard.unwrap_or(Shard::WHOLE));
    let mut scenarios = suite::load(&sources.files, &call.vocabulary()?)
        .map_err(|problems| Exit::bad_input(&problems))?;
    scenarios.retain(|scenario| options.selection.includes(scenario));
    let shards = shard.assign(scenarios.iter());
    if !shards.contains(&shard.index) {
        return Err(
            Exit::NothingRan.because(format!("no scenario was selected in {}", sources.origin))
        );
    }
    for (it, _) in scenarios.iter().zip(shards).filter(|(_, own)| *own == shard.index) {
        let tags: Vec<_> = it.tags.iter().map(|tag| format!("@{tag}")).collect();
        say(format!("{}:{}\t{}: {}\t{}", it.file, it.line, it.feature, it.name, tags.join(" ")));
    }
    Ok(Exit::Success)
}

#[derive(Args)]
pub struct StepsOptions {
    /// Only the steps that mention each of these
    words: Vec<String>,
    /// As the page docs/reference/steps.md
    #[arg(long, conflicts_with = "words")]
    markdown: bool,
    /// As JSON, for other tools
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// As the file from which the Cucumber language server learns them, which `init` writes
    #[arg(long, conflicts_with_all = ["words", "markdown", "json"])]
    glue: bool,
}

pub fn steps(call: &Invocation, options: &StepsOptions) -> Result<Exit, Exit> {
    let vocabulary = call.vocabulary()?;
    let found = reference::search(&vocabulary, &options.words);
    let is_empty = found.is_empty();
    let text = if options.markdown {
        reference::markdown(&vocabulary)
    } else if options.glue {
        Glue::of(&vocabulary).map_err(Exit::harness)?.to_string()
    } else if options.json {
        format!("{:#}", reference::json(&found))
    } else {
        reference::plain(found)
    };
    // A tool gets a whole document even when no step is found.
    if !text.is_empty() {
        say(text.trim_end());
    }
    if is_empty {
        return Err(Exit::NothingRan.because(
            "no step mentions that; try other words, or for a setting `plimsoll autoscaler --help`",
        ));
    }
    Ok(Exit::Success)
}

pub fn faults() -> Exit {
    let rows = Fault::ALL
        .map(Fault::about)
        .map(|about| [about.name, about.component, about.bug, about.cause]);
    for [name, component, bug, cause] in
        [["FAULT", "COMPONENT", "BUG", "CAUSE"]].into_iter().chain(rows)
    {
        say(format!("{name:<33}{component:<12}{bug:<40}{cause}"));
    }
    Exit::Success
}
