//! The speed and the memory of `strip` and `report`, on a long trace that comes through a pipe.
//!
//! After `cargo bench -p tallyheap-cli --bench traces --`, numbers such as `1e9` are lengths in
//! events (`1e8` by default), and other words select lines.
#![forbid(unsafe_code)]

mod workload;

use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, io, thread};

use nix::sys::resource::{UsageWho, getrusage};

const CASES: [&str; 6] = [
    "strip - -o -",
    "strip - -o - --threshold 60s",
    "strip - -o - --interval 1m",
    "strip - -o - --interval 1m --combine mean",
    "strip - -o - --threshold 60s --interval 1s",
    "report - --json",
];

/// The system knows the peak of all of a process's children together, so each case has a process.
const MEASURE: &str = "--measure";

fn main() -> io::Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1).filter(|word| word != "--bench"));
    if let [flag, events, case] = &arguments[..]
        && flag == MEASURE
    {
        return measure(events.parse().map_err(io::Error::other)?, case);
    }
    let mut lengths = Vec::from_iter(arguments.iter().filter_map(|word| word.parse::<f64>().ok()));
    let words = Vec::from_iter(arguments.iter().filter(|word| word.parse::<f64>().is_err()));
    if lengths.is_empty() {
        lengths.push(1e8);
    }
    println!("{} long-lived objects; rates in millions of events a second", workload::LONG_LIVED);
    println!(
        "{:44}{:>12}{:>8}{:>9}{:>10}{:>12}",
        "", "events", "rate", "per CPU", "peak MiB", "output MiB"
    );
    for events in lengths {
        for case in CASES.iter().filter(|case| words.iter().all(|word| case.contains(*word))) {
            let arguments = [MEASURE, &(events as u64).to_string(), case];
            if !Command::new(env::current_exe()?).args(arguments).status()?.success() {
                return Err(io::Error::other(format!("`{case}` has failed")));
            }
        }
    }
    Ok(())
}

/// "rate" is by the clock, and includes waiting for the workload. "per CPU" is by the command's own
/// user and system time.
fn measure(events: u64, case: &str) -> io::Result<()> {
    const MIB: f64 = (1 << 20) as f64;
    let began = Instant::now();
    let mut command = Command::new(env!("CARGO_BIN_EXE_tallyheap"));
    let mut child =
        command.args(case.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (input, mut output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    let writing = thread::spawn(move || workload::write(events, input));
    let output = io::copy(&mut output, &mut io::sink())? as f64 / MIB;
    let status = child.wait()?;
    let seconds = began.elapsed().as_secs_f64();
    if !status.success() {
        return Err(io::Error::other(status.to_string()));
    }
    let events = writing.join().expect("the workload does not panic")?;

    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let cpu = usage.user_time() + usage.system_time();
    let cpu_seconds = cpu.tv_sec() as f64 + cpu.tv_usec() as f64 / 1e6;
    let [rate, per_cpu] = [seconds, cpu_seconds].map(|seconds| events as f64 / 1e6 / seconds);
    let peak = usage.max_rss() as f64 * if cfg!(target_os = "macos") { 1.0 } else { 1024.0 } / MIB;
    println!("{case:44}{events:>12}{rate:>8.1}{per_cpu:>9.1}{peak:>10.0}{output:>12.1}");
    Ok(())
}
