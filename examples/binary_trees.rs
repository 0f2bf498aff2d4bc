//! The binary-trees program of the Computer Language Benchmarks Game.
//!
//! Each short-lived tree is built in a scope whose result is a plain number. Nothing can point into
//! such a scope when it ends, so it is freed by moving the frontier back: no collection ever runs.
//!
//! ```text
//! cargo run --release --example binary_trees -- 21 --procs 2
//! ```

#![forbid(unsafe_code)]

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use tallyheap::{Gc, Runtime, Task, Trace};

const MIN_DEPTH: u32 = 4;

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

#[derive(Trace)]
struct Tree<'h> {
    children: Option<(Gc<'h, Tree<'h>>, Gc<'h, Tree<'h>>)>,
}

fn build<'h>(t: &'h Task, depth: u32) -> Gc<'h, Tree<'h>> {
    let children = (depth > 0).then(|| (build(t, depth - 1), build(t, depth - 1)));
    t.alloc(Tree { children })
}

/// The number of nodes.
fn check(tree: &Tree) -> u64 {
    1 + tree.children.map_or(0, |(left, right)| check(&left) + check(&right))
}

/// Builds, checks and frees `trees` trees, at least one, and adds up their checks.
fn check_many(t: &Task, depth: u32, trees: u64) -> u64 {
    if trees == 1 {
        return t.scope(|t| t.keep(check(&build(t, depth))));
    }
    let half = trees / 2;
    let (a, b) = t.join(|t| check_many(t, depth, half), |t| check_many(t, depth, trees - half));
    a + b
}

fn benchmark(t: &Task, max_depth: u32, out: &mut impl Write) -> io::Result<()> {
    let stretch = max_depth + 1;
    writeln!(out, "stretch tree of depth {stretch}\t check: {}", check_many(t, stretch, 1))?;

    let long_lived = build(t, max_depth);
    for depth in (MIN_DEPTH..=max_depth).step_by(2) {
        let trees = 1 << (max_depth - depth + MIN_DEPTH);
        let sum = check_many(t, depth, trees);
        writeln!(out, "{trees}\t trees of depth {depth}\t check: {sum}")?;
    }
    writeln!(out, "long lived tree of depth {max_depth}\t check: {}", check(&long_lived))
}

fn run(args: &Args, out: &mut (impl Write + Send)) -> Result<(), Box<dyn Error>> {
    let mut builder = Runtime::builder();
    if let Some(procs) = args.procs {
        builder = builder.procs(procs);
    }
    let rt = builder.build()?;
    rt.run(|t| benchmark(t, args.depth.max(MIN_DEPTH + 2), out))?;
    Ok(writeln!(out, "\n{}", rt.stats())?)
}

fn main() -> ExitCode {
    let Err(error) = run(&Args::parse(), &mut io::stdout()) else { return ExitCode::SUCCESS };
    // A reader that stops early, as `head` does, is no failure.
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("binary_trees: {error}");
    ExitCode::FAILURE
}

#[cfg(test)]
mod tests {
    use super::*;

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
            rt.run(|t| benchmark(t, 12, &mut io::sink())).unwrap();
            let stats = rt.stats();
            assert_eq!((stats.allocated.get(), stats.reclaimed.get()), (bytes, bytes));
            assert_eq!(stats.collections, 0);
            assert!(stats.peak_held.get() < bytes / 4, "{stats}");
        }
    }
}
