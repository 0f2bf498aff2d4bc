//! The objects whose lives a recording follows.

use tallyheap_profile::Stamp;

use super::SideTable;
use crate::object::Object;

/// An object whose header names its site.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub object: Object,
    pub stamp: Stamp,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct SampleMark {
    fresh: usize,
    judged: usize,
}

/// Every listed object is valid, because it leaves the list before it is freed.
#[derive(Default)]
pub(crate) struct Samples {
    /// The samples whose own scopes are open, and which no collection has examined.
    fresh: Vec<Sample>,
    /// All others.
    judged: Vec<Sample>,
    /// Those that a collection found dead. They wait here, since reporting them may wait for a file.
    dead: Vec<Stamp>,
}

impl Samples {
    /// Lists objects that have just been allocated.
    #[inline]
    pub fn extend(&mut self, born: impl IntoIterator<Item = Sample>) {
        self.fresh.extend(born);
    }

    /// The judged and the fresh samples between two marks.
    #[inline]
    pub fn between(&self, from: SampleMark, to: SampleMark) -> [&[Sample]; 2] {
        [&self.judged[from.judged..to.judged], &self.fresh[from.fresh..to.fresh]]
    }

    /// Counts the fresh samples from `from` on as judged, and returns them.
    pub fn judge(&mut self, from: SampleMark) -> &mut [Sample] {
        let known = self.judged.len();
        self.judged.extend(self.fresh.drain(from.fresh..));
        &mut self.judged[known..]
    }

    /// The dead and the survivors of the last collection, whose range began at `from`.
    pub fn after_collection(&mut self, from: SampleMark) -> (Vec<Stamp>, &mut [Sample]) {
        (std::mem::take(&mut self.dead), &mut self.judged[from.judged..])
    }
}

impl SideTable for Samples {
    type Mark = SampleMark;

    #[inline]
    fn mark(&self) -> SampleMark {
        SampleMark { fresh: self.fresh.len(), judged: self.judged.len() }
    }

    #[inline]
    unsafe fn truncate(&mut self, from: SampleMark) {
        self.fresh.truncate(from.fresh);
        self.judged.truncate(from.judged);
    }

    fn append(&mut self, other: Self) {
        debug_assert!(other.fresh.is_empty(), "all scopes of a joined heap have ended");
        self.judged.extend(other.judged);
    }

    unsafe fn update_after_tracing(&mut self, from: SampleMark) {
        self.judge(from);
        let is_dead = |sample: &mut Sample| {
            // SAFETY: the objects lie in the range, which is traced and not yet released.
            let survivor = unsafe { sample.object.survivor() };
            survivor.map(|now| sample.object = now).is_none()
        };
        self.dead.extend(self.judged.extract_if(from.judged.., is_dead).map(|dead| dead.stamp));
    }

    /// A recording's memory is no part of the runtime's books.
    fn size(&self) -> usize {
        0
    }

    fn shrink_to_fit(&mut self) {
        self.fresh.shrink_to_fit();
        self.judged.shrink_to_fit();
    }
}
