//! The life of a sample: its birth, the end of its scope, collections, and its death.

use std::cell::{Cell, RefCell, RefMut};

use tallyheap_accounting::Bytes;
use tallyheap_profile::{Fate, Label, Sampler};

use super::headers::{Headers, Wanted};
use super::lane::Lane;
use super::peak::Rest;
use super::probe::Probe;
use super::watch::Sample;
use super::{Lengths, Watch};
use crate::heap::Heap;
use crate::object::{Descriptor, Object};
use crate::processor::Processor;
use crate::task::{Frame, Site};

/// The value of [`Sampling::next_point`] while nothing is recorded.
const NEVER: Bytes = Bytes::new(u64::MAX);

/// One processor's state for sampling and labelling.
pub(crate) struct Sampling {
    /// The object that takes the count past this is a sample.
    pub next_point: Cell<Bytes>,
    /// The task whose objects get a label at present.
    pub labelling: Cell<Option<(*const Frame, Label)>>,
    pub(super) tools: RefCell<Tools>,
    pub(super) lane: Lane,
    pub(super) rest: Cell<Option<Rest>>,
}

pub(super) struct Tools {
    pub sampler: Sampler,
    pub headers: Headers,
    pub probe: Probe,
}

impl Sampling {
    pub fn new(proc: usize) -> Self {
        let tools =
            Tools { sampler: Sampler::new(proc), headers: Headers::new(), probe: Probe::default() };
        Self {
            next_point: Cell::new(NEVER),
            labelling: Cell::new(None),
            tools: tools.into(),
            lane: Lane::closed(),
            rest: Cell::new(None),
        }
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.next_point.get() != NEVER
    }
}

impl Processor {
    pub fn sampler(&self) -> RefMut<'_, Sampler> {
        RefMut::map(self.sampling.tools.borrow_mut(), |tools| &mut tools.sampler)
    }

    /// Starts or stops sampling, if the runtime has.
    pub fn follow_recording(&self) {
        let sampler = &mut *self.sampler();
        sampler.refresh(&self.observatory.profiler, self.cursor.counted().get());
        self.sampling.next_point.set(Bytes::new(sampler.next_point()));
        self.set_limit();
    }

    /// The descriptor for the header of the object that the innermost task has just counted. If
    /// the object is a sample, it is listed.
    #[inline]
    pub fn attribute(
        &self,
        object: Object,
        plain: &'static Descriptor,
        size: usize,
        place: Site,
    ) -> &'static Descriptor {
        let (frame, counted) = (self.innermost.get(), self.cursor.counted());
        let labelling = self.sampling.labelling.get();
        let label = labelling.filter(|&(task, _)| task == frame).map(|(_, label)| label);
        let is_sample = counted > self.sampling.next_point.get();
        if !is_sample && label.is_none() {
            return plain;
        }
        let Tools { sampler, headers, .. } = &mut *self.sampling.tools.borrow_mut();
        if !is_sample {
            return headers.get(&self.observatory, Wanted { plain, label, place: None, chain: 0 });
        }
        self.with_quiet_heap(|Heap { watch, levels, .. }| {
            // SAFETY: a task is acting, so the innermost frame is its own.
            let known = watch.innermost(levels, unsafe { &*frame }).chain;
            let chain = known.unwrap_or_else(|| {
                let extend = |parent, link| sampler.chain(&self.observatory.profiler, parent, link);
                watch.chain(watch.notes.len(), extend)
            });
            let wanted = Wanted { plain, label, place: Some(place), chain };
            let descriptor = headers.get(&self.observatory, wanted);
            let stamp = sampler.born(descriptor.site, size, counted.get());
            watch.fresh.push(Sample { object, stamp });
            self.sampling.next_point.set(Bytes::new(sampler.next_point()));
            if sampler.takes_rows() {
                self.open_lane(chain);
            }
            descriptor
        })
    }

    /// Names the innermost scope, whose frame this is.
    #[inline]
    pub fn label_scope(&self, frame: &Frame, label: Option<Label>) {
        self.with_listed_samples(|Heap { watch, levels, .. }| {
            watch.innermost(levels, frame).relabel(label);
        });
    }

    /// The watch for the heap of a branch that was forked at `site`, inside `depth` scopes.
    pub fn watch_for_branch(&self, heap: &mut Heap, depth: usize, site: Site) -> Watch {
        let mut theirs = Watch { origin: Some(site), ..Watch::default() };
        if self.sampling.is_on() || !heap.watch.notes.is_empty() || heap.watch.base != 0 {
            let sampler = &mut *self.sampler();
            heap.watch.note_levels(&heap.levels[..depth]);
            let extend = |parent, link| sampler.chain(&self.observatory.profiler, parent, link);
            theirs.base = heap.watch.chain(depth, extend);
        }
        theirs
    }

    /// Drops the samples of a range that is being freed.
    #[inline]
    pub fn forget_samples(&self, watch: &mut Watch, from: Lengths) {
        if self.sampling.is_on() {
            let dead = watch.judged[from.judged..].iter().chain(&watch.fresh[from.fresh..]);
            self.sampler().died(dead.map(|sample| sample.stamp));
        }
        watch.fresh.truncate(from.fresh);
        watch.judged.truncate(from.judged);
    }

    /// Follows the samples of a collected range to their copies, and drops the dead.
    ///
    /// # Safety
    /// As for [`Sample::follow`].
    pub unsafe fn sort_samples(&self, watch: &mut Watch, from: Lengths) {
        let sampler = &mut *self.sampler();
        watch.judged.extend(watch.fresh.drain(from.fresh..));
        // SAFETY: the caller's promise.
        let is_dead = |sample: &mut Sample| unsafe { !sample.follow() };
        let mut dead = watch.judged.extract_if(from.judged.., is_dead);
        sampler.died(dead.by_ref().map(|sample| sample.stamp));
        dead.for_each(drop);
        for sample in
            watch.judged[from.judged..].iter_mut().filter(|s| s.stamp.fate() != Fate::Kept)
        {
            // SAFETY: a survivor is valid where it is now.
            let (site, size) = unsafe { sample.describe() };
            sampler.judge(&mut sample.stamp, site, size, Fate::Kept);
        }
    }
}
