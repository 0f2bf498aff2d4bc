//! The programs on tallyheap, with the system's allocator for all that is not on its heap.

#![forbid(unsafe_code)]

#[path = "../examples.rs"]
mod examples;
#[path = "../inputs.rs"]
mod inputs;
mod tree;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use tallyheap::Runtime;
use tallyheap_suite::{Checksum, Clock, Job, Program};

use self::examples::map::Map;
use self::examples::{binary_trees, common, merge_sort};

/// Runs one program on tallyheap, and prints its seconds and its checksum.
#[derive(Parser)]
#[command(name = "suite-tallyheap")]
struct Args {
    #[command(flatten)]
    job: Job,
}

fn trees(rt: &Runtime, depth: u32) -> Checksum {
    let checks = binary_trees::run(rt, depth);
    let batches = [&checks.stretch].into_iter().chain(&checks.short_lived);
    Checksum::of(batches.chain([&checks.long_lived]).map(|batch| batch.check))
}

fn sort(rt: &Runtime, clock: &mut Clock, length: u64) -> Checksum {
    let numbers = clock.aside(|| inputs::numbers(length));
    rt.run(|t| {
        let sorted = merge_sort::sort(t, &numbers, merge_sort::GRAIN);
        clock.aside(|| Checksum::of(sorted.iter().copied()))
    })
}

fn map(rt: &Runtime, clock: &mut Clock, updates: u64) -> Checksum {
    rt.run(|t| {
        let map = t.iterate((0u64, Map::<u64, u64>::EMPTY), |t, (step, map)| {
            if step == updates {
                return t.done(map);
            }
            let map = match inputs::update(step, updates) {
                (key, Some(value)) => map.insert(t, key, value),
                (key, None) => map.remove(t, key),
            };
            t.again((step + 1, map))
        });
        let mut checksum = Checksum::default();
        clock.aside(|| map.for_each(&mut |key, value| checksum.extend([key, value])));
        checksum
    })
}

fn run(Job { program, threads, scale }: Job) -> Result<(), Box<dyn Error>> {
    let rt = Runtime::builder().procs(threads.into()).build()?;
    let size = program.size(scale);
    Ok(Clock::report(|clock| match program {
        Program::BinaryTrees => trees(&rt, size as u32),
        Program::MergeSort => sort(&rt, clock, size),
        Program::Map => map(&rt, clock, size),
        Program::Tree => tree::run(&rt, size as u32),
    })?)
}

fn main() -> ExitCode {
    common::exit_code("suite-tallyheap", run(Args::parse().job))
}
