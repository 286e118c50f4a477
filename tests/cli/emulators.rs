//! The real sushy-tools and virtualbmc, as programs and in containers.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::support::{
    Folder, Up, await_end, containers, descendants, docker, listening_addresses, one_core,
    repository, stat,
};

const PROGRAMS: [[&str; 2]; 2] = [["--bmc", "sushy"], ["--bmc", "vbmc"]];
const CONTAINERS: [[&str; 4]; 2] = [
    ["--bmc", "sushy", "--bmc-image", "plimsoll-sushy"],
    ["--bmc", "vbmc", "--bmc-image", "plimsoll-vbmc"],
];
const HOSTS: &str = "Given 2 spare bare-metal hosts with IPMI BMCs";

#[test]
#[ignore = "needs the emulators and their images; ci/real-bmcs runs it"]
fn bug_1861642_passes_on_every_backend() {
    let feature = repository("features/bugs/1861642-slow-bare-metal.feature");
    for backend in PROGRAMS
        .iter()
        .map(|options| &options[..])
        .chain(CONTAINERS.iter().map(|options| &options[..]))
    {
        let (folder, _cores) = (Folder::new(), one_core());
        let harness = folder
            .command(&[&["run", &feature], backend].concat())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let pid = harness.id() as i32;
        folder.finish(harness.wait_with_output().unwrap()).expect(0, &["5 passed", "hosts too"]);
        assert_eq!(containers(pid), "");
    }
}

#[test]
#[ignore = "needs the emulators; ci/real-bmcs runs it"]
fn virtual_media_ipv6_and_bad_bmcs_work_on_both() {
    for (backend, tally) in PROGRAMS.iter().zip([
        "4 passed, 0 failed, 0 errored, 0 skipped",
        "3 passed, 0 failed, 0 errored, 1 skipped",
    ]) {
        let selection = [
            "run",
            "--tags",
            "@bare-metal",
            "--name",
            "virtual-media|IPMI BMC on IPv6|are mended|is passed over",
        ];
        Folder::new().run(&[&selection[..], backend].concat()).expect(0, &[tally]);
    }
}

#[test]
#[ignore = "needs the emulators; ci/real-bmcs runs it"]
fn a_program_listens_on_loopback_and_dies_with_the_harness() {
    for backend in PROGRAMS {
        let mut up = Up::start(HOSTS, &backend);
        let mut processes = descendants(up.pid());
        processes.retain(|pid| stat(*pid).is_some_and(|(name, ..)| name.starts_with(backend[1])));
        let addresses: Vec<_> = processes.iter().copied().flat_map(listening_addresses).collect();
        assert!(
            !addresses.is_empty() && addresses.iter().all(|address| &address[6..9] == "7F:"),
            "{addresses:?}"
        );
        up.end(Some(Signal::SIGKILL));
        processes.into_iter().for_each(await_end);
    }
}

#[test]
#[ignore = "needs the emulators; ci/real-bmcs runs it"]
fn a_program_that_is_stopped_and_continued_is_an_error() {
    let mut up = Up::start(HOSTS, &PROGRAMS[0]);
    let is_sushy = |pid: &i32| stat(*pid).is_some_and(|(name, ..)| name.starts_with("sushy"));
    let sushy = Pid::from_raw(descendants(up.pid()).into_iter().find(is_sushy).unwrap());
    kill(sushy, Signal::SIGSTOP).unwrap();
    // A SIGCONT would discard a SIGSTOP that is still pending.
    while stat(sushy.as_raw()).is_some_and(|(_, state, _)| state != 'T') {
        std::thread::yield_now();
    }
    _ = kill(sushy, Signal::SIGCONT);
    await_end(up.pid());
    assert_eq!(up.end(None), Some(3));
}

#[test]
#[ignore = "needs Docker and the emulators' images; ci/real-bmcs runs it"]
fn a_container_is_published_on_loopback_and_goes_however_the_run_ends() {
    for (backend, signal, code) in [
        (CONTAINERS[0], Some(Signal::SIGINT), Some(130)),
        (CONTAINERS[1], Some(Signal::SIGKILL), None),
        (CONTAINERS[1], None, Some(3)),
    ] {
        let mut up = Up::start(HOSTS, &backend);
        let listed = containers(up.pid());
        let (id, ports) = listed.split_once(' ').unwrap();
        assert!(ports.split(", ").all(|port| port.starts_with("127.0.0.1:")), "{ports}");
        if signal.is_none() {
            docker(&["kill", id]);
        }
        assert_eq!(up.end(signal), code);
        // When the harness does not remove it, the engine does, a moment later.
        let began = Instant::now();
        while !containers(up.pid()).is_empty() {
            assert!(
                signal != Some(Signal::SIGINT) && began.elapsed() < Duration::from_secs(30),
                "{listed}"
            );
        }
    }
}

#[test]
#[ignore = "needs Docker; ci/real-bmcs runs it"]
fn a_missing_image_says_how_to_build_it() {
    let run = Folder::new().run(&["run", "--bmc", "sushy", "--bmc-image", "plimsoll-absent"]);
    run.expect(3, &["docker build --target sushy --tag plimsoll-absent"]);
}
