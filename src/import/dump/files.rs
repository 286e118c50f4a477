//! Reading each text file of a folder or an archive in turn. Nothing is unpacked to disk.

use std::{
    cell::Cell,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Component, Path},
};

use flate2::bufread::MultiGzDecoder;
use walkdir::WalkDir;

use super::DumpError;

/// The most bytes that an archive may unpack to.
pub const LARGEST_DUMP: u64 = 32 << 30;
pub const MOST_FILES: usize = 2_000_000;
/// How many times its own size an archive may unpack to. Logs reach about a hundred.
pub const HIGHEST_RATIO: u64 = 500;
/// What any archive may unpack to, however small it is.
const ALWAYS_ALLOWED: u64 = 64 << 20;
const BUFFER: usize = 1 << 16;
const TAR_BLOCK: usize = 512;

/// Receives a file's name for messages and its content. The flag says that the user has named this
/// very file, which must then hold objects and nothing else.
pub type Visit<'a> = dyn FnMut(&str, &mut dyn Read, bool) -> Result<(), DumpError> + 'a;

/// Visits the YAML and JSON under a path, or the path itself if it is no folder and no archive.
pub fn walk(path: &Path, visit: &mut Visit<'_>) -> Result<(), DumpError> {
    let unreadable = |path: &Path| {
        let file = path.display().to_string();
        move |source| DumpError::Unreadable { file, source }
    };
    if !path.is_dir() {
        return open(
            &path.display().to_string(),
            File::open(path).map_err(unreadable(path))?,
            visit,
        );
    }
    for entry in WalkDir::new(path).sort_by_file_name() {
        let entry = entry.map_err(|it| unreadable(it.path().unwrap_or(path))(it.into()))?;
        if is_text(entry.path()) && entry.path().is_file() {
            let mut file = File::open(entry.path()).map_err(unreadable(entry.path()))?;
            visit(&entry.path().display().to_string(), &mut file, false)?;
        }
    }
    Ok(())
}

fn is_text(path: &Path) -> bool {
    // macOS adds a hidden twin of each file to an archive.
    let is_hidden = path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
    let is_one_of = |own: &std::ffi::OsStr| {
        ["yaml", "yml", "json"].iter().any(|it| own.eq_ignore_ascii_case(it))
    };
    !is_hidden && path.extension().is_some_and(is_one_of)
}

/// Goes by the content, because CI systems serve packed must-gathers under the name `.tar`.
fn open(name: &str, file: File, visit: &mut Visit<'_>) -> Result<(), DumpError> {
    let size = file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
    let limit = size.map_or(LARGEST_DUMP, |it| it.saturating_mul(HIGHEST_RATIO));
    let archive =
        Archive { name, limit: limit.clamp(ALWAYS_ALLOWED, LARGEST_DUMP), read: Cell::new(0) };
    let mut file = BufReader::with_capacity(BUFFER, file);
    let result = match file.fill_buf().map_err(|it| archive.damaged(it))? {
        [b'P', b'K', 3 | 5, ..] => archive.zip(file, visit),
        [0x1f, 0x8b, ..] => archive.stream(MultiGzDecoder::new(file), visit),
        [0xfd, b'7', b'z', b'X', ..]
        | [b'B', b'Z', b'h', ..]
        | [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [b'7', b'z', 0xbc, ..] => Err(DumpError::OtherArchive(name.to_owned())),
        _ => archive.stream(file, visit),
    };
    if archive.read.get() > archive.limit { Err(archive.too_large()) } else { result }
}

struct Archive<'a> {
    name: &'a str,
    /// The most bytes that it may unpack to.
    limit: u64,
    /// How many it has unpacked to so far.
    read: Cell<u64>,
}

/// A reader that fails once its archive is past the limit, whatever the headers have promised.
struct Metered<'a, R>(R, &'a Archive<'a>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.read.set(self.1.read.get() + count as u64);
        if self.1.read.get() > self.1.limit {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            Ok(count)
        }
    }
}

