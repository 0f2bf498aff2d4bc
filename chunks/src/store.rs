//! The memory that all processors share: first fit over segments, and the return of idle blocks.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::{Duration, Instant};

use tallyheap_accounting::sync::{Mutex, catch_user_panic, lock};
use tallyheap_accounting::{Bytes, Ledger};

use crate::segment::{BLOCK, Request, Segment};
use crate::{Chunk, MAX_ALIGN};

/// The chunk sizes that a store supports: the powers of two in this range.
pub const CHUNK_SIZES: RangeInclusive<usize> = 4 << 10..=1 << 20;

/// The size of the chunks of [`Pool::take_small`](crate::Pool::take_small).
pub const SMALL_CHUNK: usize = 4096;

/// Memory that nobody wanted for this long goes back to the system.
const IDLE_PERIOD: Duration = Duration::from_millis(500);

/// Why there is no chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exhausted {
    /// The operating system refused the memory.
    System,
    /// It would not fit under this limit of the store.
    Limit(Bytes),
}

/// The source of chunks for every [`Pool`](crate::Pool) of a runtime, and their overflow.
///
/// Each chunk has a tag of type `T`, which [`tag_of`](crate::tag_of) finds from an address.
/// Dropping the store unmaps all of its chunks.
pub struct Store<T> {
    /// Unique in the process, unlike the addresses of its chunks.
    pub(crate) id: u64,
    chunk_size: usize,
    limit: Option<Bytes>,
    /// The bytes of the chunks that are out, less those of the segments' tables; it
    /// changes under the lock. The ledger's metadata, which includes those tables, completes it.
    out_less_tables: AtomicI64,
    ledger: Ledger,
    state: Mutex<State<T>>,
}

struct State<T> {
    segments: Vec<Segment<T>>,
    /// Bytes that are mapped and free.
    free: usize,
    /// The least that `free` has been since `period_start`: what nobody wanted in that time.
    unwanted: usize,
    period_start: Instant,
}

impl<T: Default> Store<T> {
    /// A store that maps nothing yet, and reports what it maps to `ledger`.
    ///
    /// # Panics
    /// If `chunk_size` is not one of [`CHUNK_SIZES`].
    pub fn new(chunk_size: usize, ledger: Ledger) -> Self {
        assert!(
            chunk_size.is_power_of_two() && CHUNK_SIZES.contains(&chunk_size),
            "bad chunk size"
        );
        let state =
            State { segments: Vec::new(), free: 0, unwanted: 0, period_start: Instant::now() };
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            chunk_size,
            limit: None,
            out_less_tables: AtomicI64::new(0),
            ledger,
            state: Mutex::new(state),
        }
    }

    /// Refuses chunks once [`used`](Self::used) would reach into the
    /// [`reserve`](Self::reserve) below `limit`, and keeps what is mapped for
    /// chunks within two blocks of it.
    pub fn with_limit(self, limit: Option<Bytes>) -> Self {
        Self { limit, ..self }
    }

    /// Takes a chunk of at least `size` bytes. If `align` is more than the chunk size, the chunk's
    /// start plus the chunk size is a multiple of it.
    pub(crate) fn take(
        &self,
        size: usize,
        align: usize,
        reserved: bool,
    ) -> Result<Chunk, Exhausted> {
        assert!(align.is_power_of_two() && align <= MAX_ALIGN, "bad alignment");
        let size =
            size.max(1).checked_next_multiple_of(self.chunk_size).ok_or(Exhausted::System)?;
        let request = Request { unit: self.chunk_size, size, stride: align.max(self.chunk_size) };
        self.serve(request, reserved)
    }

    /// Takes a chunk of at least `size` bytes, in units of [`SMALL_CHUNK`].
    pub(crate) fn take_small(&self, size: usize) -> Result<Chunk, Exhausted> {
        let size = size.next_multiple_of(SMALL_CHUNK);
        self.serve(Request { unit: SMALL_CHUNK, size, stride: SMALL_CHUNK }, false)
    }

    fn serve(&self, request: Request, reserved: bool) -> Result<Chunk, Exhausted> {
        let mut state = lock(&self.state);
        self.check_limit(request.size, reserved)?;
        let (chunk, mapped) = self.take_locked(&mut state, request)?;
        drop(state);
        if mapped > 0 {
            catch_user_panic(
                || tracing::debug!(target: "tallyheap::chunks", bytes = mapped, "map"),
            );
        }
        Ok(chunk)
    }

    /// Takes a chunk of the usual size, and up to `extra` more that need no new memory.
    pub(crate) fn take_batch(
        &self,
        extra: usize,
        into: &mut Vec<Chunk>,
    ) -> Result<Chunk, Exhausted> {
        let first = self.take(self.chunk_size, 1, false)?;
        let request =
            Request { unit: self.chunk_size, size: self.chunk_size, stride: self.chunk_size };
        let mut state = lock(&self.state);
        for _ in 0..extra {
            match state.find(request) {
                Some((index, offsets))
                    if state.segments[index].shortfall(&offsets) == 0
                        && self.check_limit(request.size, false).is_ok() =>
                {
                    let table = state.segments[index].tag_up_to(offsets.start);
                    self.book(&mut state, 0, -table.cast_signed(), table);
                    into.push(state.segments[index].take(offsets, self.id));
                    self.book(&mut state, 0, -request.size.cast_signed(), 0);
                }
                _ => break,
            }
        }
        Ok(first)
    }

    fn take_locked(
        &self,
        state: &mut State<T>,
        request: Request,
    ) -> Result<(Chunk, usize), Exhausted> {
        let mut mapped = 0;
        let (index, offsets) = match state.find(request) {
            Some(found) => found,
            None => {
                let mut segment = Segment::new(request, request.unit == self.chunk_size)
                    .ok_or(Exhausted::System)?;
                let table = Segment::<T>::table_size(request.unit);
                mapped = segment.occupy(&(0..table));
                self.book(state, mapped.cast_signed(), mapped.cast_signed(), 0);
                let offsets = segment.find(request).expect("the segment was made for the request");
                state.segments.push(segment);
                (state.segments.len() - 1, offsets)
            }
        };
        if let Some(limit) = self.limit {
            // Free blocks in the wrong places make way for those that the chunk needs.
            let excess = |state: &State<T>| {
                let wanted =
                    self.used() + Bytes::of(state.free + state.segments[index].shortfall(&offsets));
                wanted.get().saturating_sub(limit.get().saturating_add(2 * BLOCK as u64)) as usize
            };
            while excess(state) > 0 {
                if self.give_back(state, excess(state)) == 0 {
                    return Err(Exhausted::Limit(limit));
                }
            }
        }
        let added = state.segments[index].occupy(&offsets);
        self.book(state, added.cast_signed(), added.cast_signed() - request.size.cast_signed(), 0);
        let table = state.segments[index].tag_up_to(offsets.start);
        self.book(state, 0, -table.cast_signed(), table);
        Ok((state.segments[index].take(offsets, self.id), mapped + added))
    }
}

