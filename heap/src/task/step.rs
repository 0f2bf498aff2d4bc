//! The end of a loop's step.
//!
//! A latent loop whose state has no pointers is freed at each step. One that has a level is looked at
//! only after an event, and cannot be freed once it has written a pointer to an outer slot. So after
//! a write or a pin, and until the next event, its steps are followed one by one. A step that writes
//! no pointer outside its own objects is freed and gives up its pins, since nothing can reach what it
//! made or read. A table that most steps only search thus costs no garbage.

use tallyheap_accounting::Bytes;

use super::Frame;
use super::scope::Outcome;
use crate::observe::Lengths;
use crate::processor::Processor;
use crate::safepoint::Roots;

/// What a loop remembers from one step to the next.
#[derive(Default)]
pub(super) struct Pace {
    /// The processor's event count when the loop last looked at its heap.
    seen: u64,
    /// Its count of writes and pins then.
    barriers: u64,
    /// The start of the current step, while steps are followed.
    step: Option<StepStart>,
}

struct StepStart {
    frontier: usize,
    writes: u64,
    pins: usize,
    samples: Lengths,
}

impl Frame {
    #[inline]
    pub(super) fn end_step<S: Outcome>(&self, mut state: S, pace: &mut Pace) -> S {
        let processor = self.processor();
        if self.is_plain() {
            self.end_latent(&state);
        } else if self.is_watched() {
            if !state.has_pointers() {
                state = self.end_written_step(state);
            }
        } else if processor.events.get() != pace.seen {
            state = self.end_written_step(state);
            *pace =
                Pace { seen: processor.events.get(), barriers: processor.barriers(), step: None };
        } else if state.has_pointers() {
            pace.step = None;
        } else if processor.barriers() != pace.barriers {
            // SAFETY: the step's borrow has ended, it keeps no pointers, and it had no event.
            unsafe { processor.next_step(&mut pace.step) };
        }
        processor.poll();
        state
    }

    #[cold]
    pub(super) fn end_written_step<S: Outcome>(&self, mut state: S) -> S {
        // SAFETY: the step's borrow has ended, so the state is all that can point into the range.
        unsafe { self.end_step_slowly(state.as_roots()) };
        state
    }

    /// # Safety
    /// As for `Processor::end_step`. A watched loop must have no roots.
    unsafe fn end_step_slowly(&self, roots: Roots<'_>) {
        self.check_innermost();
        // SAFETY: the caller's promise.
        unsafe {
            if !(self.is_watched() && self.end_watched(None, false)) {
                self.processor().end_step(roots);
            }
        }
    }
}

impl Processor {
    #[inline]
    fn barriers(&self) -> u64 {
        self.writes.get() + self.pins_taken.get()
    }

    /// Frees the step from `start` unless it has written a pointer outside itself, and begins the next.
    ///
    /// # Safety
    /// Only slots may point to the step's objects, and `with_heap` must not have run since `start`.
    #[inline(never)]
    unsafe fn next_step(&self, start: &mut Option<StepStart>) {
        self.with_listed_samples(|heap| {
            let writes = self.writes.get();
            // The tip of a spike stays for the profile that the next safepoint takes.
            if let Some(start) = start
                && start.writes == writes
                && !self.is_tip(Bytes::of(self.cursor.frontier().addr() - start.frontier))
            {
                self.forget_samples(&mut heap.watch, start.samples);
                heap.pins.release(start.pins, |_| true);
                self.cursor.rewind(start.frontier);
            }
            let frontier = self.cursor.frontier().addr();
            // A write to an object of an earlier step has to pass the barrier, to be counted.
            self.windows.local.narrow(frontier);
            let (pins, samples) = (heap.pins.len(), heap.watch.lengths());
            *start = Some(StepStart { frontier, writes, pins, samples });
        });
    }
}
