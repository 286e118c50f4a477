//! The folders that hold each scenario's evidence.
//!
//! People copy these folders, edit `repeat.sh` and add notes. So the results list each file that
//! was written with its checksum, and the next run removes only the files that still match.

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use super::{OutputError, error::at};
use crate::{
    record::Evidence,
    report::results::{Attempt, Results},
};

const REPEAT: &str = "repeat.sh";
const DETAILS: &str = "failure.txt";
/// The files that a folder may hold when its results do not list them.
const UNLISTED: [&str; 10] = [
    REPEAT,
    DETAILS,
    "autoscaler.log",
    "operator.log",
    "metrics.log",
    "events.txt",
    "objects.jsonl",
    "cloud-calls.txt",
    "bmc-calls.txt",
    "metrics-replies.txt",
];
const LONGEST_NAME: usize = 60;

/// Writes a new folder under `out`, notes it in the attempt, and returns its path.
pub fn write(
    out: &Path,
    title: &str,
    attempt: &mut Attempt,
    evidence: &Evidence,
) -> Result<PathBuf, OutputError> {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-").to_lowercase();
    name.truncate(LONGEST_NAME);
    let command = attempt.repeat.as_deref().unwrap_or_default();
    let script = format!("# From the folder in which the run began.\n{command}\n");
    let details = attempt.details.clone();

    let folder = create_folder(out, &name, attempt)?;
    let details = Some((DETAILS, &details)).filter(|_| !attempt.is_pass());
    let recorded = evidence.iter().map(|(name, text)| (name.as_str(), text));
    for (name, text) in [(REPEAT, &script)].into_iter().chain(details).chain(recorded) {
        add_file(&folder, name, text.as_bytes(), &mut attempt.files)?;
    }
    Ok(folder)
}

/// Copies an attempt's folder from under `source` to under `out`, and notes the copy in the attempt.
pub fn copy(source: &Path, out: &Path, attempt: &mut Attempt) -> Result<(), OutputError> {
    let (Some(original), Some(name)) = (folder_of(source, attempt), attempt.folder.take()) else {
        return Ok(());
    };
    attempt.files.clear();
    let folder = create_folder(out, &name, attempt)?;
    let files = fs::read_dir(original).into_iter().flatten().flatten();
    for file in files.filter(|file| file.file_type().is_ok_and(|it| it.is_file())) {
        let content = at(&file.path(), |path| fs::read(path))?;
        add_file(&folder, &file.file_name().to_string_lossy(), &content, &mut attempt.files)?;
    }
    Ok(())
}

/// Removes the evidence that these results list, and each folder that is then empty.
pub fn discard(out: &Path, results: &Results) -> Result<(), OutputError> {
    for attempt in results.attempts.iter().flatten() {
        let Some(folder) = folder_of(out, attempt) else { continue };
        let files = fs::read_dir(&folder).into_iter().flatten().flatten();
        for file in files.filter(|file| file.file_type().is_ok_and(|it| it.is_file())) {
            let name = file.file_name().to_string_lossy().into_owned();
            let is_ours = match attempt.files.get(&name) {
                Some(sum) => fs::read(file.path()).is_ok_and(|it| crc32fast::hash(&it) == *sum),
                None => attempt.files.is_empty() && UNLISTED.contains(&name.as_str()),
            };
            if is_ours {
                at(&file.path(), |path| fs::remove_file(path))?;
            }
        }
        // This fails, as it should, if something of the user's is left.
        _ = fs::remove_dir(folder);
    }
    Ok(())
}

/// The attempt's folder, if it exists. A link or a name with a slash is ignored, since it could
/// lead outside `out`.
fn folder_of(out: &Path, attempt: &Attempt) -> Option<PathBuf> {
    let name = attempt.folder.as_ref()?;
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let folder = out.join(attempt.evidence_parent()).join(name);
    (is_plain && folder.symlink_metadata().is_ok_and(|it| it.is_dir())).then_some(folder)
}

/// Creates an attempt's folder, and notes its name in the attempt. A name that is taken gets a
/// number, so that no existing folder is written into.
fn create_folder(out: &Path, name: &str, attempt: &mut Attempt) -> Result<PathBuf, OutputError> {
    let parent = out.join(attempt.evidence_parent());
    at(&parent, |path| fs::create_dir_all(path))?;
    let (mut free_name, mut number) = (name.to_owned(), 1);
    loop {
        let folder = parent.join(&free_name);
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                number += 1;
                free_name = format!("{name}-{number}");
            }
            created => {
                at(&folder, |_| created)?;
                attempt.folder = Some(free_name);
                return Ok(folder);
            }
        }
    }
}

fn add_file(
    folder: &Path,
    name: &str,
    content: &[u8],
    checksums: &mut BTreeMap<String, u32>,
) -> Result<(), OutputError> {
    at(&folder.join(name), |path| {
        fs::write(path, content).inspect_err(|_| _ = fs::remove_file(path))
    })?;
    checksums.insert(name.to_owned(), crc32fast::hash(content));
    Ok(())
}
