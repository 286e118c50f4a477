//! Taking programs out of a conda package, in either of its two formats.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};

use bzip2::read::MultiBzDecoder;
use ruzstd::decoding::{StreamingDecoder, errors::FrameDecoderError};
use zip::{ZipArchive, result::ZipError};

#[derive(Debug, thiserror::Error)]
pub enum UnpackError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Zip(#[from] ZipError),
    #[error(transparent)]
    Zstd(#[from] FrameDecoderError),
    #[error("the package has no bin/{0}")]
    Missing(String),
}

/// Writes the package's `bin/NAME` to `dir/NAME`, for each of `names`.
pub fn programs(package: &Path, names: Vec<String>, dir: &Path) -> Result<(), UnpackError> {
    let (file, name) = (File::open(package)?, package.file_name().unwrap_or_default());
    // A `.conda` is a zip that holds the files as a tar.zst. The older format is a tar.bz2.
    let Some(stem) = name.to_str().and_then(|name| name.strip_suffix(".conda")) else {
        return from_tar(&mut MultiBzDecoder::new(file), names, dir);
    };
    let mut zip = ZipArchive::new(file)?;
    let files = BufReader::new(zip.by_name(&format!("pkg-{stem}.tar.zst"))?);
    from_tar(&mut StreamingDecoder::new(files)?, names, dir)
}

fn from_tar(tar: &mut dyn Read, mut names: Vec<String>, dir: &Path) -> Result<(), UnpackError> {
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if let Some(place) = names.iter().position(|name| path == Path::new("bin").join(name)) {
            entry.unpack(dir.join(names.swap_remove(place)))?;
        }
        if names.is_empty() {
            break;
        }
    }
    names.pop().map_or(Ok(()), |name| Err(UnpackError::Missing(name)))
}
