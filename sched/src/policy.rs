//! When to collect: a pure function of exact counts and footprints.

use tallyheap_accounting::Bytes;

/// No range is collected before it has grown by this much. It fits in a core's cache.
const NURSERY: u64 = 512 << 10;
/// A range is collected once it has grown by this many times the work that it last took.
const RATIO: u64 = 2;

/// The counts of a range of the heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// Exact bytes of the objects that no collection has examined.
    pub fresh: Bytes,
    /// Exact bytes of the objects that have survived a collection.
    pub survived: Bytes,
    /// All the memory that the range takes: its objects, and the waste among them.
    pub footprint: Bytes,
    /// The part of the footprint that was added since those collections.
    pub growth: Bytes,
    /// The bytes that those collections copied or scanned.
    pub work: Bytes,
}

/// What the last collection of a whole loop left behind, and what has happened since.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Generations {
    /// What the loop has added since its last collection of any kind.
    pub young: Extent,
    /// The work of its last collection of the young part.
    pub young_work: Bytes,
    /// The footprint after its last whole collection.
    pub settled: Bytes,
    /// The work of that collection.
    pub settled_work: Bytes,
}

/// The kind of point at which a task could collect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Safepoint {
    /// The end of a scope or of a branch.
    Exit,
    /// The arrival of a stolen branch's chunks.
    Join,
    /// The end of a step of a loop.
    Step(Generations),
}

/// What to do at a safepoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Nothing.
    Wait,
    /// Collect the young part of a loop.
    CollectYoung,
    /// Collect the whole range.
    Collect,
}

/// An action and why it was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    /// What to do.
    pub action: Action,
    /// A few words for logs.
    pub reason: &'static str,
}

/// Decides what to do with `range` at `safepoint`.
pub fn decide(safepoint: Safepoint, range: &Extent) -> Decision {
    let repays = |growth: u64, work: Bytes| growth >= NURSERY.max(work.get().saturating_mul(RATIO));
    let held = range.fresh + range.survived;
    let (action, reason) = match safepoint {
        // A loop counts from its own last collection. What survived its children may well be dead.
        Safepoint::Step(loop_) => {
            let old = range.footprint - loop_.young.footprint;
            if !repays(loop_.young.footprint.get(), loop_.young_work) {
                (Action::Wait, "too little growth")
            } else if repays(old.get().saturating_sub(loop_.settled.get()), loop_.settled_work) {
                (Action::Collect, "the old generation grew")
            } else {
                (Action::CollectYoung, "the young generation is full")
            }
        }
        _ if repays(range.growth.get(), range.work) => (Action::Collect, "the scope grew"),
        Safepoint::Join if held.get() < range.growth.get() / 4 => (Action::Collect, "mostly waste"),
        _ => (Action::Wait, "too little growth"),
    };
    Decision { action, reason }
}
