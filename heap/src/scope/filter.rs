//! Which holders need no barrier, in a form that the fast paths can test.

use std::cell::Cell;

use tallyheap_chunks::Region;

use super::Heap;
use super::visibility::Run;
use crate::object::Object;
use crate::space::Suffix;

/// A set of objects, with the part of it that was last hit. Looking up a chunk's key takes three
/// times as long as testing a range of addresses.
struct Filter {
    recent: Cell<Region>,
    all: Cell<Suffix>,
}

impl Filter {
    fn new() -> Self {
        let all = Cell::new(Suffix::within(Region::EMPTY));
        Self { recent: Cell::new(Region::EMPTY), all }
    }

    #[inline]
    fn set(&self, all: Suffix) {
        self.all.set(all);
        self.recent.set(all.open);
    }

    #[inline]
    fn contains(&self, object: Object) -> bool {
        if self.recent.get().contains(object.address()) {
            return true;
        }
        std::hint::cold_path();
        let all = self.all.get();
        if all.open.contains(object.address()) {
            self.recent.set(all.open);
        } else if all.has_chunk_of(object) {
            // SAFETY: the chunk is this heap's, so its first unit has this size and alignment.
            let start = unsafe { object.start().sub(object.address() & (object.unit() - 1)) };
            self.recent.set(Region::new(start, object.unit()));
        } else {
            return false;
        }
        true
    }
}

/// What the barriers need to know about the processor's current heap.
pub(crate) struct Filters {
    /// The holders that no other task can reach (I6).
    private: Filter,
    /// Those of them in the innermost registered range. A write to one needs no barrier.
    local: Filter,
    run: Cell<Run>,
}

impl Filters {
    pub(super) fn new() -> Self {
        Self { private: Filter::new(), local: Filter::new(), run: Cell::default() }
    }

    #[inline]
    pub fn run(&self) -> Run {
        self.run.get()
    }

    #[inline]
    pub fn is_private(&self, holder: Object) -> bool {
        self.private.contains(holder)
    }

    /// Whether `holder` is private, and in the range of the innermost scope, whose frame has this
    /// mark. An unregistered scope has only the open chunk from its mark on.
    #[inline]
    pub(super) fn is_local(&self, mark: usize, holder: Object) -> bool {
        match mark {
            0 => self.local.contains(holder),
            _ => holder.address() >= mark && self.local.all.get().open.contains(holder.address()),
        }
    }

    /// Until the next refresh, counts as local only what lies in the open chunk from `frontier` on.
    #[inline]
    pub(super) fn narrow_local(&self, frontier: usize) {
        let open = self.local.all.get().open;
        let open = if open.contains(frontier) { open.split_at(frontier).1 } else { Region::EMPTY };
        self.local.set(Suffix::within(open));
    }

    /// This undoes `narrow_local`, so the caller must count an event or a write. Either keeps the
    /// current step of a loop from being freed.
    pub(super) fn refresh(&self, heap: &Heap) {
        let (private, run) = (heap.space.suffix(heap.visibility.private()), heap.visibility.run);
        self.private.set(private);
        self.local.set(match heap.scopes.last() {
            _ if run.is_persistent => Suffix::within(Region::EMPTY),
            Some(scope) => private.intersect(heap.space.suffix(scope.youngest().position())),
            None => private,
        });
        self.run.set(run);
    }
}
