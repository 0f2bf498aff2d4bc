//! Builds the index: forks over pieces of text, loops over them at the leaves, and merges at the joins.

use std::ops::ControlFlow::{Break, Continue};

use tallyheap::Task;

use super::index::Index;
use super::words;

/// How the text is divided. It does not depend on the processors, so nor do the bytes allocated.
#[derive(Clone, Copy)]
pub struct Grain {
    /// Files are cut into pieces of about this many bytes, with a safepoint after each.
    pub piece: usize,
    /// One task reads up to this many bytes, of one file or of many, without forking.
    pub leaf: usize,
}

/// A leaf is large enough to repay the merge that follows it.
pub const GRAIN: Grain = Grain { piece: 256 << 10, leaf: 4 << 20 };

/// The index of all the words in `texts`.
pub fn index<'h>(t: &'h Task, texts: &[Vec<u8>], grain: Grain) -> Index<'h> {
    let pieces: Vec<_> = texts.iter().flat_map(|text| words::pieces(text, grain.piece)).collect();
    in_parallel(t, &pieces, grain.leaf)
}

fn in_parallel<'h>(t: &'h Task, pieces: &[&[u8]], leaf: usize) -> Index<'h> {
    if pieces.len() <= 1 || pieces.iter().map(|piece| piece.len()).sum::<usize>() <= leaf {
        return in_sequence(t, pieces);
    }
    let (left, right) = pieces.split_at(pieces.len() / 2);
    let (left, right) =
        t.par(|t| t.keep(in_parallel(t, left, leaf)), |t| t.keep(in_parallel(t, right, leaf)));
    left.union(t, right)
}

/// Each step makes a new version of the index. A `for` loop would hold every version until its
/// scope ended; `iterate` lets the collector free whatever the newest does not share.
fn in_sequence<'h>(t: &'h Task, pieces: &[&[u8]]) -> Index<'h> {
    let mut pieces = pieces.iter();
    t.iterate(Index::EMPTY, |t, index| {
        t.keep(match pieces.next() {
            Some(piece) => Continue(index.add(t, &words::count(piece))),
            None => Break(index),
        })
    })
}
