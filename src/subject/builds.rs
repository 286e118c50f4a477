//! Telling builds of a program apart, so that one subject file fits them all.
//!
//! A program is asked only if its subject says how, since one that does not know `--help` would
//! start its work. Its executable can always be searched.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, Read},
    process::Command,
};

use regex::bytes::Regex;

use super::file::Program;
use crate::{
    sys::{process, stdio},
    time::timeouts::PROGRAM_HELP,
};

/// How many bytes of an executable are read at a time. An autoscaler's has well over 100 MB.
const CHUNK_SIZE: u64 = 1 << 20;

impl Program {
    /// Drops the settings and durations whose flags this build lacks, except the `stated` ones,
    /// which the user's own file names. Unless `may_ask`, the program is not run.
    pub(super) fn drop_missing_flags(&mut self, stated: &BTreeSet<String>, may_ask: bool) {
        let listed = may_ask.then(|| self.listed_flags()).flatten();
        let newer = self.newer_flags.clone().unwrap_or_default();
        let is_kept = |flag: &str| {
            let flag = flag.trim_start_matches('-');
            let has = |listed: &BTreeSet<String>| listed.contains(flag) || flag.starts_with("env:");
            stated.contains(flag)
                || listed.as_ref().map_or_else(|| !newer.iter().any(|it| it == flag), has)
        };
        self.settings.retain(|_, flag| flag.as_deref().is_some_and(is_kept));
        self.durations.retain(|flag, _| is_kept(flag));
    }

    /// The flags that the program's settings and durations name.
    pub(super) fn flags(&self) -> BTreeSet<String> {
        let flags = self.settings.values().flatten().chain(self.durations.keys());
        flags.map(|flag| flag.trim_start_matches('-').to_owned()).collect()
    }

    /// The flags that the program's help lists. `None` if it cannot be asked, or if what it prints
    /// lacks most of the expected flags, as a wrapper's own usage message would.
    fn listed_flags(&self) -> Option<BTreeSet<String>> {
        let (help, command) =
            (self.help.as_ref().filter(|it| !it.is_empty())?, self.command.as_ref()?);
        let (executable, args) = command.value.split_first().filter(|_| self.is_process())?;
        let folder = tempfile::tempdir().ok()?;
        let own_env =
            self.env.iter().filter_map(|(name, it)| Some((name, it.as_ref()?.literal()?)));
        let mut command = Command::new(executable);
        command.args(args).args(help).current_dir(&folder).env_clear().env("HOME", folder.path());
        // Should it set to work all the same, it finds no cluster, and reaches no other host.
        command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, "http://127.0.0.1:0")));
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).envs(own_env);
        let output = process::output_within(command, PROGRAM_HELP).inspect_err(|error| {
            stdio::warn(format!(
                "warning: {executable} did not list its flags ({error}), so it is taken for an older build"
            ))
        });
        let output = output.ok()?;
        let flag = Regex::new(r"(?m)^\s*(?:-\w, )?--?([\w.-]+)").ok()?;
        let name = |found: regex::bytes::Captures| String::from_utf8_lossy(&found[1]).into_owned();
        let (listed, expected) = (flag.captures_iter(&output).map(name).collect(), self.flags());
        (expected.intersection(&listed).count() * 2 > expected.len()).then_some(listed)
    }

    /// Drops the providers that this build lacks, and adds the arguments that only some builds get.
    /// An executable in an image is not searched.
    pub(super) fn adapt_to_executable(&mut self) {
        let command = self.command.as_ref().filter(|_| self.is_process());
        let Some(executable) = command.and_then(|command| command.value.first()) else { return };
        let has = |text: &str| {
            File::open(executable).and_then(|file| contains(file, text)).unwrap_or(false)
        };
        if self.executable_mark.as_deref().is_some_and(has) {
            let mut left = self.providers.clone();
            left.retain(|_, it| {
                it.as_ref()
                    .is_some_and(|it| it.only_if_executable_contains.as_deref().is_none_or(has))
            });
            // A build in which none is found has been made in some way that hides them.
            if !left.is_empty() {
                self.providers = left;
            }
        }
        for addition in self.providers.values_mut().flatten().chain(&mut self.webhooks) {
            for (_, args) in
                addition.args_if_executable_contains.iter().filter(|(text, _)| has(text))
            {
                addition.args.extend_from_slice(args);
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

    const HEAD: &str = "apiVersion: plimsoll.dev/v1\nkind: Subject\nextends: upstream-autoscaler\n\
        implementation: {organization: o, project: p, version: v}\n";

    /// The bundled subject with this executable.
    fn subject_of(executable: &[u8]) -> Subject {
        let folder = tempfile::tempdir().unwrap();
        let [program, file] = ["program", "s.yaml"].map(|name| folder.path().join(name));
        fs::write(&program, executable).unwrap();
        fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
        fs::write(&file, format!("{HEAD}autoscaler: {{command: [./program]}}")).unwrap();
        Subject::load(&file, &[]).unwrap()
    }

    /// The last argument that the bundled subject gives this executable for the Machine API.
    fn provider_flag(executable: &[u8]) -> String {
        let subject = subject_of(executable);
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

    #[test]
    fn a_build_lacks_the_providers_that_are_not_in_it_and_a_wrapper_lacks_none() {
        let has = |executable: &str| {
            let subject = subject_of(executable.as_bytes());
            ["machine-api", "aws"].map(|name| subject.has_provider(Provider::named(name).unwrap()))
        };
        let plain = "k8s.io/autoscaler/cluster-autoscaler/cloudprovider/aws.BuildAWS";
        assert_eq!(has(plain), [false, true]);
        assert_eq!(has(&format!("{plain} machine.openshift.io")), [true, true]);
        assert_eq!(has("#!/bin/sh\nexec cluster-autoscaler --cloud-provider=aws"), [true, true]);
    }

    #[test]
    fn the_bundled_autoscaler_gets_the_settings_whose_flags_its_build_lists() {
        const NEW: &str = "max-node-startup-time";
        const OLD: &str = "scale-down-enabled";
        // The script is an argument of the shell, since a file that was just written may be busy.
        let has = |help: &str, more: &str| {
            let folder = tempfile::tempdir().unwrap();
            let file = folder.path().join("s.yaml");
            fs::write(folder.path().join("help"), format!("cat <<E >&2\n{help}\nE\nexit 2"))
                .unwrap();
            fs::write(&file, format!("{HEAD}autoscaler: {{command: [sh, ./help], {more}}}"))
                .unwrap();
            let subject = Subject::load(&file, &[]).unwrap();
            [NEW, OLD].map(|setting| subject.autoscaler().unwrap().flag(setting).is_some())
        };
        let usual = subject_of(b"").autoscaler().unwrap().flags();
        let usual: String =
            usual.iter().map(|it| format!("      --{it} string   As --{NEW}\n")).collect();
        let newest = usual.replace(&format!("      --{OLD} "), &format!("  -m, --{NEW} "));
        assert_eq!(has(&usual, ""), [false, true]);
        assert_eq!(has(&newest, ""), [true, false]);
        assert_eq!(has(&newest, &format!("settings: {{{OLD}: {OLD}}}")), [true, true]);
        assert_eq!(has("usage: wrapper\n  --v LEVEL", ""), [false, true]);
    }
}
