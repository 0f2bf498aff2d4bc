//! The copying collector. It works on one range of one heap, and stops no other processor.
//!
//! Survivors are copied to new chunks. An object stays in place instead if it is large, or if
//! there is no memory to copy it to; its chunk is then kept, and swept.

mod relocator;

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tallyheap_accounting::{Bytes, Collection};
use tallyheap_chunks::Region;
use tallyheap_sched::policy::Extent;

pub use relocator::Relocator;

use crate::heap::{Heap, Member, Start};
use crate::object::{self, Header, Object};
use crate::processor::Processor;

/// What a collection found and cost.
pub(crate) struct Outcome {
    pub before: Extent,
    pub live: Bytes,
    pub copied: Bytes,
    pub work: Bytes,
    pub pause: Duration,
}

/// Collects the range from `start`. With `put_back`, a few survivors end up in the boundary chunk,
/// so that a scope which keeps little does not cost its parent a chunk.
///
/// # Safety
/// `roots` must cover every pointer into the range that will be used again.
pub(crate) unsafe fn collect(
    processor: &Processor,
    heap: &mut Heap,
    start: &Start,
    put_back: bool,
    roots: &mut dyn FnMut(&mut Relocator<'_>),
) -> Outcome {
    let began = Instant::now();
    let before = heap.extent(start);
    let counted = processor.copies.counted();
    processor.report(heap);

    // SAFETY: the caller's promise.
    let work = unsafe { evacuate(processor, heap, start, roots) };
    // The first pass could not copy into the part of the boundary that it was reading.
    let few = Bytes::of(start.room.size().min(processor.settings.chunk_size / 2));
    if put_back
        && heap.open != start.open
        && work <= few
        && heap.totals.stranded == start.totals.stranded
    {
        // SAFETY: the first pass has left the roots valid.
        unsafe { evacuate(processor, heap, start, roots) };
    }

    let (condemned, live) = (before.fresh + before.survived, heap.totals.held - start.totals.held);
    heap.totals.survived += live;
    heap.totals.settled += heap.totals.footprint() - start.totals.footprint();
    heap.totals.work += work;
    processor.cursor.release(condemned - live);
    let pause = began.elapsed();
    processor.journal.collected(Collection { pause, condemned, survived: live });
    Outcome { before, live, copied: processor.copies.counted() - counted, work, pause }
}

/// Replaces the range by what `roots` reach in it, and returns the work that this took.
unsafe fn evacuate(
    processor: &Processor,
    heap: &mut Heap,
    start: &Start,
    roots: &mut dyn FnMut(&mut Relocator<'_>),
) -> Bytes {
    let (boundary, members) = heap.cut(start);
    if boundary.size() > 0 {
        heap.close();
    }
    let stamp = ptr::from_ref(processor).addr();
    for member in &members {
        member.tag().condemned.store(stamp | usize::from(member.large), Relaxed);
    }

    let mut relocator = Relocator::new(processor, heap, stamp, boundary);
    roots(&mut relocator);
    relocator.drain();
    let work = relocator.finish(start.chunks);

    // SAFETY: every live object of the range is now forwarded or kept, and every pointer updated.
    unsafe {
        release_boundary(processor, heap, start, boundary);
        release_members(processor, heap, members);
    }
    work
}

unsafe fn release_boundary(
    processor: &Processor,
    heap: &mut Heap,
    start: &Start,
    boundary: Region,
) {
    let Some(index) = start.open.filter(|_| boundary.size() > 0) else { return };
    if heap.chunks[index].tag().kept.swap(false, Relaxed) {
        // SAFETY: the caller's promise.
        let live = unsafe { sweep(processor, boundary) };
        heap.chunks[index].top = boundary.end().addr();
        heap.totals.waste -= Bytes::of(boundary.size());
        heap.totals.held += live;
        heap.totals.stranded += Bytes::of(boundary.size()) - live;
        return;
    }
    // SAFETY: the caller's promise, and nothing was kept here.
    unsafe { processor.poison(boundary) };
    if heap.open.is_none() {
        heap.totals.waste -= Bytes::of(start.room.size());
        (heap.open, heap.room) = (start.open, start.room);
    }
}

unsafe fn release_members(processor: &Processor, heap: &mut Heap, mut members: Vec<Member>) {
    members.iter().for_each(|member| member.tag().condemned.store(0, Relaxed));
    for member in members.extract_if(.., |member| member.tag().kept.load(Relaxed)) {
        member.tag().kept.store(false, Relaxed);
        // SAFETY: the caller's promise.
        let live = unsafe { sweep(processor, member.used()) };
        let stranded =
            if member.large { Bytes::ZERO } else { Bytes::of(member.used().size()) - live };
        heap.totals.held += live;
        heap.totals.stranded += stranded;
        heap.totals.waste += Bytes::of(member.chunk.size()) - live - stranded;
        heap.push(member);
    }
    // SAFETY: the caller's promise, and nothing was kept in these.
    unsafe { processor.free(members) };
}

/// Unmarks the kept objects of `region`, turns all else into fillers, and returns the kept bytes.
unsafe fn sweep(processor: &Processor, region: Region) -> Bytes {
    let mut live = Bytes::ZERO;
    let mut rest = region;
    while rest.size() > 0 {
        // SAFETY: the region is a run of objects and fillers, and those not kept are dead.
        unsafe {
            let object = Object::at(rest.start());
            let this;
            (this, rest) = rest.split_at(object.address() + object.size());
            if let Header::Kept(descriptor) = object.header() {
                object.set_header(Header::Plain(descriptor));
                live += Bytes::of(this.size());
            } else {
                processor.poison(this);
                object::fill(this.start(), this.size());
            }
        }
    }
    live
}
