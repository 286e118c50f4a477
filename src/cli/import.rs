//! `import`.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
};

use clap::Args;

use super::{Exit, Invocation, say};
use crate::{
    import::{self, FILE_NAME, Import, Options},
    sys::error::describe,
};

#[derive(Args)]
pub struct ImportOptions {
    /// A must-gather (a folder, .tar.gz or .zip), or the output of `oc adm inspect`, `kubectl cluster-info dump` or `kubectl get -o yaml|json`
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// The folder for imported.feature and its manifests
    #[arg(long, value_name = "DIR", default_value = "imported")]
    out: PathBuf,
    /// Import only this namespace's workloads; the others' pods just take their room
    #[arg(long = "namespace", short, value_name = "NS")]
    namespaces: Vec<String>,
    /// Replace every name, so that the result can be attached to a public bug
    #[arg(long)]
    anonymize: bool,
}

pub fn import(call: &Invocation, options: &ImportOptions) -> Result<Exit, Exit> {
    // People edit what an import writes, so none of it is ever replaced.
    let require_free = |name: &str| match options.out.join(name) {
        path if path.symlink_metadata().is_ok() => Err(Exit::BadInput
            .because(format!("{} exists; remove it, or give another --out", path.display()))),
        _ => Ok(()),
    };
    require_free(FILE_NAME)?;
    let wishes =
        Options { namespaces: options.namespaces.clone(), is_anonymous: options.anonymize };
    let Import { files, summary, notes } = import::import(&options.paths, &wishes)
        .map_err(|error| Exit::BadInput.because(describe(&error).replace(char::is_control, " ")))?;
    files.iter().try_for_each(|(name, _)| require_free(name))?;
    // The feature comes last, so that a failure leaves none whose manifests are missing.
    for (name, text) in files.iter().rev() {
        let path = options.out.join(name);
        let file = fs::create_dir_all(&options.out).and_then(|()| File::create_new(&path));
        file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
            Exit::BadInput
                .because(format!("could not write {}: {error}; give another --out", path.display()))
        })?;
    }
    let feature = options.out.join(FILE_NAME).display().to_string();
    say(format!("Wrote {feature}, with {summary}."));
    notes.iter().for_each(|note| say(format!("- {note}")));
    say(format!("Run it: {}", call.run_command(&feature)));
    Ok(Exit::Success)
}
