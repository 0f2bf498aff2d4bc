//! Leak suspects, in simulated programs that free everything at their end.

use std::time::Duration;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use tallyheap_analysis::Strip;
use tallyheap_format::Combine;

use crate::draft::{Draft, columns, flowing, report_of};
use crate::trace::{Object, file, stripped, trace_of};

const SECOND: f64 = 1e6;
const RUN: f64 = 100.0;
const WEIGHT: u64 = 4096;

/// A site: its samples in a second at some time, and when one that is born then dies.
type Shape = (fn(f64) -> f64, fn(f64, &mut TestRng) -> f64);

fn collected(born: f64, period: f64) -> f64 {
    (born / period).floor() * period + period
}

/// The collections of a heap that doubles between them.
fn collected_ever_later(born: f64) -> f64 {
    [3.5, 7.0, 14.0, 28.0, 56.0].into_iter().find(|&at| at > born).unwrap_or(RUN)
}

/// Each leaks ten samples a second.
const LEAKS: [Shape; 5] = [
    (|_| 10.0, |_, _| RUN),
    (|at| if at < 1.0 { 1000.0 } else { 10.0 }, |_, _| RUN),
    (|at| if at < 40.0 { 0.0 } else { 10.0 }, |_, _| RUN),
    (|_| 50.0, |born, rng| if rng.random_bool(0.2) { RUN } else { collected(born, 7.0) }),
    (|_| 40.0, |born, rng| if rng.random_bool(0.25) { RUN } else { collected_ever_later(born) }),
];
/// A table that fills, one that fills ever more slowly, and a cache that evicts.
const PLATEAUS: [Shape; 3] = [
    (|at| if at < 50.0 { 20.0 } else { 0.0 }, |_, _| RUN),
    (|at| 80.0 * (-at / 12.0).exp(), |_, _| RUN),
    (|_| 30.0, |born, _| born + 25.0),
];
/// Three sawteeth, a spike near the end, and a few samples that come and go.
const OTHERS: [Shape; 5] = [
    (|_| 30.0, |born, _| collected(born, 3.0)),
    (|_| 30.0, |born, _| collected(born, 35.0)),
    (|_| 30.0, |born, _| collected_ever_later(born)),
    (|at| if (85.0..90.0).contains(&at) { 200.0 } else { 0.0 }, |_, _| 91.0),
    (|_| 0.5, |born, rng| born + rng.random_range(0.0..40.0)),
];

/// The leaks are on the lines from 10, the plateaus from 20, and the others from 30.
fn program(seed: u8) -> Vec<u8> {
    let rng = &mut TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let mut objects = Vec::new();
    for (line, (rate, death)) in
        (10..).zip(LEAKS).chain((20..).zip(PLATEAUS)).chain((30..).zip(OTHERS))
    {
        for born in (0..(1000.0 * RUN) as u32).map(|millis| f64::from(millis) / 1e3) {
            if rng.random_bool(rate(born) / 1e3) {
                let [born, died] = [born, death(born, rng).min(RUN)].map(|at| (at * SECOND) as u64);
                objects.push(Object { weight: WEIGHT, ..Object::new(line, 32, born, died) });
            }
        }
    }
    // It is idle for a while before it exits.
    objects.push(Object::new(1, 8, 0, (1.3 * RUN * SECOND) as u64));
    file(Draft::new(WEIGHT), &objects, &[])
}

/// The lines that keep growing, and those that have levelled off.
fn verdicts(file: &[u8]) -> [Vec<u64>; 2] {
    let trace = trace_of(file);
    ["growing", "levelled"].map(|list| {
        let mut lines = columns(&trace[list], ["line"]).concat();
        lines.sort();
        lines
    })
}

#[test]
fn leaks_are_told_from_plateaus_garbage_and_noise() {
    for seed in 0..12 {
        let file = program(seed);
        let [growing, levelled] = verdicts(&file);
        assert_eq!(growing, [10, 11, 12, 13, 14], "seed {seed}");
        assert_eq!(levelled[..3], [20, 21, 22], "seed {seed}");
        for site in trace_of(&file)["growing"].as_array().unwrap() {
            let samples = site["bytes_per_second"].as_f64().unwrap() / WEIGHT as f64;
            assert!((7.5..12.5).contains(&samples), "seed {seed}: {site}");
        }
    }
}

#[test]
fn a_stripped_file_has_the_same_suspects() {
    let every = |seconds, combine| Strip::new().interval(Duration::from_secs(seconds), combine);
    for seed in 0..3 {
        let file = program(seed);
        for strip in [
            every(1, Combine::Max),
            every(2, Combine::Mean),
            every(1, Combine::Max).threshold(Duration::from_secs(10)),
            Strip::new().threshold(Duration::from_secs(10)),
        ] {
            let name = format!("seed {seed}, {strip:?}");
            let [growing, levelled] = verdicts(&stripped(&file, strip));
            assert_eq!(growing, [10, 11, 12, 13, 14], "{name}");
            assert_eq!(levelled[..3], [20, 21, 22], "{name}");
        }
    }
}

#[test]
fn a_rise_of_a_few_samples_is_noise_unless_they_are_all_the_objects() {
    let objects = |weight| {
        let object = |i: u64| Object { weight, ..Object::new(1, 32, i * 1000, 12_000) };
        Vec::from_iter((0..12).map(object))
    };
    assert_eq!(verdicts(&file(Draft::new(WEIGHT), &objects(WEIGHT), &[]))[0], [0; 0]);
    assert_eq!(verdicts(&file(Draft::new(1), &objects(32), &[]))[0], [1]);
}

#[test]
fn a_floor_that_creeps_under_much_garbage_is_no_leak() {
    let table = Object::new(1, 100_000, 0, 100_000);
    let creep = (0..1000).map(|i| Object::new(1, 10, i * 100, 100_000));
    let garbage = (0..1000).map(|i| Object::new(1, 9000, i * 100, (i / 100 + 1) * 10_000));
    let mut objects = Vec::from_iter(creep.chain([table]));
    assert_eq!(verdicts(&file(Draft::new(1), &objects, &[]))[0], [1]);
    objects.extend(garbage);
    assert_eq!(verdicts(&file(Draft::new(1), &objects, &[]))[0], [0; 0]);
}

#[test]
fn the_answer_names_the_suspect_and_its_rate() {
    // 60 bytes in each tenth of a second are 35.2 KiB in a minute.
    let objects = Vec::from_iter((0..5000).map(|i| Object::new(7, 60, i * 100_000, 500_000_000)));
    let text = report_of(&file(Draft::new(1), &objects, &[])).to_string();
    let answer = flowing(&text.split("\n\n").next().unwrap());
    assert!(answer.contains("Item from src/app.rs:7 keeps growing, by 35."), "{text}");
    assert!(answer.ends_with("KiB/min."), "{text}");
}

#[test]
fn a_trace_with_births_only_at_its_start_is_not_judged() {
    let report = report_of(&file(Draft::new(1), &[Object::new(1, 8, 0, 1000)], &[]));
    assert!(flowing(&report).contains("Leaks too little of the trace has births to judge by"));
}
