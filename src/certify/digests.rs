//! SHA-256 digests that identify the tested subject and the suite that tested it.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use ring::digest::{Context, SHA256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    record::Role,
    subject::{Artifact, Subject},
    suite,
    sys::{containers, containers::EngineError},
};

#[derive(Debug, thiserror::Error)]
pub enum DigestError {
    #[error("could not read {}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Engine(#[from] EngineError),
    /// The role runs in the cluster from an image whose digest cannot be known from here.
    #[error(
        "there is no telling which image the cluster would run as the {0}; give it an `image` that ends in @sha256:…, or any `image` with --cluster kind"
    )]
    Unpinned(Role),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Digest {
    /// A file's name, or an image's.
    pub name: String,
    #[schemars(regex(pattern = "^sha256:[0-9a-f]{64}$"))]
    pub digest: String,
}

/// Finishes the hash, and formats it as `sha256:…`.
fn finish_digest(context: Context) -> String {
    format!("sha256:{}", hex::encode(context.finish()))
}

/// One digest of the paths and contents of all the bundled suite's files.
pub fn of_suite() -> String {
    let mut context = Context::new(&SHA256);
    for file in suite::bundled_files() {
        context.update(format!("{} {}\n", file.path().display(), file.contents().len()).as_bytes());
        context.update(file.contents());
    }
    finish_digest(context)
}

/// One digest of a subject's definition, manifests, named files and images. It is the same in any
/// folder, on any machine. `definition` is the text of the subject files.
pub async fn of_subject(subject: &Subject, definition: String, loads_images: bool) -> String {
    let mut parts = vec![definition];
    parts.extend(subject.manifests.iter().map(|manifest| manifest.body.to_string()));
    for path in subject.named_files() {
        let digest = of_file(path).map_or("unreadable".to_owned(), |it| it.digest);
        // A generated subject file may name its programs by absolute paths, which vary by machine.
        parts[0] = parts[0].replace(&*path.to_string_lossy(), &digest);
        parts.push(digest);
    }
    for role in subject.external_roles().filter(|role| !subject.is_process(*role)) {
        // The run itself says what is wrong if the engine lacks an image.
        let images = of_role(subject, role, loads_images).await.unwrap_or_default();
        parts.extend(images.into_iter().map(|image| image.digest));
    }
    let mut context = Context::new(&SHA256);
    context.update(parts.join("\0").as_bytes());
    finish_digest(context)
}

pub fn of_file(path: &Path) -> Result<Digest, DigestError> {
    let read = || {
        let (mut file, mut context, mut buffer) =
            (File::open(path)?, Context::new(&SHA256), vec![0; 1 << 16]);
        while let length @ 1.. = file.read(&mut buffer)? {
            context.update(&buffer[..length]);
        }
        Ok(finish_digest(context))
    };
    let digest = read().map_err(|source| DigestError::File { path: path.to_owned(), source })?;
    Ok(Digest { name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(), digest })
}

/// The digests of a role's components, of which a built-in role has none. `loads_images` says that
/// the cluster gets its images from this machine.
pub async fn of_role(
    subject: &Subject,
    role: Role,
    loads_images: bool,
) -> Result<Vec<Digest>, DigestError> {
    let mut digests = Vec::new();
    for artifact in subject.artifacts(role) {
        match artifact {
            // Every file in the command is hashed, since a script matters as much as its
            // interpreter.
            Artifact::Command(words) => {
                for path in words
                    .into_iter()
                    .map(Path::new)
                    .filter(|path| path.is_absolute() && path.is_file())
                {
                    digests.push(of_file(path)?);
                }
            }
            Artifact::Image { name, is_deployed } => {
                let digest = match name.split_once('@') {
                    Some((_, pinned)) => Some(pinned.to_owned()),
                    None if is_deployed && !loads_images => None,
                    None => containers::inspect(name).await?.id,
                };
                digests.push(Digest {
                    name: name.to_owned(),
                    digest: digest.ok_or(DigestError::Unpinned(role))?,
                });
            }
            Artifact::Deployment => return Err(DigestError::Unpinned(role)),
        }
    }
    Ok(digests)
}
