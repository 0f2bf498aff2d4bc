//! The cache on `Rc<RefCell>`. The links to newer entries are weak, so the list has no cycle.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::{iter, mem};

use tallyheap_suite::inputs::{self, Record, Requests};
use tallyheap_suite::{Checksum, Clock};

struct Entry {
    key: u64,
    record: Record,
    /// The next entry of the same bucket.
    chain: Link,
    newer: Weak<RefCell<Entry>>,
    older: Link,
}

type Link = Option<Rc<RefCell<Entry>>>;

struct Cache {
    buckets: Vec<Link>,
    newest: Link,
    oldest: Weak<RefCell<Entry>>,
}

impl Cache {
    fn unlink(&mut self, entry: &mut Entry) {
        let (newer, older) = (mem::take(&mut entry.newer), entry.older.take());
        let owner = newer.upgrade();
        match &older {
            Some(older) => older.borrow_mut().newer = newer,
            None => self.oldest = newer,
        }
        match owner {
            Some(newer) => newer.borrow_mut().older = older,
            None => self.newest = older,
        }
    }

    /// Makes `entry`, which is not in the list, the newest.
    fn link(&mut self, entry: Rc<RefCell<Entry>>) {
        match &self.newest {
            Some(older) => older.borrow_mut().newer = Rc::downgrade(&entry),
            None => self.oldest = Rc::downgrade(&entry),
        }
        entry.borrow_mut().older = self.newest.take();
        self.newest = Some(entry);
    }

    fn get(&mut self, key: u64) -> Option<Record> {
        let mut entry = self.buckets[inputs::bucket(key, self.buckets.len())].clone()?;
        while entry.borrow().key != key {
            let next = entry.borrow().chain.clone()?;
            entry = next;
        }
        self.unlink(&mut entry.borrow_mut());
        let record = entry.borrow().record;
        self.link(entry);
        Some(record)
    }

    fn insert(&mut self, key: u64, record: Record) {
        let index = inputs::bucket(key, self.buckets.len());
        let chain = self.buckets[index].take();
        let entry = Entry { key, record, chain, newer: Weak::new(), older: None };
        let entry = Rc::new(RefCell::new(entry));
        self.buckets[index] = Some(Rc::clone(&entry));
        self.link(entry);
    }

    /// Removes the oldest entry, and returns its key.
    fn evict(&mut self) -> Option<u64> {
        let oldest = self.oldest.upgrade()?;
        let mut entry = oldest.borrow_mut();
        self.unlink(&mut entry);
        let index = inputs::bucket(entry.key, self.buckets.len());
        let is_other = |other: &&Rc<_>| !Rc::ptr_eq(other, &oldest);
        let other = |link: &Link| link.as_ref().filter(is_other).cloned();
        let others =
            iter::successors(other(&self.buckets[index]), |before| other(&before.borrow().chain));
        match others.last() {
            Some(before) => before.borrow_mut().chain = entry.chain.take(),
            None => self.buckets[index] = entry.chain.take(),
        }
        Some(entry.key)
    }
}

impl Drop for Cache {
    /// Takes the list apart in a loop, because dropping it whole would recurse once for each entry.
    fn drop(&mut self) {
        while let Some(entry) = self.newest.take() {
            self.newest = entry.borrow_mut().older.take();
        }
    }
}

pub fn run(clock: &mut Clock, count: u64) -> Checksum {
    let (requests, mut checksum, mut misses) = (Requests::new(count), Checksum::default(), 0);
    let buckets = vec![None; requests.buckets()];
    let mut cache = Cache { buckets, newest: None, oldest: Weak::new() };
    for step in 0..count {
        let key = requests.key(step);
        if let Some(record) = cache.get(key) {
            checksum.extend(record);
        } else {
            cache.insert(key, inputs::record(step));
            misses += 1;
            if misses > requests.capacity {
                checksum.extend(cache.evict());
            }
        }
    }
    let entries = iter::successors(cache.newest.clone(), |entry| entry.borrow().older.clone());
    clock.aside(|| checksum.extend(entries.map(|entry| entry.borrow().key)));
    checksum
}
