//! Giving each object of a frozen runtime one retainer.
//!
//! The stacks cannot be read, so the roots are the objects that nothing points to: only their scopes
//! hold them. Each claims all that it reaches and that is unclaimed, older roots first. What is left
//! hangs on cycles, and every cycle passes through a holder.

use std::ptr;

use tallyheap_profile::{AddressSet, Forest, Node};

use super::classes::Classes;
use super::view::{ScopedSpan, View};
use crate::object::{BATCH, Locks, Object, WORD};

struct Claims<'a, 'c> {
    /// The objects that the walk has met and nothing has claimed.
    unclaimed: AddressSet,
    forest: Forest,
    /// Claimed objects that are yet to be counted, each with its retainer's node.
    pending: Vec<(Object, Node)>,
    /// Wide objects that have been scanned up to some item, each with its own node.
    wide: Vec<(Object, Node, usize)>,
    pointers: Vec<Object>,
    classes: &'a mut Classes<'c>,
    locks: &'a Locks,
    /// Whether every object's site is known. Otherwise the nodes are types.
    exact: bool,
}

impl View<'_> {
    pub fn retainers(
        &self,
        spans: &[ScopedSpan<'_>],
        classes: &mut Classes<'_>,
        exact: bool,
    ) -> Forest {
        let (mut unclaimed, mut referenced) = (AddressSet::default(), AddressSet::default());
        let mut pointers = Vec::new();
        for row in spans.iter().flat_map(|(span, _)| span.rows()) {
            unclaimed.extend(row.objects().map(Object::address));
            row.pointers(self.locks, &mut pointers, |targets| {
                referenced.extend(targets.iter().map(|target| target.address()));
            });
        }
        let (forest, pending, wide) = Default::default();
        let locks = self.locks;
        let mut claims =
            Claims { unclaimed, forest, pending, wide, pointers, classes, locks, exact };
        claims.claim_all(spans, Some(&mut referenced), false);
        claims.claim_all(spans, None, true);
        // Only a processor that runs on can have made this necessary.
        claims.claim_all(spans, None, false);
        claims.forest
    }
}

impl Claims<'_, '_> {
    fn claim_all(
        &mut self,
        spans: &[ScopedSpan<'_>],
        mut except: Option<&mut AddressSet>,
        only_holders: bool,
    ) {
        for (span, chain) in spans {
            let (mut rest, scope) = (span.addresses(), self.forest.scope(*chain));
            while let Some(address) = self.unclaimed.first(rest.clone(), except.as_deref_mut()) {
                rest.start = address + WORD;
                // SAFETY: the walk has met an object at this address of the span.
                unsafe {
                    let root = Object::at(span.region().start().with_addr(address));
                    if !only_holders || root.descriptor().relocate_slot.is_some() {
                        self.unclaimed.remove(address);
                        self.claim(root, scope);
                    }
                }
            }
        }
    }

    /// # Safety
    /// The walk must have met `root`.
    unsafe fn claim(&mut self, root: Object, scope: Node) {
        self.pending.push((root, scope));
        loop {
            // SAFETY: an object gets on these lists only if the walk has met it.
            unsafe {
                if let Some((object, parent)) = self.pending.pop() {
                    let node = self.count(object, parent);
                    self.scan_alike(object, node);
                } else if let Some((object, node, from)) = self.wide.pop() {
                    self.scan(object, node, from);
                } else {
                    return;
                }
            }
        }
    }

    /// Scans `first`, and all that it reaches through objects with the same header. They are all in
    /// its node, so the inside of a list or a tree needs no look at the forest.
    ///
    /// # Safety
    /// The walk must have met `first`.
    #[inline]
    unsafe fn scan_alike(&mut self, first: Object, node: Node) {
        // SAFETY: an object is read only if the walk has met it, and its header is that of `first`.
        unsafe {
            let (descriptor, header) = (first.descriptor(), first.raw_header());
            let is_simple = !descriptor.has_length && (self.exact || descriptor.site == 0);
            let Some(pointers) =
                descriptor.pointers.filter(|_| is_simple && !first.is_unfinished())
            else {
                return self.scan(first, node, 0);
            };
            let (mut object, mut more) = (first, 0);
            'alike: loop {
                pointers(object.start().add(WORD), 1, 0, self.locks, &mut self.pointers, &mut []);
                while let Some(target) = self.pointers.pop() {
                    if self.unclaimed.remove(target.address()) {
                        if target.raw_header() == header {
                            (object, more) = (target, more + 1);
                            continue 'alike;
                        }
                        self.pending.push((target, node));
                    }
                }
                return self.forest.add(node, more, first.size());
            }
        }
    }

    /// Adds an object to the forest, and returns its node.
    ///
    /// # Safety
    /// The walk must have met `object`.
    #[inline]
    unsafe fn count(&mut self, object: Object, parent: Node) -> Node {
        // SAFETY: the object is frozen.
        let (descriptor, size) = unsafe { (object.descriptor(), object.size()) };
        let site = || match descriptor.site {
            site if self.exact && site != 0 => site,
            _ => self.classes.of(descriptor),
        };
        let node = self.forest.count(parent, ptr::from_ref(descriptor).addr(), site, size);
        if descriptor.site != 0 && !self.exact {
            self.forest.sampled(node, descriptor.site);
        }
        node
    }

    /// Claims the targets of a batch of items, and queues the rest of the object.
    ///
    /// # Safety
    /// The walk must have met `object`, which must have at least `from` items.
    #[inline]
    unsafe fn scan(&mut self, object: Object, node: Node, from: usize) {
        // SAFETY: the object is frozen, and the items are its own.
        unsafe {
            let descriptor = object.descriptor();
            if descriptor.pointers.is_none() || object.is_unfinished() {
                return;
            }
            let len = object.items(descriptor).1;
            if len > from + BATCH {
                self.wide.push((object, node, from + BATCH));
            }
            object.pointers_of(from..len.min(from + BATCH), self.locks, &mut self.pointers);
        }
        for target in self.pointers.drain(..) {
            if self.unclaimed.remove(target.address()) {
                self.pending.push((target, node));
            }
        }
    }
}
