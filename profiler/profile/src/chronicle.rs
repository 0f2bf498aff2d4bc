//! The scribe's work on a trace: ordering the events, reading the counters, and cutting frames.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tallyheap_format::{Event, EventKind, Events, Frame, ProcReading, Reading};

use crate::Session;
use crate::trace::{Intake, Stamped};

const EVENTS_PER_FRAME: usize = 1 << 15;
/// The longest that an event waits for its frame, and the longest between readings.
const LONGEST: Duration = Duration::from_millis(250);
/// Readings begin this often, and slow down to a thousand in the time so far.
const SHORTEST: Duration = Duration::from_millis(2);

pub(crate) struct Chronicle {
    intake: Intake,
    batch: Vec<Stamped>,
    unwritten: Vec<Event>,
    micros: u64,
    reading_due: Duration,
    frame_due: Duration,
    last_reading: Reading,
    last_of_procs: Vec<ProcReading>,
}

impl Chronicle {
    pub fn new(intake: Intake, procs: u32) -> Self {
        Self {
            intake,
            batch: Vec::new(),
            unwritten: Vec::new(),
            micros: 0,
            reading_due: Duration::ZERO,
            frame_due: Duration::ZERO,
            last_reading: Reading::default(),
            last_of_procs: (0..procs)
                .map(|proc| ProcReading { proc, ..Default::default() })
                .collect(),
        }
    }

    /// Takes in what has happened, and writes the frames that are due, or with `flush` all.
    /// Returns when to call it again, as a time since the recording began.
    pub fn advance(
        &mut self,
        session: &Session,
        flush: bool,
        mut write: impl FnMut(&Frame) -> io::Result<()>,
    ) -> io::Result<Duration> {
        let now = session.began.elapsed();
        let readings = (flush || now >= self.reading_due).then(|| {
            self.reading_due = now + (now / 1000).clamp(SHORTEST, LONGEST);
            self.read_counters(session)
        });
        let nanos = now.as_nanos() as u64;
        self.intake.take(nanos, &mut self.batch);
        self.batch.extend(readings.into_iter().flatten().map(|reading| (nanos, reading)));

        let mut cut =
            |events: &mut Vec<Event>| write(&Frame::Events(Events(std::mem::take(events))));
        for (nanos, kind) in self.batch.drain(..) {
            // An event that was held up on its way counts from when it arrived.
            self.micros = self.micros.max(nanos / 1000);
            self.unwritten.push(Event { micros: self.micros, kind });
            if self.unwritten.len() == EVENTS_PER_FRAME {
                cut(&mut self.unwritten)?;
            }
        }
        if (flush || now >= self.frame_due) && !self.unwritten.is_empty() {
            self.frame_due = now + LONGEST;
            cut(&mut self.unwritten)?;
        }
        Ok(self.reading_due)
    }

    /// Those that have changed.
    fn read_counters(&mut self, session: &Session) -> Vec<EventKind> {
        let stats = session.subject.ledger.stats();
        let (allocated, held, mapped) =
            (stats.allocated.get(), stats.held.get(), stats.mapped.get());
        let highest = session.local_peak.swap(0, Relaxed).max(held);
        let reading = Reading { allocated, held, highest, mapped };
        let mut changed = Vec::new();
        if std::mem::replace(&mut self.last_reading, reading) != reading {
            changed.push(EventKind::Reading(reading));
        }
        for (last, usage) in self.last_of_procs.iter_mut().zip(&stats.procs) {
            let now =
                ProcReading { allocated: usage.allocated.get(), held: usage.held.get(), ..*last };
            if std::mem::replace(last, now) != now {
                changed.push(EventKind::ProcReading(now));
            }
        }
        changed
    }
}
