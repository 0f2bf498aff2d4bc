//! Which objects a heap can trust to stay put, and which of its own others can reach.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::ancestry::Ancestry;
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

pub(crate) struct Visibility {
    pub(super) run: Run,
    pub(super) ancestry: Ancestry,
    /// The forks whose second branch has been shared and not yet joined or taken back.
    shared_forks: usize,
    /// No other task can reach what lies after this (I6).
    private: Position,
}

impl Visibility {
    /// For the first heap of a run.
    pub(super) fn root(run: Run) -> Self {
        Self { run, ancestry: Ancestry::default(), shared_forks: 0, private: Position::ORIGIN }
    }

    /// For the heap of a branch that was forked at `fork` in this heap, whose `space` it is.
    pub(super) fn branch(&self, space: SpaceId, fork: Position) -> Self {
        Self { ancestry: self.ancestry.branch(space, fork), ..Self::root(self.run) }
    }

    /// Notes that this first heap of a run is about to be used by a call from `caller`.
    pub(super) fn called_from(&mut self, caller: &Self) {
        self.ancestry.called_from(&caller.ancestry, self.run.is_persistent.then_some(self.run.id));
    }

    pub fn ancestry(&self) -> &Ancestry {
        &self.ancestry
    }

    pub fn run(&self) -> Run {
        self.run
    }

    /// Whether no other task of the run exists.
    pub(super) fn is_alone(&self) -> bool {
        self.ancestry.is_root() && self.shared_forks == 0
    }

    /// Notes that the second branch of a fork is about to be shared.
    pub(super) fn fork_shared(&mut self) {
        self.shared_forks += 1;
    }

    /// Notes that such a branch has been joined or taken back.
    pub(super) fn fork_ended(&mut self) {
        self.shared_forks -= 1;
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
