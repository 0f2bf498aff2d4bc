//! A short cut for recordings in which every object is a sample.
//!
//! While one task allocates in one chunk, its objects lie in a row. The *lane* only gives each its
//! header. They are counted and listed together when it closes, which is before anything else looks
//! at the heap or ends the task's scope.

use std::cell::Cell;
use std::ptr;

use tallyheap_accounting::Bytes;
use tallyheap_profile::ScopeId;

use super::headers::Wanted;
use super::walk::runs;
use super::watch::{Sample, Watch};
use crate::object::{Descriptor, Object, WORD};
use crate::processor::Processor;
use crate::task::{Frame, Site};

pub(super) struct Lane {
    /// Its task, whose scope has a note. It is null while the lane is closed.
    frame: Cell<*const Frame>,
    chain: Cell<ScopeId>,
    /// The first object that is not listed.
    from: Cell<*mut u8>,
}

impl Lane {
    pub fn closed() -> Self {
        Self {
            frame: Cell::new(ptr::null()),
            chain: Cell::new(0),
            from: Cell::new(ptr::null_mut()),
        }
    }
}

impl Processor {
    /// Opens the lane for the innermost task, unless its allocations need more attention.
    pub(super) fn open_lane(&self, chain: ScopeId) {
        let (lane, settings) = (&self.sampling.lane, &self.settings);
        if !settings.stress && !settings.size_histogram && self.stop.get() == Bytes::new(u64::MAX) {
            lane.frame.set(self.innermost.get());
            lane.chain.set(chain);
            lane.from.set(self.cursor.frontier());
        }
    }

    /// Counts an object and writes its header, if the lane can.
    #[inline]
    pub fn reserve_in_lane(
        &self,
        plain: &'static Descriptor,
        len: usize,
        size: usize,
        place: Site,
    ) -> Option<Object> {
        let lane = &self.sampling.lane;
        let is_open = lane.frame.get() == self.innermost.get();
        if !is_open || plain.align > WORD || self.sampling.labelling.get().is_some() {
            return None;
        }
        let wanted = Wanted { plain, label: None, place: Some(place), chain: lane.chain.get() };
        let descriptor = self.sampling.tools.try_borrow().ok()?.headers.recent(wanted)?;
        let start = self.cursor.advance_past_limit(size)?;
        // SAFETY: the cursor has just taken room for the object from a chunk.
        unsafe {
            let object = Object::at(start);
            object.begin(descriptor, plain.has_length.then_some(len));
            Some(object)
        }
    }

    /// Call it before the frontier moves in any other way.
    #[inline]
    pub fn close_lane(&self, watch: &mut Watch) {
        if !self.sampling.lane.frame.replace(ptr::null()).is_null() {
            self.list_lane(watch);
        }
    }

    #[inline(never)]
    fn list_lane(&self, watch: &mut Watch) {
        let sampler = &mut *self.sampler();
        // SAFETY: only the lane has moved the frontier since it opened, and it wrote each header.
        for run in unsafe { runs(self.sampling.lane.from.get()..self.cursor.frontier()) } {
            let stamp = sampler.born_in_row(run.descriptor.site, run.size, run.count);
            watch.fresh.extend(run.objects().map(|object| Sample { object, stamp }));
        }
    }
}
