//! `record` between the program and the signals that are meant for it.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::support::{Folder, Outcome, start};

/// Records a program that waits, and signals `record` or its process group.
fn signalled(send: impl FnOnce(Pid) -> rustix::io::Result<()>) -> Outcome {
    let folder = Folder::new();
    // A shell cannot undo it if the tests were started with a signal ignored.
    let script = "exec env --default-signal tallyheap record sh -c 'echo ready; exec sleep 60'";
    let child = start(folder.shell(script).process_group(0));
    send(Pid::from_child(&child)).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_killed_program_has_the_status_that_a_shell_gives() {
    Folder::new().run("tallyheap record sh -c 'kill -9 $$'").exits(137).says("ended by SIGKILL");
}

#[test]
fn a_request_to_stop_is_passed_on() {
    for (signal, status) in [(Signal::TERM, 143), (Signal::HUP, 129)] {
        signalled(|pid| kill_process(pid, signal)).exits(status).says("nothing was recorded");
    }
}

#[test]
fn ctrl_c_ends_the_program_and_leaves_time_to_report() {
    let outcome = signalled(|pid| kill_process_group(pid, Signal::INT));
    outcome.exits(130).says("ended by SIGINT").says("nothing was recorded");
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let script = "env --ignore-signal=HUP,CHLD tallyheap record sh -c 'kill -HUP $$; exit 3'";
    Folder::new().run(script).exits(3);
}
