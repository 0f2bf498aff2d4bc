//! Running the program as if nothing stood between it and the shell.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};

use super::FAILED;
use crate::message::{Failure, say};
use crate::os::{Relay, signal_name};

/// Runs the program to its end, and returns the status that a shell would give it.
pub fn run(command: &mut Command) -> Result<ExitCode, Failure> {
    let program = command.get_program().display().to_string();
    let failure = |action: &str, cause: io::Error, status| {
        Failure::new(format_args!("cannot {action} {program}: {cause}")).with_status(status)
    };
    let relay = Relay::new().map_err(|cause| failure("watch", cause, FAILED))?;
    let child = command.spawn().map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => failure("run", cause, 127),
        _ => failure("run", cause, 126),
    })?;
    let warn =
        |cause| say(format_args!("warning: cannot pass a signal on to the program: {cause}"));
    let status = relay.wait(child, warn).map_err(|cause| failure("wait for", cause, FAILED))?;
    let code = status.code().or_else(|| {
        let signal = status.signal()?;
        say(format_args!("{program} was ended by {}", signal_name(signal)));
        Some(128 + signal)
    });
    Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(FAILED).into())
}
