//! Random programs give the same objects and the same bytes on the heap as in a plain model.
//!
//! A new operation needs a variant and a strategy in [`program`], and an arm in each of [`model`]
//! and [`interpreter`]. A new kind of object also needs a [`snapshot::Node`].
//!
//! Programs whose branches race have no one outcome, and are in [`racy`].
//!
//! The seeds are fixed. Set `PROPTEST_CASES` to try more programs.

mod effects;
mod interpreter;
mod model;
mod program;
mod racy;
mod snapshot;
mod soak;

use std::cell::Cell;

use proptest::prop_assert_eq;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use tallyheap::Runtime;

use crate::profile::{Recorded, Scratch};
use crate::support::{assert_books, small_chunks};

/// Records every fourth case, exactly and by samples in turn. The result checks the recording,
/// given the bytes that the program should have allocated.
fn watch(rt: &Runtime, case: u32) -> impl FnOnce(u64) {
    let (scratch, exact) = (case.is_multiple_of(4).then(Scratch::new), case.is_multiple_of(8));
    if let Some(scratch) = &scratch {
        rt.start_recording(scratch.recorder(exact).peak_factor(1.01).trace(case.is_multiple_of(3)))
            .unwrap();
    }
    move |bytes| {
        let Some(scratch) = scratch else { return };
        rt.stop_recording().unwrap();
        let recorded = Recorded::read(&scratch.path);
        let replay = recorded.replay();
        assert!(
            replay.alive.is_empty() && (!exact || !case.is_multiple_of(3) || replay.born == bytes)
        );
        let by_site: u64 = recorded.totals.sites.iter().map(|site| site.bytes).sum();
        assert!(!exact || by_site == bytes, "the sites have {by_site} of {bytes} bytes");
    }
}

fn compare(procs: usize, stress: bool) {
    let rng_seed = RngSeed::Fixed(2 * procs as u64 + u64::from(stress));
    let config = Config { rng_seed, failure_persistence: None, ..Config::default() };
    let enough_to_tell = config.cases >= 100;
    let (copied, steals, cases) = (Cell::new(0), Cell::new(0), Cell::new(0));
    let outcome = TestRunner::new(config).run(&program::programs(), |program| {
        let (expected, bytes) = model::run(&program);
        let rt = small_chunks(procs).stress(stress).build().unwrap();
        let watched = watch(&rt, cases.replace(cases.get() + 1));
        prop_assert_eq!(interpreter::run(&rt, &program), expected);
        let stats = assert_books(&rt, bytes);
        watched(bytes);
        prop_assert_eq!((stats.entanglements, stats.outside.get()), (0, 0));
        copied.update(|sum| sum + stats.copied.get());
        steals.update(|sum| sum + stats.steals);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    if enough_to_tell {
        assert!(copied.get() > 0, "no program had an object moved");
        assert_eq!(steals.get() > 0, procs > 1);
    }
}

#[test]
fn on_1_processor() {
    compare(1, false);
}

#[test]
fn on_2_processors() {
    compare(2, false);
}

#[test]
fn on_8_processors() {
    compare(8, false);
}

#[test]
fn on_1_processor_under_stress() {
    compare(1, true);
}

#[test]
fn on_2_processors_under_stress() {
    compare(2, true);
}

#[test]
fn on_8_processors_under_stress() {
    compare(8, true);
}
