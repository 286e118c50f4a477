//! Downloading, verifying and unpacking one conda package.

mod transfer;
mod unpack;

use std::{
    fs,
    io::{self, Read},
    path::Path,
};

use rattler_conda_types::{Channel, ChannelConfig, ParseChannelError};
use ring::digest;
use url::Url;

use self::{transfer::TransferError, unpack::UnpackError};
use super::programs::Package;

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("the mirror is no channel name, URL or folder")]
    Channel(#[from] Box<ParseChannelError>),
    #[error(transparent)]
    Transfer(#[from] TransferError),
    #[error("its sha256 is {found}, but the pinned one is {pinned}")]
    Checksum { found: String, pinned: String },
    #[error("could not write to the cache")]
    Write(#[from] io::Error),
    #[error("could not unpack it")]
    Unpack(#[from] UnpackError),
}

/// Puts the package's programs into `dir`, whole or not at all. The caller holds the cache's lock.
pub async fn install(
    channel: &str,
    platform: &str,
    package: &Package,
    dir: &Path,
) -> Result<(), DownloadError> {
    let url = url_of(channel, platform, &package.file).map_err(Box::new)?;

    // The staging folder's name is fixed, so that the next attempt clears what a killed one left.
    // The name has "plimsoll" in it, because `--cache-dir` may hold the user's own folders too.
    let staging = dir.with_file_name(".plimsoll-partial");
    remove_if_present(&staging)?;
    fs::create_dir(&staging)?;
    let installed = async {
        let (archive, unpacked) = (staging.join(&package.file), staging.join("programs"));
        fetch(&url, package, &archive).await?;
        fs::create_dir(&unpacked)?;
        let (names, into) = (Vec::from_iter(package.programs.keys().cloned()), unpacked.clone());
        let unpack = move || unpack::programs(&archive, names, &into);
        tokio::task::spawn_blocking(unpack).await.map_err(io::Error::from)??;
        remove_if_present(dir)?;
        Ok(fs::rename(unpacked, dir)?)
    };
    let result = installed.await;
    remove_if_present(&staging)?;
    result
}

fn url_of(channel: &str, platform: &str, file: &str) -> Result<Url, ParseChannelError> {
    let here = std::env::current_dir().unwrap_or_else(|_| "/".into());
    let channel = Channel::from_str(channel, &ChannelConfig::default_with_root_dir(here))?;
    Ok(format!("{}{platform}/{file}", channel.base_url.as_str()).parse()?)
}

/// Downloads a package to `archive`, and checks it against the pinned SHA-256.
async fn fetch(url: &Url, package: &Package, archive: &Path) -> Result<(), DownloadError> {
    crate::sys::stdio::say_on_stderr(format!("Downloading {} (once)", package.file));
    transfer::fetch(url, archive).await?;
    let found = sha256(archive)?;
    if found != package.sha256 {
        return Err(DownloadError::Checksum { found, pinned: package.sha256.clone() });
    }
    Ok(())
}

fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut hash) = (fs::File::open(path)?, digest::Context::new(&digest::SHA256));
    let mut buffer = vec![0; 128 << 10];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hash.finish())),
            length => hash.update(&buffer[..length]),
        }
    }
}

fn remove_if_present(dir: &Path) -> io::Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}
