//! The copying collector. It works on one range of one heap, and stops no other processor.
//!
//! Survivors are copied to new chunks. An object stays in place instead if it is large or pinned,
//! or if there is no memory to copy it to; its chunk is then kept, and swept.

mod compaction;
mod relocator;
mod shared;

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tallyheap_accounting::{Bytes, Collection};
use tallyheap_chunks::Region;

pub use relocator::Relocator;

use crate::heap::{Heap, Member, Start};
use crate::object::{self, Header, Object};
use crate::processor::Processor;
use crate::safepoint::Roots;
use shared::Shared;

/// What a collection found and cost.
pub(crate) struct Outcome {
    pub condemned: Bytes,
    pub live: Bytes,
    pub copied: Bytes,
    /// What had to stay in place for parallel tasks.
    pub pinned: Bytes,
    pub work: Bytes,
    pub pause: Duration,
}

/// Collects the range from `start`. With `put_back`, a few survivors end up in the boundary chunk,
/// so that a scope which keeps little does not cost its parent a chunk.
///
/// # Safety
/// `roots` must cover every pointer into the range that will be used again and is in no slot.
pub(crate) unsafe fn collect(
    processor: &Processor,
    heap: &mut Heap,
    start: &Start,
    put_back: bool,
    mut roots: Roots<'_>,
) -> Outcome {
    let roots = &mut |relocator: &mut Relocator<'_>| {
        roots.iter_mut().for_each(|roots| roots.relocate(relocator));
    };

    processor.set_delayed(true);
    let began = Instant::now();
    let before = heap.extent(start);
    let counted = processor.copies.counted();
    processor.report(heap);

    // SAFETY: the caller's promise.
    let Pass { work, pinned, exhausted } =
        unsafe { evacuate(processor, heap, start, roots, &|_| true) };
    if exhausted {
        // SAFETY: the first pass has left the roots valid.
        unsafe { compaction::make_room(processor, heap, start, roots) };
    }
    // The first pass could not copy into the part of the boundary that it was reading.
    let few = Bytes::of(start.room.size().min(processor.settings.chunk_size / 2));
    if put_back
        && heap.open != start.open
        && work <= few
        && heap.totals.stranded == start.totals.stranded
    {
        // SAFETY: the first pass has left the roots valid.
        unsafe { evacuate(processor, heap, start, roots, &|_| true) };
    }

    let (condemned, live) = (before.fresh + before.survived, heap.totals.held - start.totals.held);
    heap.totals.survived += live;
    heap.totals.chunks = start.totals.chunks;
    processor.cursor.release(condemned - live);
    let pause = began.elapsed();
    processor.set_delayed(false);
    let mut collection = Collection::new(pause, condemned, live);
    collection.pinned = pinned;
    processor.journal.collected(collection);
    Outcome { condemned, live, copied: processor.copies.counted() - counted, pinned, work, pause }
}

struct Pass {
    work: Bytes,
    pinned: Bytes,
    /// Whether it ran out of room for copies.
    exhausted: bool,
}

/// Replaces the range by what `roots` reach in it. Only the chunks that it `empties` are copied from.
unsafe fn evacuate(
    processor: &Processor,
    heap: &mut Heap,
    start: &Start,
    roots: &mut dyn FnMut(&mut Relocator<'_>),
    empties: &dyn Fn(&Member) -> bool,
) -> Pass {
    let mut shared = Shared::of(heap, start);
    let (boundary, members) = heap.cut(start);
    if boundary.size() > 0 {
        heap.close();
    }
    let stamp = ptr::from_ref(processor).addr();
    for member in &members {
        member
            .tag()
            .condemned
            .store(stamp | usize::from(member.large || !empties(member)), Relaxed);
    }

    let straddled = start.open.filter(|_| boundary.size() > 0);
    shared.close(members.iter().chain(straddled.map(|index| &heap.chunks[index])));

    let mut relocator = Relocator::new(processor, heap, stamp, boundary);
    let pinned = shared.keep_pinned(&mut relocator, &processor.locks);
    roots(&mut relocator);
    relocator.drain();
    let remembered = shared.relocate(&mut relocator, &processor.locks);
    let exhausted = relocator.exhausted;
    let work = relocator.finish(start.chunks);
    heap.remembered = remembered;

    // SAFETY: every live object of the range is now forwarded or kept, and every pointer updated.
    unsafe {
        sort_resources(processor, heap, start);

        shared.open(members.iter().chain(straddled.map(|index| &heap.chunks[index])));
        // A trace may wait for its file here, for longer than any reader or freeze should.
        processor.set_delayed(false);
        processor.sort_samples(&mut heap.watch, start.samples);
        processor.set_delayed(true);
        if let Some(index) = straddled {
            release_boundary(processor, heap, start, index, boundary);
        }
        release_members(processor, heap, members);
    }
    if shared.exposed {
        heap.publish();
    } else {
        heap.visibility.seclude(start.mark());
    }
    Pass { work, pinned, exhausted }
}

/// Follows the range's objects with destructors to their copies, or queues their destructors.
unsafe fn sort_resources(processor: &Processor, heap: &mut Heap, start: &Start) {
    // SAFETY: they are all condemned, so the unmarked ones are dead.
    let dead = heap.resources.extract_if(start.resources.., |resource| unsafe {
        match resource.object.header() {
            Header::Plain(_) => return true,
            Header::Forwarded(copy) => resource.object = copy,
            _ => {}
        }
        heap.totals.outside += resource.outside;
        false
    });
    // SAFETY: their chunks have not been freed yet.
    dead.for_each(|resource| unsafe { processor.condemn(&resource) });
}

unsafe fn release_boundary(
    processor: &Processor,
    heap: &mut Heap,
    start: &Start,
    index: usize,
    boundary: Region,
) {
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
    for mut member in members.extract_if(.., |member| member.tag().kept.load(Relaxed)) {
        member.tag().kept.store(false, Relaxed);
        // SAFETY: the caller's promise.
        let live = unsafe { sweep(processor, member.used()) };
        let stranded =
            if member.large { Bytes::ZERO } else { Bytes::of(member.used().size()) - live };
        heap.totals.held += live;
        heap.totals.stranded += stranded;
        heap.totals.waste += Bytes::of(member.chunk.size()) - live - stranded;
        member.live = Some(live);
        member.census.take();
        heap.push(member);
    }
    // SAFETY: the caller's promise, and nothing was kept in these.
    unsafe { processor.free(members) };
}

/// Unmarks the kept objects of `region`, turns all else into fillers, and returns the kept bytes.
unsafe fn sweep(processor: &Processor, region: Region) -> Bytes {
    let mut live = Bytes::ZERO;
    let mut rest = region;
    // One filler covers each run of dead objects, so the next sweep passes it in one step.
    let mut dead_from = region.start().addr();
    let mut bury_until = |end: usize, next: usize| {
        let dead = region.split_at(end).0.split_at(std::mem::replace(&mut dead_from, next)).1;
        // SAFETY: the objects there are not kept, and have been measured.
        unsafe {
            processor.poison(dead);
            object::fill(dead.start(), dead.size());
        }
    };
    while rest.size() > 0 {
        // SAFETY: the region is a run of objects and fillers.
        unsafe {
            let object = Object::at(rest.start());
            let size = object.size();
            rest = rest.split_at(object.address() + size).1;
            if let Header::Kept(descriptor) = object.header() {
                object.set_header(Header::Plain(descriptor));
                live += Bytes::of(size);
                bury_until(object.address(), object.address() + size);
            }
        }
    }
    bury_until(region.end().addr(), 0);
    live
}
