//! Running the program as if nothing stood between it and the shell.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::{fs, io, thread};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use signal_hook::iterator::Signals;
use signal_hook::low_level::signal_name;

use super::FAILED;
use crate::message::{Failure, say};

/// These are usually sent to one process, so we pass them on.
const FORWARDED: [Signal; 2] = [Signal::TERM, Signal::HUP];
/// A terminal sends these to the program as well, so we only outlive them.
const OUTLIVED: [Signal; 2] = [Signal::INT, Signal::QUIT];

/// Runs the program to its end, and returns the status that a shell would give it.
pub fn run(command: &mut Command) -> Result<ExitCode, Failure> {
    let program = command.get_program().display().to_string();
    let failure = |action: &str, cause: io::Error, status| {
        Failure::new(format_args!("cannot {action} {program}: {cause}")).with_status(status)
    };
    let signals = catch_signals().map_err(|cause| failure("watch", cause, FAILED))?;
    let child = command.spawn().map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => failure("run", cause, 127),
        _ => failure("run", cause, 126),
    })?;
    let status = wait(child, signals).map_err(|cause| failure("wait for", cause, FAILED))?;
    let code = status.code().or_else(|| {
        let signal = status.signal()?;
        let name = signal_name(signal).map_or_else(|| format!("signal {signal}"), str::to_owned);
        say(format_args!("{program} was ended by {name}"));
        Some(128 + signal)
    });
    Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(FAILED).into())
}

/// A signal that is ignored, as under `nohup`, stays so: a handler would undo that for the program.
fn catch_signals() -> io::Result<Signals> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0);
    let wanted = FORWARDED.into_iter().chain(OUTLIVED).map(Signal::as_raw);
    // If the end of a child were ignored, its status would be lost.
    Signals::new(wanted.filter(|n| ignored >> (n - 1) & 1 == 0).chain([Signal::CHILD.as_raw()]))
}

fn wait(mut child: Child, mut signals: Signals) -> io::Result<ExitStatus> {
    let (pid, handle) = (Pid::from_child(&child), signals.handle());
    thread::scope(|scope| {
        scope.spawn(|| {
            let caught = signals.forever().filter_map(Signal::from_named_raw);
            for signal in caught.filter(|signal| FORWARDED.contains(signal)) {
                if let Err(cause) = kill_process(pid, signal) {
                    say(format_args!("warning: cannot pass a signal on to the program: {cause}"));
                }
            }
        });
        // The child is reaped only after the thread has ended, so its number cannot be reused.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let ended = retry_on_intr(|| waitid(WaitId::Pid(pid), options));
        handle.close();
        ended
    })?;
    child.wait()
}
