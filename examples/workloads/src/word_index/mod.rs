//! The count itself, from texts in memory to the commonest words.

pub mod build;
mod index;
pub mod words;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tallyheap::Runtime;

use self::index::Index;

/// What is left of the index when its run has ended.
#[derive(Debug, PartialEq, Eq)]
pub struct Summary {
    /// Words and their counts, commonest first, with ties in the order of the words.
    pub commonest: Vec<(String, u64)>,
    pub total: u64,
    pub different: usize,
}

/// Indexes `texts`, and finds their `top` commonest words.
pub fn run(rt: &Runtime, texts: &[Vec<u8>], top: usize) -> Summary {
    rt.run(|t| summarize(build::index(t, texts, build::GRAIN), top))
}

fn summarize(index: Index, top: usize) -> Summary {
    let mut total = 0;
    let mut best = BinaryHeap::new();
    index.for_each(&mut |word, count| {
        total += count;
        let rank = (Reverse(count), word);
        if best.len() < top {
            best.push(rank);
        } else if let Some(mut worst) = best.peek_mut().filter(|worst| rank < **worst) {
            *worst = rank;
        }
    });
    let ranks = best.into_sorted_vec().into_iter();
    let commonest = ranks.map(|(Reverse(count), word)| (word.to_owned(), count)).collect();
    Summary { commonest, total, different: index.len() }
}
