//! Finding and reading feature files, on disk or in the binary.

use std::{
    collections::HashMap,
    fs, io,
    path::{Component, Path, PathBuf},
};

use include_dir::{Dir, File, include_dir};

use crate::input::{text, text::FileError};

static BUNDLED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/features");
/// The folder that is searched by default, which also prefixes the names of bundled files.
const LOCAL: &str = "features";

/// One feature file.
pub struct Source {
    /// The file's path, as shown to the user.
    pub name: String,
    pub text: String,
    /// The lines given as `FILE:LINE`, which select scenarios. If it is empty, all are selected.
    pub lines: Vec<usize>,
    folder: Folder,
}

/// The folder of a feature file, on disk or in the bundled suite.
enum Folder {
    Disk(PathBuf),
    Bundled(&'static Path),
}

impl Source {
    pub fn on_disk(path: &Path, text: String) -> Self {
        Self {
            name: path.display().to_string(),
            text,
            lines: Vec::new(),
            folder: Folder::Disk(path.parent().unwrap_or(path).to_owned()),
        }
    }

    fn bundled(file: &'static File<'static>) -> Self {
        Self {
            name: format!("{LOCAL}/{}", file.path().display()),
            text: String::from_utf8_lossy(file.contents()).into_owned(),
            lines: Vec::new(),
            folder: Folder::Bundled(file.path().parent().unwrap_or(Path::new(""))),
        }
    }

    /// Adds `lines` to the selection. An empty list, on either side, selects the whole file.
    fn select_lines(&mut self, lines: &[usize]) {
        if self.lines.is_empty() || lines.is_empty() {
            self.lines.clear()
        } else {
            self.lines.extend(lines)
        }
    }

    pub fn folder(&self) -> &Path {
        match &self.folder {
            Folder::Disk(folder) => folder,
            Folder::Bundled(folder) => folder,
        }
    }

    /// Reads a file, given its path relative to this feature's folder.
    pub fn read_beside(&self, path: &str) -> io::Result<String> {
        match &self.folder {
            Folder::Disk(folder) => text::read(&folder.join(path)),
            Folder::Bundled(folder) => {
                let mut file = folder.to_path_buf();
                for part in Path::new(path).components() {
                    if part == Component::ParentDir { _ = file.pop() } else { file.push(part) }
                }
                text::decode(BUNDLED.get_file(file).ok_or(io::ErrorKind::NotFound)?.contents())
            }
        }
    }
}

/// The feature files of a run.
pub struct Sources {
    pub files: Vec<Source>,
    /// Where the files came from, for messages: their paths, or "the bundled suite".
    pub origin: String,
    pub is_bundled: bool,
}

impl Sources {
    /// Finds the features under `paths`. With no path, it reads `./features` if that exists, and
    /// otherwise the bundled suite.
    pub fn find(paths: &[PathBuf]) -> Result<Self, FileError> {
        let local = [Path::new(".").join(LOCAL)];
        let origin = match paths {
            [] if local[0].is_dir() => names(&local),
            [] => return Self::bundled(&[]),
            paths => names(paths),
        };
        let (mut files, mut visited) = (Vec::new(), HashMap::new());
        for path in
            paths.iter().map(PathBuf::as_path).chain(paths.is_empty().then_some(Path::new(LOCAL)))
        {
            let (path, lines) = if path.exists() { (path, Vec::new()) } else { split_lines(path) };
            if path.is_dir() && !lines.is_empty() {
                return Err(problem(path, "a folder has no lines; name a file in it".to_owned()));
            }
            collect(path, &lines, &mut visited, &mut files)?;
        }
        Ok(Self { files, origin, is_bundled: false })
    }

    /// Finds the bundled features under `paths`, or all of them if there is no path.
    pub fn bundled(paths: &[PathBuf]) -> Result<Self, FileError> {
        let features = bundled_files().into_iter().filter(|file| is_feature(file.path()));
        let mut files: Vec<_> =
            features.map(|file| (Source::bundled(file), paths.is_empty())).collect();
        for (path, lines) in paths.iter().map(|path| split_lines(path)) {
            let mut named = files
                .iter_mut()
                .filter(|(source, _)| Path::new(&source.name).starts_with(path))
                .peekable();
            if named.peek().is_none() {
                return Err(problem(
                    path,
                    "is not in the bundled suite; `plimsoll list --bundled` shows what is"
                        .to_owned(),
                ));
            }
            for (source, is_wanted) in named {
                if std::mem::replace(is_wanted, true) {
                    source.select_lines(&lines)
                } else {
                    source.lines.clone_from(&lines)
                }
            }
        }
        let files = files
            .into_iter()
            .filter_map(|(source, is_wanted)| is_wanted.then_some(source))
            .collect();
        let part = if paths.is_empty() { String::new() } else { format!("{} in ", names(paths)) };
        Ok(Self { files, origin: format!("{part}the bundled suite"), is_bundled: true })
    }
}

fn names(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
}

fn problem(path: &Path, message: String) -> FileError {
    FileError { file: path.display().to_string(), line: None, message }
}

/// Splits `FILE:LINE` or `FILE:LINE:LINE` into the file and its lines.
fn split_lines(path: &Path) -> (&Path, Vec<usize>) {
    let (Some(mut file), mut lines) = (path.to_str(), Vec::new()) else {
        return (path, Vec::new());
    };
    while let Some((before, Ok(line))) =
        file.rsplit_once(':').map(|(before, line)| (before, line.parse()))
    {
        file = before;
        lines.push(line);
    }
    (Path::new(file), lines)
}

fn is_feature(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("feature"))
}

/// Adds the file at `path`, or the features under it, to `found`. `visited` maps each canonical
/// path to its index in `found`, or to `None` for a folder.
fn collect(
    path: &Path,
    lines: &[usize],
    visited: &mut HashMap<PathBuf, Option<usize>>,
    found: &mut Vec<Source>,
) -> Result<(), FileError> {
    let problem = |error: io::Error| problem(path, format!("could not be read: {error}"));
    let real = path.canonicalize().map_err(problem)?;
    // A file that is named twice runs once, and a symlink to a parent folder does not loop.
    if let Some(known) = visited.get(&real) {
        known.iter().for_each(|index| found[*index].select_lines(lines));
        return Ok(());
    }
    visited.insert(real, (!path.is_dir()).then_some(found.len()));
    if !path.is_dir() {
        found.push(Source {
            lines: lines.to_vec(),
            ..Source::on_disk(path, text::read(path).map_err(problem)?)
        });
        return Ok(());
    }
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(problem)?;
    entries.sort();
    // Editors and archivers leave hidden files that also end in `.feature`.
    entries.retain(|entry| {
        (entry.is_dir() || is_feature(entry))
            && entry.file_name().is_some_and(|name| !name.to_string_lossy().starts_with('.'))
    });
    entries.iter().try_for_each(|entry| collect(entry, &[], visited, found))
}

/// Every file of the bundled suite, in the order of their paths.
pub fn bundled_files() -> Vec<&'static File<'static>> {
    let (mut files, mut folders) = (Vec::new(), vec![&BUNDLED]);
    while let Some(folder) = folders.pop() {
        files.extend(folder.files());
        folders.extend(folder.dirs());
    }
    files.sort_by_key(|file| file.path());
    files
}
