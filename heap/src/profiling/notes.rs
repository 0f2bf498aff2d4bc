//! The names of a heap's open scopes.

use tallyheap_profile::{Label, Link, ScopeId};

use crate::scope::{Frame, Notes, SampleView, ScopeRecord, Site};
use crate::tables::{SampleMark, SideTable};

/// An open scope that has samples or a label, or is around one that has.
pub(super) struct Note {
    link: Link,
    pub chain: Option<ScopeId>,
    /// Where its samples begin, for as long as it has no record to say so.
    samples: SampleMark,
}

impl Note {
    fn new(place: Site, samples: SampleMark) -> Self {
        Self { link: Link { place, label: None }, chain: None, samples }
    }

    #[inline]
    pub fn relabel(&mut self, label: Option<Label>) {
        if self.link.label != label {
            (self.link.label, self.chain) = (label, None);
        }
    }
}

#[derive(Default)]
pub(crate) struct ScopeNotes {
    /// The fork that began this heap, and the chain of the scopes around that.
    pub(super) origin: Option<Site>,
    pub(super) base: ScopeId,
    /// One for each of the outermost open scopes. An unregistered scope that has one is *watched*.
    pub(super) notes: Vec<Note>,
}

impl Notes for ScopeNotes {
    fn len(&self) -> usize {
        self.notes.len()
    }

    fn samples(&self, depth: usize) -> Option<SampleMark> {
        self.notes.get(depth).map(|note| note.samples)
    }

    fn truncate(&mut self, depth: usize) {
        self.notes.truncate(depth);
    }
}

/// The note of the innermost scope, whose frame this is.
#[inline]
pub(super) fn innermost<'a>(heap: &'a mut SampleView<'_>, frame: &Frame) -> &'a mut Note {
    if !(frame.is_watched() || frame.is_registered() && heap.notes.len() == heap.scopes.len()) {
        heap.notes.note_all(heap.scopes, frame, heap.samples.mark());
    }
    heap.notes.notes.last_mut().expect("a scope is open")
}

impl ScopeNotes {
    pub(super) fn label(&self, depth: usize) -> Option<Label> {
        self.notes.get(depth)?.link.label
    }

    /// Gives each of `scopes` a note.
    pub(super) fn note_registered(&mut self, scopes: &[ScopeRecord]) {
        let unnoted = scopes.iter().skip(self.notes.len());
        self.notes
            .extend(unnoted.map(|scope| Note::new(scope.site(), scope.start().tables.samples)));
    }

    /// A plain scope has no samples, so its part of the lists begins `now`.
    #[inline(never)]
    fn note_all(&mut self, scopes: &[ScopeRecord], innermost: &Frame, now: SampleMark) {
        self.note_registered(scopes);
        let (noted, frames) =
            (self.notes.len(), std::iter::successors(Some(innermost), |f| f.parent()));
        for frame in frames.take_while(|frame| frame.is_plain()) {
            frame.watch();
            self.notes.push(Note::new(frame.site(), now));
        }
        self.notes[noted..].reverse();
    }

    /// The chain of the outermost `depth` scopes, which must have notes.
    pub(super) fn chain(
        &mut self,
        depth: usize,
        mut extend: impl FnMut(ScopeId, Link) -> ScopeId,
    ) -> ScopeId {
        let notes = &mut self.notes[..depth];
        let known = notes.iter().rposition(|note| note.chain.is_some());
        let mut chain = known.and_then(|index| notes[index].chain).unwrap_or(self.base);
        for note in &mut notes[known.map_or(0, |index| index + 1)..] {
            chain = *note.chain.insert(extend(chain, note.link));
        }
        chain
    }
}
