//! Writes the pages of the manual that follow from the command line, and checks that every command
//! which the manual mentions is one that the command line takes.

use clap::{Arg, Command, CommandFactory, error::ErrorKind};
use regex::Regex;

use super::{Cli, exit};
use crate::{assert_generated, builtin::autoscaler::Settings, subject::Fault};

/// An option that at least this many commands take is described once, under the shared options.
const SHARED_FROM: usize = 3;

fn built(mut command: Command) -> Command {
    command.build();
    command
}

fn arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_id() != "help")
}

fn name(arg: &Arg) -> String {
    let value = arg.get_value_names().filter(|_| arg.get_action().takes_values());
    let words = arg.get_long().map(|long| format!("--{long}")).into_iter();
    let words: Vec<_> = words.chain(value.map(|names| names[0].to_string())).collect();
    format!("`{}`", words.join(" "))
}

fn default(arg: &Arg) -> Option<String> {
    let values = arg.get_default_values().first().filter(|_| arg.get_action().takes_values());
    values.map(|value| format!("`{}`", value.to_string_lossy()))
}

/// The argument's help as sentences, with its choices.
fn meaning(arg: &Arg) -> String {
    let help = arg.get_help().unwrap_or_else(|| panic!("{} has no help", name(arg))).to_string();
    let mut text = format!("{}.", help.trim_end_matches('.'));
    let choices = arg.get_possible_values().into_iter().filter(|it| !it.is_hide_set()).map(|it| {
        let help = it.get_help().map(|help| format!(" ({help})")).unwrap_or_default();
        format!("`{}`{help}", it.get_name())
    });
    let choices: Vec<_> = choices.filter(|_| arg.get_action().takes_values()).collect();
    if !choices.is_empty() {
        text += &format!(" The choices are {}.", choices.join(", "));
    }
    text.replace('|', "\\|")
}

fn row(arg: &Arg) -> String {
    let default = default(arg).map(|it| format!(" The default is {it}.")).unwrap_or_default();
    let variable = arg.get_env().map(|it| format!(" `{}` sets it too.", it.to_string_lossy()));
    format!("| {} | {}{default}{} |\n", name(arg), meaning(arg), variable.unwrap_or_default())
}

fn table(rows: &[String]) -> String {
    let head = if rows.is_empty() { "" } else { "\n| Argument | Meaning |\n|---|---|\n" };
    head.to_owned() + &rows.concat()
}

#[test]
fn the_docs_list_every_command_and_option() {
    let (cli, settings) = (built(Cli::command()), built(Settings::command()));
    let commands: Vec<_> = cli.get_subcommands().filter(|it| it.get_name() != "help").collect();
    let is_setting = |arg: &Arg| arguments(&settings).any(|it| it.get_id() == arg.get_id());
    let own = |command: &Command| -> Vec<(String, String)> {
        let all =
            arguments(command).filter(|it| command.get_name() != "autoscaler" || !is_setting(it));
        all.map(|arg| (name(arg), row(arg))).collect()
    };
    let all: Vec<_> = commands.iter().flat_map(|command| own(command)).collect();
    let is_shared =
        |it: &(String, String)| all.iter().filter(|other| *other == it).count() >= SHARED_FROM;

    let mut page = format!(
        "# Commands\n\nThis page is generated from the command line, whose `--help` says the same. \
         `plimsoll autoscaler` also takes [the settings](settings.md).\n\n## Exit codes\n\n\
         ```text\n{}\n```\n\nWhere several apply, 3 comes before 2, and 2 before 1. A second signal \
         ends a run at once, with no report and no clean-up.\n",
        exit::HELP
    );
    let mut shared = Vec::new();
    for command in commands {
        let (name, about) = (command.get_name(), command.get_about().unwrap());
        let (common, rest): (Vec<_>, Vec<_>) = own(command).into_iter().partition(is_shared);
        page += &format!("\n## {name}\n\n{about}.\n");
        page += &table(&Vec::from_iter(rest.into_iter().map(|(_, row)| row)));
        let (names, rows): (Vec<_>, Vec<_>) = common.into_iter().unzip();
        if !names.is_empty() {
            let names = names.join(", ");
            page +=
                &format!("\nThe command takes these [shared options](#shared-options): {names}.\n");
        }
        let codes = command.get_after_help().map(ToString::to_string).filter(|it| it != exit::HELP);
        page.extend(codes.map(|codes| format!("\n```text\n{codes}\n```\n")));
        shared.extend(rows);
    }
    shared.sort();
    shared.dedup();
    page += &format!("\n## Shared options\n{}", table(&shared));
    assert_generated("docs/reference/commands.md", &page);
}

#[test]
fn the_docs_list_every_setting() {
    let mut page = "# Settings of the built-in autoscaler\n\nThis page is generated from \
        `src/builtin/autoscaler/settings.rs`. A setting is a row under `the autoscaler is running \
        with:`, or a flag of `plimsoll autoscaler`. The names are upstream's, whose other flags are \
        [ignored or refused by name](real-files.md#command-lines).\n\n\
        | Setting | Default | Meaning |\n|---|---|---|\n"
        .to_owned();
    for arg in arguments(&built(Settings::command())) {
        let (name, default) = (arg.get_long().unwrap(), default(arg).unwrap_or_default());
        page += &format!("| `{name}` | {default} | {} |\n", meaning(arg));
    }
    assert_generated("docs/reference/settings.md", &page);
}

#[test]
fn the_docs_list_every_fault() {
    let mut page = "# Faults\n\nThis page is generated from `src/builtin/fault.rs`, and \
        `plimsoll faults` prints the same. `--fault NAME` puts the cause of a \
        [public bug](bugs.md) back into a built-in component.\n\n\
        | Fault | Component | Bug | Cause |\n|---|---|---|---|\n"
        .to_owned();
    for it in Fault::ALL.map(Fault::about) {
        page += &format!("| `{}` | {} | {} | {} |\n", it.name, it.component, it.bug, it.cause);
    }
    assert_generated("docs/reference/faults.md", &page);
}

/// `tests/cli/manual.rs` runs the commands of code blocks. This also covers those that a sentence mentions,
/// which may lack an argument or have a placeholder in capitals.
#[test]
fn every_command_in_the_docs_parses() {
    let command = Regex::new(r"(?m)(?:`|^\$ |^)plimsoll ([a-z-][^`#\n]*)").unwrap();
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages =
        walkdir::WalkDir::new(root.join("docs")).into_iter().map(|it| it.unwrap().into_path());
    let pages = pages.chain(["README.md", "CHANGELOG.md"].map(|name| root.join(name)));
    let (cli, mut count) = (Cli::command(), 0);
    for page in pages.filter(|path| path.extension().is_some_and(|it| it == "md")) {
        for found in command.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let words = shlex::split(&format!("plimsoll {}", &found[1])).unwrap();
            let has_placeholder = words
                .iter()
                .any(|it| it.chars().all(|c| !c.is_lowercase()) && it.contains(char::is_uppercase));
            count += 1;
            let Err(error) = cli.clone().try_get_matches_from(words) else { continue };
            let is_excused = match error.kind() {
                ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => true,
                ErrorKind::MissingRequiredArgument => found[0].starts_with('`'),
                ErrorKind::InvalidValue | ErrorKind::ValueValidation => has_placeholder,
                _ => false,
            };
            assert!(is_excused, "{}: {}\n{error}", page.display(), &found[0]);
        }
    }
    assert!(count > 50, "only {count} commands were found");
}
