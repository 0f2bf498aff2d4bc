//! What happens when a scope that is not latent ends, or a loop ends a step.

use tallyheap_accounting::Bytes;
use tallyheap_accounting::sync::emit;
use tallyheap_sched::policy::{self, Action, Decision, Generations, Safepoint};

use crate::Relocator;
use crate::collector::{self, Outcome};
use crate::heap::{Heap, Start};
use crate::processor::Processor;
use crate::task::{Sibling, Site};

/// Updates the pointers into a range that its scope hands on. `None` if there are none.
pub(crate) type Roots<'a> = Option<&'a mut dyn FnMut(&mut Relocator<'_>)>;

/// The two generations of a loop that has collected.
pub(crate) struct Cycle {
    /// The end of the last survivors.
    pub young: Start,
    pub history: Generations,
    /// Whether the last collection took the young generation alone.
    was_young: bool,
}

impl Processor {
    /// Ends the innermost scope: frees its range, collects it, or leaves it to the parent.
    ///
    /// # Safety
    /// `roots` must cover every pointer into the range that will be used again and is in no slot.
    pub unsafe fn end_scope(&self, safepoint: Safepoint, roots: Roots<'_>) -> Sibling {
        let sibling = self.with_heap(|heap| {
            let level = heap.pop_level();
            if roots.is_none()
                && !heap.remembered.any_outside_or_drop(&level.start, &heap.visibility)
            {
                // SAFETY: the caller's promise, and no slot points into the range.
                unsafe { self.discard(heap, &level.start) };
            } else {
                let decision = self.decide(heap, &level.start, safepoint, Action::Collect);
                if decision.action != Action::Wait {
                    // SAFETY: the caller's promise.
                    let outcome =
                        unsafe { collector::collect(self, heap, &level.start, true, roots) };
                    self.announce(heap, level.site, safepoint, decision, &outcome);
                }
            }
            level.sibling
        });
        self.run_destructors();
        sibling
    }

    /// Ends a step of the innermost scope, which is a loop.
    ///
    /// # Safety
    /// As for `end_scope`.
    pub unsafe fn end_step(&self, roots: Roots<'_>) {
        self.with_heap(|heap| {
            let level = heap.innermost();
            let (whole, site) = (level.start, level.site);
            let (young, mut history, was_young) = match level.cycle.as_deref() {
                Some(cycle) => (cycle.young, cycle.history, cycle.was_young),
                None => (whole, Generations::default(), false),
            };
            if roots.is_none() && !heap.remembered.any_outside(&whole, &heap.visibility) {
                heap.innermost().cycle = None;
                // SAFETY: the caller's promise, and no slot points into the range.
                return unsafe { self.discard(heap, &whole) };
            }
            history.young = heap.extent(&young);
            let safepoint = Safepoint::Step(history);
            let stressed = if was_young { Action::Collect } else { Action::CollectYoung };
            let decision = self.decide(heap, &whole, safepoint, stressed);
            let start = match decision.action {
                Action::Wait => return,
                Action::CollectYoung => &young,
                Action::Collect => &whole,
            };
            // SAFETY: the caller's promise. Only remembered slots lead from old to young.
            let outcome = unsafe { collector::collect(self, heap, start, false, roots) };
            self.announce(heap, site, safepoint, decision, &outcome);
            if decision.action == Action::CollectYoung {
                history.young_work = outcome.work;
            }
            if start.totals == whole.totals {
                (history.settled, history.settled_work) =
                    (heap.extent(&whole).footprint, outcome.work);
            }
            let cycle = Cycle {
                young: heap.here(),
                history,
                was_young: decision.action == Action::CollectYoung,
            };
            heap.innermost().cycle = Some(Box::new(cycle));
            // New objects start in a new chunk, so the next survivors can go right after these.
            heap.close();
        });
        self.run_destructors();
    }

    fn decide(
        &self,
        heap: &Heap,
        start: &Start,
        safepoint: Safepoint,
        stressed: Action,
    ) -> Decision {
        if self.settings.stress {
            return Decision { action: stressed, reason: "stress" };
        }
        policy::decide(safepoint, &heap.extent(start))
    }

    /// Frees a range that nothing points into.
    unsafe fn discard(&self, heap: &mut Heap, start: &Start) {
        let spilled = heap.open != start.open;
        // SAFETY: the caller's promise.
        unsafe { heap.rewind(self, start) };
        // A run of small scopes that all begin at the very end of a chunk would each take a chunk
        // and give it back. Moving on costs the tail once. Without memory, staying is fine too.
        if spilled && !heap.levels.is_empty() && heap.room.size() < self.settings.chunk_size / 16 {
            let _ = heap.refill(self);
        }
    }

    fn announce(
        &self,
        heap: &mut Heap,
        site: Site,
        safepoint: Safepoint,
        decision: Decision,
        outcome: &Outcome,
    ) {
        warn_of_pins(heap, site, outcome);
        let (kind, history) = match safepoint {
            Safepoint::Exit => ("exit", Generations::default()),
            Safepoint::Join => ("join", Generations::default()),
            Safepoint::Step(history) => ("step", history),
        };
        let before = &outcome.before;
        let number = Bytes::get;
        emit(|| {
            tracing::debug!(
                target: "tallyheap::collect",
                proc = self.worker.index(),
                scope = %site,
                safepoint = kind,
                reason = decision.reason,
                young_only = decision.action == Action::CollectYoung,
                fresh = number(before.fresh),
                survived = number(before.survived),
                footprint = number(before.footprint),
                growth = number(before.growth),
                work = number(before.work),
                young_work = number(history.young_work),
                settled = number(history.settled),
                settled_work = number(history.settled_work),
                live = number(outcome.live),
                pinned = number(outcome.pinned),
                copied = number(outcome.copied),
                pause = ?outcome.pause,
                "collect"
            );
        });
    }
}

/// Warns when pins hold most of a heap, and again each time that what they hold has doubled.
fn warn_of_pins(heap: &mut Heap, site: Site, outcome: &Outcome) {
    const WORTH_A_WARNING: Bytes = Bytes::new(1 << 20);
    let (held, footprint) = (outcome.pinned + heap.totals.stranded, heap.totals.footprint());
    let worse = held >= WORTH_A_WARNING.max(heap.warned_of + heap.warned_of);
    if outcome.pinned > Bytes::ZERO && held + held > footprint && worse {
        heap.warned_of = held;
        emit(|| {
            tracing::warn!(
                target: "tallyheap::pins",
                scope = %site,
                pinned = outcome.pinned.get(),
                stranded = heap.totals.stranded.get(),
                footprint = footprint.get(),
                "pins dominate the heap: parallel tasks have read this scope's objects"
            );
        });
    }
}
