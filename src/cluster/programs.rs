//! Finding the control plane's programs: in a folder that the user names, or in the cache.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;
use tokio::process::Command;

use super::{
    Version,
    download::{self, DownloadError},
};
use crate::sys::process;

/// The list of pinned packages and node images.
const PINS: &str = include_str!("../../fixtures/control-plane.yaml");
/// How long a program may take to print its version.
const VERSION_TIMEOUT: Duration = Duration::from_secs(20);
/// The oldest usable version of kind, as major and minor. An older kind cannot load an image into
/// containerd 2, which the pinned node images have.
const OLDEST_KIND: (u32, u32) = (0, 27);

/// The pinned conda packages and node images, as `fixtures/control-plane.yaml` lists them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pins {
    channel: String,
    platform: String,
    /// One package for each version of Kubernetes, newest first.
    kubernetes: Vec<Package>,
    etcd: Package,
    prometheus: Package,
    kind: Package,
    /// kind's node images, one for each version in `kubernetes`.
    #[serde(rename = "nodeImages")]
    node_images: Vec<String>,
}

/// One pinned conda package.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub file: String,
    pub sha256: String,
    /// The CRC-32 of each program, by name. It detects a damaged cache, and is quick enough to
    /// check on every run.
    pub programs: BTreeMap<String, u32>,
}

/// The user's options for where the programs come from.
#[derive(Clone, Debug, Default)]
pub struct ProgramSource {
    /// A folder of the user's own programs, to use instead of the cache.
    pub bin_dir: Option<PathBuf>,
    pub cache_dir: Option<PathBuf>,
    /// The URL or the folder of a mirror of the pinned channel.
    pub mirror: Option<String>,
    /// The Kubernetes version, or `None` for the newest that is pinned, or whichever is in
    /// `bin_dir`.
    pub version: Option<Version>,
    /// Whether a package that the cache lacks is an error, and is not downloaded.
    pub is_offline: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ProgramsError {
    #[error(
        "{} does not exist; --bin-dir must hold etcd, kube-apiserver, kube-scheduler and \
         kube-controller-manager, or kind for --cluster kind, and prometheus for a subject that reads from one", .0.display()
    )]
    NotInBinDir(PathBuf),
    #[error(
        "the control plane is packaged for x86-64 Linux only; give your own programs with --bin-dir"
    )]
    Platform,
    #[error("there is no home folder to keep the control plane in; name one with --cache-dir")]
    NoCache,
    #[error("could not use the cache {}; name another with --cache-dir", path.display())]
    Cache { path: PathBuf, source: io::Error },
    #[error(
        "could not download {file}; check the network and the proxy settings, name a mirror with \
         --mirror, or give the programs with --bin-dir"
    )]
    Download { file: String, source: DownloadError },
    #[error("{} lacks the control plane, or has a damaged one; `plimsoll setup` downloads it, as the first run does", .0.display())]
    NotCached(PathBuf),
    #[error("--kubernetes-version must be one of {0}; give any other's programs with --bin-dir")]
    NotPinned(String),
    #[error("--bin-dir, or PLIMSOLL_BIN_DIR, decides the version; drop it or --kubernetes-version")]
    VersionOfBinDir,
    #[error("the list of pinned packages is unreadable")]
    Pins(#[source] Box<serde_saphyr::Error>),
}

/// Which programs a run needs.
#[derive(Clone, Copy, Default)]
pub struct Wanted {
    pub control_plane: bool,
    pub kind: bool,
    pub prometheus: bool,
}

impl Wanted {
    pub const CONTROL_PLANE: Self = Self { control_plane: true, kind: false, prometheus: false };
}

/// The paths of the programs that have been found, by name.
#[derive(Clone, Debug)]
pub struct Programs {
    paths: BTreeMap<String, PathBuf>,
    /// The Kubernetes version, or `None` if no control plane was wanted or the user's own API
    /// server does not tell.
    pub version: Option<Version>,
}

impl Pins {
    fn read() -> Result<Self, ProgramsError> {
        serde_saphyr::from_str(PINS).map_err(|error| ProgramsError::Pins(Box::new(error)))
    }

    fn kubernetes(&self, wanted: Option<Version>) -> Result<&Package, ProgramsError> {
        let version = |package: &Package| Version::within(&package.file);
        let found =
            self.kubernetes.iter().find(|package| wanted.is_none() || version(package) == wanted);
        found.ok_or_else(|| {
            let pinned = self.kubernetes.iter().filter_map(version).map(|it| it.to_string());
            ProgramsError::NotPinned(pinned.collect::<Vec<_>>().join(", "))
        })
    }
}

impl ProgramSource {
    pub fn cache(&self) -> Result<PathBuf, ProgramsError> {
        let default = || dirs::cache_dir().map(|dir| dir.join("plimsoll"));
        self.cache_dir.clone().or_else(default).ok_or(ProgramsError::NoCache)
    }

    /// kind's published node image for the version.
    pub fn node_image(&self) -> Result<String, ProgramsError> {
        let pins = Pins::read()?;
        let version = Version::within(&pins.kubernetes(self.version)?.file);
        let found = pins.node_images.into_iter().find(|image| Version::within(image) == version);
        found.ok_or_else(|| ProgramsError::NotPinned("those that have a node image".to_owned()))
    }

