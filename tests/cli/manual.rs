//! The manual is true: its commands print what it shows, and its links lead somewhere.
//!
//! A `console` block has commands after `$ `, each with some of its output. A comment `# exits 1`
//! gives an exit code. An HTML comment above a block says `file: NAME`, to save the block, or
//! `run by: SCRIPT`, for commands that one of the project's checks runs, perhaps with more options.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use regex::Regex;

use crate::support::{Folder, PLIMSOLL, one_core, repository};

struct Block {
    directive: Option<(String, String)>,
    language: String,
    text: String,
}

fn blocks(page: impl AsRef<Path>) -> Vec<Block> {
    let block = Regex::new(r"(?ms)^(?:<!-- ([a-z ]+): (\S+) -->\n)?```(\w*)\n(.*?)^```").unwrap();
    let text = fs::read_to_string(page).unwrap();
    let read = |it: regex::Captures| Block {
        directive: it.get(1).map(|name| (name.as_str().to_owned(), it[2].to_owned())),
        language: it[3].to_owned(),
        text: it[4].to_owned(),
    };
    block.captures_iter(&text).map(read).collect()
}

fn pages() -> Vec<PathBuf> {
    let docs = walkdir::WalkDir::new(repository("docs")).into_iter().map(|it| it.unwrap());
    let docs = docs.map(|it| it.into_path()).filter(|it| it.extension() == Some("md".as_ref()));
    docs.chain(["README.md", "CHANGELOG.md"].map(|name| repository(name).into())).collect()
}

/// What a line of the manual matches. Wall times vary, and `…` stands for any text.
fn pattern(shown: &str) -> Regex {
    let wall_time = Regex::new(r"\d+\\\.\ds").unwrap();
    let escaped = regex::escape(shown).replace('…', ".*");
    Regex::new(&format!("^{}$", wall_time.replace_all(&escaped, r"\d+\.\ds"))).unwrap()
}

/// Follows a guide in the folder. Unless `is_exact`, a command need only give a verdict.
fn follow(guide: &str, folder: &Folder, is_exact: bool) {
    let programs = Path::new(PLIMSOLL).parent().unwrap().display();
    let path = format!("{programs}:{}", std::env::var("PATH").unwrap());
    let (mut commands, _cores) = (0, one_core());
    for block in blocks(repository(&format!("docs/guides/{guide}"))) {
        if let Some((_, name)) = block.directive.filter(|(kind, _)| kind == "file") {
            folder.write(&name, &block.text);
        }
        let session = format!("\n{}", block.text);
        for part in session.split("\n$ ").skip(1).filter(|_| block.language == "console") {
            let (command, shown) = part.split_once('\n').unwrap_or((part, ""));
            let mut shell = Command::new("sh");
            shell.args(["-c", &format!("exec 2>&1; {command}")]).env("PATH", &path);
            let run = folder.finish(shell.current_dir(folder.path("")).output().unwrap());
            commands += 1;
            if !is_exact {
                assert!(matches!(run.code, Some(0 | 1)), "{command}:\n{}", run.text);
                continue;
            }
            run.expect(command.split_once("# exits ").map_or(0, |it| it.1.parse().unwrap()), &[]);
            let mut printed = run.text.lines();
            for line in shown.lines() {
                let pattern = pattern(line);
                let is_printed = printed.any(|it| pattern.is_match(it));
                assert!(
                    is_printed,
                    "{command} did not print\n{line}\nin its place in\n{}",
                    run.text
                );
            }
        }
    }
    assert!(commands > 3, "{guide} has only {commands} commands");
}

#[test]
fn the_guide_from_a_bug_report_works() {
    let folder = Folder::new();
    symlink(repository("examples"), folder.path("examples")).unwrap();
    follow("bug-report.md", &folder, true);
    let shrunk = "plimsoll-report/shrunk/imported.feature";
    assert!(folder.read(shrunk).contains("become unready"));
    folder.run(&["shrink", shrunk]).expect(2, &["passes, so there is nothing to shrink"]);
}

#[test]
fn the_guide_to_ci_works() {
    follow("ci.md", &Folder::new(), true);
}

/// The guide's output is that of one real build, which `$CLUSTER_AUTOSCALER` may name. Otherwise our
/// own autoscaler stands in for it as a program, and gets other verdicts.
#[test]
#[ignore = "takes many minutes; ci/thorough runs it"]
fn the_guide_to_a_certificate_works() {
    let (folder, real) = (Folder::new(), std::env::var_os("CLUSTER_AUTOSCALER"));
    let program = folder.path("cluster-autoscaler");
    match &real {
        Some(real) => symlink(real, program).unwrap(),
        None => {
            fs::write(&program, "#!/bin/sh\nexec plimsoll autoscaler \"$@\"\n").unwrap();
            fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }
    follow("certify.md", &folder, real.is_some());
}

#[test]
fn every_other_block_of_commands_is_run_by_a_script() {
    let guides = ["bug-report.md", "ci.md", "certify.md"];
    for page in pages() {
        let is_guide = guides.iter().any(|it| page.ends_with(format!("guides/{it}")));
        for Block { directive, language, text } in blocks(&page) {
            if language != "sh" && (language != "console" || is_guide) {
                continue;
            }
            let scripts = directive.filter(|(kind, _)| kind == "run by");
            let (_, scripts) = scripts.unwrap_or_else(|| panic!("{page:?}: nothing runs\n{text}"));
            let read = |script| fs::read_to_string(repository(script)).unwrap();
            let scripts: String = scripts.split(',').map(read).collect();
            let lines = scripts.lines().filter(|line| !line.starts_with('#'));
            for command in text.lines().map(|line| line.split(" #").next().unwrap().trim()) {
                let is_run = lines.clone().any(|line| line.contains(command));
                assert!(is_run, "{page:?}: no script has {command}");
            }
        }
    }
}

/// The anchor that GitHub gives each heading of a page.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    fs::read_to_string(page).unwrap().lines().filter(|it| it.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_readme_leads_to_every_page() {
    let link = Regex::new(r"\]\(([^)#]*)(?:#([^)]*))?\)").unwrap();
    let (mut broken, mut unlisted) = (Vec::new(), pages());
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_anchor =
                |anchor: regex::Match| anchors(&target).contains(&anchor.as_str().into());
            if !target.exists() || !found.get(2).is_none_or(has_anchor) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
            if page.ends_with("README.md") {
                unlisted.retain(|it| *it != target && *it != page);
            }
        }
    }
    assert!(broken.is_empty() && unlisted.is_empty(), "{broken:#?}\n{unlisted:#?}");
}
