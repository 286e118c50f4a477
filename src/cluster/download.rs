//! Downloading, verifying and unpacking one conda package.

use std::{
    fs,
    io::{self, Write},
    path::Path,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rattler_conda_types::{Channel, ChannelConfig, ParseChannelError};
use ring::digest;

use super::programs::Package;

const SILENCE_LIMIT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("the mirror is no channel name or URL")]
    Channel(#[from] Box<ParseChannelError>),
    #[error(transparent)]
    Transfer(#[from] reqwest::Error),
    #[error("its sha256 is {found}, but the pinned one is {pinned}")]
    Checksum { found: String, pinned: String },
    #[error("could not write to the cache")]
    Write(#[from] io::Error),
    #[error("could not unpack it")]
    Unpack(#[from] Box<rattler_package_streaming::ExtractError>),
}

/// Puts the package's programs into `dir`, whole or not at all. The caller holds the cache's lock.
pub async fn install(
    channel: &str,
    platform: &str,
    package: &Package,
    dir: &Path,
) -> Result<(), DownloadError> {
    let channel = Channel::from_str(channel, &ChannelConfig::default_with_root_dir("/".into()));
    let url =
        format!("{}{platform}/{}", channel.map_err(Box::new)?.base_url.as_str(), package.file);

    // The name is fixed, so that the next attempt clears what a killed one left. It says whose
    // the folder is, because `--cache-dir` may hold the user's own folders too.
    let staging = dir.with_file_name(".plimsoll-partial");
    remove_if_present(&staging)?;
    fs::create_dir(&staging)?;
    let installed = async {
        let (archive, unpacked) = (staging.join(&package.file), staging.join("unpacked"));
        fetch(&url, package, &archive).await?;
        let bin = unpacked.join("bin");
        let unpack =
            move || rattler_package_streaming::fs::extract(&archive, &unpacked).map_err(Box::new);
        tokio::task::spawn_blocking(unpack).await.map_err(io::Error::from)??;

        let wanted = staging.join("programs");
        fs::create_dir(&wanted)?;
        for name in package.programs.keys() {
            fs::rename(bin.join(name), wanted.join(name))?;
        }
        remove_if_present(dir)?;
        Ok(fs::rename(wanted, dir)?)
    };
    let result = installed.await;
    remove_if_present(&staging)?;
    result
}

async fn fetch(url: &str, package: &Package, archive: &Path) -> Result<(), DownloadError> {
    crate::api::http::install_tls();
    crate::stdio::say_on_stderr(format!("Downloading {} (once)", package.file));
    let client =
        reqwest::Client::builder().connect_timeout(SILENCE_LIMIT).read_timeout(SILENCE_LIMIT);
    let mut response = client.build()?.get(url).send().await?.error_for_status()?;

    let style = ProgressStyle::with_template("{bar:40} {bytes}/{total_bytes}");
    let bar = ProgressBar::new(response.content_length().unwrap_or(0))
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear);
    let (mut file, mut hash) = (fs::File::create(archive)?, digest::Context::new(&digest::SHA256));
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
        hash.update(&chunk);
        bar.inc(chunk.len() as u64);
    }
    let found = hex::encode(hash.finish());
    if found != package.sha256 {
        return Err(DownloadError::Checksum { found, pinned: package.sha256.clone() });
    }
    Ok(())
}

fn remove_if_present(dir: &Path) -> io::Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}
