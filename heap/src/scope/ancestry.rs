//! The heaps and the calls that are waiting for a heap's task.

use std::sync::Arc;

use crate::object::Object;
use crate::space::{Position, SpaceId};

/// The part of an ancestor's heap that is older than the fork, and stays put until the join.
struct Ancestor {
    space: SpaceId,
    fork: Position,
    parent: Option<Arc<Ancestor>>,
}

#[derive(Default)]
pub(crate) struct Ancestry {
    /// The runs of the persistent states whose calls are waiting for this task.
    calls: Vec<u64>,
    ancestors: Option<Arc<Ancestor>>,
}

impl Ancestry {
    /// For the heap of a branch that was forked at `fork` in this heap, whose `space` it is.
    pub(super) fn branch(&self, space: SpaceId, fork: Position) -> Self {
        let ancestors = Some(Arc::new(Ancestor { space, fork, parent: self.ancestors.clone() }));
        Self { calls: self.calls.clone(), ancestors }
    }

    /// Notes that this first heap of a run is about to be used by a call from `caller`. `state` is
    /// the run's id if it is a persistent state's.
    pub(super) fn called_from(&mut self, caller: &Self, state: Option<u64>) {
        self.calls.clone_from(&caller.calls);
        self.calls.extend(state);
    }

    /// Whether a call on the persistent state with this run is waiting for this task.
    pub fn is_inside_call_on(&self, run: u64) -> bool {
        self.calls.contains(&run)
    }

    /// Whether this is the first heap of its run.
    pub(super) fn is_root(&self) -> bool {
        self.ancestors.is_none()
    }

    /// The number of heaps that this one descends from.
    pub fn depth(&self) -> usize {
        self.ancestors().count()
    }

    #[inline]
    fn ancestors(&self) -> impl Iterator<Item = &Ancestor> {
        std::iter::successors(self.ancestors.as_deref(), |ancestor| ancestor.parent.as_deref())
    }

    /// Whether `object` is in an ancestor's heap, and older than the fork. The pointer may be stale.
    #[inline]
    pub(super) fn is_inherited(&self, object: Object) -> bool {
        self.ancestors().any(|Ancestor { space, fork, .. }| {
            space.index_of(object).is_some_and(|index| !fork.precedes(index, object))
        })
    }
}
