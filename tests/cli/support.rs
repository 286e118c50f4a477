//! Running the binary in a folder of its own, and reading what it leaves.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use serde::Deserialize;
use tempfile::TempDir;

/// A scenario that passes at once.
pub const TRIVIAL: &str = "Feature: f\nScenario: s\nThen Node \"control-plane\" exists\n";

/// Each run fills the cores by itself, and an overloaded scaled clock gives no verdict.
pub fn exclusive() -> MutexGuard<'static, ()> {
    static CORES: Mutex<()> = Mutex::new(());
    CORES.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

pub fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A process's name, state and parent.
pub fn stat(pid: i32) -> Option<(String, char, u32)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    Some((name.to_owned(), rest.chars().next()?, rest.split(' ').nth(1)?.parse().ok()?))
}

/// The kernel delivers a kill a moment after it is sent.
#[track_caller]
pub fn await_end(pid: i32) {
    let began = Instant::now();
    while let Some((name, ..)) = stat(pid).filter(|(_, state, _)| *state != 'Z') {
        assert!(began.elapsed() < Duration::from_secs(30), "{name} outlives the run");
        std::thread::yield_now();
    }
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(name: &str, text: &str) -> Self {
        let folder = Self::new();
        folder.write(name, text);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
        command.args(args).current_dir(self.0.path());
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        let _cores = exclusive();
        self.finish(self.command(args).output().unwrap())
    }

    pub fn finish(&self, output: Output) -> Run {
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Run {
            code: output.status.code(),
            text,
            cases: read_junit(&self.path("plimsoll-report/junit.xml")),
        }
    }
}

pub struct Run {
    pub code: Option<i32>,
    /// Standard output, then standard error.
    pub text: String,
    pub cases: Vec<Case>,
}

impl Run {
    #[track_caller]
    pub fn expect(&self, code: i32, fragments: &[&str]) -> &Self {
        assert_eq!(self.code, Some(code), "{}", self.text);
        for fragment in fragments {
            assert!(self.text.contains(fragment), "no {fragment:?} in:\n{}", self.text);
        }
        self
    }

    pub fn passed(&self) -> usize {
        self.cases
            .iter()
            .filter(|case| case.failure.is_none() && case.error.is_none() && case.skipped.is_none())
            .count()
    }
}

#[derive(Debug, Deserialize)]
pub struct Case {
    #[serde(rename = "@name")]
    pub name: String,

    pub failure: Option<Finding>,
    pub error: Option<Finding>,
    pub skipped: Option<Finding>,
}

#[derive(Debug, Deserialize)]
pub struct Finding {
    #[serde(rename = "@type")]
    pub kind: String,
    #[serde(rename = "$text", default)]
    pub text: String,
}

fn read_junit(path: &Path) -> Vec<Case> {
    #[derive(Deserialize)]
    struct Suites {
        testsuite: Vec<Suite>,
    }
    #[derive(Deserialize)]
    struct Suite {
        testcase: Vec<Case>,
    }
    let Ok(xml) = fs::read_to_string(path) else { return Vec::new() };
    let suites: Suites = quick_xml::de::from_str(&xml).unwrap();
    suites.testsuite.into_iter().flat_map(|suite| suite.testcase).collect()
}
