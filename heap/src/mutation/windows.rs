//! Which holders need no barrier, in a form that the fast paths can test.

use std::cell::Cell;

use tallyheap_chunks::Region;

use super::Run;
use super::visibility::{Key, key_of};
use crate::heap::{Heap, Mark};
use crate::object::Object;

/// The objects after some mark.
#[derive(Clone, Copy)]
struct Window {
    /// Those in the open chunk.
    open: Region,
    first_key: Key,
    keys: u64,
}

impl Window {
    const EMPTY: Self = Self { open: Region::EMPTY, first_key: 0, keys: 0 };

    fn after(heap: &Heap, mark: Mark) -> Self {
        let open = heap.open.map_or(Region::EMPTY, |index| {
            let whole = heap.chunks[index].chunk.region();
            match mark.open {
                _ if index >= mark.chunks => whole,
                Some(boundary) if boundary == index && whole.contains(mark.address) => {
                    whole.split_at(mark.address).1
                }
                _ => Region::EMPTY,
            }
        });
        Self {
            open,
            first_key: heap.visibility.key(mark.chunks),
            keys: (1 << 32) - mark.chunks as u64,
        }
    }

    fn intersect(self, other: Self) -> Self {
        let open = if self.open.size() < other.open.size() { self.open } else { other.open };
        Self { open, ..if self.keys < other.keys { self } else { other } }
    }
}

/// A window, with the part of it that was last hit. Looking up a chunk's key takes three times as
/// long as testing a range.
pub(crate) struct CachedWindow {
    recent: Cell<Region>,
    window: Cell<Window>,
    chunk_size: usize,
}

impl CachedWindow {
    fn new(chunk_size: usize) -> Self {
        Self { recent: Cell::new(Region::EMPTY), window: Cell::new(Window::EMPTY), chunk_size }
    }

    fn set(&self, window: Window) {
        self.window.set(window);
        self.recent.set(window.open);
    }

    /// Until the next refresh, leaves only what lies in the open chunk from `frontier` on.
    #[inline]
    pub fn narrow(&self, frontier: usize) {
        let open = self.window.get().open;
        let open = if open.contains(frontier) { open.split_at(frontier).1 } else { Region::EMPTY };
        self.set(Window { open, ..Window::EMPTY });
    }

    /// Whether `object` is in the window and in the scope with this mark. A latent scope has only the
    /// open chunk from its mark on; any other has the mark zero, and all of the window.
    #[inline]
    pub fn contains_from(&self, mark: usize, object: Object) -> bool {
        match mark {
            0 => self.contains(object),
            _ => object.address() >= mark && self.window.get().open.contains(object.address()),
        }
    }

    #[inline]
    pub fn contains(&self, object: Object) -> bool {
        if self.recent.get().contains(object.address()) {
            return true;
        }
        std::hint::cold_path();
        let window = self.window.get();
        if window.open.contains(object.address()) {
            self.recent.set(window.open);
        } else if key_of(object).wrapping_sub(window.first_key) < window.keys {
            // SAFETY: the chunk is this heap's, so its first unit has this size and alignment.
            let start = unsafe { object.start().sub(object.address() & (self.chunk_size - 1)) };
            self.recent.set(Region::new(start, self.chunk_size));
        } else {
            return false;
        }
        true
    }
}

/// What the barriers need to know about the processor's current heap.
pub(crate) struct Windows {
    /// Private holders.
    pub private: CachedWindow,
    /// Private holders in the innermost range that has a level. A write to one needs no barrier.
    pub local: CachedWindow,
    pub run: Cell<Run>,
}

impl Windows {
    pub fn new(chunk_size: usize) -> Self {
        Self {
            private: CachedWindow::new(chunk_size),
            local: CachedWindow::new(chunk_size),
            run: Cell::default(),
        }
    }

    /// It undoes a `narrow`, so the caller must count an event or a write: either keeps the current
    /// step from being freed.
    pub fn refresh(&self, heap: &Heap) {
        let visibility = &heap.visibility;
        let private = Window::after(
            heap,
            if visibility.is_alone() { Mark::ORIGIN } else { visibility.private },
        );
        self.private.set(private);
        self.local.set(match heap.levels.last() {
            _ if visibility.run.lasting => Window::EMPTY,
            Some(level) => private.intersect(Window::after(heap, level.youngest().mark())),
            None => private,
        });
        self.run.set(visibility.run);
    }
}
