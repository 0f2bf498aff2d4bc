//! What a trace and a `tracing` subscriber hear of a collection.

use tallyheap_accounting::Bytes;
use tallyheap_accounting::sync::catch_user_panic;
use tallyheap_profile::{Collection, Link};
use tallyheap_sched::policy::{Action, Decision, Safepoint, Situation};

use crate::collector::Outcome;
use crate::heap::Heap;
use crate::processor::Processor;
use crate::task::Site;

pub(crate) fn collected(
    processor: &Processor,
    site: Site,
    now: &Situation,
    decision: Decision,
    outcome: &Outcome,
) {
    let figures = Collection {
        young: decision.action == Action::CollectYoung,
        nanos: outcome.pause.as_nanos() as u64,
        condemned: outcome.condemned.get(),
        survived: outcome.live.get(),
        ..Collection::default()
    };
    let (proc, scope) = (processor.worker.index(), Link { place: site, label: None });
    processor.sampler().collected(&processor.observatory.profiler, scope, decision.reason, figures);
    let safepoint = match now.safepoint {
        Safepoint::Step => "step",
        Safepoint::Join => "join",
        _ => "exit",
    };
    catch_user_panic(|| {
        tracing::debug!(
            target: "tallyheap::collect",
            proc,
            scope = %site,
            safepoint,
            reason = decision.reason,
            young_only = figures.young,
            fresh = now.range.fresh.get(),
            survived = now.range.survived.get(),
            footprint = now.range.footprint.get(),
            young_footprint = now.young.footprint.get(),
            previous = ?now.previous,
            recent = ?now.recent,
            free = now.limit.map(|limit| limit.free.get()),
            live = outcome.live.get(),
            pinned = outcome.pinned.get(),
            copied = outcome.copied.get(),
            work = outcome.work.get(),
            pause = ?outcome.pause,
            "collect"
        );
    });
}

/// Warns when pins hold most of a heap, and again each time that what they hold has doubled.
pub(crate) fn warn_of_pins(heap: &mut Heap, site: Site, outcome: &Outcome) {
    const WORTH_A_WARNING: Bytes = Bytes::new(1 << 20);
    let (held, footprint) = (outcome.pinned + heap.totals.stranded, heap.totals.footprint());
    let worse = held >= WORTH_A_WARNING.max(heap.warned_of + heap.warned_of);
    if outcome.pinned > Bytes::ZERO && held + held > footprint && worse {
        heap.warned_of = held;
        catch_user_panic(|| {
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
