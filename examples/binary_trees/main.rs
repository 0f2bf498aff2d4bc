//! The binary-trees program of the Computer Language Benchmarks Game.
//!
//! Each short-lived tree is built in a scope whose result is a plain number. Nothing can point into
//! such a scope when it ends, so it is freed by moving the frontier back: no collection ever runs.
//!
//! ```text
//! cargo run --release --example binary_trees -- 21 --procs 2
//! ```
//!
//! The code that uses the heap is [`binary_trees`], in `examples/workloads`.

#![forbid(unsafe_code)]

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use tallyheap_workloads::binary_trees::{self, Batch, Checks, MIN_DEPTH};
use tallyheap_workloads::common;

/// Builds and checks many binary trees, then prints the heap's statistics.
#[derive(Parser)]
#[command(name = "binary_trees")]
struct Args {
    /// The depth of the long-lived tree; less than 6 counts as 6
    #[arg(default_value_t = 18, value_parser = clap::value_parser!(u32).range(..=30))]
    depth: u32,
    /// The number of processors [default: all that the system offers]
    #[arg(long, value_name = "N")]
    procs: Option<usize>,
}

fn run(args: &Args, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let rt = common::builder(args.procs).build()?;
    let Checks { stretch, short_lived, long_lived } =
        binary_trees::run(&rt, args.depth.max(MIN_DEPTH + 2));
    let complete = |batch: &Batch| batch.check == batch.trees * ((2 << batch.depth) - 1);
    if !short_lived.iter().chain([&stretch, &long_lived]).all(complete) {
        return Err("a tree has the wrong number of nodes".into());
    }
    writeln!(out, "stretch tree of depth {}\t check: {}", stretch.depth, stretch.check)?;
    for Batch { trees, depth, check } in short_lived {
        writeln!(out, "{trees}\t trees of depth {depth}\t check: {check}")?;
    }
    writeln!(out, "long lived tree of depth {}\t check: {}", long_lived.depth, long_lived.check)?;
    Ok(writeln!(out, "\n{}", rt.stats())?)
}

fn main() -> ExitCode {
    common::exit_code("binary_trees", run(&Args::parse(), &mut io::stdout()))
}

#[cfg(test)]
mod tests {
    use tallyheap::Runtime;

    use super::*;
    use tallyheap_workloads::binary_trees::Tree;

    #[test]
    fn prints_the_standard_lines_and_then_the_stats() {
        let mut out = Vec::new();
        run(&Args::parse_from(["binary_trees", "10", "--procs", "2"]), &mut out).unwrap();
        let out = String::from_utf8(out).unwrap();
        let (lines, stats) = out.split_once("\n\n").unwrap();
        let expected = [
            "stretch tree of depth 11\t check: 4095",
            "1024\t trees of depth 4\t check: 31744",
            "256\t trees of depth 6\t check: 32512",
            "64\t trees of depth 8\t check: 32704",
            "16\t trees of depth 10\t check: 32752",
            "long lived tree of depth 10\t check: 2047",
        ];
        assert_eq!(lines, expected.join("\n"));
        assert!(stats.contains("allocated"), "{stats}");
    }

    #[test]
    fn every_node_is_counted_and_freed_without_a_collection() {
        let nodes = |depth: u32| (2u64 << depth) - 1;
        let short_lived: u64 = [4, 6, 8, 10, 12].map(|d| nodes(d) << (16 - d)).iter().sum();
        let bytes = (nodes(13) + nodes(12) + short_lived) * tallyheap::object_size::<Tree>().get();
        for procs in [1, 2, 8] {
            let rt = Runtime::builder().procs(procs).build().unwrap();
            binary_trees::run(&rt, 12);
            let stats = rt.stats();
            assert_eq!((stats.allocated.get(), stats.reclaimed.get()), (bytes, bytes));
            assert_eq!(stats.collections, 0);
            assert!(stats.peak_held.get() < bytes / 4, "{stats}");
        }
    }
}
