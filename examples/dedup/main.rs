//! Removes duplicate strings with a lock-free hash set.
//!
//! The program is entangled on purpose: tasks compare their strings with those that parallel tasks
//! have just put in the set. On several processors the statistics show the pins that this takes.
//!
//! ```text
//! cargo run --release --example dedup -- 10000000 --procs 2
//! ```
//!
//! The code that uses the heap is [`dedup`], in `examples/workloads`.

#![forbid(unsafe_code)]

use std::collections::HashSet;
use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tallyheap_workloads::common;
use tallyheap_workloads::dedup::{self, Summary};

/// Removes the duplicates from generated strings, checks the result, then prints the heap's statistics.
#[derive(Parser)]
#[command(name = "dedup")]
struct Args {
    /// How many strings to generate
    #[arg(default_value_t = 1_000_000)]
    count: u32,
    /// The number of processors [default: all that the system offers]
    #[arg(long, value_name = "N")]
    procs: Option<usize>,
}

fn plain_dedup(count: usize) -> HashSet<String> {
    (0..count).map(|index| dedup::string(index, count)).collect()
}

fn run(args: &Args, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let rt = common::builder(args.procs).build()?;
    let start = Instant::now();
    let count = args.count as usize;
    let summary = dedup::run(&rt, count);
    let time = start.elapsed();
    if summary != Summary::of(plain_dedup(count)) {
        return Err("the result differs from that of std's HashSet".into());
    }
    let different = summary.different;
    writeln!(out, "kept {different} of {count} strings in {time:.1?}; std's HashSet agrees")?;
    Ok(writeln!(out, "\n{}", rt.stats())?)
}

fn main() -> ExitCode {
    common::exit_code("dedup", run(&Args::parse(), &mut io::stdout()))
}

#[cfg(test)]
mod tests {
    use tallyheap::Runtime;

    use super::*;

    fn assert_same_strings(rt: &Runtime, count: usize) {
        let mut found: Vec<_> =
            rt.run(|t| dedup::dedup(t, count).iter(t).map(|s| s.to_string()).collect());
        let mut expected = Vec::from_iter(plain_dedup(count));
        found.sort();
        expected.sort();
        assert!(found == expected, "wrong set for {count} strings");
    }

    #[test]
    fn keeps_each_string_once_and_counts_every_byte() {
        let count = 1 << 17;
        let size = |index| 16 + dedup::string(index, count).len().next_multiple_of(8);
        let bytes = 16 + 8 * (count / 2) + (0..count).map(size).sum::<usize>();
        for rt in common::test_runtimes(false) {
            assert_same_strings(&rt, count);
            let stats = rt.stats();
            assert_eq!(
                (stats.allocated.get(), stats.reclaimed.get()),
                (bytes as u64, bytes as u64)
            );
        }
    }

    #[test]
    fn agrees_with_std_while_every_safepoint_collects() {
        for rt in common::test_runtimes(true) {
            for count in [0, 1, 2, 5, 2000] {
                assert_same_strings(&rt, count);
            }
        }
    }

    #[test]
    fn reports_the_check_and_then_the_stats() {
        let mut out = Vec::new();
        run(&Args::parse_from(["dedup", "1000", "--procs", "2"]), &mut out).unwrap();
        let out = String::from_utf8(out).unwrap();
        let (report, stats) = out.split_once("\n\n").unwrap();
        assert!(report.ends_with("agrees") && stats.contains("allocated"), "{out}");
    }
}
