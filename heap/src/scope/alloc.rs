//! Finding room for a new object, and refusing it.

use std::mem::needs_drop;
use std::panic::Location;
use std::thread;

use tallyheap_accounting::Bytes;
use tallyheap_chunks::{CHUNK_SIZES, Exhausted};

use super::{AllocError, Frame, Heap, Observer, Processor, Refusal, Site, Unwinding, idle};
use crate::object::{Descriptor, NewHeader, Object, Shape, WORD};
use crate::tables::{Finalizer, SideTable};

/// An allocation that has left the fast path.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    /// The descriptor of its type, which names no site and no label.
    pub descriptor: &'static Descriptor,
    pub len: usize,
    pub size: usize,
    pub site: Site,
}

impl Frame {
    /// Counts an object of `len` items and writes its header. The caller must write the items
    /// before its next safepoint.
    #[inline]
    #[track_caller]
    pub fn reserve<S: Shape>(&self, len: usize) -> Object {
        const {
            assert!(
                !needs_drop::<S::Item>(),
                "a type that needs `Drop` cannot be put on the heap: see `alloc_owned`"
            )
        };
        let (placement, header) = (S::placement(len), NewHeader::of(S::DESCRIPTOR));
        let aligned = S::ALIGN <= WORD
            || S::ALIGN <= *CHUNK_SIZES.start()
                && placement.gap(self.acting().allocator.frontier().addr()) == 0;
        if aligned
            && let Some(bump) = self.bump.get()
            && let Some(start) = bump.advance(placement.size)
        {
            // SAFETY: the cursor has just taken room for the object from a chunk.
            unsafe {
                let object = Object::at(start);
                object.begin(header, S::HAS_LENGTH.then_some(len));
                return object;
            }
        }
        // Passing the header, and not the descriptor, lets a loop keep one register for both paths.
        self.reserve_slowly(header, len, placement.size)
    }

    /// Reserves an object that user code will fill. Until it is finished, a walk of its chunk leaves
    /// its items alone, even if that code panics.
    #[inline]
    #[track_caller]
    pub fn reserve_unfinished<S: Shape>(&self, len: usize) -> Object {
        let object = self.reserve::<S>(len);
        // SAFETY: the object is new.
        unsafe { object.set_unfinished(true) };
        object
    }

    #[cold]
    #[track_caller]
    fn reserve_slowly(&self, header: NewHeader, len: usize, size: usize) -> Object {
        let (processor, site) = (self.acting(), Location::caller());
        let request = Request { descriptor: header.descriptor(), len, size, site };
        let batched = processor.observer.allocate_in_batch(processor, request);
        batched.unwrap_or_else(|| alloc_slow(processor, request))
    }

    /// Lists the destructor of an object that this task has just made.
    #[track_caller]
    pub fn add_finalizer(&self, finalizer: Finalizer) {
        self.acting().with_heap(|heap| heap.tables.finalizers.push(finalizer));
        grow_tables(self.processor(), Location::caller());
    }
}

#[inline(never)]
fn alloc_slow(processor: &Processor, request: Request) -> Object {
    let Processor { allocator, observer, world, .. } = processor;
    let Request { descriptor, len, size, .. } = request;
    processor.poll();
    processor.with_sample_view(|_| ());
    // A rewind, a sample or a histogram may have left the limit short of a chunk that has room.
    let is_before_stop = allocator.allocated() + Bytes::of(size) <= processor.stop.get();
    let simple = descriptor.align <= WORD && is_before_stop && !world.settings.stress;
    let bumped = simple.then(|| allocator.bump_past_limit(size)).flatten();
    let object = bumped.unwrap_or_else(|| place(processor, request));
    // SAFETY: the object is new, and has room for its header and its length.
    unsafe {
        let header = NewHeader::of(observer.allocated(processor, object, request));
        object.begin(header, descriptor.has_length.then_some(len));
        processor.set_limit();
        if world.settings.size_histogram {
            allocator.journal().record_size(Bytes::of(size));
        }
        if bumped.is_none() {
            object.set_unfinished(true);
            observer.grew(processor);
            object.set_unfinished(false);
        }
    }
    object
}

#[inline(never)]
fn place(processor: &Processor, Request { descriptor, size, site, .. }: Request) -> Object {
    let requested = Bytes::of(size);
    with_memory(processor, requested, site, |heap| {
        let innermost = heap.innermost();
        innermost.eagerness = innermost.eagerness.saturating_sub(1);
        let scope = innermost.site;
        if let Some(budget) = heap.budget().and_then(|budget| budget.refusing(requested)) {
            let (cause, used) = (Refusal::Budget(budget.limit()), budget.spent());
            let error = AllocError { cause, requested, used, site, scope };
            return Err(Unwinding::over_budget(error, budget.id()));
        }
        // A task that is unwinding already would abort the process.
        if !heap.visibility.is_alone()
            && !thread::panicking()
            && let Some(unwinding) = heap.alarm.listen()
        {
            return Err(unwinding);
        }
        Ok(heap.space.place(descriptor.placement(size)))
    })
}

/// Makes room for the next entry of each side table, or unwinds as a refused object does. A
/// destructor that runs during unwinding may pass the limit instead.
#[inline]
pub(crate) fn grow_tables(processor: &Processor, site: Site) {
    #[cold]
    fn grow(processor: &Processor, bytes: usize, site: Site) {
        with_memory(processor, Bytes::of(bytes), site, |heap| {
            // The ledger learns the tables' present size.
            heap.report();
            let fits = processor.allocator.check_room(bytes);
            Ok(fits.and_then(|()| heap.tables.try_grow().map_err(|_| Exhausted::System)))
        });
    }
    let bytes = processor.heap().tables.growth_due();
    if bytes > 0 && !thread::panicking() {
        grow(processor, bytes, site);
    }
}

/// Runs `attempt`, which needs `requested` bytes. If there is no memory for it even after the idle
/// persistent states have been collected, or if it has an error of its own, this unwinds.
fn with_memory<R>(
    processor: &Processor,
    requested: Bytes,
    site: Site,
    attempt: impl Fn(&mut Heap) -> Result<Result<R, Exhausted>, Unwinding>,
) -> R {
    let attempt = || processor.with_heap(&attempt).unwrap_or_else(|unwinding| unwinding.raise());
    let outcome = attempt().or_else(|exhausted| match idle::collect_all(processor) {
        true => attempt(),
        false => Err(exhausted),
    });
    outcome.unwrap_or_else(|exhausted| {
        let cause = match exhausted {
            Exhausted::Limit(limit) => Refusal::HeapLimit(limit),
            _ => Refusal::System,
        };
        let refuse = |heap: &mut Heap| {
            let (used, scope) = (processor.allocator.used(), heap.innermost().site);
            processor.observer.refused(processor, heap);
            heap.alarm.raise(AllocError { cause, requested, used, site, scope })
        };
        processor.with_heap(refuse).raise()
    })
}
