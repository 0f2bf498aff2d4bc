//! Births, deaths and the other events of a trace.

use std::collections::HashMap;
use std::io::{self, PipeReader};
use std::os::fd::AsRawFd;
use std::{fs, thread};

use tallyheap::{Recorder, Runtime, WhenSlow};
use tallyheap_format::EventKind;

use super::{Line, Recorded, Scratch, assert_near, at, procs, record_with};
use crate::support::*;

/// The births of a trace, and what is left of them.
#[derive(Default)]
pub struct Replay {
    pub births: u64,
    pub born: u64,
    pub alive: HashMap<u64, u64>,
    pub dropped: u64,
}

impl Recorded {
    /// Checks that no id is born twice, and that each death follows its birth.
    pub fn replay(&self) -> Replay {
        let mut replay = Replay::default();
        for event in &self.events {
            match event.kind {
                EventKind::Birth(id, allocation) => {
                    assert_eq!(replay.alive.insert(id, allocation.weight), None);
                    (replay.births, replay.born) =
                        (replay.births + 1, replay.born + allocation.weight);
                }
                EventKind::Death(id) => _ = replay.alive.remove(&id).expect("it is alive"),
                EventKind::Dropped(count) => replay.dropped += count,
                _ => {}
            }
        }
        replay
    }

    fn count(&self, wanted: impl Fn(&EventKind) -> bool) -> u64 {
        self.events.iter().filter(|event| wanted(&event.kind)).count() as u64
    }
}

fn exact_trace(recorder: Recorder) -> Recorder {
    recorder.exact(true).trace(true)
}

#[test]
fn a_parallel_program_has_every_birth_death_collection_and_steal() {
    let mut stats = None;
    let recorded = record_with(procs(4), exact_trace, |rt| {
        assert_usable(rt, 0);
        rt.run(|t| assert_tree(tree(t, 15), 15));
        stats = Some(rt.stats());
    });
    let (stats, replay) = (stats.unwrap(), recorded.replay());
    assert_eq!(replay.born, tree_bytes(5) + LITTER + 100 * LINK + tree_bytes(15));
    assert!(replay.alive.is_empty() && replay.dropped == 0);
    assert_eq!(recorded.count(|kind| matches!(kind, EventKind::Steal(_))), stats.steals);
    let collections = recorded.events.iter().filter_map(|event| match event.kind {
        EventKind::Collection(collection) => Some(collection),
        _ => None,
    });
    let collections: Vec<_> = collections.collect();
    assert_eq!(collections.len() as u64, stats.collections);
    assert_eq!(collections.iter().map(|one| one.survived).sum::<u64>(), stats.survived.get());
    assert!(collections.iter().any(|one| recorded.names.text(one.reason) == "the scope grew"));
}

#[test]
fn an_object_that_moves_stays_one_allocation() {
    let moved = Line::new();
    let recorded = record_with(procs(1), exact_trace, |rt| {
        let state = rt.persistent(|t| t.keep(at(&moved, t.alloc(7u64))));
        for _ in 0..5 {
            state.read(|t, _| {
                list(t, 10);
                t.collect_next();
            });
        }
        assert_eq!(rt.stats().copied.get(), 5 * 16);
        rt.stop_recording().unwrap();
    });
    let replay = recorded.replay();
    assert_eq!((replay.births, replay.alive.into_values().collect()), (51, vec![16]));
    assert_eq!(recorded.total(&moved, |site| site.outlived), 16);
}

#[test]
fn the_readings_are_exact_and_keep_a_spike_between_two() {
    let recorded = record_with(
        procs(1),
        |recorder| recorder.trace(true),
        |rt| {
            rt.run(|t| {
                repeat(t, 1000, |t, step| _ = list(t, if step == 500 { 50_000 } else { 1000 }))
            })
        },
    );
    let readings = recorded.events.iter().filter_map(|event| match event.kind {
        EventKind::Reading(reading) => Some(reading),
        _ => None,
    });
    let readings: Vec<_> = readings.collect();
    let allocated = (999 * 1000 + 50_000) * LINK;
    assert_eq!(readings.last().map(|last| (last.allocated, last.held)), Some((allocated, 0)));
    // The garbage of the steps before may still be in the chunk.
    let highest = readings.iter().map(|reading| reading.highest).max().unwrap();
    assert!((50_000 * LINK..50_000 * LINK + DEFAULT_CHUNK as u64).contains(&highest), "{highest}");
    assert_near(recorded.replay().born, allocated, 0.1);
}

