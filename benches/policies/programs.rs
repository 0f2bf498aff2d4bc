//! The examples, at the sizes that they have by default.

use std::hash::{DefaultHasher, Hash, Hasher};

use tallyheap::Runtime;
use tallyheap_workloads::lang::{self, samples};
use tallyheap_workloads::{
    bfs, binary_trees, common, dedup, merge_sort, persistent_map, word_index,
};

/// It returns a digest of its answer.
pub type Program = Box<dyn Fn(&Runtime) -> u64>;

const SAMPLES: [&str; 5] =
    [samples::COUNTERS, samples::FIB, samples::LIVE_TREE, samples::MERGE_SORT, samples::STRINGS];

fn digest(answer: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    answer.hash(&mut hasher);
    hasher.finish()
}

/// Five million words from a vocabulary of a million, whose frequencies follow Zipf's law.
fn text() -> Vec<u8> {
    let word = |index| {
        let rank = 1e6f64.powf(common::random(index) as f64 / u64::MAX as f64) as u64;
        format!("{:x} ", common::random(rank) >> 36).into_bytes()
    };
    (0..5_000_000).flat_map(word).collect()
}

fn interpret(rt: &Runtime) -> u64 {
    let mut output = Vec::new();
    for source in SAMPLES {
        lang::run_source(rt, source, &mut output).expect("the samples run");
    }
    digest(output)
}

pub fn all() -> Vec<(&'static str, Program)> {
    let (numbers, texts) = (merge_sort::input(5_000_000).expect("they fit"), [text()]);
    vec![
        ("binary_trees", Box::new(|rt| binary_trees::run(rt, 18).long_lived.check)),
        ("merge_sort", Box::new(move |rt| digest(merge_sort::run(rt, &numbers)))),
        ("word_index", Box::new(move |rt| digest(word_index::run(rt, &texts, 10).commonest))),
        ("dedup", Box::new(|rt| dedup::run(rt, 1_000_000).digest)),
        ("bfs", Box::new(|rt| digest(bfs::run(rt, 1_000_000).distances))),
        ("persistent_map", Box::new(|rt| digest(persistent_map::run(rt, 300_000).entries))),
        ("interpreter", Box::new(interpret)),
    ]
}
