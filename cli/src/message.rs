//! What the command says on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

/// Writes one line. Control characters, which names of files can hold, are escaped.
pub fn say(message: impl Display) {
    let mut line = String::from("tallyheap: ");
    for c in message.to_string().chars() {
        if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line.push('\n');
    // There is nowhere to report that standard error has failed.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Why a subcommand gives up.
pub struct Failure {
    message: String,
    status: u8,
}

impl Failure {
    /// A failure with exit status 1.
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), status: 1 }
    }

    /// The same with another exit status.
    pub fn with_status(self, status: u8) -> Self {
        Self { status, ..self }
    }

    /// Tells the user, and returns the exit status.
    pub fn announce(&self) -> ExitCode {
        say(format_args!("error: {}", self.message));
        self.status.into()
    }
}