#[test]
fn recordings_start_and_stop_while_tasks_run() {
    let (rt, stop) = (runtime(3), Flag::default());
    thread::scope(|threads| {
        threads.spawn(|| {
            rt.run(|t| {
                t.iterate(list(t, 0), |t, kept| {
                    t.scope(|t| t.keep(tree(t, 6)));
                    let kept = Some(t.alloc(Link { value: 0, next: kept }));
                    if stop.is_set() { t.done(()) } else { t.again(kept) }
                });
            });
        });
        let traces = [(); 5].map(|()| {
            let scratch = Scratch::new();
            rt.start_recording(exact_trace(scratch.recorder(true))).unwrap();
            let enough = rt.bytes_allocated().get() + 2 * MIB as u64;
            eventually(|| {
                (rt.bytes_allocated().get() > enough).then_some(()).ok_or_else(String::new)
            });
            rt.stop_recording().unwrap();
            scratch
        });
        stop.set();
        for scratch in traces {
            let recorded = Recorded::read(&scratch.path);
            assert!(recorded.replay().born > MIB as u64 && recorded.report["complete"] == true);
        }
    });
}

#[test]
fn every_object_is_either_held_before_a_recording_or_born_in_it() {
    for _ in 0..10 {
        let (rt, scratch, stop) = (runtime(1), Scratch::new(), Flag::default());
        thread::scope(|threads| {
            threads.spawn(|| {
                rt.run(|t| {
                    while !stop.is_set() {
                        t.alloc(0u64);
                        t.poll();
                    }
                });
            });
            while rt.bytes_allocated().get() == 0 {
                thread::yield_now();
            }
            let began = rt.start_recording(exact_trace(scratch.recorder(true)));
            stop.set();
            began.unwrap();
        });
        rt.stop_recording().unwrap();
        let file = std::fs::File::open(&scratch.path).unwrap();
        let before = tallyheap_format::Reader::new(file).unwrap().start().held_before;
        let born = Recorded::read(&scratch.path).replay().born;
        assert_eq!(before + born, rt.bytes_allocated().get());
    }
}

const OBJECTS: u64 = 300_000;

/// Starts an exact trace into a pipe that nobody reads yet.
fn stalled(rt: &Runtime, when_slow: WhenSlow) -> PipeReader {
    let (reader, writer) = io::pipe().unwrap();
    let recorder = exact_trace(Recorder::new(format!("/dev/fd/{}", writer.as_raw_fd())));
    rt.start_recording(recorder.when_slow(when_slow)).unwrap();
    reader
}

fn allocate(rt: &Runtime) {
    rt.run(|t| repeat(t, OBJECTS / 1000, |t, _| _ = list(t, 1000)));
}

fn finish(rt: &Runtime, mut reader: PipeReader, first: impl FnOnce()) -> Replay {
    let scratch = Scratch::new();
    thread::scope(|threads| {
        threads.spawn(|| {
            io::copy(&mut reader, &mut fs::File::create(&scratch.path).unwrap()).unwrap()
        });
        first();
        rt.stop_recording().unwrap();
    });
    Recorded::read(&scratch.path).replay()
}

#[test]
fn a_slow_file_can_drop_whole_allocations_and_counts_them() {
    let rt = runtime(1);
    let reader = stalled(&rt, WhenSlow::Drop);
    // Enough to fill the pipe, however well it compresses.
    (0..10).for_each(|_| allocate(&rt));
    let replay = finish(&rt, reader, || ());
    assert!(replay.dropped > 0 && replay.alive.is_empty());
    assert_eq!(2 * replay.births + replay.dropped, 20 * OBJECTS);
}

#[test]
fn or_it_can_hold_the_program_up_and_lose_nothing() {
    let rt = runtime(1);
    let reader = stalled(&rt, WhenSlow::Wait);
    thread::scope(|threads| {
        // One round compresses to little more than a pipe holds, and sometimes to less.
        let program = threads.spawn(|| (0..4).for_each(|_| allocate(&rt)));
        eventually(|| {
            let before = rt.bytes_allocated().get();
            thread::sleep(std::time::Duration::from_millis(50));
            (before > 0 && rt.bytes_allocated().get() == before)
                .then_some(())
                .ok_or_else(String::new)
        });
        assert!(!program.is_finished());
        let replay = finish(&rt, reader, || program.join().unwrap());
        assert_eq!((replay.births, replay.dropped, replay.alive.len()), (4 * OBJECTS, 0, 0));
    });
}

#[test]
fn a_program_that_waits_for_its_file_goes_on_when_that_fails() {
    let rt = runtime(1);
    drop(stalled(&rt, WhenSlow::Wait));
    allocate(&rt);
    assert!(rt.stop_recording().is_err());
}

#[test]
fn a_file_that_stalls_for_ever_does_not_hang_the_end() {
    let rt = runtime(1);
    let _reader = stalled(&rt, WhenSlow::Drop);
    (0..10).for_each(|_| allocate(&rt));
    assert!(rt.stop_recording().unwrap_err().to_string().contains("takes no more bytes"));
}
