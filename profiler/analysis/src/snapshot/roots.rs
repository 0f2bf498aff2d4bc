//! The objects that only a scope can hold, and the shortest ways from them.

use std::collections::VecDeque;
use std::mem::replace;

use super::{Lists, NONE};

/// The first object of each strongly connected component that nothing outside points to.
///
/// One sweep starts a search at each object that no earlier search has reached, which includes
/// every root. Whatever else points to such a start is found by a later search. So a second sweep,
/// from the last start to the first, reaches all but the roots before it comes to them.
pub(super) fn find(references: &Lists) -> Vec<u32> {
    let starts = sweep(references, 0..references.len() as u32);
    let mut roots = sweep(references, starts.into_iter().rev());
    roots.reverse();
    roots
}

/// The candidates that no earlier one reaches.
fn sweep(references: &Lists, candidates: impl Iterator<Item = u32>) -> Vec<u32> {
    let (mut seen, mut ahead, mut starts) = (vec![false; references.len()], Vec::new(), Vec::new());
    let mut is_new = |object: &u32| !replace(&mut seen[*object as usize], true);
    for candidate in candidates {
        if is_new(&candidate) {
            starts.push(candidate);
            ahead.push(candidate);
        }
        while let Some(object) = ahead.pop() {
            ahead.extend(references.of(object).iter().copied().filter(&mut is_new));
        }
    }
    starts
}

/// For each object, the one before it on a shortest path from a root. A root has itself.
pub(super) fn shortest_paths(references: &Lists, roots: &[u32]) -> Vec<u32> {
    let mut before = vec![NONE; references.len()];
    roots.iter().for_each(|&root| before[root as usize] = root);
    let mut ahead = VecDeque::from(roots.to_vec());
    while let Some(from) = ahead.pop_front() {
        for &to in references.of(from) {
            if before[to as usize] == NONE {
                before[to as usize] = from;
                ahead.push_back(to);
            }
        }
    }
    before
}
