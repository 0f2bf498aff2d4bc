//! A space while one of its ranges is being collected.

use std::cell::{Cell, RefCell};
use std::ptr;

use tallyheap_accounting::Bytes;
use tallyheap_chunks::{Region, SMALL_CHUNK};

use super::chunk::{free, sweep};
use super::{Allocator, Destination, HeapChunk, Mark, Space, loans};
use crate::object::{Header, Locks, Object, Placement, Relocator, ToSpace, Treatment, WORD};

/// Copies beyond this many bytes go to usual chunks in any case, whose tail then hardly matters.
const MOST_IN_SMALL_CHUNKS: Bytes = Bytes::new(1 << 20);

/// The range has been cut out of the space and condemned, and the frontier belongs to the cursor
/// for copies. [`release`](Self::release) ends that.
pub(crate) struct Evacuation<'a> {
    space: RefCell<&'a mut Space>,
    allocator: &'a Allocator,
    start: Mark,
    /// The range's part of the boundary chunk, and its other chunks.
    boundary: Region,
    condemned: RefCell<Vec<HeapChunk>>,
    /// The count of the cursor for copies at the start.
    copied_before: Bytes,
    to: Destination,
    /// Whether a parallel task can reach the range, and so may follow a slot to a copy.
    is_exposed: bool,
    is_exhausted: Cell<bool>,
}

impl<'a> Evacuation<'a> {
    /// Condemns the range from `start`. Only the chunks that it `evacuates` are copied from.
    pub fn begin(
        space: &'a mut Space,
        start: &Mark,
        evacuates: &dyn Fn(&HeapChunk) -> bool,
        to: Destination,
        is_exposed: bool,
    ) -> Self {
        let allocator = space.allocator();
        if !is_exposed {
            space.mark_private(start.position());
        } else if let Some(open) = start.open {
            space.chunks[open].first().tag().publish_all();
        }
        let (boundary, condemned) = space.cut(start);
        if boundary.size() > 0 {
            // Copies cannot go where they would overwrite what is being copied.
            space.close();
        }
        for chunk in &condemned {
            let movable = !chunk.large && evacuates(chunk);
            let treatment = if movable { Treatment::Evacuate } else { Treatment::MarkInPlace };
            chunk.first().tag().condemn(ptr::from_ref(allocator).addr(), treatment);
        }
        allocator.copies.attach(allocator.program.attach(Region::EMPTY));
        Self {
            space: RefCell::new(space),
            allocator,
            start: *start,
            boundary,
            condemned: RefCell::new(condemned),
            copied_before: allocator.copies.counted(),
            to,
            is_exposed,
            is_exhausted: Cell::new(false),
        }
    }

    /// The relocator that copies out of the condemned range.
    pub fn relocator<'r>(&'r self, locks: &'r Locks) -> Relocator<'r> {
        let collector = ptr::from_ref(self.allocator).addr();
        Relocator::new(collector, self.boundary, self.allocator.copies.bump(), self, locks)
    }

    /// The index of the boundary chunk, if the range has objects in it.
    fn straddled(&self) -> Option<usize> {
        self.start.open.filter(|_| self.boundary.size() > 0)
    }

    /// Shows the first word of each chunk that has condemned objects.
    pub fn for_each_chunk(&self, each: impl FnMut(Object)) {
        let straddled = self.straddled().map(|index| self.space.borrow().chunks[index].first());
        self.condemned.borrow().iter().map(HeapChunk::first).chain(straddled).for_each(each);
    }

    /// Aborts if another run has borrowed a condemned object that no pin has marked in place.
    pub fn check_loans(&self) {
        // SAFETY: a lent object is valid until this check fails.
        let is_marked = |object: Object| matches!(unsafe { object.header() }, Header::Marked(_));
        for region in self.condemned.borrow().iter().map(HeapChunk::used).chain([self.boundary]) {
            loans::check(region, is_marked);
        }
    }

    pub fn copied(&self) -> Bytes {
        self.allocator.copies.counted() - self.copied_before
    }

    /// Whether a chunk for copies has been refused.
    pub fn is_exhausted(&self) -> bool {
        self.is_exhausted.get()
    }

    /// Sweeps the condemned chunks that have marked objects, frees the others, and gives the
    /// frontier back to the program. The collection had a `work_list` of so many bytes.
    ///
    /// # Safety
    /// Every live object of the range must be forwarded or marked, and every pointer updated (I3).
    pub unsafe fn release(&self, work_list: usize) {
        let (space, allocator, start) =
            (&mut **self.space.borrow_mut(), self.allocator, self.start);
        allocator.program.attach(allocator.copies.attach(Region::EMPTY));

        // This is the moment at which the collection needs the most memory. Let the peaks see it.
        let mut most = space.reported;
        most.open += space.chunk_estimate - start.totals.chunk_estimate;
        most.metadata += Bytes::of(work_list);
        allocator.journal.set_pooled(allocator.pool.borrow().pooled());
        allocator.journal.heap_changed(&space.reported, &most);
        allocator.journal.heap_changed(&most, &space.reported);

        let (mut live, mut chunks) = (self.copied(), self.condemned.take());
        // SAFETY: whatever is unmarked in the range is dead, or has been copied.
        unsafe {
            match self.straddled() {
                Some(index) if space.chunks[index].first().tag().acquit() => {
                    let marked = sweep(allocator, self.boundary);
                    space.chunks[index].top = self.boundary.end().addr();
                    space.stranded += Bytes::of(self.boundary.size()) - marked;
                    live += marked;
                }
                Some(_) => {
                    allocator.poison(self.boundary);
                    if space.open.is_none() {
                        space.open = start.open;
                        allocator.program.attach(start.room);
                    }
                }
                None => {}
            }
            for mut chunk in chunks.extract_if(.., |chunk| chunk.first().tag().acquit()) {
                let marked = sweep(allocator, chunk.used());
                if !chunk.large {
                    space.stranded += Bytes::of(chunk.used().size()) - marked;
                }
                live += marked;
                (chunk.live, chunk.census) = (Some(marked), Default::default());
                space.push(chunk);
            }
            free(allocator, chunks);
        }
        allocator.program.release(space.held() - start.totals.held - live);
        space.survived += live;
        space.chunk_estimate = start.totals.chunk_estimate;
        if self.is_exposed {
            if start.position() < space.private {
                space.private = start.position();
            }
            space.publish();
        }
    }
}

impl ToSpace for Evacuation<'_> {
    fn place(&self, placement: Placement) -> Option<Object> {
        if self.is_exhausted() {
            return None;
        }
        let (mut space, Allocator { copies, pool, .. }) = (self.space.borrow_mut(), self.allocator);
        let is_large = || placement.size > pool.borrow().store().chunk_size() / 2;
        let placed = match self.to {
            Destination::Small
                if placement.align > WORD || is_large() || self.copied() > MOST_IN_SMALL_CHUNKS =>
            {
                space.place_with(copies, placement, Destination::Usual)
            }
            Destination::Small if placement.size > SMALL_CHUNK / 2 => {
                let memory = pool.borrow_mut().take_small(placement.size);
                memory.map(|memory| space.place_alone(copies, memory, 0, placement.size))
            }
            to => space.place_with(copies, placement, to),
        };
        self.is_exhausted.set(placed.is_err());
        placed.ok().inspect(|copy| {
            if self.is_exposed {
                copy.tag().publish_all();
            }
        })
    }
}
