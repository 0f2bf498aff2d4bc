//! A generic parallel merge sort.
//!
//! The halves are sorted in parallel, and merged in parallel into a new slice before it becomes
//! immutable. Each branch keeps only its merged result, so the collector frees the slices beneath it.
//!
//! ```text
//! cargo run --release --example merge_sort -- 10000000 --procs 2
//! ```
//!
//! The code that uses the heap is [`merge_sort`], in `examples/workloads`.

#![forbid(unsafe_code)]

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tallyheap_workloads::{common, merge_sort};

/// Sorts pseudo-random numbers, checks the result, then prints the heap's statistics.
#[derive(Parser)]
#[command(name = "merge_sort")]
struct Args {
    /// How many numbers to sort
    #[arg(default_value_t = 5_000_000)]
    length: usize,
    /// The number of processors [default: all that the system offers]
    #[arg(long, value_name = "N")]
    procs: Option<usize>,
}

fn run(args: &Args, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let rt = common::builder(args.procs).build()?;
    let mut numbers = merge_sort::input(args.length)?;
    let start = Instant::now();
    let sorted = merge_sort::run(&rt, &numbers);
    let time = start.elapsed();
    numbers.sort_unstable();
    if sorted != numbers {
        return Err("the result differs from that of std's sort".into());
    }
    writeln!(out, "sorted {} numbers in {time:.1?}; std's sort agrees", args.length)?;
    Ok(writeln!(out, "\n{}", rt.stats())?)
}

fn main() -> ExitCode {
    common::exit_code("merge_sort", run(&Args::parse(), &mut io::stdout()))
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering;

    use tallyheap::Trace;

    use super::*;
    use tallyheap_workloads::merge_sort::{GRAIN, input, sort};

    #[test]
    fn agrees_with_std_while_every_safepoint_collects() {
        for rt in common::test_runtimes(true) {
            for length in [0, 1, 2, 3, 257] {
                let random = input(length).unwrap();
                let repeats = random.iter().map(|n| n % 3).collect();
                let ascending = (0..length as u64).collect();
                let descending = (0..length as u64).rev().collect();
                for mut items in [random, repeats, ascending, descending] {
                    let sorted = rt.run(|t| sort(t, &items, 2).to_vec());
                    items.sort();
                    assert_eq!(sorted, items);
                }
            }
        }
    }

    /// Ordered by its first field alone.
    #[derive(Clone, Copy, Trace)]
    struct Tagged(u8, u64);

    impl Ord for Tagged {
        fn cmp(&self, other: &Self) -> Ordering {
            self.0.cmp(&other.0)
        }
    }

    impl PartialOrd for Tagged {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            Some(self.cmp(other))
        }
    }

    impl PartialEq for Tagged {
        fn eq(&self, other: &Self) -> bool {
            self.0 == other.0
        }
    }

    impl Eq for Tagged {}

    #[test]
    fn equal_items_of_another_type_keep_their_order() {
        let items: Vec<_> = (0..20_001).map(|i| Tagged(common::random(i) as u8 % 7, i)).collect();
        for rt in common::test_runtimes(false) {
            let sorted = merge_sort::run(&rt, &items);
            assert_eq!(sorted.len(), items.len());
            assert!(sorted.is_sorted_by(|a, b| (a.0, a.1) < (b.0, b.1)));
        }
    }

    #[test]
    fn allocates_one_slice_for_each_call_and_frees_most_on_the_way() {
        // Every level holds each number once, and every slice has a header of 16 bytes.
        let leaves = 512;
        let numbers = input(leaves * GRAIN).unwrap();
        let (levels, slices) = (leaves.ilog2() as usize + 1, 2 * leaves - 1);
        let bytes = (8 * numbers.len() * levels + 16 * slices) as u64;
        for rt in common::test_runtimes(false) {
            assert!(merge_sort::run(&rt, &numbers).is_sorted());
            assert_eq!(rt.bytes_allocated().get(), bytes);
            assert!(rt.stats().peak_held.get() < bytes * 2 / 3, "{}", rt.stats());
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
