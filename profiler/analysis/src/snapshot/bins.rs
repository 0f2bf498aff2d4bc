//! Objects in groups, each with what it retains.

use std::cmp::Reverse;
use std::fmt;
use std::sync::OnceLock;

use tallyheap_format::ScopeId;

use super::keys::{Key, Keys};
use super::{By, Heap, Lists, ObjectIter};

#[derive(Clone, Copy, Default)]
struct Tally {
    key: u32,
    /// One of the entries that have the key.
    entry: usize,
    objects: u64,
    bytes: u64,
    retained: u64,
}

/// The bins of one kind.
pub(super) struct Binning {
    /// The key of each entry.
    keys: Vec<u32>,
    /// Those that have objects, from the one that retains most.
    tallies: Vec<Tally>,
    /// By key.
    members: OnceLock<Lists>,
}

impl Binning {
    fn new(heap: &Heap, by: By) -> Self {
        let keys = Keys::default().number(heap.names(), by);
        let mut tallies = vec![Tally::default(); keys.len()];
        // The members that dominate the current object and count in full, with their depths.
        let (mut outermost, mut is_open) = (Vec::new(), vec![false; keys.len()]);
        for (object, depth) in heap.descend() {
            while let Some((_, key)) = outermost.pop_if(|(above, _)| *above >= depth) {
                is_open[key as usize] = false;
            }
            let entry = by.entry(object);
            let key = keys[entry];
            let tally = &mut tallies[key as usize];
            (tally.key, tally.entry) = (key, entry);
            tally.objects += 1;
            tally.bytes += object.size();
            if !std::mem::replace(&mut is_open[key as usize], true) {
                tally.retained += object.retained();
                outermost.push((depth, key));
            }
        }
        tallies.retain(|tally| tally.objects > 0);
        tallies.sort_by_key(|tally| Reverse((tally.retained, tally.bytes)));
        Self { keys, tallies, members: OnceLock::new() }
    }
}

impl Heap {
    /// The bins that have objects, from the one that retains most. Each object is in one.
    pub fn bins(&self, by: By) -> impl ExactSizeIterator<Item = Bin<'_>> + Clone {
        (0..self.binning(by).tallies.len()).map(move |number| Bin { heap: self, by, number })
    }

    /// The bin with a [number](Bin::number).
    pub fn bin(&self, by: By, number: usize) -> Option<Bin<'_>> {
        (number < self.binning(by).tallies.len()).then_some(Bin { heap: self, by, number })
    }

    fn binning(&self, by: By) -> &Binning {
        self.binnings[by as usize].get_or_init(|| Binning::new(self, by))
    }
}

/// The objects of one type, site, label or scope.
#[derive(Clone, Copy)]
pub struct Bin<'a> {
    heap: &'a Heap,
    by: By,
    number: usize,
}

impl<'a> Bin<'a> {
    /// Its position in [`Heap::bins`].
    pub fn number(self) -> usize {
        self.number
    }

    /// What its objects have in common, in a short form that is safe to print.
    pub fn name(self) -> String {
        match self.by {
            By::Type | By::Site => self.key().name(),
            By::Label => self.key().name_or("(no label)"),
            By::Scope => self.key().name_or("(no scope)"),
        }
    }

    /// The full name of the type, in a bin by type or site. Otherwise it is empty.
    pub fn type_name(self) -> &'a str {
        self.key().type_name
    }

    /// The label of the objects, or of the innermost scope. It is empty in a bin by type.
    pub fn label(self) -> &'a str {
        self.key().label
    }

    /// The file and line of the site, or of the innermost scope, if they are known.
    pub fn place(self) -> Option<(&'a str, u32)> {
        let Key { file, line, .. } = self.key();
        (!file.is_empty()).then_some((file, line))
    }

    /// The chain, in a bin by scope. See [`Heap::names`].
    pub fn scope(self) -> Option<ScopeId> {
        (self.by == By::Scope).then(|| self.entry() as ScopeId)
    }

    /// The number of its objects.
    pub fn objects(self) -> u64 {
        self.tally().objects
    }

    /// The sum of their sizes.
    pub fn bytes(self) -> u64 {
        self.tally().bytes
    }

    /// The bytes that one or another of its objects retains. Each counts once, so this is at most
    /// the heap. What several of them only share is no part of it.
    pub fn retained(self) -> u64 {
        self.tally().retained
    }

    /// Its objects, from the one that retains most.
    pub fn members(self) -> ObjectIter<'a> {
        let Self { heap, by, .. } = self;
        let Binning { keys, members, .. } = heap.binning(by);
        let members = members.get_or_init(|| {
            let pairs = heap.objects().map(|object| (keys[by.entry(object)], object.number()));
            heap.by_retained(Lists::group(keys.len(), pairs))
        });
        ObjectIter::new(heap, members.of(self.tally().key))
    }

    pub(super) fn entry(self) -> usize {
        self.tally().entry
    }

    fn key(self) -> Key<'a> {
        Key::new(self.heap.names(), self.by, self.entry())
    }

    fn tally(self) -> &'a Tally {
        &self.heap.binning(self.by).tallies[self.number]
    }
}

impl fmt::Debug for Bin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally { objects, bytes, retained, .. } = self.tally();
        write!(f, "{}: {objects} objects, {bytes} bytes, {retained} retained", self.name())
    }
}
