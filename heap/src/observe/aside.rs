//! A processor's side of a freeze. It *stands aside*, with its heaps lent, whenever it is idle, is
//! blocked, or has been asked to.

use std::ptr::NonNull;

use crate::heap::Heap;
use crate::processor::Processor;
use crate::runtime::with_current;
use crate::task::Frame;

/// The heaps of a processor that stands aside. They are up to date, and every object in them has a
/// header and either its value or the flag that says it is unfinished.
#[derive(Clone, Copy)]
pub(crate) struct Lent {
    pub(super) current: NonNull<Heap>,
    pub(super) suspended: NonNull<[Heap]>,
    pub(super) deque: usize,
}

// SAFETY: only the thread that has the freeze follows the pointers, while their owner waits.
unsafe impl Send for Lent {}

/// Runs `wait`. If this thread is a processor of any runtime, it stands aside meanwhile.
pub(crate) fn blocking<R>(wait: impl FnOnce() -> R) -> R {
    with_current(|processor| match processor {
        Some(processor) if processor.can_stand_aside() => processor.stand_aside(wait),
        _ => wait(),
    })
}

impl Processor {
    /// It cannot from a policy or a subscriber, and need not if it does already.
    fn can_stand_aside(&self) -> bool {
        !self.is_aside.get() && !self.is_busy()
    }

    /// Says whether this processor is collecting, which a freeze waits for past its deadline.
    pub fn set_delayed(&self, delayed: bool) {
        self.observatory.freeze.set_delayed(self.worker.index(), delayed);
    }

    /// Suspends the current task and lends the heaps, until `wait` returns.
    pub fn stand_aside<R>(&self, wait: impl FnOnce() -> R) -> R {
        struct ComeBack<'a>(&'a Processor, *const Frame);
        impl Drop for ComeBack<'_> {
            fn drop(&mut self) {
                self.0.come_back();
                // SAFETY: it is what `suspend` returned, and `wait` has ended.
                unsafe { self.0.resume(self.1) };
            }
        }
        self.settle();
        let _guard = ComeBack(self, self.suspend());
        self.lend(self.heap_address());
        wait()
    }

    /// Runs `job`, which may use the heaps even if this processor stands aside.
    pub fn step_in<R>(&self, job: impl FnOnce() -> R) -> R {
        struct StepOut<'a>(&'a Processor);
        impl Drop for StepOut<'_> {
            fn drop(&mut self) {
                // `job` has left no task open, so the heap is up to date.
                self.0.lend(self.0.heap_address());
            }
        }
        let _guard = self.is_aside.get().then(|| {
            self.come_back();
            StepOut(self)
        });
        job()
    }

    /// Until `come_back`, `with_heap` aborts, and nothing else changes a heap.
    pub(super) fn lend(&self, current: NonNull<Heap>) {
        self.is_aside.set(true);
        let suspended = NonNull::from(&self.suspended.borrow()[..]);
        let lent = Lent { current, suspended, deque: self.deque_size.get() };
        self.observatory.freeze.lend(self.worker.index(), lent);
    }

    /// Waits for the end of any freeze. A recording starts or stops only with one.
    pub fn come_back(&self) {
        let was_asked = self.observatory.freeze.resume(self.worker.index());
        self.is_aside.set(false);
        if was_asked {
            self.follow_recording();
        }
    }
}
