//! A reading of the books, and its table.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use crate::Bytes;

/// The figures of one processor, or of all together.
///
/// While no processor is on a slow path, these hold to the byte:
///
/// ```text
/// held   = allocated - reclaimed                                    (in total)
/// mapped = held + waste + stranded + open + metadata + pooled
/// ```
///
/// A processor's levels describe the heaps that it works on now, and they follow a heap to the
/// processor that joins it. The totals also cover memory that belongs to no processor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Bytes of the objects that the program has made.
    pub allocated: Bytes,
    /// Bytes that collections have copied. They are no part of `allocated`.
    pub copied: Bytes,
    /// Bytes of the objects that have been freed.
    pub reclaimed: Bytes,
    /// What a runtime that counts whole chunks would report as allocated: the size of every chunk
    /// taken, for objects or for copies.
    pub chunk_estimate: Bytes,
    /// Bytes of the objects that have not been freed, dead or alive.
    pub held: Bytes,
    /// Alignment gaps and the unused tails of closed chunks.
    pub waste: Bytes,
    /// Dead space in chunks that were kept for objects that could not move.
    pub stranded: Bytes,
    /// Room above the frontiers.
    pub open: Bytes,
    /// The runtime's own tables.
    pub metadata: Bytes,
    /// Free memory that is kept for reuse.
    pub pooled: Bytes,
    /// Memory taken from the system and not given back. Thread stacks are not included.
    pub mapped: Bytes,
    /// What the held objects with destructors have declared that they own outside the heap.
    pub outside: Bytes,
    /// The highest `held`. It is exact for each processor. In the total it may be off by one chunk
    /// for each other processor that was busy at the time.
    pub peak_held: Bytes,
    /// The highest `waste`.
    pub peak_waste: Bytes,
    /// The highest `metadata`.
    pub peak_metadata: Bytes,
    /// The highest `mapped`.
    pub peak_mapped: Bytes,
    /// The highest `outside`.
    pub peak_outside: Bytes,
    /// Collections run. Freeing a scope that nothing points into is not one.
    pub collections: u64,
    /// Time spent in them.
    pub collection_time: Duration,
    /// Branches taken from other processors.
    pub steals: u64,
    /// Reads that pinned an object of a parallel task. Reading it again does not count.
    pub entanglements: u64,
    /// Bytes of the objects that those reads pinned, not counting what they point to.
    pub pinned: Bytes,
    /// The most bytes that one collection left in place for pins, with all that they point to.
    pub peak_unmovable: Bytes,
}

/// A reading of every counter. It dereferences to its [`total`](Self::total).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The figures of the whole runtime.
    pub total: Usage,
    /// The figures of each processor.
    pub procs: Vec<Usage>,
}

impl Deref for Stats {
    type Target = Usage;
    fn deref(&self) -> &Usage {
        &self.total
    }
}

type Row = (&'static str, fn(&Usage) -> String);

const ROWS: &[Row] = &[
    ("allocated", |u| u.allocated.to_string()),
    ("copied", |u| u.copied.to_string()),
    ("reclaimed", |u| u.reclaimed.to_string()),
    ("held", |u| u.held.to_string()),
    ("  peak", |u| u.peak_held.to_string()),
    ("waste", |u| u.waste.to_string()),
    ("  peak", |u| u.peak_waste.to_string()),
    ("stranded", |u| u.stranded.to_string()),
    ("open", |u| u.open.to_string()),
    ("metadata", |u| u.metadata.to_string()),
    ("  peak", |u| u.peak_metadata.to_string()),
    ("pooled", |u| u.pooled.to_string()),
    ("mapped", |u| u.mapped.to_string()),
    ("  peak", |u| u.peak_mapped.to_string()),
    ("outside", |u| u.outside.to_string()),
    ("  peak", |u| u.peak_outside.to_string()),
    ("collections", |u| u.collections.to_string()),
    ("  time", |u| format!("{:.1?}", u.collection_time)),
    ("steals", |u| u.steals.to_string()),
    ("entanglements", |u| u.entanglements.to_string()),
    ("pinned", |u| u.pinned.to_string()),
    ("peak unmovable", |u| u.peak_unmovable.to_string()),
];

/// A table with a column for the total and one for each processor, four columns at a time.
impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let procs = self.procs.iter().enumerate().map(|(i, usage)| (format!("proc {i}"), usage));
        let columns: Vec<_> =
            std::iter::once(("total".to_owned(), &self.total)).chain(procs).collect();
        for (index, columns) in columns.chunks(4).enumerate() {
            write!(f, "{}{:14}", if index == 0 { "" } else { "\n\n" }, "")?;
            columns.iter().try_for_each(|(title, _)| write!(f, " {title:>16}"))?;
            for (label, cell) in ROWS {
                write!(f, "\n{label:14}")?;
                columns.iter().try_for_each(|(_, usage)| write!(f, " {:>16}", cell(usage)))?;
            }
        }
        Ok(())
    }
}
