//! Naming the classes of objects.

use std::ptr;

use rustc_hash::FxHashMap;
use tallyheap_profile::{Class, Profiler, SiteId};

use crate::object::Descriptor;

pub(super) fn class_of(descriptor: &Descriptor) -> Class {
    Class { type_name: (descriptor.type_name)(), label: descriptor.label }
}

/// The sites that stand for the types and labels of descriptors.
pub(super) struct Classes<'a> {
    profiler: &'a Profiler,
    known: FxHashMap<*const Descriptor, SiteId>,
}

impl<'a> Classes<'a> {
    pub fn new(profiler: &'a Profiler) -> Self {
        Self { profiler, known: FxHashMap::default() }
    }

    pub fn of(&mut self, descriptor: &Descriptor) -> SiteId {
        let intern = || self.profiler.sites().class(class_of(descriptor));
        *self.known.entry(ptr::from_ref(descriptor)).or_insert_with(intern)
    }
}
