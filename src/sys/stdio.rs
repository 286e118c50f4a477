//! Writing lines to standard output and standard error.
//!
//! `println!` and `eprintln!` panic when the reader has closed the pipe, as `head` does, and a run
//! would then leave its cluster behind and write no report. Clippy denies those macros here.

use std::{
    fmt::Display,
    io::{self, Write},
};

/// Writes a line to standard output, if anybody still reads it.
pub fn say(line: impl Display) {
    _ = writeln!(io::stdout(), "{line}");
}

/// Writes a line to standard error, if anybody still reads it.
pub fn say_on_stderr(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}

/// Writes a warning to standard error.
pub fn warn(message: impl Display) {
    say_on_stderr(format_args!("warning: {message}"));
}
