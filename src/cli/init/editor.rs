//! The files from which the Cucumber and YAML language servers learn about Plimsoll.

use std::{
    fmt, fs, io,
    path::{Path, PathBuf},
};

use serde_json::json;

use super::jsonc::{Document, JsoncError};
use crate::{
    steps::{GLUE_MARK, Glue},
    subject::schema,
};

/// The default globs of the Cucumber language server find this file, in any editor.
const GLUE: &str = "features/plimsoll-steps.js";
const SCHEMA: &str = ".vscode/plimsoll-subject.schema.json";
const SETTINGS: &str = ".vscode/settings.json";
const SUBJECT_FILES: [&str; 2] = ["subject*.yaml", "*.subject.yaml"];

/// One of the files could not be brought up to date, and is as it was.
#[derive(Debug, thiserror::Error)]
pub enum EditorError {
    #[error("could not read {}", .0.display())]
    Read(PathBuf, #[source] io::Error),
    #[error("could not write {}", .0.display())]
    Write(PathBuf, #[source] io::Error),
    #[error("{} is not Plimsoll's, so it stays; rename it, and run `plimsoll init --editor`", .0.display())]
    Foreign(PathBuf),
    #[error("{} needs correcting before `plimsoll init --editor` can add to it", .0.display())]
    Settings(PathBuf, #[source] JsoncError),
}

/// What became of one file.
pub struct Change {
    path: PathBuf,
    verb: &'static str,
    purpose: &'static str,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}, which {}.", self.verb, self.path.display(), self.purpose)
    }
}

/// Writes or refreshes each file. One that fails does not hold up the others.
pub fn set_up(project: &Path, glue: &Glue<'_>) -> [Result<Change, EditorError>; 3] {
    let generated = |name, purpose, mark: &str, text: String| {
        update(project.join(name), purpose, |path, old| {
            let is_ours = old.trim().is_empty() || old.contains(mark);
            is_ours.then_some(text).ok_or_else(|| EditorError::Foreign(path.to_owned()))
        })
    };
    [
        generated(GLUE, "gives an editor the steps", GLUE_MARK, glue.to_string()),
        generated(SCHEMA, "describes subject files", schema::TITLE, schema::render()),
        update(project.join(SETTINGS), "points VS Code to them", |path, old| {
            with_our_settings(old).map_err(|error| EditorError::Settings(path.to_owned(), error))
        }),
    ]
}

/// Replaces a file's text with what `edit` makes of it. A missing file counts as an empty one.
fn update(
    path: PathBuf,
    purpose: &'static str,
    edit: impl FnOnce(&Path, &str) -> Result<String, EditorError>,
) -> Result<Change, EditorError> {
    let old = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.map_err(|error| EditorError::Read(path.clone(), error))?,
    };
    let new = edit(&path, &old)?;
    if new == old {
        return Ok(Change { path, verb: "Kept", purpose });
    }
    replace(&path, &new).map_err(|error| EditorError::Write(path.clone(), error))?;
    Ok(Change { path, verb: if old.is_empty() { "Wrote" } else { "Updated" }, purpose })
}

/// Writes a file. An existing one is replaced in one move, so that a full disk cannot cost a user
/// their settings; it keeps its permissions, and a link to it stays a link.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let Ok(target) = fs::canonicalize(path) else {
        return path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(path, text));
    };
    let copy = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    fs::write(&copy, text)?;
    fs::set_permissions(&copy, fs::metadata(&target)?.permissions())?;
    copy.persist(&target).map(drop).map_err(|error| error.error)
}

/// Adds what VS Code's settings lack, and changes nothing that they have.
fn with_our_settings(text: &str) -> Result<String, JsoncError> {
    let mut settings = Document::new(text);
    let schema = format!("./{SCHEMA}");
    settings.add_member(&["yaml.schemas", &schema], &json!(SUBJECT_FILES))?;
    // A list of the user's takes the place of the default globs, unless it is empty.
    settings.extend_list("cucumber.glue", &json!(GLUE))?;
    settings.extend_list("cucumber.features", &json!("features/**/*.feature"))?;
    Ok(settings.into_text())
}
