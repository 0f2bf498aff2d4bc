//! A heap's samples, and the names of its open scopes.

use tallyheap_profile::{Label, Link, ScopeId, SiteId, Stamp};

use crate::heap::Level;
use crate::object::{Header, Object};
use crate::task::{Frame, Site};

/// An object whose header names its site.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub object: Object,
    pub stamp: Stamp,
}

impl Sample {
    /// Its site and its size.
    ///
    /// # Safety
    /// The object must be valid, and not have been copied.
    #[inline]
    pub unsafe fn describe(&self) -> (SiteId, usize) {
        // SAFETY: the caller's promise.
        unsafe { (self.object.descriptor().site, self.object.size()) }
    }

    /// Follows the object to its copy, and says whether it is alive.
    ///
    /// # Safety
    /// A collection must have found all survivors of the object's range, and not yet have freed it.
    pub unsafe fn follow(&mut self) -> bool {
        // SAFETY: the caller's promise.
        match unsafe { self.object.header() } {
            Header::Forwarded(copy) => self.object = copy,
            Header::Kept(_) => {}
            _ => return false,
        }
        true
    }
}

/// The lengths of the two lists of samples.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lengths {
    pub(super) fresh: usize,
    pub(super) judged: usize,
}

/// An open scope that has samples or a label, or is around one that has.
#[derive(Clone, Copy)]
pub(crate) struct Note {
    pub(super) link: Link,
    pub(super) chain: Option<ScopeId>,
    /// Where its samples begin, for as long as it has no level to say so.
    pub samples: Lengths,
}

/// Each range has the end of both lists, as it has the end of the chunks.
#[derive(Default)]
pub(crate) struct Watch {
    /// The fork that began this heap, and the chain of the scopes around that.
    pub(super) origin: Option<Site>,
    pub(super) base: ScopeId,
    /// One for each of the outermost open scopes. A latent scope that has one is *watched*.
    pub notes: Vec<Note>,
    /// The samples whose own scopes are open, and which no collection has examined.
    pub(super) fresh: Vec<Sample>,
    /// All others.
    pub(super) judged: Vec<Sample>,
}

impl Watch {
    pub fn lengths(&self) -> Lengths {
        Lengths { fresh: self.fresh.len(), judged: self.judged.len() }
    }

    /// Takes over the samples of a joined heap. All its scopes have ended.
    pub fn append(&mut self, other: Self) {
        debug_assert!(other.fresh.is_empty());
        self.judged.extend(other.judged);
    }

    /// The note of the innermost scope, whose frame this is.
    #[inline]
    pub(super) fn innermost(&mut self, levels: &[Level], frame: &Frame) -> &mut Note {
        let has_note = frame.is_watched() || !frame.is_latent() && self.notes.len() == levels.len();
        if !has_note {
            self.note_all(levels, frame);
        }
        self.notes.last_mut().expect("a scope is open")
    }

    /// Gives each of `levels` a note.
    pub(super) fn note_levels(&mut self, levels: &[Level]) {
        let unnoted = levels.iter().skip(self.notes.len());
        self.notes.extend(unnoted.map(|level| Note::new(level.site, level.start.samples)));
    }

    /// A latent scope that is not watched has no samples, so its part of the lists begins now.
    #[inline(never)]
    fn note_all(&mut self, levels: &[Level], mut frame: *const Frame) {
        self.note_levels(levels);
        let noted = self.notes.len();
        // SAFETY: the innermost frame and its ancestors are on this thread's stack.
        while let Some(plain) = unsafe { frame.as_ref() }.filter(|frame| frame.is_plain()) {
            plain.watch();
            self.notes.push(Note::new(plain.site, self.lengths()));
            frame = plain.parent;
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

impl Note {
    fn new(place: Site, samples: Lengths) -> Self {
        Self { link: Link { place, label: None }, chain: None, samples }
    }

    #[inline]
    pub(super) fn relabel(&mut self, label: Option<Label>) {
        if self.link.label != label {
            (self.link.label, self.chain) = (label, None);
        }
    }
}
