//! The feature files that a search writes.
//!
//! People edit these where they lie. So each ends in a comment with its checksum, and the next
//! search removes only those that still match.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use super::{OutputError, error::at};

fn stamp(text: &str) -> String {
    format!("\n# Written by plimsoll explore (v1, {:08x}).\n", crc32fast::hash(text.as_bytes()))
}

pub fn write(path: &Path, text: &str) -> Result<PathBuf, OutputError> {
    write_new_feature(path, &format!("{text}{}", stamp(text)))
}

/// Writes a feature, and returns its path. That has a number added if `path` is taken.
pub fn write_new_feature(path: &Path, text: &str) -> Result<PathBuf, OutputError> {
    path.parent().into_iter().try_for_each(|folder| at(folder, |it| fs::create_dir_all(it)))?;
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let (mut free, mut number) = (path.to_owned(), 1);
    loop {
        match File::create_new(&free) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                number += 1;
                free.set_file_name(format!("{stem}-{number}.feature"));
            }
            file => {
                at(&free, |_| file?.write_all(text.as_bytes()))?;
                return Ok(free);
            }
        }
    }
}

/// Removes the features in the folder that are as a search wrote them.
pub fn discard(folder: &Path) -> Result<(), OutputError> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    for file in files.filter(|file| file.file_type().is_ok_and(|it| it.is_file())) {
        let whole = fs::read_to_string(file.path()).unwrap_or_default();
        let parts =
            whole.len().checked_sub(stamp("").len()).and_then(|end| whole.split_at_checked(end));
        if parts.is_some_and(|(text, end)| end == stamp(text)) {
            at(&file.path(), |path| fs::remove_file(path))?;
        }
    }
    Ok(())
}
