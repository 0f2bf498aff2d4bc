//! The state of one worker thread, and the door between its fast paths and its heap.

use std::cell::{Cell, Ref, RefCell};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use tallyheap_accounting::purpose::{Copies, Program};
use tallyheap_accounting::sync::Arc;
use tallyheap_accounting::{Bytes, Journal, Occupancy, Writer};
use tallyheap_chunks::{FrontierCursor, Pool, Region, Store};
use tallyheap_sched::policy::Past;
use tallyheap_sched::pool::{Signal, Worker};

use crate::AbortOnPanic;
use crate::builder::Settings;
use crate::heap::{Heap, Level, Member, Tag};
use crate::mutation::slot::Locks;
use crate::mutation::{Run, Visibility, Windows};
use crate::observe::{Observatory, Sampling};
use crate::resources::Remains;
use crate::task::{Frame, Job, Sibling};

/// It lives on its thread's stack, and no other thread touches it. The first fields are all that
/// the fast paths need.
#[repr(C, align(64))]
pub(crate) struct Processor {
    pub cursor: FrontierCursor<Program>,
    /// The only task that may act. It is null while the runtime itself is at work.
    /// Only `suspend`, `resume`, `Frame::enter` and `Frame::leave` change it.
    pub innermost: Cell<*const Frame>,
    pub signal: Arc<CachePadded<Signal>>,
    /// How often `with_heap` has run. A loop that sees no change has nothing to decide.
    pub events: Cell<u64>,
    /// How many pointers the barriers have written, and how many they have pinned.
    pub writes: Cell<u64>,
    pub pins_taken: Cell<u64>,
    /// The count up to which allocations have been charged to a heap and its budget.
    charged: Cell<Bytes>,
    /// The count at which the budget has to be looked at again.
    pub stop: Cell<Bytes>,
    pub windows: Windows,
    pub locks: Arc<Locks>,
    pub copies: FrontierCursor<Copies>,
    pub journal: Journal,
    pub pool: RefCell<Pool<Tag>>,
    pub worker: Worker<Job>,
    pub settings: Settings,
    /// Dead objects whose destructors are yet to run.
    pub remains: RefCell<Vec<Remains>>,
    pub observatory: Arc<Observatory>,
    pub sampling: Sampling,
    /// Whether the heaps are lent, so that this thread must leave them alone.
    pub is_aside: Cell<bool>,
    /// What the ledger has been told of the deque.
    pub deque_size: Cell<usize>,
    /// The heaps of the tasks that wait further down the stack.
    pub suspended: RefCell<Vec<Heap>>,
    heap: RefCell<Heap>,
}

impl Processor {
    pub fn new(
        worker: Worker<Job>,
        writer: Writer,
        store: Arc<Store<Tag>>,
        observatory: Arc<Observatory>,
        settings: Settings,
    ) -> Self {
        Self {
            cursor: FrontierCursor::new(writer.program),
            innermost: Cell::new(ptr::null()),
            signal: worker.signal().clone(),
            events: Cell::new(0),
            writes: Cell::new(0),
            pins_taken: Cell::new(0),
            copies: FrontierCursor::new(writer.copies),
            journal: writer.journal,
            pool: RefCell::new(Pool::new(store)),
            sampling: Sampling::new(worker.index()),
            worker,
            windows: Windows::new(settings.chunk_size),
            settings,
            charged: Cell::default(),
            stop: Cell::new(Bytes::new(u64::MAX)),
            locks: observatory.locks.clone(),
            observatory,
            is_aside: Cell::new(false),
            deque_size: Cell::new(0),
            suspended: RefCell::default(),
            remains: RefCell::default(),
            heap: RefCell::new(Heap::new(Visibility::root(Run::default()))),
        }
    }

    /// Runs jobs until the pool stops.
    pub fn serve(&self) {
        self.come_back();
        self.book_deque(self.worker.deque_size());
        while let Some(found) = self.stand_aside(|| self.worker.next(|| self.tidy())) {
            self.execute(found);
        }
        self.book_deque(0);
        self.observatory.freeze.retire(self.worker.index());
    }

