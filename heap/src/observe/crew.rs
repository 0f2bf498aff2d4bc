//! Sharing a walk among threads, on the cores that the frozen processors leave idle.

use std::{panic, thread};

use super::view::Span;
use crate::builder::Settings;

/// A smaller share is not worth a thread.
const LEAST_SHARE: usize = 1 << 20;

/// How many threads may walk, and with what stack. A slot's value is loaded onto it, so it is as
/// large as that of the processor which made the value.
#[derive(Clone, Copy)]
pub(super) struct Crew {
    procs: usize,
    stack_size: usize,
}

impl Crew {
    pub fn new(settings: &Settings) -> Self {
        Self { procs: settings.procs, stack_size: settings.stack_size }
    }

    /// Calls `walk` on consecutive shares of `spans`, and returns the results in their order.
    pub fn walk<R: Send>(
        self,
        spans: &[Span<'_>],
        walk: impl Sync + Fn(&[Span<'_>]) -> R,
    ) -> Vec<R> {
        let threads = self.procs.min(thread::available_parallelism().map_or(1, usize::from));
        let total: usize = spans.iter().map(|span| span.region.size()).sum();
        let (share, mut taken) = (total.div_ceil(threads).max(LEAST_SHARE), 0);
        let shares = spans.split_inclusive(|span| {
            taken += span.region.size();
            let is_full = taken >= share;
            taken = if is_full { 0 } else { taken };
            is_full
        });
        let walk = &walk;
        self.run(shares.map(|share| move || walk(share)))
    }

    /// Runs each job on a thread of its own, or on this one if the system has no more.
    pub fn run<R: Send>(
        self,
        jobs: impl IntoIterator<Item = impl Copy + Send + FnOnce() -> R>,
    ) -> Vec<R> {
        thread::scope(|threads| {
            let start = |job| {
                let thread = thread::Builder::new().name("tallyheap-walk".to_owned());
                (job, thread.stack_size(self.stack_size).spawn_scoped(threads, job))
            };
            let started: Vec<_> = jobs.into_iter().map(start).collect();
            let results = started.into_iter().map(|(job, thread)| match thread {
                Ok(thread) => thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
                Err(_) => job(),
            });
            results.collect()
        })
    }
}
