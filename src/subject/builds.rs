//! Telling builds of a program apart, so that one subject file fits them all.
//!
//! The executable is searched and not asked, since a program that does not know `--help` or
//! `--version` would start its work.

use std::{
    fs::File,
    io::{self, Read},
};

use regex::bytes::Regex;

use super::file::Program;

/// How many bytes of an executable are read at a time. An autoscaler's has well over 100 MB.
const CHUNK_SIZE: u64 = 1 << 20;

impl Program {
    /// Adds the arguments of each `argsIfExecutableContains` entry whose text is in the executable.
    /// An executable in an image is not searched.
    pub(super) fn add_build_args(&mut self) {
        let command = self.command.as_ref().filter(|_| self.is_process());
        let Some(executable) = command.and_then(|command| command.value.first()) else { return };
        for addition in self.providers.values_mut().flatten().chain(&mut self.webhooks) {
            for (text, args) in &addition.args_if_executable_contains {
                if File::open(executable).and_then(|file| contains(file, text)).unwrap_or(false) {
                    addition.args.extend_from_slice(args);
                }
            }
        }
    }
}

fn contains(mut file: impl Read, text: &str) -> io::Result<bool> {
    let pattern = Regex::new(&regex::escape(text)).map_err(io::Error::other)?;
    let mut window = Vec::new();
    while file.by_ref().take(CHUNK_SIZE).read_to_end(&mut window)? > 0 {
        if pattern.is_match(&window) {
            return Ok(true);
        }
        // The text may begin in one chunk and end in the next.
        window.drain(..window.len().saturating_sub(text.len()));
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;
    use crate::subject::{Provider, Subject};

    /// The last argument that the bundled subject gives this executable for the Machine API.
    fn provider_flag(executable: &[u8]) -> String {
        let folder = tempfile::tempdir().unwrap();
        let [program, file] = ["program", "s.yaml"].map(|name| folder.path().join(name));
        fs::write(&program, executable).unwrap();
        fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
        let text = "apiVersion: plimsoll.dev/v1\nkind: Subject\nextends: upstream-autoscaler\n\
            implementation: {organization: o, project: p, version: v}\nautoscaler: {command: [./program]}";
        fs::write(&file, text).unwrap();
        let subject = Subject::load(&file, &[]).unwrap();
        let addition = subject.autoscaler().unwrap().provider(Provider::default()).unwrap();
        addition.args.last().unwrap().literal().unwrap().to_owned()
    }

    #[test]
    fn the_bundled_autoscaler_gets_the_provider_that_its_build_has() {
        let older = b"cloudprovider/openshiftmachineapi.Build cloudprovider/clusterapi.Build";
        assert_eq!(provider_flag(older), "--cloud-provider=clusterapi");
        let newer =
            [&vec![0xff; CHUNK_SIZE as usize - 9][..], b"cloudprovider/openshift.BuildOpenShift"];
        assert_eq!(provider_flag(&newer.concat()), "--cloud-provider=openshift");
    }
}
