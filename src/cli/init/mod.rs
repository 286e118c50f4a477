//! `plimsoll init`: writing a project's first feature, and setting its folder up for an editor.

mod editor;
mod jsonc;

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use clap::Args;

use super::{Exit, Invocation, say, warn};
use crate::{steps::Glue, sys::error::describe};

const STARTER: &str = include_str!("../../../fixtures/starter.feature");

#[derive(Args)]
pub struct InitOptions {
    /// The project's folder; the feature goes into `features` in it [default: this one]
    folder: Option<PathBuf>,
    /// Write only the files for editors, as in an existing project or after an upgrade
    #[arg(long)]
    editor: bool,
}

pub fn init(call: &Invocation, options: &InitOptions) -> Result<Exit, Exit> {
    let project = options.folder.clone().unwrap_or_default();
    let features = project.join("features");
    let vocabulary = call.vocabulary()?;
    let glue = Glue::of(&vocabulary).map_err(Exit::harness)?;
    if !options.editor {
        write_starter(&features)?;
    } else if !features.is_dir() {
        // A new and empty `features` would take the place of the bundled suite in `plimsoll run`.
        return Err(Exit::BadInput.because(format!(
            "there is no folder {}; name the project's folder, or leave out --editor to start one. \
             For features elsewhere, `plimsoll steps --glue` prints the steps for an editor",
            features.display()
        )));
    }
    let mut exit = Exit::Success;
    for outcome in editor::set_up(&project, &glue) {
        match outcome {
            Ok(change) => say(change),
            Err(error) if options.editor => exit = Exit::BadInput.because(describe(&error)),
            // The first feature is there and runs, whatever keeps an editor from helping with it.
            Err(error) => warn(describe(&error)),
        }
    }
    Ok(exit)
}

fn write_starter(folder: &Path) -> Result<(), Exit> {
    let path = folder.join("first.feature");
    let file = fs::create_dir_all(folder).and_then(|()| File::create_new(&path));
    let name = path.display();
    file.and_then(|mut file| file.write_all(STARTER.as_bytes())).map_err(|error| {
        match error.kind() {
            ErrorKind::AlreadyExists if path.exists() => Exit::BadInput.because(format!(
                "{name} exists; rename it, name another folder, or add --editor to write only the files for editors"
            )),
            _ => Exit::BadInput
                .because(format!("could not write {name}: {error}; name another folder")),
        }
    })?;
    say(format!(
        "Wrote {name}. `plimsoll run {name}` runs it, and `plimsoll steps` lists the steps."
    ));
    Ok(())
}
