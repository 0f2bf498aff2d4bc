//! The way of an event from its processor to the scribe.
//!
//! Each processor has a ring of fixed size, which it fills without a lock. The scribe reads the
//! clock, and then takes from all rings what was stamped before that. A birth is in its ring before
//! its death is stamped, so sorting each such batch by time keeps the two in order.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, mpsc};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use rtrb::{Consumer, Producer, RingBuffer};
use tallyheap_format::EventKind;

/// The events that one ring holds.
const RING: usize = 1 << 15;

/// An event, with its nanoseconds since the recording began.
pub(crate) type Stamped = (u64, EventKind);

/// A processor's end.
pub(crate) struct Tracer {
    ring: Producer<Stamped>,
    /// Takes the deaths that a full ring would drop, because their objects would look like leaks.
    /// It has at most one for each birth that got through.
    late_deaths: mpsc::Sender<Stamped>,
    may_drop: Arc<AtomicBool>,
    dropped: Arc<AtomicU64>,
    /// The events since the scribe was last woken.
    unannounced: usize,
    scribe: Thread,
    began: Instant,
}

/// The scribe's end of all rings.
pub(crate) struct Intake {
    rings: Vec<Consumer<Stamped>>,
    late_deaths: mpsc::Receiver<Stamped>,
    early: Vec<Stamped>,
    dropped: Arc<AtomicU64>,
}

/// The processors' ends, until the scribe's thread exists.
pub(crate) struct Outlets(Vec<Producer<Stamped>>, mpsc::Sender<Stamped>, Arc<AtomicU64>);

pub(crate) fn rings(procs: usize) -> (Outlets, Intake) {
    let (producers, rings) = (0..procs).map(|_| RingBuffer::new(RING)).unzip();
    let ((sender, late_deaths), dropped) = (mpsc::channel(), Arc::<AtomicU64>::default());
    (
        Outlets(producers, sender, dropped.clone()),
        Intake { rings, late_deaths, early: Vec::new(), dropped },
    )
}

impl Outlets {
    pub fn tracers(
        self,
        scribe: &Thread,
        began: Instant,
        may_drop: &Arc<AtomicBool>,
    ) -> Vec<Option<Tracer>> {
        let Self(rings, late_deaths, dropped) = self;
        let tracer = |ring| Tracer {
            ring,
            late_deaths: late_deaths.clone(),
            may_drop: may_drop.clone(),
            dropped: dropped.clone(),
            unannounced: 0,
            scribe: scribe.clone(),
            began,
        };
        rings.into_iter().map(tracer).map(Some).collect()
    }
}

impl Tracer {
    #[inline]
    pub fn now(&self) -> u64 {
        self.began.elapsed().as_nanos() as u64
    }

    /// Returns false if the event is dropped.
    #[inline]
    pub fn push(&mut self, nanos: u64, event: EventKind) -> bool {
        self.unannounced += 1;
        if self.unannounced == RING / 4 {
            self.unannounced = 0;
            self.scribe.unpark();
        }
        self.ring.push((nanos, event)).is_ok() || self.push_to_full(nanos, event)
    }

    #[cold]
    fn push_to_full(&mut self, nanos: u64, event: EventKind) -> bool {
        while !self.may_drop.load(Relaxed) {
            if !self.ring.is_full() || self.ring.is_abandoned() {
                return self.ring.push((nanos, event)).is_ok();
            }
            self.scribe.unpark();
            thread::sleep(Duration::from_micros(50));
        }
        if let EventKind::Death(_) = event {
            return self.late_deaths.send((nanos, event)).is_ok();
        }
        self.count_dropped();
        false
    }

    pub fn count_dropped(&self) {
        self.dropped.fetch_add(1, Relaxed);
    }
}

impl Intake {
    /// Appends the events from before `nanos`, which is no later than now, in order.
    pub fn take(&mut self, nanos: u64, batch: &mut Vec<Stamped>) {
        // First, so that the birth of each is in a ring by the time that the rings are read.
        self.early.extend(self.late_deaths.try_iter());
        for ring in &mut self.rings {
            for _ in 0..ring.slots() {
                match ring.peek() {
                    Ok(&(stamp, _)) if stamp < nanos => batch.extend(ring.pop()),
                    _ => break,
                }
            }
        }
        batch.extend(self.early.extract_if(.., |(stamp, _)| *stamp < nanos));
        // A coarse clock can give a birth and its death one stamp.
        batch.sort_by_key(|&(stamp, event)| (stamp, matches!(event, EventKind::Death(_))));
        match self.dropped.swap(0, Relaxed) {
            0 => {}
            count => batch.push((nanos, EventKind::Dropped(count))),
        }
    }
}
