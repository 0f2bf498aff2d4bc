//! How events get from the processors to the writer thread, and into one order.
//!
//! Each processor fills a ring of fixed size without a lock. The writer thread reads the clock,
//! takes from every ring the events from before that time, the *cutoff*, and sorts them by time.
//!
//! A birth always comes out before its death. The birth is in its ring before the clock is read for
//! the death. So if the death is before the cutoff, the birth was in its ring before the writer
//! thread read the clock, and it is in this batch or an earlier one.
//!
//! Between two rings, that argument relies on the system's monotonic clock: a thread that reads a
//! later time sees what another wrote before it read an earlier one.
//!
//! The module is public so that `loom-tests` can run it.

mod queue;

use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tallyheap_accounting::sync::Ordering::Relaxed;
use tallyheap_accounting::sync::{Arc, AtomicBool, AtomicU64, MODEL, yield_now};
use tallyheap_format::EventKind;

use queue::{Consumer, Producer, Receiver, Sender};

/// The events that one ring holds.
const RING: usize = if MODEL { 2 } else { 1 << 15 };

/// An event, with its nanoseconds since the recording began.
pub type TimedEvent = (u64, EventKind);

/// One processor's end of a trace.
pub struct Tracer {
    ring: Producer<TimedEvent>,
    /// Takes the deaths that do not fit in the ring. Dropping them would make their objects look
    /// like leaks. It holds at most one for each birth that was not dropped.
    late_deaths: Sender<TimedEvent>,
    may_drop: Arc<AtomicBool>,
    dropped: Arc<AtomicU64>,
    /// The events since the writer thread was last woken.
    since_wake: usize,
    writer_thread: Thread,
    began: Instant,
}

/// The writer thread's end of all rings.
pub struct Merger {
    rings: Vec<Consumer<TimedEvent>>,
    late_deaths: Receiver<TimedEvent>,
    /// The late deaths that have been received, and were not before the last cutoff.
    pending_deaths: Vec<TimedEvent>,
    dropped: Arc<AtomicU64>,
}

/// The processors' ends of the rings. They become tracers once there is a writer thread to wake.
pub struct Producers(Vec<Producer<TimedEvent>>, Sender<TimedEvent>, Arc<AtomicU64>);

/// Both ends of a ring for each processor.
pub fn rings(procs: usize) -> (Producers, Merger) {
    let (producers, rings) = (0..procs).map(|_| queue::ring(RING)).unzip();
    let ((sender, late_deaths), dropped) = (queue::channel(), Arc::<AtomicU64>::default());
    (
        Producers(producers, sender, dropped.clone()),
        Merger { rings, late_deaths, pending_deaths: Vec::new(), dropped },
    )
}

impl Producers {
    /// A tracer for each processor. While `may_drop` is false, one whose ring is full waits.
    pub fn tracers(
        self,
        writer_thread: &Thread,
        began: Instant,
        may_drop: &Arc<AtomicBool>,
    ) -> Vec<Option<Tracer>> {
        let Self(rings, late_deaths, dropped) = self;
        let tracer = |ring| Tracer {
            ring,
            late_deaths: late_deaths.clone(),
            may_drop: may_drop.clone(),
            dropped: dropped.clone(),
            since_wake: 0,
            writer_thread: writer_thread.clone(),
            began,
        };
        rings.into_iter().map(tracer).map(Some).collect()
    }
}

impl Tracer {
    /// The nanoseconds since the recording began.
    #[inline]
    pub fn now(&self) -> u64 {
        self.began.elapsed().as_nanos() as u64
    }

    /// Sends an event, whose time is no earlier than that of the last. Returns false if the event
    /// is dropped.
    #[inline]
    pub fn push(&mut self, nanos: u64, event: EventKind) -> bool {
        self.since_wake += 1;
        if self.since_wake == RING / 4 {
            self.since_wake = 0;
            self.writer_thread.unpark();
        }
        self.ring.push((nanos, event)).is_ok() || self.push_to_full(nanos, event)
    }

    #[cold]
    fn push_to_full(&mut self, nanos: u64, event: EventKind) -> bool {
        while !self.may_drop.load(Relaxed) {
            if !self.ring.is_full() || self.ring.is_abandoned() {
                return self.ring.push((nanos, event)).is_ok();
            }
            self.writer_thread.unpark();
            if MODEL { yield_now() } else { thread::sleep(Duration::from_micros(50)) }
        }
        if let EventKind::Death(_) = event {
            return self.late_deaths.send((nanos, event)).is_ok();
        }
        self.count_dropped();
        false
    }

    /// Counts an event that the trace lacks.
    pub fn count_dropped(&self) {
        self.dropped.fetch_add(1, Relaxed);
    }
}

impl Merger {
    /// Appends the events from before `cutoff` in order, and then the number that were dropped, if
    /// any were. The caller must have read `cutoff` from the clock before the call.
    pub fn take(&mut self, cutoff: u64, batch: &mut Vec<TimedEvent>) {
        // Late deaths are received first, so that the birth of each is visible in its ring below.
        self.pending_deaths.extend(self.late_deaths.try_iter());
        for ring in &mut self.rings {
            for _ in 0..ring.slots() {
                match ring.peek() {
                    Ok(&(nanos, _)) if nanos < cutoff => batch.extend(ring.pop()),
                    _ => break,
                }
            }
        }
        batch.extend(self.pending_deaths.extract_if(.., |(nanos, _)| *nanos < cutoff));
        // A coarse clock can give a birth and its death the same time. The birth then goes first.
        batch.sort_by_key(|&(nanos, event)| (nanos, matches!(event, EventKind::Death(_))));
        match self.dropped.swap(0, Relaxed) {
            0 => {}
            count => batch.push((cutoff, EventKind::Dropped(count))),
        }
    }
}

#[cfg(test)]
mod tests {
    use tallyheap_format::Allocation;

    use super::*;

    #[test]
    fn a_birth_comes_before_a_death_of_the_same_time_from_an_earlier_ring() {
        let (producers, mut merger) = rings(2);
        let tracers = producers.tracers(&thread::current(), Instant::now(), &Arc::default());
        let allocation = Allocation { site: 0, size: 16, weight: 16, synthetic: false };
        let (birth, death) = (EventKind::Birth(1, allocation), EventKind::Death(1));
        for (tracer, event) in tracers.into_iter().zip([death, birth]) {
            assert!(tracer.unwrap().push(5, event));
        }
        let mut batch = Vec::new();
        merger.take(6, &mut batch);
        assert_eq!(batch, [(5, birth), (5, death)]);
    }
}
