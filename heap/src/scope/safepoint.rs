//! What happens when a registered scope ends, or a registered loop ends a step.

use std::panic::{self, AssertUnwindSafe};
use std::time::Instant;

use tallyheap_accounting::sync::catch_user_panic;
use tallyheap_sched::policy::{Action, Balanced, Decision, Past, Policy, Safepoint, Situation};

use super::record::{Generations, Sibling};
use super::{Heap, Observer, Processor, ScopeRecord, Site, events, verifier};
use crate::collector::Collection;
use crate::object::Roots;
use crate::tables::{RangeStart, SideTable};

const FORCED: Decision = Decision::new(Action::Collect, "forced");

/// Ends the innermost scope: frees its range, collects it, or leaves it to the parent.
///
/// # Safety
/// `roots` must cover every pointer into the range that will be used again and is in no slot.
pub(super) unsafe fn end_scope(
    processor: &Processor,
    kind: Safepoint,
    roots: Roots<'_>,
) -> Sibling {
    // SAFETY: this call has the same contract.
    unsafe { AtSafepoint::run(processor, kind, roots, |at| at.end_scope()) }
}

/// Ends a step of the innermost scope, which is a loop.
///
/// # Safety
/// As for `end_scope`.
pub(super) unsafe fn end_step(processor: &Processor, roots: Roots<'_>) {
    // SAFETY: this call has the same contract.
    unsafe { AtSafepoint::run(processor, Safepoint::Step, roots, |at| at.end_step()) }
}

/// A heap whose innermost scope is at a safepoint. The roots are complete for its range (I3).
struct AtSafepoint<'a, 'r> {
    processor: &'a Processor,
    heap: &'a mut Heap,
    kind: Safepoint,
    site: Site,
    roots: Roots<'r>,
}

