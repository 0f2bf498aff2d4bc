//! What the ledger and a `tracing` subscriber hear of a collection.

use std::time::Duration;

use tallyheap_accounting::sync::catch_user_panic;
use tallyheap_accounting::{Bytes, Collection};
use tallyheap_sched::policy::{Action, Decision, Safepoint, Situation};

use super::{Heap, Processor, Site};
use crate::collector::Outcome;

pub(super) fn collected(
    processor: &Processor,
    site: Site,
    now: &Situation,
    decision: Decision,
    outcome: &Outcome,
    pause: Duration,
) {
    let mut collection = Collection::new(pause, outcome.condemned, outcome.live);
    collection.pinned = outcome.pinned;
    processor.allocator.journal().collected(collection);
    let safepoint = match now.safepoint {
        Safepoint::Step => "step",
        Safepoint::Join => "join",
        _ => "exit",
    };
    catch_user_panic(|| {
        tracing::debug!(
            target: "tallyheap::collect",
            proc = processor.index(),
            scope = %site,
            safepoint,
            reason = decision.reason,
            young_only = decision.action == Action::CollectYoung,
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
            ?pause,
            "collect"
        );
    });
}

/// Warns when pins hold most of a heap, and again each time that what they hold has doubled.
pub(super) fn warn_of_pins(heap: &mut Heap, site: Site, outcome: &Outcome) {
    const WORTH_A_WARNING: Bytes = Bytes::new(1 << 20);
    let totals = heap.space.mark().totals();
    let (held, footprint) = (outcome.pinned + totals.stranded, totals.footprint);
    let worse = held >= WORTH_A_WARNING.max(heap.warned_of + heap.warned_of);
    if outcome.pinned > Bytes::ZERO && held + held > footprint && worse {
        heap.warned_of = held;
        catch_user_panic(|| {
            tracing::warn!(
                target: "tallyheap::pins",
                scope = %site,
                pinned = outcome.pinned.get(),
                stranded = totals.stranded.get(),
                footprint = footprint.get(),
                "pins dominate the heap: parallel tasks have read this scope's objects"
            );
        });
    }
}
