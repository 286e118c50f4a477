//! Running the binary in a folder of its own, and reading what it leaves.

use std::{
    collections::HashMap,
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    sync::{PoisonError, RwLock, RwLockReadGuard},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde::Deserialize;
use tempfile::TempDir;

pub const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");
/// The beginning of a subject file.
pub const SUBJECT: &str = "apiVersion: plimsoll.dev/v1\nkind: Subject\nimplementation: {organization: o, project: p, version: v}";
/// A scenario that passes at once.
pub const TRIVIAL: &str = "Feature: f\nScenario: s\nThen Node \"control-plane\" exists\n";

/// Its scenarios `good` and `fine` pass, `bad` (at line 5) fails, and `idle` is skipped.
pub const MIXED: &str = "Feature: f
Scenario: good
Then Node \"control-plane\" exists
@id:wrong
Scenario: bad
Then Node \"other\" exists
Scenario: fine
Then Node \"other\" does not exist
Scenario: idle
Then Machine \"m\" matches:
\"\"\"
status: {lastUpdated: now}
\"\"\"
";

/// The scenario `idle`, which no run can do, and so is skipped.
pub fn skipped_scenario() -> &'static str {
    &MIXED[MIXED.find("Scenario: idle").unwrap()..]
}

/// A suite fills the cores by itself, and an overloaded scaled clock gives no verdict.
static CORES: RwLock<()> = RwLock::new(());

/// For a run of a few scenarios, which may go on beside others.
pub fn one_core() -> RwLockReadGuard<'static, ()> {
    CORES.read().unwrap_or_else(PoisonError::into_inner)
}

pub fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// The tag expression for the scenarios that the built-in autoscaler cannot play.
pub const OF_NODE_POOLS: &str = "(@requires:disruption-budgets or @requires:do-not-disrupt or \
    @requires:drift or @requires:expiry or @requires:instance-prices or \
    @requires:node-replacement or @requires:pool-limits)";

/// The name of each provider in the registry, with the default first.
pub fn providers() -> Vec<String> {
    let refusal = Folder::new().run(&["run", "--provider", "none"]).text;
    let listed = refusal.split_once("[possible values: ").unwrap().1.split_once(']').unwrap().0;
    listed.split(", ").map(str::to_owned).collect()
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

/// A process's TCP listeners and unconnected UDP sockets, in the kernel's hexadecimal.
pub fn listening_addresses(pid: i32) -> Vec<String> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    let own: Vec<_> = descriptors.filter_map(|entry| fs::read_link(entry.path()).ok()).collect();
    let is_own = |inode: &str| {
        own.iter().any(|link| link.as_os_str() == format!("socket:[{inode}]").as_str())
    };
    let mut addresses = Vec::new();
    for (table, state) in [("tcp", "0A"), ("tcp6", "0A"), ("udp", "07"), ("udp6", "07")] {
        let table = fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default();
        let rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        addresses.extend(
            rows.filter(|row| row[3] == state && is_own(row[9])).map(|row| row[1].to_owned()),
        );
    }
    addresses
}

/// The processes that descend from this one.
pub fn descendants(pid: i32) -> Vec<i32> {
    let all = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let children =
        all.filter(|child| stat(*child).is_some_and(|(_, _, parent)| parent == pid as u32));
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

/// A `plimsoll up` that has come up.
pub struct Up {
    pub folder: Folder,
    /// What it has exported.
    pub env: HashMap<String, String>,
    harness: Child,
    _cores: RwLockReadGuard<'static, ()>,
}

impl Up {
    /// `steps` are a scenario's set-up.
    pub fn start(steps: &str, options: &[&str]) -> Self {
        let folder = Folder::with(
            "t.feature",
            &format!("Feature: f\nScenario: s\n{steps}\nThen Node \"x\" exists\n"),
        );
        Self::in_folder(folder, &[&["t.feature"], options].concat())
    }

    pub fn in_folder(folder: Folder, args: &[&str]) -> Self {
        let _cores = one_core();
        let mut command = folder.command(&[&["up"], args].concat());
        let mut harness = command.stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(harness.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let pairs = line
            .strip_prefix("export ")
            .unwrap()
            .split(' ')
            .map(|pair| pair.split_once('=').unwrap());
        let env = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self { folder, env, harness, _cores }
    }

    pub fn pid(&self) -> i32 {
        self.harness.id() as i32
    }

    /// A program that reaches this cluster and its cloud, and knows of no other.
    pub fn client(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap())
            .env("HOME", self.folder.path(""))
            .envs(&self.env);
        command
    }

    /// Returns its exit code.
    pub fn end(&mut self, signal: Option<Signal>) -> Option<i32> {
        kill(Pid::from_raw(self.pid()), signal).unwrap();
        self.harness.wait().unwrap().code()
    }
}

impl Drop for Up {
    fn drop(&mut self) {
        if let Ok(None) = self.harness.try_wait() {
            self.end(Some(Signal::SIGINT));
        }
    }
}

/// Standard output, of a program that must succeed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let stdout = String::from_utf8(stdout).unwrap();
    assert!(status.success(), "{command:?}:\n{stdout}{}", String::from_utf8_lossy(&stderr));
    stdout
}

pub fn docker(args: &[&str]) -> String {
    output_of(Command::new("docker").args(args)).trim().to_owned()
}

/// The containers of one run. Each line is an id and its ports.
pub fn containers(harness: i32) -> String {
    let listed = docker(&[
        "ps",
        "--all",
        "--format",
        "{{.Label \"plimsoll.dev/owner\"}} {{.ID}} {{.Ports}}",
    ]);
    let own = listed
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(owner, _)| owner.split('/').nth(2) == Some(&harness.to_string()));
    own.map(|(_, rest)| rest).collect::<Vec<_>>().join("\n")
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

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A subject whose autoscaler is this shell script; `autoscaler` in it runs ours.
    pub fn write_subject(&self, script: &str, more: &str) {
        let prelude = format!(
            "HERE=$(dirname \"$0\")\necho $$ >\"$HERE/pid\"\nalias autoscaler='{PLIMSOLL} autoscaler \"$@\"'"
        );
        self.write("run.sh", &format!("{prelude}\n{script}\n"));
        let role = "extends: upstream-autoscaler\nautoscaler:\n  command: [sh, ./run.sh]\n  help: []\n  latency: 0s";
        self.write("subject.yaml", &format!("{SUBJECT}\n{role}\n{more}\n"));
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(PLIMSOLL);
        command.args(args).current_dir(self.0.path());
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        let _cores = one_core();
        self.finish(self.command(args).output().unwrap())
    }

    pub fn run_alone(&self, args: &[&str]) -> Run {
        self.run_alone_beside(|| (), args)
    }

    /// What `start` returns is dropped before any other test may run.
    pub fn run_alone_beside<T>(&self, start: impl FnOnce() -> T, args: &[&str]) -> Run {
        let _cores = CORES.write().unwrap_or_else(PoisonError::into_inner);
        let _started = start();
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

    /// Each case as `name: verdict`.
    pub fn verdicts(&self) -> Vec<String> {
        let verdict = |case: &Case| {
            let finding = [&case.failure, &case.error, &case.skipped].into_iter().flatten().next();
            format!("{}: {}", case.name, finding.map_or("passed", |finding| &finding.kind))
        };
        self.cases.iter().map(verdict).collect()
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
        #[serde(default)]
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
