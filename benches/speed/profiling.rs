//! What recording costs: each line compares a program with itself.

use std::hint::black_box;

use tallyheap::{Gc, Recorder, Runtime, Task, Trace};
use tallyheap_analysis::Recording;
use tallyheap_workloads::timing::{Bench, runtime, selected, verdict};

use crate::binary_trees;

#[derive(Trace)]
struct Link<'h>(u64, Option<Gc<'h, Link<'h>>>);

const OBJECTS: u64 = 10_000_000;

fn sum(list: Option<Gc<Link>>) -> u64 {
    std::iter::successors(black_box(list), |link| link.1).map(|link| link.0).sum()
}

/// Every object stays alive. In one scope nothing is ever collected, which is the cheapest that a
/// program can grow.
fn grow_in_scope(t: &Task) -> u64 {
    sum((0..OBJECTS).fold(None, |next, i| Some(t.alloc(Link(i, next)))))
}

fn grow_in_loop(t: &Task) -> u64 {
    sum(t.iterate((0u64, None::<Gc<Link>>), |t, (i, next)| match i {
        OBJECTS => t.done(next),
        _ => t.again((i + 1, Some(t.alloc(Link(i, next))))),
    }))
}

/// The time includes opening the file, the last profile, and closing it.
fn recorded<R>(procs: usize, settings: Settings, program: impl FnOnce(&Runtime) -> R) -> R {
    let (folder, rt) = (tempfile::tempdir().expect("there is room for a file"), runtime(procs));
    rt.start_recording(settings(Recorder::new(folder.path().join("heap.tally"))))
        .expect("it opens");
    let result = program(&rt);
    rt.stop_recording().expect("it is written");
    result
}

type Settings = fn(Recorder) -> Recorder;

const TRACE_SIZE: &str = "sampled trace, the file for each sample";

/// The whole file counts, with its counters and profiles.
fn trace_size<R>(program: impl FnOnce(&Runtime) -> R) -> f64 {
    let (file, rt) =
        (tempfile::NamedTempFile::new().expect("there is room for a file"), runtime(2));
    rt.start_recording(Recorder::new(&file).trace(true)).expect("it opens");
    program(&rt);
    rt.stop_recording().expect("it is written");
    let bytes = std::fs::read(&file).expect("it can be read");
    let recording = Recording::read(&bytes[..]).expect("it is a recording");
    let sites = &recording.totals().expect("it has totals").sites;
    bytes.len() as f64 / sites.iter().map(|site| site.samples).sum::<u64>() as f64
}

pub fn run() {
    let trees = |rt: &Runtime| rt.run(binary_trees::ours);
    for procs in [1, 2] {
        let name = &format!("sampling, binary-trees, {procs} thread(s)");
        Bench { name, operations: 1, rounds: 11, target: Some(1.03) }.against(
            || recorded(procs, |recorder| recorder, trees),
            "not recording",
            || trees(&runtime(procs)),
        );
    }
    for procs in [1, 2] {
        let name = &format!("sampled trace, binary-trees, {procs} thread(s)");
        Bench { name, operations: 1, rounds: 11, target: Some(1.05) }.against(
            || recorded(procs, |recorder| recorder.trace(true), trees),
            "not recording",
            || trees(&runtime(procs)),
        );
    }
    if selected(TRACE_SIZE) {
        let bytes = trace_size(trees);
        println!("{TRACE_SIZE:44} {bytes:>8.1} B {}", verdict(bytes, Some(16.0)));
    }
    let name = "exact recording, binary-trees, each object";
    Bench { name, operations: binary_trees::objects(), rounds: 3, target: Some(15.0) }
        .more_than(|| recorded(1, |recorder| recorder.exact(true), trees), || trees(&runtime(1)));
    for (how, grow) in [("a loop", grow_in_loop as fn(&Task) -> u64), ("one scope", grow_in_scope)]
    {
        let name = &format!("peak profiles, only growing in {how}");
        Bench { name, operations: 1, rounds: 11, target: Some(2.0) }.against(
            || recorded(1, |recorder| recorder, |rt| rt.run(grow)),
            "not recording",
            || runtime(1).run(grow),
        );
    }
}
