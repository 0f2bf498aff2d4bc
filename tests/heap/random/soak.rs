//! Random programs of both kinds, one after another on a single runtime, under traces and snapshots.
//! It takes two seconds, or `SOAK_SECONDS`; `.ci/soak` runs it for long.

use std::time::{Duration, Instant};
use std::{env, fs};

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::{interpreter, model, program, racy};
use crate::profile::snapshots::under_snapshots;
use crate::profile::{Recorded, Scratch};
use crate::support::{MIB, assert_books, small_chunks};

/// The programs in one recording.
const ROUND: u64 = 20;

/// The process's resident bytes, where the system tells them.
fn resident() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}

#[test]
fn the_books_do_not_drift_and_memory_stays_flat() {
    let seconds = env::var("SOAK_SECONDS").map_or(2, |text| text.parse().expect("whole seconds"));
    let (rt, began) = (small_chunks(8).build().unwrap(), Instant::now());
    let (mut runner, programs) = (TestRunner::deterministic(), program::programs());
    let (mut allocated, mut seed, mut levels) = (0, 0, Vec::new());
    while began.elapsed() < Duration::from_secs(seconds) {
        let (scratch, exact, before) = (Scratch::new(), levels.len() % 2 == 0, allocated);
        rt.start_recording(scratch.recorder(exact).trace(true)).unwrap();
        under_snapshots(&rt, 1, || {
            for _ in 0..ROUND / 2 {
                let program = programs.new_tree(&mut runner).unwrap().current();
                let (expected, bytes) = model::run(&program);
                assert_eq!(interpreter::run(&rt, &program), expected, "{program:?}");
                seed += 1;
                allocated += bytes + racy::play(&rt, seed).bytes;
            }
        });
        rt.stop_recording().unwrap();
        let replay = Recorded::read(&scratch.path).replay();
        assert!(replay.alive.is_empty() && (!exact || replay.born == allocated - before));
        let stats = assert_books(&rt, allocated);
        assert_eq!(stats.outside.get(), 0);
        levels.push([stats.mapped.get(), resident().unwrap_or(0)]);
    }

    let highest =
        |part: &[[u64; 2]]| [0, 1].map(|i| part.iter().map(|level| level[i]).max().unwrap_or(0));
    let (first, second) = levels.split_at(levels.len() / 2);
    let (first, second, stats) = (highest(first), highest(second), rt.stats());
    println!(
        "{} programs, {:#} allocated, {} collections, {} steals, {} entanglements; mapped and \
         resident bytes at most {first:?} in the first half, {second:?} in the second",
        2 * seed,
        stats.allocated,
        stats.collections,
        stats.steals,
        stats.entanglements
    );
    // A short run is still warming up, and shares its process with other tests, and a
    // sanitizer keeps memory of its own.
    let is_flat = |i: usize| second[i] <= first[i] + first[i] / 4 + 16 * MIB as u64;
    assert!((seconds < 60 || is_flat(0)) && (seconds < 600 || is_flat(1)), "memory grew");
}
