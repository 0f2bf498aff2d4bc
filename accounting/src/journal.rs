//! What a processor records on its slow paths.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::Bytes;
use crate::account::{Account, Gauge, Gauges};
use crate::sync::Arc;

/// How the memory of one heap is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// Objects, dead or alive.
    pub held: Bytes,
    /// Room above the frontier.
    pub open: Bytes,
    /// The part of `held` that has survived a collection.
    pub live: Bytes,
    /// Alignment gaps and the tails of closed chunks.
    pub waste: Bytes,
    /// Dead space beside objects that could not move.
    pub stranded: Bytes,
    /// The heap's side tables, which lie outside its chunks.
    pub metadata: Bytes,
    /// Memory that its objects own elsewhere. It is no part of what is mapped.
    pub outside: Bytes,
}

impl Occupancy {
    fn levels(&self) -> [i64; 7] {
        let usable = self.held + self.open;
        let size = usable + self.waste + self.stranded;
        [usable, self.waste, self.stranded, self.outside, self.live, size, self.metadata]
            .map(signed)
    }
}

fn signed(bytes: Bytes) -> i64 {
    bytes.get().cast_signed()
}

fn heap_gauges(gauges: &Gauges) -> [&Gauge; 7] {
    let Gauges { usable, waste, stranded, outside, live, heap_size, metadata, .. } = gauges;
    [usable, waste, stranded, outside, live, heap_size, metadata]
}

/// One finished collection.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Collection {
    /// How long the collecting task was paused.
    pub pause: Duration,
    /// The held bytes that it examined.
    pub condemned: Bytes,
    /// Those of them that were alive.
    pub survived: Bytes,
    /// Those of the survivors that it could not move because other tasks use them.
    pub pinned: Bytes,
}

impl Collection {
    /// A collection that met no pins.
    pub const fn new(pause: Duration, condemned: Bytes, survived: Bytes) -> Self {
        Self { pause, condemned, survived, pinned: Bytes::ZERO }
    }
}

/// The only writer of one processor's gauges, event counts and histograms.
pub struct Journal {
    account: Arc<CachePadded<Account>>,
    single_writer: PhantomData<Cell<()>>,
}

impl Journal {
    pub(crate) fn new(account: Arc<CachePadded<Account>>) -> Self {
        Self { account, single_writer: PhantomData }
    }

    /// Shows this processor's held bytes to the others, for the peak of the total. That peak is
    /// off by at most what the other processors have allocated or reclaimed since they posted.
    pub fn post(&self) {
        self.account.post();
    }

    /// Records that a heap of this processor went from `before` to `after`, and [posts](Self::post).
    #[doc(hidden)]
    pub fn heap_changed(&self, before: &Occupancy, after: &Occupancy) {
        let (before, after) = (before.levels(), after.levels());
        let change = std::array::from_fn(|i| after[i] - before[i]);
        self.shift_own(change);
        let total = &self.account.global.gauges;
        for (gauge, change) in heap_gauges(total).into_iter().zip(change) {
            gauge.shift(change);
        }
        let [.., metadata] = change;
        total.mapped.shift(metadata);
        self.post();
    }

    /// Records that a heap has left this processor. The totals do not change.
    #[doc(hidden)]
    pub fn hand_over(&self, heap: &Occupancy) {
        self.post();
        self.account.handed_over.debit(heap.held.get());
        self.shift_own(heap.levels().map(|level| -level));
    }

    /// Records that a heap which was handed over now belongs to this processor.
    #[doc(hidden)]
    pub fn adopt(&self, heap: &Occupancy) {
        self.account.adopted.add(heap.held.get());
        self.shift_own(heap.levels());
        self.post();
    }

    fn shift_own(&self, change: [i64; 7]) {
        let own = &self.account.gauges;
        for (gauge, change) in heap_gauges(own).into_iter().zip(change) {
            gauge.shift_own(change);
        }
        let [.., size, metadata] = change;
        own.mapped.shift_own(size + metadata);
    }

    /// The held bytes of all processors: this one's exactly, and the others' as they last posted.
    #[doc(hidden)]
    #[inline]
    pub fn total_held(&self) -> Bytes {
        Bytes::new(self.account.total())
    }

    /// The outside bytes of all heaps of all processors.
    #[doc(hidden)]
    pub fn total_outside(&self) -> Bytes {
        Bytes::new(self.account.global.gauges.outside.level())
    }

    /// What [`set_pooled`](Self::set_pooled) last recorded.
    #[doc(hidden)]
    pub fn pooled(&self) -> Bytes {
        Bytes::new(self.account.gauges.pooled.level())
    }

    /// Records the size of this processor's pool of free chunks.
    #[doc(hidden)]
    pub fn set_pooled(&self, pooled: Bytes) {
        let own = &self.account.gauges;
        let change = signed(pooled) - own.pooled.level().cast_signed();
        own.pooled.shift_own(change);
        own.mapped.shift_own(change);
    }

    /// Records that a chunk was taken for any purpose, as a runtime that counts chunks would.
    #[doc(hidden)]
    pub fn chunk_taken(&self, size: Bytes) {
        self.account.chunk_estimate.add(size.get());
    }

    /// Records that this processor took a job from another.
    pub fn stole(&self) {
        self.account.steals.add(1);
    }

    /// Records a read of a parallel task's object, and the bytes that this newly pinned.
    #[doc(hidden)]
    pub fn entangled(&self, pinned: Bytes) {
        self.account.entanglements.add(1);
        self.account.pinned.add(pinned.get());
    }

    /// Records a collection.
    pub fn collected(&self, collection: Collection) {
        let nanos = u64::try_from(collection.pause.as_nanos()).unwrap_or(u64::MAX);
        self.account.collections.add(1);
        self.account.condemned.add(collection.condemned.get());
        self.account.survived.add(collection.survived.get());
        self.account.peak_unmovable.raise(collection.pinned.get());
        self.account.collection_nanos.add(nanos);
        self.account.recorder.collection(nanos, collection.condemned, collection.survived);
    }

    /// Adds one object to the histogram of allocation sizes.
    #[inline]
    pub fn record_size(&self, size: Bytes) {
        self.account.recorder.size(size.get());
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal").finish_non_exhaustive()
    }
}
