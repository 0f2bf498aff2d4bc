//! The command's calls into the operating system, beyond those of `std`.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, ExitStatus};
use std::time::Duration;
use std::{fs, io, thread};

use rustix::fs::{Access, access};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketType};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use signal_hook::iterator::Signals;

/// These are usually sent to one process, so we pass them on.
const FORWARDED: [Signal; 2] = [Signal::TERM, Signal::HUP];
/// A terminal sends these to the program as well, so we only outlive them.
const OUTLIVED: [Signal; 2] = [Signal::INT, Signal::QUIT];

/// The user as whom this process acts.
pub fn user() -> u32 {
    process::geteuid().as_raw()
}

/// Whether there is such a process. It is not disturbed.
pub fn exists(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| process::test_kill_process(pid) != Err(Errno::SRCH))
}

/// The effective user of a process, where the system tells.
pub fn owner(pid: u32) -> Option<u32> {
    status_field(&pid.to_string(), "Uid:")?.split_whitespace().nth(1)?.parse().ok()
}

/// A line of what Linux says about a process. Other systems give `None`.
fn status_field(process: &str, name: &str) -> Option<String> {
    let status = fs::read(format!("/proc/{process}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
}

/// Checks that `path` could be opened for writing. Opening a FIFO to find out would wait.
pub fn check_writable(path: &Path) -> io::Result<()> {
    Ok(access(path, Access::WRITE_OK)?)
}

/// `patience` limits each write, and the wait for a place in the queue of a busy listener.
pub fn connect(socket: &Path, patience: Duration) -> io::Result<UnixStream> {
    let stream = UnixStream::from(net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?);
    stream.set_write_timeout(Some(patience))?;
    net::connect(&stream, &SocketAddrUnix::new(socket)?)?;
    Ok(stream)
}

/// What a shell calls a signal.
pub fn signal_name(signal: i32) -> String {
    let name = signal_hook::low_level::signal_name(signal);
    name.map_or_else(|| format!("signal {signal}"), str::to_owned)
}

/// Catches the signals that are meant for a child.
pub struct Relay(Signals);

impl Relay {
    /// A signal that is ignored, as under `nohup`, stays so: a handler would undo that for the child.
    pub fn new() -> io::Result<Self> {
        let mask = status_field("self", "SigIgn:");
        let ignored = mask.and_then(|mask| u128::from_str_radix(&mask, 16).ok()).unwrap_or(0);
        let wanted = FORWARDED.into_iter().chain(OUTLIVED).map(Signal::as_raw);
        let caught = wanted.filter(|n| ignored >> (n - 1) & 1 == 0);
        // If the end of a child were ignored, its status would be lost.
        Signals::new(caught.chain([Signal::CHILD.as_raw()])).map(Self)
    }

    /// Passes signals on until `child` ends. `failed` hears of each that could not be.
    pub fn wait(
        mut self,
        mut child: Child,
        failed: impl Fn(io::Error) + Sync,
    ) -> io::Result<ExitStatus> {
        let (pid, handle) = (Pid::from_child(&child), self.0.handle());
        thread::scope(|scope| {
            scope.spawn(|| {
                let caught = self.0.forever().filter_map(Signal::from_named_raw);
                for signal in caught.filter(|signal| FORWARDED.contains(signal)) {
                    process::kill_process(pid, signal).unwrap_or_else(|cause| failed(cause.into()));
                }
            });
            // The child is reaped only after the thread has ended, so its number cannot be reused.
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let ended = retry_on_intr(|| process::waitid(WaitId::Pid(pid), options));
            handle.close();
            ended
        })?;
        child.wait()
    }
}
