//! Which objects a heap can trust to stay put, and which of its own others can reach.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use tallyheap_accounting::sync::lock_std as lock;

use crate::error::Alarm;
use crate::heap::Mark;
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
pub(super) type Key = u64;

/// The key of a heap's first chunk. No other heap has it while this one exists.
struct Identity(Key);

/// How many numbers have been issued, and those that are free again.
static IDENTITIES: Mutex<(u64, Vec<Key>)> = Mutex::new((0, Vec::new()));

impl Identity {
    fn new() -> Self {
        let (issued, free) = &mut *lock(&IDENTITIES);
        Self(free.pop().unwrap_or_else(|| {
            *issued += 1;
            *issued << 32
        }))
    }
}

impl Drop for Identity {
    fn drop(&mut self) {
        lock(&IDENTITIES).1.push(self.0);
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
    pub alarm: Alarm,
    ancestors: Option<Arc<Frozen>>,
    /// The forks whose second branch has been shared and not yet joined or taken back.
    pub shared_forks: usize,
    /// No other task can reach what lies after this.
    pub(super) private: Mark,
}

impl Visibility {
    /// For the first heap of a run.
    pub fn root(run: Run) -> Self {
        Self {
            identity: Identity::new(),
            run,
            calls: Vec::new(),
            alarm: Alarm::default(),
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
            alarm: self.alarm.clone(),
            ancestors: Some(Arc::new(frozen)),
            ..Self::root(self.run)
        }
    }

    /// Whether no other task of the run exists.
    pub fn is_alone(&self) -> bool {
        self.ancestors.is_none() && self.shared_forks == 0
    }

    /// The number of heaps that this one descends from.
    pub fn depth(&self) -> usize {
        self.ancestors().count()
    }

    #[inline]
    fn ancestors(&self) -> impl Iterator<Item = &Frozen> {
        std::iter::successors(self.ancestors.as_deref(), |frozen| frozen.parent.as_deref())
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
        index_in(self.identity.0, key).is_some()
            || self.ancestors().any(|f| {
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
pub(super) fn key_of(object: Object) -> Key {
    // SAFETY: every pointer that a task meets comes from a runtime that outlives the task. The
    // key was stored before the object was published.
    unsafe { object.tag() }.key.load(Relaxed)
}

#[inline]
fn index_in(heap: Key, key: Key) -> Option<usize> {
    u32::try_from(key.wrapping_sub(heap)).ok().map(|index| index as usize)
}