    /// Brings the heap up to date, lets `change` work on it, and resumes the fast paths.
    ///
    /// Between two calls the fast paths only bump and rewind inside the open chunk, and a scope
    /// that opens is *latent*: its frame holds one address, and the heap knows nothing of it. Most
    /// scopes end that way. Each call writes down a [`Level`] for those that are still open, which
    /// it can do because nothing but bumps has happened since they began.
    pub fn with_heap<R>(&self, change: impl FnOnce(&mut Heap) -> R) -> R {
        AbortOnPanic::during(|| assert!(!self.is_aside.get(), "the heap is lent"));
        let heap = &mut *self.heap.borrow_mut();
        let innermost = self.suspend();
        let result = AbortOnPanic::during(|| {
            self.close_lane(&mut heap.watch);
            self.catch_up(heap, innermost);
            let result = change(heap);
            self.report(heap);
            self.cursor.attach(heap.room);
            self.windows.refresh(heap);
            let chunk = Bytes::of(self.settings.chunk_size);
            let stop =
                heap.budget().map(|budget| self.charged.get() + budget.least_left().min(chunk));
            self.stop.set(stop.unwrap_or(Bytes::new(u64::MAX)));
            self.set_limit();
            result
        });
        self.events.set(self.events.get() + 1);
        // SAFETY: it is what `suspend` returned.
        unsafe { self.resume(innermost) };
        result
    }

    /// Only brings the heap up to date.
    pub fn settle(&self) {
        self.with_heap(|_| ());
    }

    /// A cheaper `with_heap` for the barriers. Every open scope has its level, but the frontier and
    /// the totals may be out of date, and `change` must leave them alone and run no user code.
    pub fn with_lists<R>(&self, change: impl FnOnce(&mut Heap) -> R) -> R {
        // SAFETY: a task is acting, so the innermost frame is its own.
        if unsafe { &*self.innermost.get() }.is_latent() {
            self.settle();
        }
        self.with_quiet_heap(change)
    }

    /// The same, but latent scopes stay so.
    #[inline]
    pub fn with_quiet_heap<R>(&self, change: impl FnOnce(&mut Heap) -> R) -> R {
        AbortOnPanic::during(|| change(&mut self.heap.borrow_mut()))
    }

    /// The same, for a change that needs the heap's samples to be up to date.
    #[inline]
    pub fn with_listed_samples<R>(&self, change: impl FnOnce(&mut Heap) -> R) -> R {
        self.with_quiet_heap(|heap| {
            self.close_lane(&mut heap.watch);
            change(heap)
        })
    }

    /// Whether the runtime is in the middle of something, and has called user code from there.
    pub fn is_busy(&self) -> bool {
        self.heap.try_borrow_mut().is_err()
    }

    pub fn heap_address(&self) -> NonNull<Heap> {
        NonNull::new(self.heap.as_ptr()).expect("it comes from a reference")
    }