    /// Checks the requested Kubernetes version, without downloading anything.
    pub fn check(&self) -> Result<(), ProgramsError> {
        match (&self.bin_dir, self.version) {
            (Some(_), Some(_)) => Err(ProgramsError::VersionOfBinDir),
            _ => Pins::read()?.kubernetes(self.version).map(drop),
        }
    }
}

impl Programs {
    /// Finds the wanted programs, and downloads those that the cache lacks.
    pub async fn find(source: &ProgramSource, wanted: Wanted) -> Result<Self, ProgramsError> {
        let (pins, mut paths) = (Pins::read()?, BTreeMap::new());
        let kubernetes = pins.kubernetes(source.version)?;
        let own_kind = if wanted.kind { kind_on_path().await } else { None };
        let packages = [
            (kubernetes, wanted.control_plane),
            (&pins.etcd, wanted.control_plane),
            (&pins.kind, wanted.kind && own_kind.is_none()),
            (&pins.prometheus, wanted.prometheus),
        ];
        paths.extend(own_kind.map(|path| ("kind".to_owned(), path)));
        for (package, _) in packages.into_iter().filter(|(_, is_wanted)| *is_wanted) {
            let dir = match &source.bin_dir {
                Some(dir) => dir.clone(),
                None => cached(&pins, package, source).await?,
            };
            for name in package.programs.keys() {
                let path = dir.join(name);
                // The path is made absolute, because the programs start in another folder.
                let found = std::path::absolute(&path).ok().filter(|path| path.is_file());
                paths.insert(name.clone(), found.ok_or(ProgramsError::NotInBinDir(path))?);
            }
        }
        let version = match source.bin_dir {
            _ if !wanted.control_plane => None,
            Some(_) => version_of(&paths["kube-apiserver"]).await,
            None => Version::within(&kubernetes.file),
        };
        Ok(Self { paths, version })
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.values()
    }

    /// Returns the path of a program. Panics if the program was not among those wanted.
    pub fn path(&self, name: &str) -> &Path {
        &self.paths[name]
    }
}

/// Asks a Kubernetes program for its version.
async fn version_of(program: &Path) -> Option<Version> {
    Version::within(&output_of(Command::new(program).arg("--version").env_clear()).await?)
}

/// The user's own kind, if it is new enough.
async fn kind_on_path() -> Option<PathBuf> {
    let path = process::find_executable("kind", Path::new(""))?;
    // kind prints, for example, "kind v0.31.0 go1.25.5 linux/amd64".
    let said = output_of(Command::new(&path).arg("version")).await?;
    let mut numbers = said.strip_prefix("kind v")?.split('.').map(|number| number.parse().ok());
    ((numbers.next()??, numbers.next()??) >= OLDEST_KIND).then_some(path)
}

async fn output_of(command: &mut Command) -> Option<String> {
    let output = tokio::time::timeout(VERSION_TIMEOUT, command.kill_on_drop(true).output()).await;
    Some(String::from_utf8_lossy(&output.ok()?.ok()?.stdout).into_owned())
}

/// Returns the package's folder in the cache, after downloading it if it is missing or damaged.
async fn cached(
    pins: &Pins,
    package: &Package,
    source: &ProgramSource,
) -> Result<PathBuf, ProgramsError> {
    if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        return Err(ProgramsError::Platform);
    }
    let cache = source.cache()?;
    let dir = cache.join(package.file.trim_end_matches(".conda").trim_end_matches(".tar.bz2"));
    if is_complete(&dir, package) {
        return Ok(dir);
    } else if source.is_offline {
        return Err(ProgramsError::NotCached(cache));
    }
    let _lock =
        lock(&cache).await.map_err(|source| ProgramsError::Cache { path: cache, source })?;
    if !is_complete(&dir, package) {
        let channel = source.mirror.as_ref().unwrap_or(&pins.channel);
        let installed = download::install(channel, &pins.platform, package, &dir).await;
        installed
            .map_err(|source| ProgramsError::Download { file: package.file.clone(), source })?;
    }
    Ok(dir)
}

fn is_complete(dir: &Path, package: &Package) -> bool {
    package.programs.iter().all(|(name, pinned)| {
        let path = dir.join(name);
        process::is_executable(&path) && checksum(&path).is_ok_and(|found| found == *pinned)
    })
}

fn checksum(path: &Path) -> io::Result<u32> {
    let (mut file, mut sum) = (fs::File::open(path)?, crc32fast::Hasher::new());
    let mut buffer = vec![0; 128 << 10];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(sum.finalize()),
            length => sum.update(&buffer[..length]),
        }
    }
}

/// Locks the cache, after waiting for any other process that is filling it.
async fn lock(cache: &Path) -> io::Result<fs::File> {
    fs::create_dir_all(cache)?;
    // The user may have a file of this name, which must not be emptied.
    let file = fs::File::options().create(true).append(true).open(cache.join("lock"))?;
    tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await?
}
