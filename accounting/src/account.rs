//! The words behind the counters, and the rule for the peak.

use crossbeam_utils::CachePadded;

use crate::histogram::Recorder;
use crate::purpose::{self, Program, Sealed};
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{Arc, AtomicI64, AtomicPtr, AtomicU64};

/// A word that one processor writes and any thread reads.
#[derive(Default)]
pub(crate) struct Word(AtomicU64);

impl Word {
    /// The value, for the writer or for a reader that relates it to nothing else.
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline]
    pub fn add(&self, amount: u64) {
        self.set(self.get().saturating_add(amount));
    }

    #[inline]
    pub fn raise(&self, value: u64) {
        if value > self.get() {
            self.set(value);
        }
    }

    /// Adds to a word that readers subtract from others.
    #[inline]
    pub fn debit(&self, amount: u64) {
        // Publishes the additions that this debit answers to the Acquire in `debits`.
        self.0.store(self.get() + amount, Release);
    }

    /// Reads a word written by `debit`. What is read after it covers it.
    pub fn debits(&self) -> u64 {
        // Pairs with the Release in `debit`.
        self.0.load(Acquire)
    }
}

/// A level that rises and falls, with its highest value.
#[derive(Default)]
pub(crate) struct Gauge {
    level: AtomicI64,
    peak: AtomicI64,
}

impl Gauge {
    /// Moves a gauge that only the caller writes.
    pub fn shift_own(&self, change: i64) {
        let level = self.level.load(Relaxed) + change;
        self.level.store(level, Relaxed);
        if level > self.peak.load(Relaxed) {
            self.peak.store(level, Relaxed);
        }
    }

    /// Moves a gauge that several threads write.
    pub fn shift(&self, change: i64) {
        if change != 0 {
            let level = self.level.fetch_add(change, Relaxed) + change;
            if level > self.peak.load(Relaxed) {
                self.peak.fetch_max(level, Relaxed);
            }
        }
    }

    pub fn level(&self) -> u64 {
        u64::try_from(self.level.load(Relaxed)).expect("a gauge went below zero")
    }

    /// It trails the level while a writer is between the two.
    pub fn peak(&self) -> u64 {
        self.peak.load(Relaxed).unsigned_abs()
    }
}

/// The levels kept for each processor and for the whole runtime.
#[derive(Default)]
pub(crate) struct Gauges {
    /// Held bytes plus open space. Bumps and rewinds trade one for the other, so it needs no
    /// update on a fast path.
    pub usable: Gauge,
    pub waste: Gauge,
    pub stranded: Gauge,
    pub metadata: Gauge,
    pub outside: Gauge,
    pub live: Gauge,
    pub heap_size: Gauge,
    pub pooled: Gauge,
    pub mapped: Gauge,
}

/// What every processor writes, on slow paths only.
#[derive(Default)]
pub(crate) struct Global {
    /// The sum of every [`Account::posted`].
    pub posted: AtomicI64,
    pub gauges: Gauges,
}

/// One processor's words. That processor alone writes them.
#[repr(C)]
pub(crate) struct Account {
    /// Bytes that frontiers have moved forward, by purpose.
    pub advanced: [Word; purpose::COUNT],
    /// Bytes given back, by purpose.
    pub retreated: [Word; purpose::COUNT],
    /// The cursors' own words; see `BumpState`. No other thread reads them.
    pub limit: [Word; purpose::COUNT],
    pub bias: [AtomicPtr<u8>; purpose::COUNT],
    /// The highest `net` since the last post. A rewind that stays below it makes no new peak.
    local_peak: AtomicI64,
    /// `net` at the last post.
    posted: AtomicI64,
    /// Held bytes that came from elsewhere, and that went elsewhere.
    pub adopted: Word,
    pub handed_over: Word,
    pub peak_held: Word,
    /// The highest total over all processors that this one has seen.
    pub peak_total: Word,
    pub chunk_estimate: Word,
    pub collections: Word,
    pub collection_nanos: Word,
    pub condemned: Word,
    pub survived: Word,
    pub steals: Word,
    pub entanglements: Word,
    pub pinned: Word,
    pub peak_unmovable: Word,
    pub gauges: Gauges,
    pub recorder: Recorder,
    pub global: Arc<CachePadded<Global>>,
}

impl Account {
    pub fn new(global: Arc<CachePadded<Global>>) -> Self {
        Self {
            advanced: Default::default(),
            retreated: Default::default(),
            limit: Default::default(),
            bias: Default::default(),
            local_peak: AtomicI64::default(),
            posted: AtomicI64::default(),
            adopted: Word::default(),
            handed_over: Word::default(),
            peak_held: Word::default(),
            peak_total: Word::default(),
            chunk_estimate: Word::default(),
            collections: Word::default(),
            collection_nanos: Word::default(),
            condemned: Word::default(),
            survived: Word::default(),
            steals: Word::default(),
            entanglements: Word::default(),
            pinned: Word::default(),
            peak_unmovable: Word::default(),
            gauges: Gauges::default(),
            recorder: Recorder::default(),
            global,
        }
    }

    /// Allocated minus reclaimed. It is negative on a processor that frees others' objects.
    #[inline]
    fn net(&self) -> i64 {
        let [allocated, reclaimed] =
            [&self.advanced, &self.retreated].map(|w| w[Program::INDEX].get());
        allocated.wrapping_sub(reclaimed).cast_signed()
    }

    /// Captures a peak that is about to be reclaimed.
    #[inline]
    pub fn before_reclaiming(&self) {
        let net = self.net();
        if net > self.local_peak.load(Relaxed) {
            self.record_local_peak(net);
        }
    }

    #[cold]
    fn record_local_peak(&self, net: i64) {
        self.local_peak.store(net, Relaxed);
        let moved = self.adopted.get().wrapping_sub(self.handed_over.get()).cast_signed();
        self.peak_held.raise(u64::try_from(net + moved).unwrap_or(0));
        self.peak_total.raise(self.total());
    }

    /// This processor's exact share of the held bytes, plus what the others last posted.
    #[inline]
    pub fn total(&self) -> u64 {
        let others = self.global.posted.load(Relaxed) - self.posted.load(Relaxed);
        u64::try_from(self.net() + others).unwrap_or(0)
    }

    /// Tells the other processors what this one holds.
    pub fn post(&self) {
        let net = self.net();
        let change = net - self.posted.load(Relaxed);
        if change != 0 {
            self.global.posted.fetch_add(change, Relaxed);
            self.posted.store(net, Relaxed);
        }
        self.record_local_peak(net);
    }
}
