//! Snapshots that the tests make up.

mod graph;
mod reading;
mod report;

use tallyheap_analysis::Heap;
use tallyheap_format::{Frame, Objects, Row, ScopeId, SiteId, Snapshot};

use crate::draft::Draft;

/// Each object, as a row of one, with the addresses that it points to.
type Rows = Vec<(Row, Vec<u64>)>;

/// An object whose pointers are positions in a list of these.
#[derive(Clone, Debug, Default)]
struct Node {
    holder: ScopeId,
    site: SiteId,
    size: u64,
    targets: Vec<usize>,
}

fn node(site: SiteId, size: u64, targets: impl IntoIterator<Item = usize>) -> Node {
    Node { holder: 0, site, size, targets: targets.into_iter().collect() }
}

/// Puts the nodes in chunks of seven, each at a lower address than the one before.
fn rows(nodes: &[Node]) -> Rows {
    let mut next = 0;
    let place = |(position, node): (usize, &Node)| {
        if position % 7 == 0 {
            next = (1 << 50) - ((position as u64) << 20);
        }
        next += node.size;
        next - node.size
    };
    let addresses: Vec<_> = nodes.iter().enumerate().map(place).collect();
    let row = |(&Node { holder, site, size, ref targets }, &address)| {
        let targets = targets.iter().map(|&to| addresses[to]).collect();
        (Row { holder, site, address, size, count: 1 }, targets)
    };
    nodes.iter().zip(&addresses).map(row).collect()
}

fn head(rows: &Rows) -> Snapshot {
    Snapshot {
        objects: rows.iter().filter(|(row, _)| row.size > 0).count() as u64,
        pointers: rows.iter().map(|(_, targets)| targets.len() as u64).sum(),
        held: rows.iter().fold(0, |held, (row, _)| row.size.wrapping_add(held)),
        ..Snapshot::default()
    }
}

/// A complete file, with a frame for every hundred rows.
fn file(draft: &Draft, head: Snapshot, rows: &Rows) -> Vec<u8> {
    let mut frames = vec![Frame::Totals(draft.totals.clone()), Frame::Snapshot(head)];
    for rows in rows.chunks(100) {
        let mut objects = Objects::default();
        for (row, targets) in rows {
            objects.row(*row);
            objects.pointers(row.address, targets.iter().copied());
        }
        frames.push(Frame::Objects(objects));
    }
    frames.push(Frame::End);
    draft.file_with(&frames)
}

fn file_of(draft: &Draft, nodes: &[Node]) -> Vec<u8> {
    let rows = rows(nodes);
    file(draft, head(&rows), &rows)
}

fn heap(draft: &Draft, nodes: &[Node]) -> Heap {
    Heap::read(&file_of(draft, nodes)[..]).unwrap()
}
