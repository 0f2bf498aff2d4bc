//! The cache on gc-arena.

use std::iter;

use gc_arena::barrier::unlock;
use gc_arena::lock::Lock;
use gc_arena::{Arena, Collect, Gc, Mutation, Rootable};
use tallyheap_suite::inputs::{self, Record, Requests};
use tallyheap_suite::{Checksum, Clock};

use crate::batches::batches;

/// The buckets in a page. A write to an object that is marked has all of it traced again, so one
/// table of all the buckets would be traced again after every batch.
const PAGE: usize = 64;

#[derive(Collect)]
#[collect(no_drop)]
struct Entry<'gc> {
    key: u64,
    record: Record,
    /// The next entry of the same bucket.
    chain: Lock<Link<'gc>>,
    newer: Lock<Link<'gc>>,
    older: Lock<Link<'gc>>,
}

type Link<'gc> = Option<Gc<'gc, Entry<'gc>>>;
type Page<'gc> = Gc<'gc, [Lock<Link<'gc>>; PAGE]>;

#[derive(Collect)]
#[collect(no_drop)]
struct Cache<'gc> {
    pages: Gc<'gc, Vec<Page<'gc>>>,
    buckets: usize,
    newest: Link<'gc>,
    oldest: Link<'gc>,
}

impl<'gc> Cache<'gc> {
    fn new(mc: &Mutation<'gc>, buckets: usize) -> Self {
        let page = |_| Gc::new(mc, std::array::from_fn(|_| Lock::new(None)));
        let pages = Gc::new(mc, (0..buckets.div_ceil(PAGE)).map(page).collect());
        Self { pages, buckets, newest: None, oldest: None }
    }

    fn first(&self, index: usize) -> Link<'gc> {
        self.pages[index / PAGE][index % PAGE].get()
    }

    fn set_first(&self, mc: &Mutation<'gc>, index: usize, link: Link<'gc>) {
        Gc::write(mc, self.pages[index / PAGE])[index % PAGE].unlock().set(link);
    }

    fn bucket(&self, index: usize) -> impl Iterator<Item = Gc<'gc, Entry<'gc>>> {
        iter::successors(self.first(index), |entry| entry.chain.get())
    }

    fn unlink(&mut self, mc: &Mutation<'gc>, entry: Gc<'gc, Entry<'gc>>) {
        let (newer, older) = (entry.newer.get(), entry.older.get());
        match newer {
            Some(newer) => unlock!(Gc::write(mc, newer), Entry, older).set(older),
            None => self.newest = older,
        }
        match older {
            Some(older) => unlock!(Gc::write(mc, older), Entry, newer).set(newer),
            None => self.oldest = newer,
        }
    }

    /// Makes `entry` the newest. Its own links must already be those of the newest.
    fn link(&mut self, mc: &Mutation<'gc>, entry: Gc<'gc, Entry<'gc>>) {
        match self.newest.replace(entry) {
            Some(older) => unlock!(Gc::write(mc, older), Entry, newer).set(Some(entry)),
            None => self.oldest = Some(entry),
        }
    }

    fn get(&mut self, mc: &Mutation<'gc>, key: u64) -> Option<Record> {
        let entry =
            self.bucket(inputs::bucket(key, self.buckets)).find(|entry| entry.key == key)?;
        self.unlink(mc, entry);
        let fields = Gc::write(mc, entry);
        unlock!(fields, Entry, newer).set(None);
        unlock!(fields, Entry, older).set(self.newest);
        self.link(mc, entry);
        Some(entry.record)
    }

    fn insert(&mut self, mc: &Mutation<'gc>, key: u64, record: Record) {
        let index = inputs::bucket(key, self.buckets);
        let [chain, newer, older] = [self.first(index), None, self.newest].map(Lock::new);
        let entry = Gc::new(mc, Entry { key, record, chain, newer, older });
        self.set_first(mc, index, Some(entry));
        self.link(mc, entry);
    }

    /// Removes the oldest entry, and returns its key.
    fn evict(&mut self, mc: &Mutation<'gc>) -> Option<u64> {
        let entry = self.oldest?;
        self.unlink(mc, entry);
        let (index, rest) = (inputs::bucket(entry.key, self.buckets), entry.chain.get());
        match self.bucket(index).take_while(|&other| !Gc::ptr_eq(other, entry)).last() {
            Some(before) => unlock!(Gc::write(mc, before), Entry, chain).set(rest),
            None => self.set_first(mc, index, rest),
        }
        Some(entry.key)
    }
}

pub fn run(clock: &mut Clock, count: u64) -> Checksum {
    let (requests, mut checksum, mut misses) = (Requests::new(count), Checksum::default(), 0);
    let mut arena = Arena::<Rootable![Cache<'_>]>::new(|mc| Cache::new(mc, requests.buckets()));
    for steps in batches(count) {
        arena.mutate_root(|mc, cache| {
            for step in steps {
                let key = requests.key(step);
                if let Some(record) = cache.get(mc, key) {
                    checksum.extend(record);
                } else {
                    cache.insert(mc, key, inputs::record(step));
                    misses += 1;
                    if misses > requests.capacity {
                        checksum.extend(cache.evict(mc));
                    }
                }
            }
        });
        arena.collect_debt();
    }
    arena.mutate(|_, cache| {
        let entries = iter::successors(cache.newest, |entry| entry.older.get());
        clock.aside(|| checksum.extend(entries.map(|entry| entry.key)));
    });
    checksum
}
