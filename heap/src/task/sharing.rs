//! Offering a fork's second branch to other processors, and running what they offer.

use std::ptr::NonNull;

use tallyheap_accounting::sync::{Arc, catch_user_panic};
use tallyheap_sched::pool::{Found, Handoff};

use super::Site;
use super::fork::BranchHeader;
use crate::heap::Heap;
use crate::observe::Ticket;
use crate::processor::Processor;

/// What a scope that is the first branch of a fork knows of the second.
pub(crate) enum Sibling {
    None,
    Private(NonNull<BranchHeader>),
    /// It went on the deque. If it is stolen, its heap comes back here.
    Shared(Shared),
}

pub(crate) struct Shared {
    pub(super) done: Arc<Handoff<Ticket>>,
    /// How many pins the heap had at the fork.
    pub(super) pins: usize,
}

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
        done: Arc<Handoff<Ticket>>,
    },
}

// SAFETY: the closures and the results behind the pointers are `Send`.
unsafe impl Send for Job {}

impl Processor {
    /// Answers a request for work or for a freeze, if there is one.
    #[inline]
    pub fn poll(&self) {
        if self.signal.at_safepoint() {
            self.answer();
        }
    }

    #[cold]
    pub(super) fn answer(&self) {
        if self.signal.wants_stop() {
            self.stand_aside(|| ());
        }
        if self.signal.wants_work() {
            self.with_heap(|heap| self.worker.share_oldest(|| self.oldest_private_branch(heap)));
            self.book_deque(self.worker.deque_size());
        }
    }

    fn oldest_private_branch(&self, heap: &mut Heap) -> Option<Job> {
        while let Some(level) = heap.levels.get_mut(heap.shared_levels) {
            heap.shared_levels += 1;
            if let Sibling::Private(header) = level.sibling {
                let done = self.worker.handoff();
                level.sibling =
                    Sibling::Shared(Shared { done: done.clone(), pins: level.start.pins });
                let (site, mut theirs) =
                    (level.site, Box::new(Heap::new(heap.visibility.branch(level.start.mark()))));
                (theirs.inherited_budget, theirs.recent) =
                    (level.budget.clone(), heap.recent.clone());
                theirs.watch = self.watch_for_branch(heap, heap.shared_levels - 1, site);
                heap.visibility.shared_forks += 1;
                heap.publish();
                return Some(Job::Branch { header, site, heap: theirs, done });
            }
        }
        None
    }

    /// The handoff of a sibling that a thief has. Any other sibling is the caller's to run.
    ///
    /// Branches are shared and stolen oldest first, and the younger ones have been joined, so the
    /// deque has this sibling on top or is empty.
    #[cold]
    pub(super) fn stolen(&self, sibling: Sibling) -> Option<Shared> {
        let Sibling::Shared(shared) = sibling else { return None };
        if self.worker.take_back().is_none() {
            return Some(shared);
        }
        self.with_heap(|heap| heap.visibility.shared_forks -= 1);
        None
    }

    /// Runs a job from the pool.
    pub fn execute(&self, Found { job, victim }: Found<Job>) {
        match job {
            Job::Root { mut body, done } => {
                self.worker.refill_tokens();
                // SAFETY: the submitter lends the closure until `done`.
                unsafe { body.as_mut()(self) };
                done.finish(());
            }
            Job::Branch { header, site, heap, done } => {
                self.journal.stole();
                victim.inspect(|&victim| self.sampler().stole(victim));
                let thief = self.worker.index();
                catch_user_panic(
                    || tracing::debug!(target: "tallyheap::steal", thief, victim, fork = %site, "steal"),
                );
                let ((), heap) = self.run_on(*heap, || {
                    // SAFETY: the deque gave the branch to this thread alone, until `done`.
                    unsafe { (header.as_ref().run_stolen)(header, self, site) };
                    self.with_heap(Heap::close);
                });
                done.finish(self.observatory.shelf.put(thief, heap));
            }
        }
    }
}
