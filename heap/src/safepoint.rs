//! What happens when a scope that is not latent ends, or a loop ends a step.

use tallyheap_accounting::sync::catch_user_panic;
use tallyheap_sched::policy::{
    Action, Balanced, Decision, Limit, Past, Policy, Safepoint, Situation,
};

use crate::collector;
use crate::events;
use crate::heap::{Heap, Level, Start};
use crate::processor::Processor;
use crate::task::{Outcome, Sibling, Site};

/// The pointers into a range that its scope hands on. `None` if there are none.
pub(crate) type Roots<'a> = Option<&'a mut dyn Outcome>;

/// The two generations of a loop that has collected.
#[derive(Clone, Copy)]
pub(crate) struct Cycle {
    /// The end of the last survivors.
    pub young: Start,
    last_whole: Past,
    last_young: Past,
    /// The last whole collection and the young ones since, as if they had been one.
    combined: Past,
}

const FORCED: Decision = Decision::new(Action::Collect, "forced");

impl Processor {
    /// Ends the innermost scope: frees its range, collects it, or leaves it to the parent.
    ///
    /// # Safety
    /// `roots` must cover every pointer into the range that will be used again and is in no slot.
    pub unsafe fn end_scope(&self, safepoint: Safepoint, roots: Roots<'_>) -> Sibling {
        let sibling = self.with_heap(|heap| {
            let &mut Level { start, site, forced, mut largest, .. } = heap.innermost();
            let start = &start;
            let size = heap.totals.held - start.totals.held;
            if roots.is_none() && !heap.remembered.any_outside_or_drop(start, &heap.visibility) {
                self.watch_tip(heap, size);
                let level = heap.pop_level();
                // SAFETY: the caller's promise, and no slot points into the range.
                unsafe { self.discard(heap, start, forced.then_some((site, safepoint))) };
                return level.sibling;
            }
            let mut now = self.situation(heap, safepoint, start, start);
            (now.previous, now.recent) = (largest, heap.recent.at(site, size));
            let decision = if forced { FORCED } else { self.decide(&now, Action::Collect) };
            if decision.action == Action::Wait {
                let range = (start.mark(), start.samples, start.remembered);
                // SAFETY: the caller's promise.
                unsafe { self.probe(heap, range, roots.as_deref()) };
            } else {
                self.watch_tip(heap, size);
            }
            let level = heap.pop_level();
            if decision.action != Action::Wait {
                if safepoint == Safepoint::Exit {
                    heap.recent.expect(site, now.recent, now.range.footprint);
                }
                // SAFETY: the caller's promise.
                largest = unsafe { self.collect(heap, start, site, &now, decision, roots) };
                if safepoint == Safepoint::Exit {
                    heap.recent.note(site, largest);
                }
            }
            heap.note_survivors(largest);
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
            let (whole, site, forced) =
                (level.start, level.site, std::mem::take(&mut level.forced));
            let none = Past::default();
            let first = Cycle { young: whole, last_whole: none, last_young: none, combined: none };
            let mut cycle = level.cycle.as_deref().copied().unwrap_or(first);
            if roots.is_none() && !heap.remembered.any_outside(&whole, &heap.visibility) {
                self.watch_tip(heap, heap.totals.held - whole.totals.held);
                let level = heap.innermost();
                (level.cycle, level.largest) = (None, none);
                // SAFETY: the caller's promise, and no slot points into the range.
                return unsafe {
                    self.discard(heap, &whole, forced.then_some((site, Safepoint::Step)))
                };
            }

            let mut now = self.situation(heap, Safepoint::Step, &whole, &cycle.young);
            (now.previous, now.recent) = (cycle.last_whole, cycle.last_young);
            let has_promoted = cycle.combined != cycle.last_whole;
            let in_turn = if has_promoted { Action::Collect } else { Action::CollectYoung };
            let decision = if forced { FORCED } else { self.decide(&now, in_turn) };
            let start = match decision.action {
                Action::Wait => return,
                Action::CollectYoung => cycle.young,
                _ => whole,
            };
            self.watch_tip(heap, heap.totals.held - start.totals.held);
            // SAFETY: the caller's promise. Only remembered slots lead from old to young.
            let past = unsafe { self.collect(heap, &start, site, &now, decision, roots) };
            if decision.action == Action::CollectYoung {
                let Past { before, after, work, .. } = cycle.combined;
                cycle.last_young = past;
                cycle.combined =
                    Past::new(before + past.before, after + past.after, work + past.work);
            }
            if start.totals == whole.totals {
                (cycle.last_whole, cycle.combined) = (past, past);
            }
            cycle.young = heap.here();
            let level = heap.innermost();
            (level.cycle, level.largest) = (Some(Box::new(cycle)), cycle.combined);
            // New objects start in a new chunk, so the next survivors can go right after these.
            heap.close();
        });
        self.run_destructors();
    }

    fn situation(
        &self,
        heap: &Heap,
        safepoint: Safepoint,
        whole: &Start,
        young: &Start,
    ) -> Situation {
        let pool = self.pool.borrow();
        let mut now = Situation::default();
        (now.safepoint, now.range, now.young) = (safepoint, heap.extent(whole), heap.extent(young));
        now.limit = pool.store().limit().map(|limit| {
            let used = pool.used();
            Limit::new(
                used,
                limit - (used + pool.store().reserve()).min(limit),
                self.settings.procs,
            )
        });
        now
    }

    fn decide(&self, now: &Situation, under_stress: Action) -> Decision {
        if self.settings.stress {
            return Decision::new(under_stress, "stress");
        }
        // A policy is user code. If it panics, the hook reports that and the default decides.
        let mut decision = None;
        catch_user_panic(|| decision = Some(self.settings.policy.decide(now)));
        decision.unwrap_or_else(|| Balanced::default().decide(now))
    }

    unsafe fn collect(
        &self,
        heap: &mut Heap,
        start: &Start,
        site: Site,
        now: &Situation,
        decision: Decision,
        roots: Roots<'_>,
    ) -> Past {
        let before = heap.extent(start).footprint;
        // SAFETY: the caller's promise.
        let outcome = unsafe {
            collector::collect(self, heap, start, now.safepoint != Safepoint::Step, roots)
        };
        events::collected(self, site, now, decision, &outcome);
        events::warn_of_pins(heap, site, &outcome);
        Past::new(before, heap.extent(start).footprint, outcome.work)
    }

    /// Frees a range that nothing points into, and gives up its pins. A collection that was `forced`
    /// still takes place first.
    unsafe fn discard(&self, heap: &mut Heap, start: &Start, forced: Option<(Site, Safepoint)>) {
        let spilled = heap.open != start.open;
        if let Some((site, safepoint)) = forced {
            let now = self.situation(heap, safepoint, start, start);
            // SAFETY: the caller's promise.
            unsafe { self.collect(heap, start, site, &now, FORCED, None) };
        }
        // SAFETY: the caller's promise.
        unsafe { heap.rewind(self, start) };
        // A run of small scopes that all begin at the very end of a chunk would each take a chunk
        // and give it back. Moving on costs the tail once. Without memory, staying is fine too.
        if spilled && !heap.levels.is_empty() && heap.room.size() < self.settings.chunk_size / 16 {
            let _ = heap.refill(self);
        }
    }
}
