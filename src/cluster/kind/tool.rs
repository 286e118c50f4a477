//! Running `kind` and `docker`.

use std::{
    ffi::OsStr,
    fs,
    io::{Read, Seek},
    path::Path,
};

use tokio::process::Command;

use super::KindError;
use crate::sys::process::Process;

/// The most lines of a failed program's standard error that an error quotes.
const MAX_ERROR_LINES: usize = 12;

/// Runs a program, and returns its standard output. Dropping the future kills the program.
pub async fn run(program: &Path, args: &[&str]) -> Result<String, KindError> {
    let (output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut command = Command::new(program);
    // kind would take Podman if it found that first, and every other call here is Docker's.
    command
        .args(args)
        .env("KIND_EXPERIMENTAL_PROVIDER", "docker")
        .stdout(output.try_clone()?)
        .stderr(errors.try_clone()?);
    let process = Process::spawn(command)?;
    if process.exited().await == std::process::ExitStatus::default().to_string() {
        return Ok(read(output)?);
    }
    let errors = read(errors)?;
    let lines: Vec<_> = errors.lines().filter(|line| !line.trim().is_empty()).collect();
    // kind says what went wrong first, and then gives all that the step wrote.
    let first = lines
        .iter()
        .position(|line| line.starts_with("ERROR"))
        .unwrap_or(lines.len().saturating_sub(MAX_ERROR_LINES));
    let name = program.file_name().unwrap_or(OsStr::new("")).display();
    Err(KindError::Failed {
        command: format!("{name} {}", args[..args.len().min(2)].join(" ")),
        output: lines[first..].iter().take(MAX_ERROR_LINES).copied().collect::<Vec<_>>().join("\n"),
    })
}

pub async fn docker(args: &[&str]) -> Result<String, KindError> {
    run(Path::new("docker"), args).await
}

fn read(mut file: fs::File) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
