//! Offering a fork's second branch to other processors, and running what they offer.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use tallyheap_accounting::sync::catch_user_panic;
use tallyheap_sched::pool::{Found, Handoff};

use super::record::Sibling;
use super::{
    BranchHeader, Frame, Heap, HeapHandle, Observer, Processor, SafeRegion, SharedFork, Site,
};
use crate::abort::abort_on_panic;
use crate::space::Position;

/// What the pool's queues hold. Whoever made a job keeps what it points to until `done`.
pub(crate) enum Job {
    Root {
        body: NonNull<dyn FnMut(&Processor) + Send>,
        done: Arc<Handoff<()>>,
    },
    Branch {
        header: NonNull<BranchHeader>,
        site: Site,
        heap: Box<Heap>,
        done: Arc<Handoff<HeapHandle>>,
    },
}

// SAFETY: the closures and the results behind the pointers are `Send`.
unsafe impl Send for Job {}

/// A processor's whole life: it runs jobs until the pool stops.
pub(super) fn run_jobs(processor: &Processor) {
    let (safe_region, worker) = (SafeRegion::of(processor), &processor.worker);
    safe_region.leave();
    report_deque(processor, worker.deque_size());
    while let Some(found) = safe_region.during(|| worker.next(|| before_sleep(processor))) {
        execute(processor, found);
    }
    report_deque(processor, 0);
    processor.world.freeze.retire(worker.index());
}

/// Lets go of idle memory. Returns when to do so again.
fn before_sleep(processor: &Processor) -> Option<Duration> {
    // A subscriber that starts a run from here gets a panic, as it does inside `with_heap`.
    let _busy = processor.heap.borrow_mut();
    processor.allocator.release_idle()
}

/// Tells the ledger the size of the deque.
fn report_deque(processor: &Processor, size: usize) {
    let change = size as i64 - processor.deque_size.replace(size) as i64;
    processor.world.ledger.store_changed(change, 0, change);
}

/// Puts private branches on the deque, oldest first, for as long as the worker has tokens.
pub(super) fn share_forks(processor: &Processor) {
    processor.with_heap(|heap| processor.worker.share_oldest(|| oldest_branch(processor, heap)));
    report_deque(processor, processor.worker.deque_size());
}

fn oldest_branch(processor: &Processor, heap: &mut Heap) -> Option<Job> {
    while let Some(scope) = heap.scopes.get_mut(heap.shared_scopes) {
        let (depth, site) = (heap.shared_scopes, scope.site);
        heap.shared_scopes += 1;
        if let Sibling::Private(header) = scope.sibling {
            let (done, pins) = (processor.worker.handoff(), scope.start.tables.pins);
            scope.sibling = Sibling::Shared(SharedFork { done: done.clone(), pins });
            let notes = processor.observer.forked(heap.sample_view(), depth, site);
            heap.visibility.fork_shared();
            heap.space.publish();
            return Some(Job::Branch {
                header,
                site,
                heap: Box::new(heap.branch(depth, notes)),
                done,
            });
        }
    }
    None
}

/// Runs a job from the pool.
fn execute(processor: &Processor, Found { job, victim }: Found<Job>) {
    match job {
        Job::Root { mut body, done } => {
            processor.worker.refill_tokens();
            // SAFETY: the submitter lends the closure until `done`.
            unsafe { body.as_mut()(processor) };
            done.finish(());
        }
        Job::Branch { header, site, heap, done } => {
            processor.allocator.journal().stole();
            victim.inspect(|&victim| processor.observer.stole(victim));
            let thief = processor.index();
            catch_user_panic(
                || tracing::debug!(target: "tallyheap::steal", thief, victim, fork = %site, "steal"),
            );
            let ((), heap) = processor.run_on(*heap, || {
                // SAFETY: the deque gave the branch to this thread alone, until `done`.
                unsafe { (header.as_ref().run_stolen)(header, processor, site) };
                processor.with_heap(|heap| heap.space.close());
            });
            done.finish(processor.world.detached.put(thief, heap));
        }
    }
}

impl Sibling {
    /// The fork, if a thief has its second branch. Otherwise that is the caller's to run.
    ///
    /// Branches are shared and stolen oldest first, and the younger ones have been joined, so the
    /// deque has this one on top or is empty.
    #[cold]
    pub fn stolen(self, processor: &Processor) -> Option<SharedFork> {
        let Self::Shared(fork) = self else { return None };
        if processor.worker.take_back().is_none() {
            return Some(fork);
        }
        processor.with_heap(|heap| heap.visibility.fork_ended());
        None
    }
}

impl SharedFork {
    /// Works on other branches until the thief is done. Then reopens `frame`, whose first branch has
    /// ended, as a scope with the thief's objects, which `end` must end, and leaves it.
    pub fn join<R>(self, frame: &Frame, end: impl FnOnce() -> R) -> R {
        let processor = frame.processor();
        let theirs = abort_on_panic(|| {
            let next = || processor.worker.next_until(&self.done, || before_sleep(processor));
            while let Some(found) = SafeRegion::of(processor).during(next) {
                execute(processor, found);
            }
            processor.world.detached.take(self.done.wait())
        });
        frame.reopen();
        processor.with_heap(|heap| {
            processor.write_off(&theirs);
            heap.absorb(theirs);
        });
        let result = end();
        // Only now: what one branch pinned of the other's had to stay put for that last safepoint.
        processor.with_heap(|Heap { space, tables, visibility, .. }| {
            visibility.fork_ended();
            tables.pins.release(self.pins, |object| space.is_after(Position::ORIGIN, object));
        });
        frame.leave();
        result
    }
}
