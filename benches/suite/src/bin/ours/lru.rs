//! A cache of hash buckets, with a doubly linked list from the newest entry to the oldest.

use std::iter;

use tallyheap::{Array, Gc, Ref, Runtime, Task, Trace};
use tallyheap_suite::inputs::{self, Record, Requests};
use tallyheap_suite::{Checksum, Clock};

#[derive(Trace)]
struct Entry<'h> {
    key: u64,
    record: Record,
    /// The next entry of the same bucket.
    chain: Ref<'h, Link<'h>>,
    newer: Ref<'h, Link<'h>>,
    older: Ref<'h, Link<'h>>,
}

type Link<'h> = Option<Gc<'h, Entry<'h>>>;

#[derive(Trace)]
struct Cache<'h> {
    buckets: Array<'h, Link<'h>>,
    newest: Link<'h>,
    oldest: Link<'h>,
}

impl<'h> Cache<'h> {
    fn bucket(&self, t: &'h Task, index: usize) -> impl Iterator<Item = Gc<'h, Entry<'h>>> {
        iter::successors(self.buckets.get(t, index), move |entry| entry.chain.get(t))
    }

    fn unlink(&mut self, t: &'h Task, entry: Gc<'h, Entry<'h>>) {
        let (newer, older) = (entry.newer.get(t), entry.older.get(t));
        match newer {
            Some(newer) => newer.older.set(t, older),
            None => self.newest = older,
        }
        match older {
            Some(older) => older.newer.set(t, newer),
            None => self.oldest = newer,
        }
    }

    /// Makes `entry` the newest. Its own links must already be those of the newest.
    fn link(&mut self, t: &'h Task, entry: Gc<'h, Entry<'h>>) {
        match self.newest.replace(entry) {
            Some(older) => older.newer.set(t, Some(entry)),
            None => self.oldest = Some(entry),
        }
    }

    fn get(&mut self, t: &'h Task, key: u64) -> Option<Record> {
        let index = inputs::bucket(key, self.buckets.len());
        let entry = self.bucket(t, index).find(|entry| entry.key == key)?;
        self.unlink(t, entry);
        entry.newer.set(t, None);
        entry.older.set(t, self.newest);
        self.link(t, entry);
        Some(entry.record)
    }

    fn insert(&mut self, t: &'h Task, key: u64, record: Record) {
        let index = inputs::bucket(key, self.buckets.len());
        let chain = t.new_ref(self.buckets.get(t, index));
        let (newer, older) = (t.new_ref(None), t.new_ref(self.newest));
        let entry = t.alloc(Entry { key, record, chain, newer, older });
        self.buckets.set(t, index, Some(entry));
        self.link(t, entry);
    }

    /// Removes the oldest entry, and returns its key.
    fn evict(&mut self, t: &'h Task) -> Option<u64> {
        let entry = self.oldest?;
        self.unlink(t, entry);
        let (index, rest) = (inputs::bucket(entry.key, self.buckets.len()), entry.chain.get(t));
        match self.bucket(t, index).take_while(|other| other.key != entry.key).last() {
            Some(before) => before.chain.set(t, rest),
            None => self.buckets.set(t, index, rest),
        }
        Some(entry.key)
    }
}

pub fn run(rt: &Runtime, clock: &mut Clock, count: u64) -> Checksum {
    let (requests, mut checksum, mut misses) = (Requests::new(count), Checksum::default(), 0);
    rt.run(|t| {
        let buckets = t.new_array(requests.buckets(), None);
        let empty = Cache { buckets, newest: None, oldest: None };
        t.iterate((0u64, empty), |t, (step, mut cache)| {
            if step == count {
                let entries = iter::successors(cache.newest, |entry| entry.older.get(t));
                clock.aside(|| checksum.extend(entries.map(|entry| entry.key)));
                return t.done(());
            }
            let key = requests.key(step);
            if let Some(record) = cache.get(t, key) {
                checksum.extend(record);
            } else {
                cache.insert(t, key, inputs::record(step));
                misses += 1;
                if misses > requests.capacity {
                    checksum.extend(cache.evict(t));
                }
            }
            t.again((step + 1, cache))
        })
    });
    checksum
}
