//! A parallel breadth-first search of a graph on the heap.
//!
//! The vertices of a frontier claim their neighbours in a shared array of parents. It holds plain
//! numbers, so the tasks race for its slots without becoming entangled.
//!
//! ```text
//! cargo run --release --example bfs -- 10000000 --procs 2
//! ```
//!
//! The code that uses the heap is [`bfs`], in `examples/workloads`.

#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tallyheap_workloads::bfs::{self, Paths, SOURCE, UNREACHED, neighbours};
use tallyheap_workloads::common;

/// Searches a generated directed graph, checks the result, then prints the heap's statistics.
#[derive(Parser)]
#[command(name = "bfs")]
struct Args {
    /// How many vertices the graph has
    #[arg(default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1..))]
    vertices: u32,
    /// The number of processors [default: all that the system offers]
    #[arg(long, value_name = "N")]
    procs: Option<usize>,
}

fn plain_distances(vertices: u32) -> Vec<u32> {
    let mut distances = vec![UNREACHED; vertices as usize];
    distances[SOURCE as usize] = 0;
    let mut queue = VecDeque::from([SOURCE]);
    while let Some(vertex) = queue.pop_front() {
        for next in neighbours(vertex, vertices) {
            if distances[next as usize] == UNREACHED {
                distances[next as usize] = distances[vertex as usize] + 1;
                queue.push_back(next);
            }
        }
    }
    distances
}

/// The distances must be those of a plain search, and each parent one edge nearer to the source.
fn check(Paths { parents, distances }: &Paths, vertices: u32) -> Result<(), String> {
    if *distances != plain_distances(vertices) {
        return Err("the distances differ from those of a sequential search".into());
    }
    let has_right_parent =
        |vertex: u32| match (distances[vertex as usize], parents[vertex as usize]) {
            (UNREACHED, parent) => parent == UNREACHED,
            (0, parent) => parent == SOURCE,
            (distance, parent) => {
                distances.get(parent as usize) == Some(&(distance - 1))
                    && neighbours(parent, vertices).any(|next| next == vertex)
            }
        };
    match (0..vertices).find(|&vertex| !has_right_parent(vertex)) {
        Some(vertex) => Err(format!("the parent of vertex {vertex} is on no shortest path")),
        None => Ok(()),
    }
}

fn run(args: &Args, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let rt = common::builder(args.procs).build()?;
    let start = Instant::now();
    let paths = bfs::run(&rt, args.vertices);
    let time = start.elapsed();
    check(&paths, args.vertices)?;
    let reached = || paths.distances.iter().filter(|&&distance| distance != UNREACHED);
    let (count, depth) = (reached().count(), reached().max().unwrap_or(&0));
    write!(out, "reached {count} of {} vertices within {depth} edges", args.vertices)?;
    writeln!(out, " in {time:.1?}; a sequential search agrees")?;
    Ok(writeln!(out, "\n{}", rt.stats())?)
}

fn main() -> ExitCode {
    common::exit_code("bfs", run(&Args::parse(), &mut io::stdout()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_shortest_paths_without_entanglement() {
        for rt in common::test_runtimes(false) {
            let paths = bfs::run(&rt, 100_000);
            assert_eq!(check(&paths, 100_000), Ok(()));
            let unreached = paths.distances.iter().filter(|&&d| d == UNREACHED).count();
            assert!((1..1000).contains(&unreached), "{unreached}");
            assert_eq!(rt.stats().entanglements, 0);
        }
    }

    #[test]
    fn finds_them_while_every_safepoint_collects() {
        for rt in common::test_runtimes(true) {
            for vertices in [1, 2, 3, 500] {
                assert_eq!(check(&bfs::run(&rt, vertices), vertices), Ok(()));
            }
        }
    }

    #[test]
    fn the_check_notices_a_wrong_parent_or_distance() {
        let mut paths = bfs::run(&common::builder(Some(1)).build().unwrap(), 100);
        let vertex = paths.distances.iter().position(|&distance| distance == 2).unwrap();
        paths.parents[vertex] = SOURCE;
        assert!(check(&paths, 100).unwrap_err().starts_with("the parent"));
        paths.distances[vertex] = 1;
        assert!(check(&paths, 100).unwrap_err().starts_with("the distances"));
    }

    #[test]
    fn reports_the_check_and_then_the_stats() {
        let mut out = Vec::new();
        run(&Args::parse_from(["bfs", "1000", "--procs", "2"]), &mut out).unwrap();
        let out = String::from_utf8(out).unwrap();
        let (report, stats) = out.split_once("\n\n").unwrap();
        assert!(report.ends_with("agrees") && stats.contains("allocated"), "{out}");
    }
}