impl Archive<'_> {
    fn damaged(&self, error: impl Into<io::Error>) -> DumpError {
        // An archive's own error may quote the bytes that it could not make sense of.
        DumpError::Damaged { file: self.name.to_owned(), source: error.into().kind().into() }
    }

    fn too_large(&self) -> DumpError {
        DumpError::TooLarge(self.name.to_owned())
    }

    /// Refuses a path that leads outside the archive, and an entry that is past a limit.
    fn check(&self, index: usize, total: u64, path: &Path) -> Result<(), DumpError> {
        let text = path.to_string_lossy().replace('\\', "/");
        let depth = Path::new(&text).components().try_fold(0usize, |depth, part| match part {
            Component::Normal(name) => {
                (!name.as_encoded_bytes().ends_with(b":")).then_some(depth + 1)
            }
            Component::CurDir => Some(depth),
            Component::ParentDir => depth.checked_sub(1),
            Component::RootDir | Component::Prefix(_) => None,
        });
        match depth {
            None => Err(DumpError::Escaping { file: self.name.to_owned(), entry: text }),
            Some(_) if index >= MOST_FILES || total > self.limit => Err(self.too_large()),
            Some(_) => Ok(()),
        }
    }

    /// Reads a tar archive, or else one file.
    fn stream(&self, content: impl Read, visit: &mut Visit<'_>) -> Result<(), DumpError> {
        let (mut content, mut head) = (Metered(content, self), Vec::new());
        let first = content.by_ref().take(TAR_BLOCK as u64).read_to_end(&mut head);
        first.map_err(|it| self.damaged(it))?;
        let is_tar = head.get(257..262) == Some(b"ustar");
        let mut content = BufReader::with_capacity(BUFFER, io::Cursor::new(head).chain(content));
        if !is_tar {
            return visit(self.name, &mut content, true);
        }
        let mut tar = tar::Archive::new(content);
        for (index, entry) in tar.entries().map_err(|it| self.damaged(it))?.enumerate() {
            let mut entry = entry.map_err(|it| self.damaged(it))?;
            let path = entry.path().map_err(|it| self.damaged(it))?.into_owned();
            self.check(index, entry.raw_file_position().saturating_add(entry.size()), &path)?;
            let kind = entry.header().entry_type();
            if let Some(target) = entry.link_name().map_err(|it| self.damaged(it))? {
                let folder = path.parent().filter(|_| kind.is_symlink());
                self.check(index, 0, &folder.unwrap_or(Path::new("")).join(target))?;
            } else if kind.is_file() && is_text(&path) {
                let size = entry.size();
                let mut counted = entry.by_ref().take(size);
                let result =
                    visit(&format!("{}/{}", self.name, path.display()), &mut counted, false);
                // Of an entry that ends early, the archive is what the user must get again.
                io::copy(&mut counted, &mut io::sink()).map_err(|it| self.damaged(it))?;
                if counted.limit() > 0 {
                    return Err(self.damaged(io::ErrorKind::UnexpectedEof));
                }
                result?;
            }
        }
        // A whole archive ends in two empty blocks, of which one is left. The checksum follows.
        match io::copy(&mut tar.into_inner(), &mut io::sink()).map_err(|it| self.damaged(it))? {
            rest if rest < TAR_BLOCK as u64 => Err(self.damaged(io::ErrorKind::UnexpectedEof)),
            _ => Ok(()),
        }
    }

    fn zip(&self, file: BufReader<File>, visit: &mut Visit<'_>) -> Result<(), DumpError> {
        let mut zip = zip::ZipArchive::new(file).map_err(|it| self.damaged(it))?;
        let (mut total, mut texts) = (0u64, Vec::new());
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).map_err(|it| self.damaged(it))?;
            let path = String::from_utf8_lossy(entry.name_raw()).into_owned();
            total = total.saturating_add(entry.size());
            self.check(index, total, Path::new(&path))?;
            texts.extend((entry.is_file() && is_text(Path::new(&path))).then_some((path, index)));
        }
        texts.sort();
        for (path, index) in texts {
            let entry = zip.by_index(index).map_err(|error| match error {
                zip::result::ZipError::Io(error) => self.damaged(error),
                _ => DumpError::OtherArchive(self.name.to_owned()),
            })?;
            visit(&format!("{}/{path}", self.name), &mut Metered(entry, self), false)?;
        }
        Ok(())
    }
}