impl<'r> AtSafepoint<'_, 'r> {
    /// Runs `end`, and then the destructors of the objects that it found dead.
    ///
    /// # Safety
    /// As for [`end_scope`].
    unsafe fn run<R>(
        processor: &Processor,
        kind: Safepoint,
        roots: Roots<'r>,
        end: impl FnOnce(&mut AtSafepoint<'_, 'r>) -> R,
    ) -> R {
        let (result, dead) = processor.with_heap(|heap| {
            let site = heap.innermost().site;
            (
                end(&mut AtSafepoint { processor, heap, kind, site, roots }),
                heap.tables.finalizers.take_dead(),
            )
        });
        for value in dead {
            // The panic hook has reported it. No task is to blame, so none is unwound.
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| drop(value))) {
                catch_user_panic(|| drop(payload));
                catch_user_panic(
                    || tracing::warn!(target: "tallyheap::collect", "a destructor panicked"),
                );
            }
        }
        result
    }

    fn end_scope(&mut self) -> Sibling {
        let &mut ScopeRecord { ref start, forced, mut largest, .. } = self.heap.innermost();
        let (start, Heap { tables, space, .. }) = (&{ *start }, &mut *self.heap);
        if self.roots.is_none() && !tables.remembered.any_outside_or_drop(start, space) {
            self.announce_reclaiming(start);
            let scope = self.heap.pop_scope();
            // SAFETY: there are no roots, and no slot points into the range.
            unsafe { self.discard(start, forced) };
            return scope.sibling;
        }
        let (mut now, size) = (self.situation(start, start), self.heap.held_after(start));
        (now.previous, now.recent) = (largest, self.heap.forecasts.at(self.site, size));
        let decision = if forced { FORCED } else { self.decide(&now, Action::Collect) };
        if decision.action == Action::Wait {
            let range = (start.position(), start.tables.samples, start.tables.remembered);
            let (processor, heap) = (self.processor, self.heap.sample_view());
            // SAFETY: the roots are valid at a safepoint.
            unsafe { processor.observer.leaving(processor, heap, range, self.roots.as_deref()) };
        } else {
            self.announce_reclaiming(start);
        }
        let scope = self.heap.pop_scope();
        if decision.action != Action::Wait {
            if self.kind == Safepoint::Exit {
                self.heap.forecasts.expect(self.site, now.recent, now.range.footprint);
            }
            largest = self.collect(start, &now, decision);
            if self.kind == Safepoint::Exit {
                self.heap.forecasts.note(self.site, largest);
            }
        }
        self.heap.note_survivors(largest);
        scope.sibling
    }

    fn end_step(&mut self) {
        let (scope, none) = (self.heap.innermost(), Past::default());
        let (whole, forced) = (scope.start, std::mem::take(&mut scope.forced));
        let first =
            Generations { young: whole, last_whole: none, last_young: none, combined: none };
        let mut ages = scope.generations.as_deref().copied().unwrap_or(first);
        if self.roots.is_none()
            && !self.heap.tables.remembered.any_outside(&whole, &self.heap.space)
        {
            self.announce_reclaiming(&whole);
            let scope = self.heap.innermost();
            (scope.generations, scope.largest) = (None, none);
            // SAFETY: there are no roots, and no slot points into the range.
            return unsafe { self.discard(&whole, forced) };
        }

        let mut now = self.situation(&whole, &ages.young);
        (now.previous, now.recent) = (ages.last_whole, ages.last_young);
        let has_promoted = ages.combined != ages.last_whole;
        let in_turn = if has_promoted { Action::Collect } else { Action::CollectYoung };
        let decision = if forced { FORCED } else { self.decide(&now, in_turn) };
        let start = match decision.action {
            Action::Wait => return,
            // Only remembered slots lead from the old part to the young (I4).
            Action::CollectYoung => ages.young,
            _ => whole,
        };
        self.announce_reclaiming(&start);
        let is_whole = self.heap.extent(&start) == now.range;
        let past = self.collect(&start, &now, decision);
        if decision.action == Action::CollectYoung {
            let Past { before, after, work, .. } = ages.combined;
            ages.last_young = past;
            ages.combined = Past::new(before + past.before, after + past.after, work + past.work);
        }
        if is_whole {
            (ages.last_whole, ages.combined) = (past, past);
        }
        ages.young = self.heap.here();
        let scope = self.heap.innermost();
        (scope.generations, scope.largest) = (Some(Box::new(ages)), ages.combined);
        // New objects start in a new chunk, so the next survivors can go right after these.
        self.heap.space.close();
    }

    fn announce_reclaiming(&mut self, start: &RangeStart) {
        let bytes = self.heap.held_after(start);
        self.processor.observer.reclaiming(self.processor, self.heap, bytes);
    }

    fn situation(&self, whole: &RangeStart, young: &RangeStart) -> Situation {
        let mut now = Situation::default();
        (now.range, now.young) = (self.heap.extent(whole), self.heap.extent(young));
        now.safepoint = self.kind;
        now.limit = self.processor.allocator.limit(self.processor.world.settings.procs);
        now
    }

    fn decide(&self, now: &Situation, under_stress: Action) -> Decision {
        let settings = &self.processor.world.settings;
        if settings.stress {
            return Decision::new(under_stress, "stress");
        }
        // A policy is user code. If it panics, the hook reports that and the default decides.
        let mut decision = None;
        catch_user_panic(|| decision = Some(settings.policy.decide(now)));
        decision.unwrap_or_else(|| Balanced::default().decide(now))
    }

    /// Collects from `start`, which is that of the scope or of its young part.
    fn collect(&mut self, start: &RangeStart, now: &Situation, decision: Decision) -> Past {
        let Self { processor, heap, roots, .. } = self;
        let (world, before) = (&*processor.world, heap.extent(start).footprint);
        // A freeze waits past its deadline for a processor that is collecting.
        world.freeze.set_delayed(processor.index(), true);
        verifier::check(world, heap, start, roots.as_deref(), "before");
        let began = Instant::now();
        heap.report();
        let Heap { space, tables, visibility, .. } = &mut **heap;
        let (allocator, locks) = (&processor.allocator, &world.locks);
        let has_parallel_tasks = !visibility.is_alone();
        let put_back = (self.kind != Safepoint::Step).then_some(world.settings.chunk_size / 2);
        let collection =
            Collection { allocator, space, tables, start, roots, locks, has_parallel_tasks };
        // SAFETY: the roots are complete at a safepoint (I3).
        let outcome = unsafe { collection.run(put_back) };
        if outcome.is_exposed {
            heap.publish()
        } else {
            heap.visibility.mark_private(start.position())
        }
        let pause = began.elapsed();
        verifier::check(world, heap, start, roots.as_deref(), "after");
        world.freeze.set_delayed(processor.index(), false);

        let (samples, why) = (&mut heap.tables.samples, (self.site, decision));
        processor.observer.collected(samples, start.tables.samples, why, (&outcome, pause));
        events::collected(processor, self.site, now, decision, &outcome, pause);
        events::warn_of_pins(heap, self.site, &outcome);
        Past::new(before, heap.extent(start).footprint, outcome.work)
    }

    /// Frees the range from `start`, and gives up its pins. A collection that was `forced` still
    /// takes place first.
    ///
    /// # Safety
    /// No root and no slot may point into the range.
    unsafe fn discard(&mut self, start: &RangeStart, forced: bool) {
        let spilled = self.heap.space.has_left_boundary(&start.space);
        if forced {
            self.collect(start, &self.situation(start, start), FORCED);
        }
        let Heap { space, tables, visibility, scopes, .. } = &mut *self.heap;
        self.processor.observer.freeing(&tables.samples, start.tables.samples);
        // SAFETY: nothing points into the range, and the tables go first, while it is intact.
        unsafe {
            tables.truncate(start.tables);
            space.rewind(&start.space);
        }
        visibility.mark_private(start.position());
        // A run of small scopes that all begin at the very end of a chunk would each take a chunk
        // and give it back. Moving on costs the tail once. Without memory, staying is fine too.
        let is_cramped = start.space.room() < self.processor.world.settings.chunk_size / 16;
        if spilled && is_cramped && !scopes.is_empty() {
            let _ = space.refill();
        }
    }
}
