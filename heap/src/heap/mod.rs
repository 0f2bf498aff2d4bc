//! The chunks of one line of work, and the ranges that its open scopes have in them.
//!
//! A run starts a [`Heap`], and so does a stolen branch. At the join, the branch's heap is appended
//! to its owner's. A scope's range is all that came after its [`Start`]:
//!
//! ```text
//! chunks:  [ older ][ older | range ][ older, large ][ range ][ range, large ][ range | room ]
//!                           ^ start.room             ^ start.chunks                   ^ frontier
//! ```
//!
//! The chunk that was open at the start is the range's *boundary*.

mod member;
mod range;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tallyheap_accounting::purpose::Purpose;
use tallyheap_accounting::{Bytes, Occupancy};
use tallyheap_chunks::{Exhausted, FrontierCursor, Region};
use tallyheap_sched::policy::{Extent, Past};

pub(crate) use member::{Member, Tag};
pub(crate) use range::{Level, Mark, Start, Totals};

use crate::budget::Budget;
use crate::mutation::{Pins, Remembered, Visibility};
use crate::object::{self, Object, Placement};
use crate::observe::Watch;
use crate::processor::Processor;
use crate::recent::Recent;
use crate::resources::Resource;

pub(crate) struct Heap {
    pub chunks: Vec<Member>,
    /// The index of the chunk that has the frontier.
    pub open: Option<usize>,
    /// What is free in that chunk. The cursor has the truth while a task runs.
    pub room: Region,
    pub totals: Totals,
    /// The open scopes, outermost first.
    pub levels: Vec<Level>,
    /// No level below this index has a private sibling.
    pub shared_levels: usize,
    /// What the ledger has been told.
    pub reported: Occupancy,
    pub visibility: Visibility,
    pub remembered: Remembered,
    pub pins: Pins,
    /// The objects with destructors, oldest first.
    pub resources: Vec<Resource>,
    /// What pins held when that was last warned of.
    pub warned_of: Bytes,
    /// Whether a collection is making room, and so may use the store's reserve.
    pub compacting: bool,
    /// The bytes allocated on this heap and on those that it has absorbed.
    pub allocated: Bytes,
    /// The budget of the fork that started this heap.
    pub inherited_budget: Option<Arc<Budget>>,

    pub recent: Recent,
    /// The outermost scope's [`Level::largest`], once it has ended.
    pub largest: Past,
    pub watch: Watch,
}

// SAFETY: a heap owns its chunks. It changes threads only when its levels have no siblings, which
// are its only pointers into a stack.
unsafe impl Send for Heap {}

impl Heap {
    pub fn new(visibility: Visibility) -> Self {
        Self {
            chunks: Vec::new(),
            open: None,
            room: Region::EMPTY,
            totals: Totals::default(),
            levels: Vec::new(),
            shared_levels: 0,
            reported: Occupancy::default(),
            visibility,
            remembered: Remembered::default(),
            pins: Pins::default(),
            resources: Vec::new(),
            warned_of: Bytes::ZERO,
            compacting: false,
            allocated: Bytes::ZERO,
            inherited_budget: None,
            recent: Recent::default(),
            largest: Past::default(),
            watch: Watch::default(),
        }
    }

    /// The start of a range that is still empty.
    pub fn here(&self) -> Start {
        Start {
            chunks: self.chunks.len(),
            open: self.open,
            room: self.room,
            totals: self.totals,
            remembered: self.remembered.len(),
            pins: self.pins.len(),
            resources: self.resources.len(),
            samples: self.watch.lengths(),
        }
    }

    pub fn innermost(&mut self) -> &mut Level {
        self.levels.last_mut().expect("a scope is open")
    }

    pub fn pop_level(&mut self) -> Level {
        let level = self.levels.pop().expect("a scope is open");
        self.shared_levels = self.shared_levels.min(self.levels.len());
        self.watch.notes.truncate(self.levels.len());
        level
    }

    pub fn extent(&self, start: &Start) -> Extent {
        let range = self.totals.combine(&start.totals, |now, then| now - then);
        let mut extent = Extent::default();
        (extent.fresh, extent.survived) = (range.held - range.survived, range.survived);
        (extent.footprint, extent.chunk_estimate) = (range.weight(), range.chunks);
        extent
    }

    /// The budget of the innermost scope.
    pub fn budget(&self) -> Option<&Arc<Budget>> {
        self.levels.last().map_or(&self.inherited_budget, |level| &level.budget).as_ref()
    }

    /// Notes that the innermost range has gained what `collection` left.
    pub fn note_survivors(&mut self, collection: Past) {
        let largest = self.levels.last_mut().map_or(&mut self.largest, |level| &mut level.largest);
        if collection.after > largest.after {
            *largest = collection;
        }
    }

    /// The bytes of the lists of chunks, scopes and destructors.
    pub fn list_sizes(&self) -> usize {
        self.chunks.capacity() * size_of::<Member>()
            + self.levels.capacity() * size_of::<Level>()
            + self.resources.capacity() * size_of::<Resource>()
    }

    pub fn occupancy(&self) -> Occupancy {
        let tables = self.list_sizes() + self.remembered.table_size() + self.pins.table_size();
        let mut occupancy = Occupancy::default();
        occupancy.held = self.totals.held;
        occupancy.waste = self.totals.waste;
        occupancy.stranded = self.totals.stranded;
        occupancy.outside = self.totals.outside;
        occupancy.live = self.totals.survived;
        occupancy.open = Bytes::of(self.room.size());
        occupancy.metadata = Bytes::of(tables);
        occupancy
    }

