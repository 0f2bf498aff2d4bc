//! Loops that are collected between their steps.

use std::ops::ControlFlow;

use super::scope::{Outcome, Traced};
use super::{Frame, Task};
use crate::{At, Kept, Kind, Trace};

impl Task<'_> {
    /// Calls `step` on `state`, then on each state that it continues with, until it breaks.
    ///
    /// The end of each step is a safepoint whose root is the state, so the loop needs memory in
    /// proportion to what the state reaches, however long it runs. States that have survived a
    /// collection form an old generation, which is collected less often.
    ///
    /// ```
    /// use std::ops::ControlFlow::{Break, Continue};
    /// # let rt = tallyheap::Runtime::builder().procs(1).build().unwrap();
    /// rt.run(|t| {
    ///     let last = t.iterate(t.alloc(0u64), |t, n| {
    ///         t.keep(if *n == 1_000_000 { Break(n) } else { Continue(t.alloc(*n + 1)) })
    ///     });
    ///     assert_eq!(*last, 1_000_000);
    /// });
    /// assert!(rt.stats().peak_held.get() < 4 << 20);
    /// ```
    #[inline]
    #[track_caller]
    pub fn iterate<'h, S: Trace + 'h, R: Kind>(
        &'h self,
        state: S,
        mut step: impl Send
        + for<'c> FnMut(&'c Task<'h>, At<'c, S>) -> Kept<'c, ControlFlow<R, S::Kind>>,
    ) -> R::At<'h> {
        let mut state = self.view(state);
        let result = self.enclose(|task| {
            let mut seen = 0;
            loop {
                // SAFETY: the next state is the root of the step and the result that of the scope.
                // The state's pointers are lent to the next step alone, during which none moves.
                match unsafe { step(task, crate::types::relabel(state)).into_root::<'h>() } {
                    ControlFlow::Continue(next) => {
                        state = task.frame.end_step(Traced(next), &mut seen).0
                    }
                    ControlFlow::Break(result) => return Traced(result),
                }
            }
        });
        result.0
    }
}

impl Frame {
    /// `seen` is the processor's event count when this loop last looked at its heap.
    #[inline]
    pub(super) fn end_step<S: Outcome>(&self, mut state: S, seen: &mut u64) -> S {
        let processor = self.processor();
        if self.is_latent() {
            self.end_latent::<S>();
        } else if processor.events.get() != *seen {
            state = self.end_written_step(state);
            *seen = processor.events.get();
        }
        processor.poll();
        state
    }

    #[cold]
    fn end_written_step<S: Outcome>(&self, mut state: S) -> S {
        self.check_innermost();
        // SAFETY: the step's borrow has ended, so the state is all that can point into the range.
        state.as_roots(|roots| unsafe { self.processor().end_step(roots) });
        state
    }
}
