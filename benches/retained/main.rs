//! The time and the memory that it takes to read a snapshot of ten million objects and find their
//! retained sizes. Each is read by a child process, whose peak is then its own.

use std::fs::{self, File};
use std::process::Command;
use std::{env, ffi::OsStr};

use tallyheap_analysis::Heap;
use tallyheap_workloads::shapes::{OBJECTS, SHAPES};
use tallyheap_workloads::timing::{runtime, selected, time, verdict};

/// Gives a child the file to read.
const FILE: &str = "TALLYHEAP_BENCH_SNAPSHOT";

fn main() {
    if let Some(file) = env::var_os(FILE) {
        return measure(&file);
    }
    for (shape, build) in SHAPES {
        let name = format!("retained sizes, {shape}");
        if !selected(&name) {
            continue;
        }
        let (rt, file) = (runtime(2), tempfile::NamedTempFile::new().expect("a temporary file"));
        let snapshot = rt.run(|t| {
            build(t);
            rt.snapshot()
        });
        snapshot.write_to(&file).expect("room for the snapshot");
        let mut child = Command::new(env::current_exe().expect("the benchmark's own path"));
        let output = child.env(FILE, file.path()).output().expect("a child process");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        print!("{name:44} {}", String::from_utf8_lossy(&output.stdout));
    }
}

fn measure(file: &OsStr) {
    let (heap, elapsed) = time(|| Heap::read(File::open(file).unwrap()).unwrap());
    let (seconds, gib) = (elapsed.as_secs_f64(), peak_resident_kib() / f64::from(1 << 20));
    // In each shape one root retains everything.
    let retained: Vec<_> = heap.roots().map(|root| root.retained()).collect();
    assert_eq!((heap.len(), retained), (OBJECTS, vec![heap.snapshot().held]));
    let verdicts = [verdict(seconds, Some(5.0)), verdict(gib, Some(1.0))];
    println!("{seconds:>5.2} s {}   {gib:.2} GiB {}", verdicts[0], verdicts[1]);
}

fn peak_resident_kib() -> f64 {
    let status = fs::read_to_string("/proc/self/status").expect("Linux's /proc");
    let field = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    field.and_then(|kib| kib.trim().parse().ok()).expect("the peak resident size")
}
