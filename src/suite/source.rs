//! Finding and reading feature files, on disk or in the binary.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use include_dir::{Dir, include_dir};

use crate::text::{self, Problem};

static BUNDLED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/features");
const LOCAL: &str = "features";

pub struct Source {
    /// As shown to the user.
    pub name: String,
    pub text: String,
    folder: Folder,
}

enum Folder {
    Disk(PathBuf),
    Bundled(&'static Dir<'static>),
}

impl Source {
    pub fn on_disk(path: &Path, text: String) -> Self {
        Self {
            name: path.display().to_string(),
            text,
            folder: Folder::Disk(path.parent().unwrap_or(path).to_owned()),
        }
    }

    pub fn read_beside(&self, path: &str) -> io::Result<String> {
        match &self.folder {
            Folder::Disk(folder) => text::read(&folder.join(path)),
            Folder::Bundled(folder) => text::decode(
                BUNDLED
                    .get_file(folder.path().join(path))
                    .ok_or(io::ErrorKind::NotFound)?
                    .contents(),
            ),
        }
    }
}

/// The features under `paths`, and what to call them. With no path: `./features`, else the bundled suite.
pub fn sources(paths: &[PathBuf]) -> Result<(Vec<Source>, String), Problem> {
    let local = [PathBuf::from(LOCAL)];
    let mut found = Vec::new();
    let (paths, origin) = match paths {
        [] if local[0].is_dir() => (&local[..], format!("./{LOCAL}")),
        [] => {
            collect_bundled(&BUNDLED, &mut found);
            return Ok((found, "the bundled suite".to_owned()));
        }
        paths => (
            paths,
            paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", "),
        ),
    };
    let mut visited = HashSet::new();
    paths.iter().try_for_each(|path| collect(path, &mut visited, &mut found))?;
    Ok((found, origin))
}

fn is_feature(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("feature"))
}

fn collect(
    path: &Path,
    visited: &mut HashSet<PathBuf>,
    found: &mut Vec<Source>,
) -> Result<(), Problem> {
    let problem = |error: io::Error| Problem {
        file: path.display().to_string(),
        line: None,
        message: format!("could not be read: {error}"),
    };
    // A file named twice runs once, and a link to a parent folder ends here.
    if !visited.insert(path.canonicalize().map_err(problem)?) {
        return Ok(());
    }
    if !path.is_dir() {
        found.push(Source::on_disk(path, text::read(path).map_err(problem)?));
        return Ok(());
    }
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(problem)?;
    entries.sort();
    // Editors and archivers leave hidden files with the same ending.
    entries.retain(|entry| {
        (entry.is_dir() || is_feature(entry))
            && entry.file_name().is_some_and(|name| !name.to_string_lossy().starts_with('.'))
    });
    entries.iter().try_for_each(|entry| collect(entry, visited, found))
}

fn collect_bundled(folder: &'static Dir<'static>, found: &mut Vec<Source>) {
    for file in folder.files().filter(|file| is_feature(file.path())) {
        let text = String::from_utf8_lossy(file.contents()).into_owned();
        found.push(Source {
            name: format!("{LOCAL}/{}", file.path().display()),
            text,
            folder: Folder::Bundled(folder),
        });
    }
    folder.dirs().for_each(|inner| collect_bundled(inner, found));
}
