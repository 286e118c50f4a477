//! Reading text files as editors save them, and saying what is wrong in one.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    path::Path,
};

const LARGEST_FILE: u64 = 8 << 20;

/// Something wrong in a user's file.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileError {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

impl FileError {
    pub fn at(file: &str, line: usize, message: impl ToString) -> Self {
        Self { file: file.to_owned(), line: Some(line), message: message.to_string() }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// Reads and [`decode`]s a text file, unless it is too large.
pub fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(io::Error::other(format!(
            "it is larger than {} MiB; split it",
            LARGEST_FILE >> 20
        )));
    }
    decode(&bytes)
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark. Every kind of line end becomes `\n`.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if let Some(index) =
        text.find(['\u{fffd}', '\0']).filter(|_| is_malformed || text.contains('\0'))
    {
        let line = text[..index].matches('\n').count() + 1;
        return Err(io::Error::other(format!(
            "line {line} is not UTF-8 text; save the file as UTF-8"
        )));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_line_ends_make_no_difference() {
        for bytes in [&b"\xef\xbb\xbfa\r\nb"[..], b"a\rb", b"\xff\xfea\0\n\0b\0"] {
            assert_eq!(decode(bytes).unwrap(), "a\nb");
        }
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        assert!(decode(b"a\ncaf\xe9").unwrap_err().to_string().starts_with("line 2 "));
    }
}