    /// The heap as the last `with_heap` or `with_lists` left it.
    #[inline]
    pub fn peek_heap(&self) -> Ref<'_, Heap> {
        self.heap.borrow()
    }

    fn catch_up(&self, heap: &mut Heap, mut frame: *const Frame) {
        let allocated = self.cursor.counted() - self.charged.replace(self.cursor.counted());
        heap.allocated += allocated;
        let budget = heap.budget().cloned();
        budget.iter().for_each(|budget| budget.charge(allocated));

        let then = heap.here();
        let at = |address| {
            let (bumped, room) = then.room.split_at(address);
            let mut start = then;
            (start.room, start.totals.held) = (room, then.totals.held + Bytes::of(bumped.size()));
            start
        };
        let written = heap.levels.len();
        // SAFETY: the innermost frame and its ancestors are on this thread's stack.
        while let Some(latent) = unsafe { frame.as_ref() }.filter(|frame| frame.is_latent()) {
            let sibling = latent.sibling.get().map_or(Sibling::None, Sibling::Private);
            heap.levels.push(Level {
                start: at(latent.take_mark()),
                site: latent.site,
                sibling,
                cycle: None,
                largest: Past::default(),
                forced: false,
                budget: budget.clone(),
            });
            frame = latent.parent;
        }
        heap.levels[written..].reverse();
        for (level, note) in heap.levels.iter_mut().zip(&heap.watch.notes).skip(written) {
            level.start.samples = note.samples;
        }
        let now = at(self.cursor.frontier().addr());
        (heap.room, heap.totals) = (now.room, now.totals);
    }

    /// The bytes allocated on the current heap and on those that it has absorbed.
    pub fn allocated_by_heap(&self) -> Bytes {
        self.peek_heap().allocated + (self.cursor.counted() - self.charged.get())
    }

    /// Tells the ledger how `heap` has changed.
    pub fn report(&self, heap: &mut Heap) {
        if self.settings.stress {
            heap.check();
        }
        let occupancy = heap.occupancy();
        let pooled = self.pool.borrow().pooled();
        if occupancy != heap.reported || pooled != self.journal.pooled() {
            // What shrinks goes first, so that a chunk on its way is not in the peak twice.
            self.journal.set_pooled(pooled.min(self.journal.pooled()));
            self.journal.heap_changed(&heap.reported, &occupancy);
            self.journal.set_pooled(pooled);
            heap.reported = occupancy;
        }
    }

    /// Tells the ledger the size of the deque.
    pub fn book_deque(&self, size: usize) {
        let change = size as i64 - self.deque_size.replace(size) as i64;
        self.observatory.profiler.ledger().store_changed(change, 0, change);
    }

    /// Lets allocation run to the end of the chunk, the budget or the gap between samples, unless
    /// every object has to be seen.
    #[inline]
    pub fn set_limit(&self) {
        let Self { settings, sampling, .. } = self;
        let watched =
            settings.stress || settings.size_histogram || sampling.labelling.get().is_some();
        let stop = self.stop.get().min(sampling.next_point.get());
        self.cursor.set_limit(if watched { Bytes::ZERO } else { stop });
    }

    /// Suspends the current task, runs `job` on `heap`, and returns the heap as `job` left it.
    /// `job` must not unwind.
    pub fn run_on<R>(&self, heap: Heap, job: impl FnOnce() -> R) -> (R, Heap) {
        self.with_heap(|current| {
            self.report(current);
            self.journal.adopt(&heap.reported);
            self.suspended.borrow_mut().push(std::mem::replace(current, heap));
        });
        let suspended = self.suspend();
        let result = AbortOnPanic::during(job);
        let heap = self.with_heap(|current| {
            self.report(current);
            self.journal.hand_over(&current.reported);
            std::mem::replace(
                current,
                self.suspended.borrow_mut().pop().expect("it was pushed above"),
            )
        });
        // SAFETY: it is what `suspend` returned, and the job's scopes have ended.
        unsafe { self.resume(suspended) };
        self.signal.renew();
        (result, heap)
    }

    /// Takes a heap that was handed over off the books. It is empty, or its contents have moved.
    pub fn write_off(&self, heap: &Heap) {
        self.journal.adopt(&heap.reported);
        self.journal.heap_changed(&heap.reported, &Occupancy::default());
    }

    /// Under stress, overwrites freed memory, so that a stale pointer reads nonsense at once.
    ///
    /// # Safety
    /// The memory must be this processor's, and nothing that will be used again may point into it.
    pub unsafe fn poison(&self, region: Region) {
        if self.settings.stress {
            // SAFETY: the caller's promise.
            unsafe { region.start().write_bytes(0xDB, region.size()) }
        }
    }

    /// Gives chunks back to the pool.
    ///
    /// # Safety
    /// Nothing that will be used again may point into them.
    pub unsafe fn free(&self, members: Vec<Member>) {
        let mut pool = self.pool.borrow_mut();
        // In reverse, so that the pool hands the chunks out in the same order again.
        for member in members.into_iter().rev() {
            // SAFETY: the caller's promise.
            unsafe { self.poison(member.used()) };
            member.tag().key.store(0, Relaxed);
            pool.put(member.chunk);
        }
    }

    /// Lets go of idle memory before the thread sleeps. Returns when to do so again.
    pub fn tidy(&self) -> Option<Duration> {
        // A subscriber that starts a run from here gets a panic, as it does inside `with_heap`.
        let _busy = self.heap.borrow_mut();
        let mut pool = self.pool.borrow_mut();
        pool.flush();
        self.journal.set_pooled(Bytes::ZERO);
        pool.store().give_back_idle()
    }
}
