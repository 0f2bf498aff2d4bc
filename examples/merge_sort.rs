//! A functional parallel merge sort.
//!
//! No slice changes once it is made: the halves are sorted in parallel, and merged into a new
//! slice. Each branch keeps only its merged result, so the collector frees the slices beneath it.
//!
//! ```text
//! cargo run --release --example merge_sort -- 10000000 --procs 2
//! ```

#![forbid(unsafe_code)]

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tallyheap::{Runtime, Slice, Task};

const SEED: u64 = 42;

/// Sorts pseudo-random numbers, checks the result, then prints the heap's statistics.
#[derive(Parser)]
#[command(name = "merge_sort")]
struct Args {
    /// How many numbers to sort
    #[arg(default_value_t = 1_000_000)]
    length: usize,
    /// The number of processors [default: all that the system offers]
    #[arg(long, value_name = "N")]
    procs: Option<usize>,
}

/// It forks all the way down, because a fork that is not stolen costs about as much as two calls.
fn sort<'h>(t: &'h Task, items: &[u64]) -> Slice<'h, u64> {
    if items.len() <= 1 {
        return t.alloc_slice(items.iter().copied());
    }
    let (left, right) = items.split_at(items.len() / 2);
    let (left, right) = t.par(|t| t.keep(sort(t, left)), |t| t.keep(sort(t, right)));
    merge(t, &left, &right)
}

fn merge<'h>(t: &'h Task, left: &[u64], right: &[u64]) -> Slice<'h, u64> {
    let (mut i, mut j) = (0, 0);
    // `alloc_slice` needs the length in advance, which a mapped range knows.
    t.alloc_slice((0..left.len() + right.len()).map(|_| {
        let from_left = j == right.len() || i < left.len() && left[i] <= right[j];
        let item = if from_left { left[i] } else { right[j] };
        i += usize::from(from_left);
        j += usize::from(!from_left);
        item
    }))
}

/// The first `length` numbers of SplitMix64.
fn random_numbers(length: usize) -> Result<Vec<u64>, String> {
    let mut numbers = Vec::new();
    numbers.try_reserve_exact(length).map_err(|e| format!("cannot hold {length} numbers: {e}"))?;
    numbers.extend((1..=length as u64).map(|i| {
        let z = SEED.wrapping_add(i.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }));
    Ok(numbers)
}

fn run(args: &Args, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let mut builder = Runtime::builder();
    if let Some(procs) = args.procs {
        builder = builder.procs(procs);
    }
    let rt = builder.build()?;
    let mut numbers = random_numbers(args.length)?;

    // The heap ends with the run, so the result is checked inside it.
    let (time, agrees) = rt.run(|t| {
        let start = Instant::now();
        let sorted = sort(t, &numbers);
        let time = start.elapsed();
        numbers.sort_unstable();
        (time, *sorted == *numbers)
    });
    if !agrees {
        return Err("the result differs from that of std's sort".into());
    }
    writeln!(out, "sorted {} numbers in {time:.1?}; std's sort agrees", args.length)?;
    Ok(writeln!(out, "\n{}", rt.stats())?)
}

fn main() -> ExitCode {
    let Err(error) = run(&Args::parse(), &mut io::stdout()) else { return ExitCode::SUCCESS };
    // A reader that stops early, as `head` does, is no failure.
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("merge_sort: {error}");
    ExitCode::FAILURE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_std_while_every_safepoint_collects() {
        let rt = Runtime::builder().procs(2).stress(true).build().unwrap();
        for length in [0, 1, 2, 3, 257] {
            let random = random_numbers(length).unwrap();
            let repeats = random.iter().map(|n| n % 3).collect();
            let ascending = (0..length as u64).collect();
            let descending = (0..length as u64).rev().collect();
            for mut items in [random, repeats, ascending, descending] {
                let sorted = rt.run(|t| sort(t, &items).to_vec());
                items.sort();
                assert_eq!(sorted, items);
            }
        }
    }

    #[test]
    fn allocates_one_slice_for_each_call_and_frees_most_on_the_way() {
        let numbers = random_numbers(1 << 18).unwrap();
        let level = |depth: u32| tallyheap::slice_size::<u64>(1 << (18 - depth)).get() << depth;
        let bytes: u64 = (0..=18).map(level).sum();
        for procs in [1, 2, 8] {
            let rt = Runtime::builder().procs(procs).build().unwrap();
            assert!(rt.run(|t| sort(t, &numbers).is_sorted()));
            assert_eq!(rt.bytes_allocated().get(), bytes);
            assert!(rt.stats().peak_held.get() < bytes / 2, "{}", rt.stats());
        }
    }

    #[test]
    fn reports_the_check_and_refuses_an_impossible_length() {
        let mut out = Vec::new();
        run(&Args::parse_from(["merge_sort", "1000", "--procs", "2"]), &mut out).unwrap();
        assert!(out.starts_with(b"sorted 1000 numbers in "));
        let error = run(&Args { length: usize::MAX, procs: Some(1) }, &mut out).unwrap_err();
        assert!(error.to_string().starts_with("cannot hold"), "{error}");
    }
}
