//! `tallyheap strip`, and the progress bar.

use std::fs::File;
use std::io::Read;

use rustix::pty::{self, OpenptFlags};
use tallyheap_analysis::Recording;
use tallyheap_format::*;

use crate::support::{Folder, encode, frames};

/// A folder with `t.tally`, a trace of objects that are born a second apart. The first lives for
/// 90 seconds, and the others for no time.
fn traced(objects: u64) -> Folder {
    let mut random = fastrand::Rng::with_seed(1);
    let mut events = vec![Event { micros: 90_000_000, kind: EventKind::Death(0) }];
    for id in 0..objects {
        let (size, weight) = (random.u64(..), random.u64(1..1 << 40));
        let birth = EventKind::Birth(id, Allocation { site: 1, size, weight, synthetic: false });
        let kinds = [birth].into_iter().chain((id > 0).then_some(EventKind::Death(id)));
        events.extend(kinds.map(|kind| Event { micros: id * 1_000_000, kind }));
    }
    events.sort_by_key(|event| event.micros);
    let mut frames = frames(4096);
    frames[0] = Frame::Start(Start { trace: true, ..Start::default() });
    frames.splice(4..4, events.chunks(50).map(|part| Frame::Events(Events(part.to_vec()))));
    let folder = Folder::new();
    folder.write("t.tally", encode(&frames));
    folder
}

#[track_caller]
fn reduction(folder: &Folder, options: &str) -> Reduction {
    folder.run(&format!("tallyheap strip t.tally -o s.tally {options}")).quiet();
    Recording::read(&folder.read("s.tally")[..]).unwrap().reductions()[0]
}

/// What `script` shows on a terminal that is its standard output and error.
fn on_terminal(folder: &Folder, script: &str) -> String {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
    let name = pty::ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let mut shell = folder.shell(&format!("exec >{name} 2>&1; {script}"));
    let mut child = shell.env("TERM", "xterm").env_remove("NO_COLOR").spawn().unwrap();
    let mut shown = Vec::new();
    // The end of a terminal is an error.
    _ = File::from(master).read_to_end(&mut shown);
    child.wait().unwrap();
    String::from_utf8_lossy(&shown).into()
}

#[test]
fn the_options_choose_what_stays() {
    let folder = traced(100);
    for (options, kept, interval, combine) in [
        ("", 1, None, Combine::Max),
        ("--threshold 1.5m", 2, None, Combine::Max),
        ("--threshold 90.000001 --interval 1s", 1, Some(1_000_000), Combine::Max),
        ("--threshold 0 --interval 2ms --combine mean", 100, Some(2000), Combine::Mean),
    ] {
        let found = reduction(&folder, options);
        let found = (found.kept.allocations, found.interval_micros, found.combine);
        assert_eq!(found, (kept, interval, combine), "{options}");
        assert_eq!(folder.json("s.tally")["peak_held_bytes"], 4096);
    }
}

#[test]
fn durations_are_exact_and_nonsense_is_refused_by_name() {
    let folder = traced(1);
    for (text, micros) in [
        ("60", 60_000_000),
        ("60s", 60_000_000),
        ("1m", 60_000_000),
        ("1.5h", 5_400_000_000),
        ("250ms", 250_000),
        ("2d", 172_800_000_000),
        (".1", 100_000),
        ("7us", 7),
    ] {
        assert_eq!(
            reduction(&folder, &format!("--threshold {text}")).threshold_micros,
            Some(micros)
        );
    }
    let nonsense = ["", "soon", "s", "-1", "+1", "1e3", "1.2.3", "1 s", "1w", "1h30m", "inf", "1é"];
    let faults =
        [("0", "more than 0"), ("0.5us", "whole microseconds"), ("999999999d", "too long")];
    for (text, why) in nonsense.map(|text| (text, "expected a number")).into_iter().chain(faults) {
        let outcome = folder.run(&format!("tallyheap strip t.tally -o no --interval '{text}'"));
        outcome.exits(2).says(&format!("'{text}' for '--interval")).says(why);
    }
    folder.run("tallyheap strip t.tally -o no --combine mean").exits(2).says("--interval");
}

#[test]
fn pipes_give_what_files_give_and_may_close_early() {
    let folder = traced(20_000);
    reduction(&folder, "--interval 1");
    folder.run("cat t.tally | tallyheap strip - -o - --interval 1 | cat >piped").quiet();
    assert!(folder.read("piped") == folder.read("s.tally"));
    folder.run("tallyheap strip t.tally -o - --interval 1 | true").quiet();
}

#[test]
fn a_failure_names_its_cause_and_changes_no_file() {
    let folder = traced(100);
    folder.write("old", "precious");
    let before = (folder.names(), folder.read("t.tally"));
    for (script, words) in [
        ("tallyheap strip a.tally -o old", "cannot strip a.tally: the recording has no trace"),
        ("tallyheap strip old -o new", "cannot strip old: the file is not a tallyheap recording"),
        ("tallyheap strip t.tally -o ./t.tally", "it is also an input"),
        ("TMPDIR=/nowhere tallyheap strip t.tally -o old", "a temporary file in /nowhere failed"),
    ] {
        folder.run(script).exits(1).says(words);
    }
    assert_eq!((folder.names(), folder.read("t.tally")), before);
    assert_eq!(folder.read("old"), b"precious");
}

#[test]
fn what_comes_from_a_cut_file_stays_incomplete() {
    let folder = traced(100);
    folder.run("head -c 1000 t.tally | tallyheap strip - -o s.tally").exits(0).says("is cut off");
    folder.run("tallyheap strip s.tally -o u.tally").exits(0).says("was cut off or damaged");
    assert_eq!(folder.json("u.tally")["complete"], false);
}

#[test]
fn a_terminal_shows_the_progress_of_a_long_input_and_gets_no_recording() {
    let folder = traced(120_000);
    for command in ["strip t.tally -o s.tally", "report - <t.tally >text"] {
        let shown = on_terminal(&folder, &format!("tallyheap {command}"));
        assert!(shown.contains("reading") && shown.contains("left"), "{shown:?}");
        folder.run(&format!("tallyheap {command}")).quiet();
    }
    let shown = on_terminal(&folder, "tallyheap strip s.tally -o u.tally");
    assert_eq!(shown, "tallyheap: allocations: 1 kept, 0 removed\r\n");
    assert!(on_terminal(&folder, "tallyheap strip s.tally -o -").contains("a recording is binary"));
}
