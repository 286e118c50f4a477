//! Copying one file from a mirror, which may be a folder, or a server that fails now and then.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::{Client, StatusCode, header};
use url::{Host, Url};

/// How long connecting, or waiting for the next bytes, may take.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// The delays between attempts. They start over when an attempt gets further than any before it.
const RETRY_DELAYS: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(3)];

#[derive(Debug, thiserror::Error)]
pub enum TransferError {
    #[error(transparent)]
    Http(#[from] reqwest::Error),
    #[error("could not copy {}", path.display())]
    Copy { path: PathBuf, source: io::Error },
    #[error("could not write to the cache")]
    Write(#[from] io::Error),
}

/// Copies `url` to the file `to`, and resumes after transient errors. The caller must check the
/// file's digest, since its parts may come from several responses.
pub async fn fetch(url: &Url, to: &Path) -> Result<(), TransferError> {
    if url.scheme() == "file"
        && let Ok(path) = url.to_file_path()
    {
        return fs::copy(&path, to)
            .map(drop)
            .map_err(|source| TransferError::Copy { path, source });
    }
    let (client, mut file) = (client_for(url)?, File::create(to)?);
    let style = ProgressStyle::with_template("{bar:40} {bytes}/{total_bytes}");
    let bar = ProgressBar::new(0)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear);
    let (mut delays, mut furthest) = (RETRY_DELAYS.iter(), 0);
    loop {
        let error = match fetch_rest(&client, url, &mut file, &bar).await {
            Err(TransferError::Http(error)) if is_transient(&error) => error,
            ended => return ended,
        };
        if bar.position() > furthest {
            (delays, furthest) = (RETRY_DELAYS.iter(), bar.position());
        }
        tokio::time::sleep(*delays.next().ok_or(error)?).await;
    }
}

/// Appends what `file` lacks, or starts it anew if the server serves no ranges.
async fn fetch_rest(
    client: &Client,
    url: &Url,
    file: &mut File,
    bar: &ProgressBar,
) -> Result<(), TransferError> {
    let mut request = client.get(url.clone());
    if bar.position() > 0 {
        request = request.header(header::RANGE, format!("bytes={}-", bar.position()));
    }
    let mut response = request.send().await?.error_for_status()?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        file.set_len(0)?;
        file.rewind()?;
        bar.set_position(0);
    }
    bar.set_length(bar.position() + response.content_length().unwrap_or(0));
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
        bar.inc(chunk.len() as u64);
    }
    Ok(())
}

/// Builds a client that follows the proxy settings, unless `url` is on loopback.
fn client_for(url: &Url) -> reqwest::Result<Client> {
    crate::sys::http::install_tls();
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    let builder = Client::builder().connect_timeout(IDLE_TIMEOUT).read_timeout(IDLE_TIMEOUT);
    if is_loopback { builder.no_proxy() } else { builder }.build()
}

/// Whether another attempt could succeed. A server that could not be reached for a whole minute is
/// not tried again.
fn is_transient(error: &reqwest::Error) -> bool {
    match error.status() {
        Some(StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS) => true,
        Some(status) => status.is_server_error(),
        None => {
            !(error.is_builder() || error.is_redirect() || error.is_connect() && error.is_timeout())
        }
    }
}
