//! The descriptors that name a site or a label.

use std::ptr;

use rustc_hash::FxHashMap;
use tallyheap_profile::{Label, ScopeId};

use super::Inspector;
use super::classes::class_of;
use crate::object::Descriptor;
use crate::scope::Site;

const RECENT: usize = 128;

/// What an object's header should say besides its type.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub plain: &'static Descriptor,
    pub label: Option<Label>,
    /// `None` unless the object is a sample.
    pub place: Option<Site>,
    pub chain: ScopeId,
}

type Key = (usize, Option<Label>, usize, ScopeId);

impl Wanted {
    /// With its place among the recent ones.
    #[inline]
    fn key(self) -> (Key, usize) {
        let plain = ptr::from_ref(self.plain).addr();
        let place = self.place.map_or(0, |place| ptr::from_ref(place).addr());
        (
            (plain, self.label, place, self.chain),
            ((plain ^ place) / 8 + self.chain as usize) % RECENT,
        )
    }
}

/// One processor's cache over the runtime's descriptors. Only a miss takes a lock.
pub(super) struct Headers {
    recent: Box<[Option<(Key, &'static Descriptor)>; RECENT]>,
    all: FxHashMap<Key, &'static Descriptor>,
}

impl Headers {
    pub fn new() -> Self {
        Self { recent: Box::new([None; RECENT]), all: FxHashMap::default() }
    }

    #[inline]
    pub fn recent(&self, wanted: Wanted) -> Option<&'static Descriptor> {
        let (key, slot) = wanted.key();
        self.recent[slot].filter(|(known, _)| *known == key).map(|(_, descriptor)| descriptor)
    }

    #[inline]
    pub fn get(&mut self, inspector: &Inspector, wanted: Wanted) -> &'static Descriptor {
        self.recent(wanted).unwrap_or_else(|| self.look_up(inspector, wanted))
    }

    #[inline(never)]
    fn look_up(&mut self, inspector: &Inspector, wanted: Wanted) -> &'static Descriptor {
        let (Wanted { plain, label, place, chain }, (key, slot)) = (wanted, wanted.key());
        let descriptor = *self.all.entry(key).or_insert_with(|| {
            let mut descriptor = Descriptor { label, ..*plain };
            if let Some(place) = place {
                let class = class_of(&descriptor);
                descriptor.site = inspector.profiler.sites().site(chain, place, class);
            }
            let stored = &inspector.descriptors[inspector.descriptors.push(descriptor)];
            // SAFETY: the entry never moves, and lasts as long as the runtime's processors do. No
            // header is read after they have ended.
            unsafe { &*ptr::from_ref(stored) }
        });
        self.recent[slot] = Some((key, descriptor));
        descriptor
    }
}
