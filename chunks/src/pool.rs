//! One processor's free chunks.

use tallyheap_accounting::Bytes;
use tallyheap_accounting::sync::{Arc, MODEL, catch_user_panic};

use crate::os::set_accessible;
use crate::{Chunk, Exhausted, Store};

/// The most that a pool keeps. It covers a nursery, so that short-lived data reuses warm memory.
const CAPACITY: usize = if MODEL { 8 << 10 } else { 2 << 20 };
/// How much an empty pool asks the store for.
const BATCH: usize = if MODEL { 8 << 10 } else { 256 << 10 };
/// How many chunks a pool hands out between looks for idle memory.
const TAKES_PER_LOOK: u32 = 1024;

/// A stack of free chunks that needs no lock, in front of a shared [`Store`].
pub struct Pool<T> {
    store: Arc<Store<T>>,
    free: Vec<Chunk>,
    capacity: usize,
    takes: u32,
}

impl<T: Default> Pool<T> {
    /// An empty pool.
    pub fn new(store: Arc<Store<T>>) -> Self {
        Self { capacity: CAPACITY.min(store.fair_share()), store, free: Vec::new(), takes: 0 }
    }

    /// Takes a chunk of the store's chunk size: the one given back last, if there is one.
    pub fn take(&mut self) -> Result<Chunk, Exhausted> {
        let chunk = match self.free.pop() {
            Some(chunk) => chunk,
            None => {
                let extra = (BATCH.min(self.capacity) / self.store.chunk_size()).saturating_sub(1);
                let first = self.store.take_batch(extra, &mut self.free)?;
                self.free.reverse();
                first
            }
        };
        Ok(self.hand_out(chunk))
    }

    /// Like [`take`](Self::take), but it may use the store's [reserve](Store::reserve).
    pub fn take_reserved(&mut self) -> Result<Chunk, Exhausted> {
        self.take().or_else(|_| {
            let chunk = self.store.take(self.store.chunk_size(), 1, true)?;
            Ok(self.hand_out(chunk))
        })
    }

    /// Takes a chunk of at least `size` bytes whose unit is [`SMALL_CHUNK`](crate::SMALL_CHUNK),
    /// whatever the store's chunk size.
    pub fn take_small(&mut self, size: usize) -> Result<Chunk, Exhausted> {
        let chunk = self.store.take_small(size).or_else(|_| {
            self.flush();
            self.store.take_small(size)
        })?;
        Ok(self.hand_out(chunk))
    }

    /// Takes a chunk for one large object of `size` bytes, whose byte `offset` must be a multiple
    /// of `align`. Returns it with the object's position, which is in the chunk's first unit.
    ///
    /// # Panics
    /// If `align` is not a power of two up to [`MAX_ALIGN`](crate::MAX_ALIGN), or `offset` is 0 or
    /// above the chunk size.
    pub fn take_large(
        &mut self,
        size: usize,
        offset: usize,
        align: usize,
    ) -> Result<(Chunk, usize), Exhausted> {
        let unit = self.store.chunk_size();
        assert!((1..=unit).contains(&offset), "bad offset");
        let gap = offset.next_multiple_of(align.min(unit)) - offset;
        let size = size.checked_add(gap).ok_or(Exhausted::System)?;
        if size <= unit && align <= unit {
            return Ok((self.take()?, gap));
        }
        let chunk = self.store.take(size, align, false).or_else(|_| {
            self.flush();
            self.store.take(size, align, false)
        })?;
        Ok((self.hand_out(chunk), gap))
    }

    fn hand_out(&mut self, chunk: Chunk) -> Chunk {
        self.takes = self.takes.wrapping_add(1);
        if self.takes.is_multiple_of(TAKES_PER_LOOK) {
            self.store.give_back_idle();
        }
        set_accessible(chunk.start(), chunk.size(), true);
        catch_user_panic(
            || tracing::trace!(target: "tallyheap::chunks", bytes = chunk.size(), "take"),
        );
        chunk
    }
}

impl<T> Pool<T> {
    /// Gives back a chunk that came from any pool of the same store.
    ///
    /// # Panics
    /// If it came from another store.
    pub fn put(&mut self, chunk: Chunk) {
        assert_eq!(chunk.store, self.store.id, "the chunk came from another store");
        catch_user_panic(
            || tracing::trace!(target: "tallyheap::chunks", bytes = chunk.size(), "put"),
        );
        set_accessible(chunk.start(), chunk.size(), false);
        if chunk.size() != self.store.chunk_size() {
            return self.store.put([chunk]);
        }
        self.free.push(chunk);
        if self.pooled() > Bytes::of(self.capacity) {
            self.store.put(self.free.drain(..self.free.len().div_ceil(2)));
        }
    }

    /// Moves every free chunk to the store.
    pub fn flush(&mut self) {
        if !self.free.is_empty() {
            self.store.put(self.free.drain(..));
        }
    }

    /// The bytes of the free chunks.
    pub fn pooled(&self) -> Bytes {
        Bytes::of(self.free.len() * self.store.chunk_size())
    }

    /// What counts against the store's limit, and is not this pool's to hand out.
    pub fn used(&self) -> Bytes {
        Bytes::new(self.store.used().get().saturating_sub(self.pooled().get()))
    }

    /// The store behind this pool.
    pub fn store(&self) -> &Store<T> {
        &self.store
    }
}

impl<T> Drop for Pool<T> {
    fn drop(&mut self) {
        self.flush();
    }
}

#[cfg(test)]
mod tests {
    use tallyheap_accounting::Ledger;

    use super::*;
    use crate::{SMALL_CHUNK, tag_of, unit_of};

    #[test]
    fn small_chunks_have_their_own_unit_and_tags_and_are_counted() {
        let ledger = Ledger::new(0).0;
        let mut pool = Pool::new(Arc::new(Store::<[u64; 6]>::new(64 << 10, ledger.clone())));
        let chunks: Vec<_> = (0..1000).map(|_| pool.take_small(SMALL_CHUNK).unwrap()).collect();
        assert_eq!(pool.used(), Bytes::of(1000 * SMALL_CHUNK));
        assert!(ledger.metadata() <= Bytes::of(64 << 10));
        for chunk in chunks {
            // SAFETY: the pool keeps the store alive.
            let (unit, tag) =
                unsafe { (unit_of(chunk.start()), tag_of::<[u64; 6]>(chunk.start())) };
            assert_eq!((chunk.size(), unit, *tag), (SMALL_CHUNK, SMALL_CHUNK, [0; 6]));
            pool.put(chunk);
        }
        assert_eq!(pool.used(), Bytes::ZERO);
    }

    #[test]
    #[should_panic(expected = "another store")]
    fn a_chunk_of_a_dropped_store_is_refused_even_at_a_reused_address() {
        let pool = || Pool::new(Arc::new(Store::<()>::new(4096, Ledger::new(0).0)));
        let stale = pool().take().unwrap();
        let mut pool = pool();
        pool.take().unwrap();
        pool.put(stale);
    }
}
