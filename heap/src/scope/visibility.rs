//! Which objects a heap can trust to stay put, and which of its own others can reach.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::object::Object;
use crate::space::{Position, SpaceId};

/// One call of `run`, or one persistent state, with all the branches that it forks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Run {
    /// Unique in the process, and never zero.
    pub id: u64,
    /// Whether its heap outlives the call, and so may outlive the runs that lent it pointers.
    pub is_persistent: bool,
}

impl Run {
    pub(super) fn new(is_persistent: bool) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self { id: NEXT.fetch_add(1, Relaxed), is_persistent }
    }
}

/// The part of an ancestor's heap that is older than the fork, and stays put until the join.
struct Ancestor {
    space: SpaceId,
    fork: Position,
    parent: Option<Arc<Ancestor>>,
}

pub(crate) struct Visibility {
    pub(super) run: Run,
    /// The runs of the persistent states whose calls are waiting for this task.
    calls: Vec<u64>,
    ancestors: Option<Arc<Ancestor>>,
    /// The forks whose second branch has been shared and not yet joined or taken back.
    pub(super) shared_forks: usize,
    /// No other task can reach what lies after this (I6).
    private: Position,
}

impl Visibility {
    /// For the first heap of a run.
    pub(super) fn root(run: Run) -> Self {
        Self { run, calls: Vec::new(), ancestors: None, shared_forks: 0, private: Position::ORIGIN }
    }

    /// For the heap of a branch that was forked at `fork` in this heap, whose `space` it is.
    pub(super) fn branch(&self, space: SpaceId, fork: Position) -> Self {
        let ancestors = Some(Arc::new(Ancestor { space, fork, parent: self.ancestors.clone() }));
        Self { calls: self.calls.clone(), ancestors, ..Self::root(self.run) }
    }

    /// Notes that this first heap of a run is about to be used by a call from `caller`.
    pub(super) fn called_from(&mut self, caller: &Self) {
        self.calls.clone_from(&caller.calls);
        self.calls.extend(self.run.is_persistent.then_some(self.run.id));
    }

    /// Whether a call on the persistent state with this run is waiting for this task.
    pub fn is_inside_call_on(&self, run: u64) -> bool {
        self.calls.contains(&run)
    }

    pub fn run(&self) -> Run {
        self.run
    }

    /// Whether no other task of the run exists.
    pub(super) fn is_alone(&self) -> bool {
        self.ancestors.is_none() && self.shared_forks == 0
    }

    /// The number of heaps that this one descends from.
    pub fn depth(&self) -> usize {
        self.ancestors().count()
    }

    #[inline]
    fn ancestors(&self) -> impl Iterator<Item = &Ancestor> {
        std::iter::successors(self.ancestors.as_deref(), |ancestor| ancestor.parent.as_deref())
    }

    /// Whether `object` is in an ancestor's heap, and older than the fork.
    #[inline]
    pub(super) fn is_inherited(&self, object: Object) -> bool {
        self.ancestors().any(|Ancestor { space, fork, .. }| {
            space.index_of(object).is_some_and(|index| !fork.precedes(index, object))
        })
    }

    /// The position after which no other task can reach anything.
    pub(super) fn private(&self) -> Position {
        if self.is_alone() { Position::ORIGIN } else { self.private }
    }

    /// Notes that other tasks may now reach everything before `frontier`.
    pub(super) fn publish(&mut self, frontier: Position) {
        self.private = frontier;
    }

    /// Notes that no other task can reach anything from `start` on.
    pub(super) fn mark_private(&mut self, start: Position) {
        self.private = self.private.min(start);
    }
}