    /// Checks the totals against the chunks.
    pub fn check(&self) {
        let size: Bytes = self.chunks.iter().map(|member| Bytes::of(member.chunk.size())).sum();
        assert_eq!(
            size,
            self.totals.footprint() + Bytes::of(self.room.size()),
            "{:?}",
            self.totals
        );
    }

    /// Adds a chunk to the innermost range, and returns its index.
    pub fn push(&mut self, member: Member) -> usize {
        // Whatever publishes an object of the chunk publishes these too.
        member.tag().key.store(self.visibility.key(self.chunks.len()), Relaxed);
        member.tag().run.store(self.visibility.run.id, Relaxed);
        self.chunks.push(member);
        self.chunks.len() - 1
    }

    /// Ends allocation in the open chunk. What was free in it becomes waste.
    pub fn close(&mut self) {
        if let Some(open) = self.open.take() {
            self.chunks[open].top = self.room.start().addr();
            self.totals.waste += Bytes::of(self.room.size());
            self.room = Region::EMPTY;
        }
    }

    /// Closes the open chunk and opens a new one. Nothing changes if there is none to be had.
    pub fn refill(&mut self, processor: &Processor) -> Result<(), Exhausted> {
        let mut pool = processor.pool.borrow_mut();
        let chunk = if self.compacting { pool.take_reserved() } else { pool.take() }?;
        processor.journal.chunk_taken(Bytes::of(chunk.size()));
        self.totals.chunks += Bytes::of(chunk.size());
        self.close();
        self.room = chunk.region();
        self.open = Some(self.push(Member::new(chunk, self.room.start().addr(), false)));
        Ok(())
    }

    /// Places an object that fits a chunk, in the open one or else a new one, and counts it on
    /// `cursor`. The caller adds it to the totals.
    pub fn place<P: Purpose>(
        &mut self,
        processor: &Processor,
        cursor: &FrontierCursor<P>,
        placement: Placement,
    ) -> Result<Object, Exhausted> {
        if placement.gap(self.room.start().addr()) + placement.size > self.room.size() {
            self.refill(processor)?;
        }
        cursor.attach(self.room);
        let gap = placement.gap(self.room.start().addr());
        let fits = "the object fits an empty chunk";
        let (filler, start) =
            (cursor.skip(gap).expect(fits), cursor.advance(placement.size).expect(fits));
        self.totals.waste += Bytes::of(gap);
        self.room = cursor.room();
        // SAFETY: the cursor has just taken both parts from a chunk of this heap.
        unsafe {
            object::fill(filler, gap);
            Ok(Object::at(start))
        }
    }

    /// Places an object in a chunk of its own and counts it. The caller adds it to the totals.
    pub fn place_large(
        &mut self,
        processor: &Processor,
        placement: Placement,
    ) -> Result<Object, Exhausted> {
        let Placement { size, offset, align } = placement;
        let (chunk, gap) = processor.pool.borrow_mut().take_large(size, offset, align)?;
        let start = chunk.start().as_ptr();
        processor.journal.chunk_taken(Bytes::of(chunk.size()));
        processor.cursor.count_elsewhere(size);
        self.totals.chunks += Bytes::of(chunk.size());
        self.totals.waste += Bytes::of(chunk.size() - size);
        self.push(Member::new(chunk, start.addr() + gap + size, true));
        // SAFETY: the chunk is new, and has room for the gap and the object.
        unsafe {
            object::fill(start, gap);
            Ok(Object::at(start.add(gap)))
        }
    }

    /// Takes the range out of the heap, whose frontier and totals go back to `start`. Returns the
    /// range's part of the boundary chunk, and its other chunks.
    pub fn cut(&mut self, start: &Start) -> (Region, Vec<Member>) {
        self.close();
        let boundary = start.open.map_or(Region::EMPTY, |open| {
            self.chunks[open].census.take();
            start.room.split_at(self.chunks[open].top).0
        });
        (self.open, self.room, self.totals) = (start.open, start.room, start.totals);
        (boundary, self.chunks.split_off(start.chunks))
    }

    /// Frees the whole range.
    ///
    /// # Safety
    /// Nothing that will be used again may point into it.
    pub unsafe fn rewind(&mut self, processor: &Processor, start: &Start) {
        processor.cursor.release(self.totals.held - start.totals.held);
        self.remembered.truncate(start);
        processor.forget_samples(&mut self.watch, start.samples);
        self.pins.release(start.pins, |_| true);
        self.visibility.seclude(start.mark());
        let (boundary, members) = self.cut(start);
        // SAFETY: the caller's promise.
        unsafe {
            self.resources
                .drain(start.resources..)
                .for_each(|resource| processor.condemn(&resource));
            processor.poison(boundary);
            processor.free(members);
        }
    }

    /// Appends the heap of a joined branch to the innermost range.
    pub fn absorb(&mut self, processor: &Processor, other: Self) {
        processor.write_off(&other);
        self.totals = self.totals.combine(&other.totals, |ours, theirs| ours + theirs);
        for member in other.chunks {
            self.push(member);
        }
        self.remembered.append(other.remembered, &mut self.levels, &self.visibility);
        self.pins.append(other.pins);
        self.resources.extend(other.resources);
        self.watch.append(other.watch);
        self.allocated += other.allocated;
        self.visibility.alarm.join(&other.visibility.alarm);
        self.note_survivors(other.largest);
        self.publish();
    }

    /// Notes that other tasks may now reach every object of the heap.
    pub fn publish(&mut self) {
        self.visibility.publish(self.here().mark());
    }
}
