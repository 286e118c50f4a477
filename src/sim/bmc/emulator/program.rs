//! An emulator as a child process.

use std::{
    env, fs, io,
    net::{Ipv4Addr, SocketAddr},
    os::fd::OwnedFd,
};

use futures::FutureExt;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::unix::pipe::Receiver,
    process::Command,
};

use super::{EmulatorError, EmulatorSpec, Output, Recipe, Running, Services};
use crate::{
    cluster::WorkDir,
    sys::process::{Port, Process},
};

/// Checks that the emulator's program is on `PATH`.
pub fn check(recipe: &Recipe) -> Result<(), EmulatorError> {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_there = env::split_paths(&path).any(|folder| folder.join(recipe.program).is_file());
    is_there.then_some(()).ok_or(EmulatorError::NoProgram {
        program: recipe.program,
        install_hint: recipe.install_hint,
    })
}

pub fn start(spec: &EmulatorSpec, output: &Output) -> io::Result<Running> {
    let (recipe, folder, port) = (spec.recipe, WorkDir::create()?, Port::reserve()?);
    fs::write(folder.path().join(recipe.script.0), recipe.script.1)?;
    let (ip, services) = if recipe.speaks_ipmi {
        // A UDP port cannot be reserved for the emulator, so it gets a random loopback address to
        // itself.
        let ip = Ipv4Addr::new(127, rand::random_range(1..255), rand::random(), rand::random());
        (ip, Services::Ipmi(spec.ipmi_ports().map(|port| (ip, port).into()).collect()))
    } else {
        let socket = SocketAddr::from((Ipv4Addr::LOCALHOST, port.number));
        (Ipv4Addr::LOCALHOST, Services::Redfish { socket, systems: spec.hosts })
    };

    let (reader, writer) = io::pipe()?;
    let mut command = Command::new(recipe.program);
    command
        .args(recipe.args)
        .envs(spec.environment(&folder.path().to_string_lossy(), ip.into(), port.number))
        .current_dir(folder.path())
        .stdout(writer.try_clone()?)
        .stderr(writer);
    let process = Process::spawn(command)?;
    let mut lines = BufReader::new(Receiver::from_owned_fd(OwnedFd::from(reader))?).split(b'\n');
    let output = output.clone();
    let read = tokio::spawn(async move {
        while let Ok(Some(line)) = lines.next_segment().await {
            output.add(&String::from_utf8_lossy(&line));
        }
    });
    let (exit, stopped) = (process.exited(), process.stopped());
    let end = async move {
        let status = tokio::select! {
            status = exit => status,
            () = stopped => return "was stopped by a signal".to_owned(),
        };
        _ = read.await;
        format!("ended ({status})")
    };
    Ok(Running {
        services,
        own_port: port.number,
        end: end.boxed(),
        resources: Box::new((process, port, folder)),
    })
}
