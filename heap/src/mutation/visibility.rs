//! Which objects a heap can trust to stay put, and which of its own others can reach.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use tallyheap_chunks::Region;

use crate::heap::{Heap, Mark};
use crate::object::Object;

/// One call of `run`, or one persistent state, with all the branches that it forks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Run {
    /// Unique in the process, and zero only for the heap of an idle processor.
    pub id: u64,
    /// Whether its heap outlives the call, and so may outlive the runs that lent it pointers.
    pub lasting: bool,
}

impl Run {
    pub fn new(lasting: bool) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self { id: NEXT.fetch_add(1, Relaxed), lasting }
    }
}

/// A heap's number in the high half, and a chunk's index in that heap in the low half. It is one
/// word so that a reader with a stale pointer cannot see halves from different times. A free
/// chunk has zero.
type Key = u64;

/// The key of a heap's first chunk. No other heap has it while this one exists.
struct Identity(Key);

/// How many numbers have been issued, and those that are free again.
static IDENTITIES: Mutex<(u64, Vec<Key>)> = Mutex::new((0, Vec::new()));

impl Identity {
    fn new() -> Self {
        let (issued, free) = &mut *IDENTITIES.lock().unwrap_or_else(PoisonError::into_inner);
        Self(free.pop().unwrap_or_else(|| {
            *issued += 1;
            *issued << 32
        }))
    }
}

impl Drop for Identity {
    fn drop(&mut self) {
        IDENTITIES.lock().unwrap_or_else(PoisonError::into_inner).1.push(self.0);
    }
}

/// The part of an ancestor's heap that is older than the fork, and stays put until the join.
struct Frozen {
    heap: Key,
    before: Mark,
    parent: Option<Arc<Frozen>>,
}

pub(crate) struct Visibility {
    identity: Identity,
    pub run: Run,
    /// The runs of the persistent states whose calls are waiting for this task.
    pub calls: Vec<u64>,
    ancestors: Option<Arc<Frozen>>,
    /// The forks whose second branch has been shared and not yet joined or taken back.
    pub shared_forks: usize,
    /// No other task can reach what lies after this.
    private: Mark,
}

impl Visibility {
    /// For the first heap of a run.
    pub fn root(run: Run) -> Self {
        Self {
            identity: Identity::new(),
            run,
            calls: Vec::new(),
            ancestors: None,
            shared_forks: 0,
            private: Mark::ORIGIN,
        }
    }

    /// For the heap of a branch that was forked from this one at `fork`.
    pub fn branch(&self, fork: Mark) -> Self {
        let frozen = Frozen { heap: self.identity.0, before: fork, parent: self.ancestors.clone() };
        Self {
            calls: self.calls.clone(),
            ancestors: Some(Arc::new(frozen)),
            ..Self::root(self.run)
        }
    }

    /// Whether no other task of the run exists.
    pub fn is_alone(&self) -> bool {
        self.ancestors.is_none() && self.shared_forks == 0
    }

    pub fn key(&self, index: usize) -> Key {
        self.identity.0 | Key::from(u32::try_from(index).expect("a heap has under 2^32 chunks"))
    }

    /// Whether `object` is in this heap, at or after `mark`.
    #[inline]
    pub fn is_after(&self, mark: Mark, object: Object) -> bool {
        index_in(self.identity.0, key_of(object)).is_some_and(|index| mark.precedes(index, object))
    }

    /// Whether `object` is in this heap or in a frozen part of an ancestor's.
    ///
    /// The pointer may be stale. It then gets `false`, because no chunk enters or leaves those
    /// places while this heap's task is in the middle of a read.
    #[inline]
    pub fn stays_put(&self, object: Object) -> bool {
        let key = key_of(object);
        let mut ancestors =
            std::iter::successors(self.ancestors.as_deref(), |frozen| frozen.parent.as_deref());
        index_in(self.identity.0, key).is_some()
            || ancestors.any(|f| {
                index_in(f.heap, key).is_some_and(|index| !f.before.precedes(index, object))
            })
    }

    /// Notes that other tasks may now reach everything before `frontier`.
    pub fn publish(&mut self, frontier: Mark) {
        self.private = frontier;
    }

    /// Notes that no other task can reach anything from `start` on.
    pub fn seclude(&mut self, start: Mark) {
        self.private = self.private.min(start);
    }
}

#[inline]
fn key_of(object: Object) -> Key {
    // SAFETY: every pointer that a task meets comes from a runtime that outlives the task. The
    // key was stored before the object was published.
    unsafe { object.tag() }.key.load(Relaxed)
}

#[inline]
fn index_in(heap: Key, key: Key) -> Option<usize> {
    u32::try_from(key.wrapping_sub(heap)).ok().map(|index| index as usize)
}

/// The objects after some mark, in a form that the fast paths can test.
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
