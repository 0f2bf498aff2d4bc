//! A generic persistent map, with heap strings as its keys.
//!
//! The updates run in one loop, whose memory follows the size of the map and not the number of
//! versions. The look-ups then share the last version between processors.
//!
//! ```text
//! cargo run --release --example persistent_map -- 2000000 --procs 2
//! ```
//!
//! The code that uses the heap is [`persistent_map`], in `examples/workloads`.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tallyheap_workloads::common;
use tallyheap_workloads::persistent_map::{self, Contents, name, update};

/// Inserts and removes generated keys, checks the result, then prints the heap's statistics.
#[derive(Parser)]
#[command(name = "persistent_map")]
struct Args {
    /// How many updates to make
    #[arg(default_value_t = 300_000)]
    updates: u32,
    /// The number of processors [default: all that the system offers]
    #[arg(long, value_name = "N")]
    procs: Option<usize>,
}

fn plain_apply<K: Ord>(
    mut map: BTreeMap<K, u64>,
    updates: u64,
    make_key: impl Fn(u64) -> K,
) -> BTreeMap<K, u64> {
    for step in 0..updates {
        match update(step, updates) {
            (key, Some(value)) => map.insert(make_key(key), value),
            (key, None) => map.remove(&make_key(key)),
        };
    }
    map
}

fn plain_run(updates: u64) -> Contents {
    let map = plain_apply(BTreeMap::new(), updates, name);
    let found = (0..updates).filter(|&step| map.contains_key(&name(update(step, updates).0)));
    Contents { found: found.count() as u64, entries: map.into_iter().collect() }
}

fn run(args: &Args, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let rt = common::builder(args.procs).build()?;
    let start = Instant::now();
    let updates = u64::from(args.updates);
    let contents = persistent_map::run(&rt, updates);
    let time = start.elapsed();
    if contents != plain_run(updates) {
        return Err("the result differs from that of std's BTreeMap".into());
    }
    let keys = contents.entries.len();
    writeln!(out, "{updates} updates left {keys} keys in {time:.1?}; std's BTreeMap agrees")?;
    Ok(writeln!(out, "\n{}", rt.stats())?)
}

fn main() -> ExitCode {
    common::exit_code("persistent_map", run(&Args::parse(), &mut io::stdout()))
}

#[cfg(test)]
mod tests {
    use tallyheap::{Str, Trace};

    use super::*;
    use tallyheap_workloads::persistent_map::apply;
    use tallyheap_workloads::persistent_map::map::Map;

    fn entries<K: Trace + Copy + Ord, V: Trace + Copy>(map: Map<K, V>) -> Vec<(K, V)> {
        let mut entries = Vec::new();
        map.for_each(&mut |key, value| entries.push((key, value)));
        entries
    }

    #[test]
    fn agrees_with_std_and_frees_old_versions() {
        let expected = plain_run(50_000);
        for rt in common::test_runtimes(false) {
            assert!(persistent_map::run(&rt, 50_000) == expected);
            let stats = rt.stats();
            assert!(stats.peak_held.get() < stats.allocated.get() / 3, "{stats}");
        }
    }

    #[test]
    fn agrees_with_std_while_every_safepoint_collects() {
        for rt in common::test_runtimes(true) {
            for updates in [0, 1, 2, 600] {
                assert_eq!(persistent_map::run(&rt, updates), plain_run(updates));
            }
        }
    }

    #[test]
    fn parallel_updates_of_integer_keys_leave_their_old_version_unchanged() {
        let plain = plain_apply(BTreeMap::new(), 400, |key| key);
        for rt in common::test_runtimes(true) {
            rt.run(|t| {
                let old = apply::<u64>(t, Map::EMPTY, 400, |_, key| key);
                let (a, b) = t.par(
                    |t| t.keep(apply(t, old, 300, |_, key| key)),
                    |t| t.keep(apply(t, old, 500, |_, key| key)),
                );
                for (map, updates) in [(old, 0), (a, 300), (b, 500)] {
                    let expected = plain_apply(plain.clone(), updates, |key| key);
                    assert_eq!(entries(map), Vec::from_iter(expected));
                }
            });
        }
    }

    #[test]
    fn every_version_of_a_map_of_heap_strings_survives_collections() {
        let text = |n: usize| format!("{n:03}");
        for rt in common::test_runtimes(true) {
            rt.run(|t| {
                // Keys come and then go in sorted order, which is the worst for the balance.
                let versions = t.iterate(vec![Map::<Str, Str>::EMPTY], |t, mut versions| {
                    let step = versions.len() - 1;
                    let (map, key) = (versions[step], t.alloc_str(&text(step % 50)));
                    versions.push(match step {
                        0..50 => map.insert(t, key, t.alloc_str(&text(step + 100))),
                        50..100 => map.remove(t, key),
                        _ => return t.done(versions),
                    });
                    t.again(versions)
                });
                assert_eq!(versions.len(), 101);
                for (step, map) in versions.into_iter().enumerate() {
                    let keys = step.saturating_sub(50)..step.min(50);
                    let found =
                        entries(map).into_iter().map(|(k, v)| (k.to_string(), v.to_string()));
                    assert!(found.eq(keys.map(|n| (text(n), text(n + 100)))), "version {step}");
                }
            });
        }
    }

    #[test]
    fn reports_the_check_and_then_the_stats() {
        let mut out = Vec::new();
        run(&Args::parse_from(["persistent_map", "1000", "--procs", "2"]), &mut out).unwrap();
        let out = String::from_utf8(out).unwrap();
        let (report, stats) = out.split_once("\n\n").unwrap();
        assert!(report.ends_with("agrees") && stats.contains("allocated"), "{out}");
    }
}
