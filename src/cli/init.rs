//! `plimsoll init`: writing a project's first feature.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::PathBuf,
};

use clap::Args;

use super::{Exit, say};

const STARTER: &str = include_str!("../../fixtures/starter.feature");

#[derive(Args)]
pub struct InitOptions {
    /// The project's folder; the feature goes into `features` in it [default: this one]
    folder: Option<PathBuf>,
}

pub fn init(options: &InitOptions) -> Result<Exit, Exit> {
    let folder = options.folder.clone().unwrap_or_default().join("features");
    let path = folder.join("first.feature");
    let file = fs::create_dir_all(&folder).and_then(|()| File::create_new(&path));
    let name = path.display();
    file.and_then(|mut file| file.write_all(STARTER.as_bytes())).map_err(|error| {
        match error.kind() {
            ErrorKind::AlreadyExists if path.exists() => {
                Exit::BadInput.because(format!("{name} exists; rename it, or name another folder"))
            }
            _ => Exit::BadInput
                .because(format!("could not write {name}: {error}; name another folder")),
        }
    })?;
    say(format!(
        "Wrote {name}. `plimsoll run {name}` runs it, and `plimsoll steps` lists the steps."
    ));
    Ok(Exit::Success)
}