impl<T> Store<T> {
    /// The size of an ordinary chunk. Large ones are multiples of it.
    pub fn chunk_size(&self) -> usize {
        self.chunk_size
    }

    /// The limit, if there is one.
    pub fn limit(&self) -> Option<Bytes> {
        self.limit
    }

    /// The chunks that are in heaps or pools, and the heaps' side tables.
    pub fn used(&self) -> Bytes {
        Bytes::new(
            self.ledger.metadata().get().saturating_add_signed(self.out_less_tables.load(Relaxed)),
        )
    }

    /// The most that one processor's pool should keep from the others.
    pub(crate) fn fair_share(&self) -> usize {
        self.limit
            .map_or(usize::MAX, |limit| limit.get() as usize / 16 / self.ledger.procs().max(1))
    }

    /// The last part below the limit, which only [`Pool::take_reserved`](crate::Pool::take_reserved)
    /// can have. A collector needs it to make room in a heap that is full.
    pub fn reserve(&self) -> Bytes {
        self.limit.map_or(Bytes::ZERO, |limit| {
            Bytes::new(limit.get() / 32).max(Bytes::of(2 * self.chunk_size))
        })
    }

    /// Whether `size` more bytes fit under the limit, if need be in the reserve.
    ///
    /// # Errors
    /// If they do not.
    pub fn check_limit(&self, size: usize, reserved: bool) -> Result<(), Exhausted> {
        let Some(limit) = self.limit else { return Ok(()) };
        let spared = if reserved { Bytes::ZERO } else { self.reserve() };
        let fits = (self.used() + spared).get().saturating_add(size as u64) <= limit.get();
        fits.then_some(()).ok_or(Exhausted::Limit(limit))
    }

    fn book(&self, state: &mut State<T>, mapped: isize, free: isize, metadata: usize) {
        state.free = state.free.checked_add_signed(free).expect("more was taken than was free");
        state.unwanted = state.unwanted.min(state.free);
        self.out_less_tables.fetch_add((mapped - free) as i64 - 2 * metadata as i64, Relaxed);
        self.ledger.store_changed(mapped as i64, free as i64, metadata as i64);
    }

    pub(crate) fn put(&self, chunks: impl IntoIterator<Item = Chunk>) {
        let mut state = lock(&self.state);
        let mut freed = 0;
        for chunk in chunks {
            freed += chunk.size();
            let owner = state.segments.iter_mut().find(|segment| segment.owns(&chunk));
            owner.expect("the pool has checked the store").put(chunk);
        }
        self.book(&mut state, 0, freed.cast_signed(), 0);
    }

    /// Gives the system back the memory that nobody has wanted lately. Returns when to call again,
    /// if more may go then. Pools call this now and then; an idle runtime has to do so itself.
    pub fn give_back_idle(&self) -> Option<Duration> {
        let mut state = lock(&self.state);
        let elapsed = state.period_start.elapsed();
        if elapsed < IDLE_PERIOD {
            return (state.free >= BLOCK).then(|| IDLE_PERIOD - elapsed);
        }
        let (wanted, all_unwanted) = (state.unwanted, state.unwanted == state.free);
        let gone = self.give_back(&mut state, wanted / BLOCK * BLOCK);
        (state.unwanted, state.period_start) = (state.free, Instant::now());
        drop(state);
        if gone > 0 {
            catch_user_panic(
                || tracing::debug!(target: "tallyheap::chunks", bytes = gone, "unmap"),
            );
        }
        (!all_unwanted).then_some(IDLE_PERIOD)
    }

    fn give_back(&self, state: &mut State<T>, wanted: usize) -> usize {
        let mut gone = 0;
        for segment in state.segments.iter_mut().rev() {
            gone += segment.give_back(wanted.saturating_sub(gone));
        }
        self.book(state, -gone.cast_signed(), -gone.cast_signed(), 0);
        gone
    }
}

impl<T> State<T> {
    fn find(&self, request: Request) -> Option<(usize, std::ops::Range<usize>)> {
        self.segments.iter().enumerate().find_map(|(index, s)| Some((index, s.find(request)?)))
    }
}
