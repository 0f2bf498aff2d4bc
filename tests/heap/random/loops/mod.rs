//! Long loops over mutable graphs stay within the default policy's bound on space.
//!
//! The heap, with its copies and side tables, takes at most 4 times the most live data, plus 16 MiB,
//! plus 2 MiB a processor. What one step allocates comes on top. The live data, the step, the results
//! and the bytes allocated all come from the [`model`].

mod heap;
mod model;
mod program;

use self::heap::Driver;
use self::program::{Program, SHAPES};
use crate::support::{KIB, MIB, assert_books, runtime};

/// The live data of a small program is lost in the bound's constant, and that of a large one is not.
const SMALL: u64 = 16 * KIB as u64;
const LARGE: u64 = 8 * MIB as u64;

/// Runs one program, and describes its excess if it goes over the bound.
fn excess(driver: Driver, program: &Program, procs: usize) -> Option<String> {
    let case = format!("{driver:?} on {procs} processor(s), {program:?}");
    let expected = model::run(program);
    // An outer step is an open scope until its inner loop ends, and keeps all that its state reached.
    // The outer steps of `Repeated` have no state, so only an inner step counts.
    let (runs, steps_at_once) = match driver {
        Driver::Loop | Driver::Persistent => (1, 1),
        Driver::Nested(inner) => (1, inner as usize),
        Driver::Repeated(runs) => (runs, 1),
    };
    let step = expected.steps.chunks(steps_at_once).map(|steps| steps.iter().sum::<u64>()).max();
    let bound = 4 * expected.most_live + ((16 + 2 * procs) * MIB) as u64 + step.unwrap();
    assert!(expected.allocated > 2 * bound, "too little is allocated to tell: {case}");

    let rt = runtime(procs);
    assert_eq!(driver.run(&rt, program), vec![expected.digest; runs as usize], "{case}");
    let stats = assert_books(&rt, runs * expected.allocated);
    let peak = stats.peak_heap_size.get() + stats.peak_metadata.get();
    let [live, used, allowed] = [expected.most_live, peak, bound].map(|n| n as f64 / MIB as f64);
    assert!(peak >= expected.most_live, "the peak is below the {live:.1} MiB alive: {case}");
    (peak > bound).then(|| format!("{used:.1} MiB for {live:.1} alive, over {allowed:.1}: {case}"))
}

/// Runs each shape at each of the `sizes`, and reports all that go over the bound.
fn check(driver: Driver, sizes: &[u64], seed: u64) {
    let cases = sizes.iter().flat_map(|&live| SHAPES.map(|shape| (shape, live)));
    let excesses = Vec::from_iter(cases.zip(seed << 32..).filter_map(|((shape, live), seed)| {
        let procs = 1 + (seed + (seed >> 32)) as usize % 2;
        excess(driver, &Program::generate(shape, live, seed), procs)
    }));
    assert!(excesses.is_empty(), "programs went over the bound:\n{}", excesses.join("\n"));
}

#[test]
fn in_a_loop() {
    check(Driver::Loop, &[SMALL, LARGE], 1);
}

#[test]
fn in_nested_loops_that_share_their_state() {
    check(Driver::Nested(24), &[SMALL, LARGE], 2);
}

#[test]
fn in_long_inner_loops() {
    check(Driver::Repeated(2), &[LARGE / 8], 3);
}

#[test]
fn in_calls_on_a_persistent_state() {
    check(Driver::Persistent, &[SMALL, LARGE], 4);
}
