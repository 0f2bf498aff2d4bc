//! Sharing a walk among threads, on the cores that the frozen processors leave idle.

use std::{panic, thread};

use super::view::ScopedSpan;
use crate::scope::Settings;

/// A smaller share is not worth a thread.
const LEAST_SHARE: usize = 1 << 20;

/// Calls `walk` on consecutive shares of `spans`, and returns the results in their order.
pub(super) fn walk<R: Send>(
    settings: &Settings,
    spans: &[ScopedSpan<'_>],
    walk: impl Sync + Fn(&[ScopedSpan<'_>]) -> R,
) -> Vec<R> {
    let threads = settings.procs.min(thread::available_parallelism().map_or(1, usize::from));
    let total: usize = spans.iter().map(|(span, _)| span.region().size()).sum();
    let (share, mut taken) = (total.div_ceil(threads).max(LEAST_SHARE), 0);
    let shares = spans.split_inclusive(|(span, _)| {
        taken += span.region().size();
        let is_full = taken >= share;
        taken = if is_full { 0 } else { taken };
        is_full
    });
    let walk = &walk;
    run(settings, shares.map(|share| move || walk(share)))
}

/// Runs each job on a thread of its own, or on this one if the system has no more. A slot's value
/// is loaded onto the stack, so that is as large as the stack of the processor that made it.
pub(super) fn run<R: Send>(
    settings: &Settings,
    jobs: impl IntoIterator<Item = impl Copy + Send + FnOnce() -> R>,
) -> Vec<R> {
    thread::scope(|threads| {
        let start = |job| {
            let thread = thread::Builder::new().name("tallyheap-walk".to_owned());
            (job, thread.stack_size(settings.stack_size).spawn_scoped(threads, job))
        };
        let started: Vec<_> = jobs.into_iter().map(start).collect();
        let results = started.into_iter().map(|(job, thread)| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
            Err(_) => job(),
        });
        results.collect()
    })
}
