//! Runs a process, and learns its peak resident size from the system.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};

/// The bytes in a unit of `ru_maxrss`.
const RESIDENT_UNIT: f64 = if cfg!(target_vendor = "apple") { 1.0 } else { 1024.0 };

/// What `command` printed, and the most bytes that it had resident. It must succeed.
pub fn run(command: &mut Command) -> io::Result<(String, f64)> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let output = io::read_to_string(child.stdout.take().expect("it is piped"));
    let (status, usage) = wait(child)?;
    if !status.success() {
        return Err(io::Error::other(status.to_string()));
    }
    Ok((output?, usage.ru_maxrss as f64 * RESIDENT_UNIT))
}

#[allow(unsafe_code, reason = "std has no wait4")]
fn wait(child: Child) -> io::Result<(ExitStatus, libc::rusage)> {
    let (pid, mut status, mut usage) = (child.id().cast_signed(), 0, MaybeUninit::uninit());
    loop {
        // SAFETY: both pointers are to locals of the right types, and a call that returns the
        // child's id has filled in the usage.
        unsafe {
            if libc::wait4(pid, &raw mut status, 0, usage.as_mut_ptr()) == pid {
                return Ok((ExitStatus::from_raw(status), usage.assume_init()));
            }
        }
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
}
