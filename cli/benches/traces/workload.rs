//! The trace of a server that runs for a day, as `record --trace` would write it.
//!
//! Most objects die at their processor's next collection. One in 32 goes into a cache, and dies
//! when a later one takes its place. [`LONG_LIVED`] others pile up all day, and die at the end.

use std::io::{self, Write};

use tallyheap_format::*;

pub const LONG_LIVED: u64 = 4_000_000;
const CACHED: usize = 200_000;
const PROCS: u32 = 4;
const SITES: u32 = 500;
const DAY_MICROS: u64 = 86_400_000_000;
const EVENTS_PER_FRAME: usize = 1 << 15;

/// Writes at least so many events, and returns how many.
pub fn write(events: u64, out: impl Write) -> io::Result<u64> {
    let mut trace = Trace::new(out)?;
    let mut random = fastrand::Rng::with_seed(1);
    let births = events / 2;
    let mut last_ids = Vec::from_iter(0..u64::from(PROCS));
    let (mut fresh, mut cache, mut piled) = (Vec::new(), vec![None; CACHED], Vec::new());
    let mut born = 0;
    while born < births {
        let proc = random.u32(..PROCS);
        for _ in 0..random.u32(1..2000) {
            born += 1;
            trace.micros += random.u64(..=2 * DAY_MICROS / births);
            last_ids[proc as usize] += u64::from(PROCS);
            // A few sites make most objects.
            let site = 1 + (random.f32().powi(4) * SITES as f32) as u32;
            let object = (last_ids[proc as usize], site);
            trace.birth(object)?;
            if (piled.len() as u64) * births < born.min(births) * LONG_LIVED {
                piled.push(object);
            } else if random.u8(..32) == 0 {
                fresh.extend(cache[random.usize(..CACHED)].replace(object));
            } else {
                fresh.push(object);
            }
        }
        fresh.drain(..).try_for_each(|object| trace.death(object))?;
        trace.collection(proc, random.u64(..1_000_000))?;
    }
    cache.into_iter().flatten().chain(piled).try_for_each(|object| trace.death(object))?;
    trace.finish()
}

/// An id and a site.
type Object = (u64, SiteId);

fn allocation(site: SiteId) -> Allocation {
    let size = 16 + 8 * u64::from(site % 30);
    Allocation { site, size, weight: (512 << 10) + size / 2, synthetic: false }
}

struct Trace<W> {
    writer: Writer<W>,
    micros: u64,
    total: Counters,
    unwritten: Vec<Event>,
    events: u64,
}

impl<W: Write> Trace<W> {
    fn new(out: W) -> io::Result<Self> {
        let mut writer = Writer::new(out)?;
        let start =
            Start { trace: true, procs: PROCS, sample_interval: 512 << 10, ..Start::default() };
        writer.write(&Frame::Start(start))?;
        let site = |line| Site {
            place: Place { file: 1, line, column: 1 },
            type_name: 2,
            ..Site::default()
        };
        let texts = vec!["src/server.rs".into(), "Request".into()];
        let sites = (1..=SITES).map(site).collect();
        writer.write(&Frame::Names(Names { texts, scopes: vec![], sites }))?;
        Ok(Self { writer, micros: 0, total: Counters::default(), unwritten: Vec::new(), events: 0 })
    }

    fn birth(&mut self, (id, site): Object) -> io::Result<()> {
        self.total.allocated += allocation(site).weight;
        self.total.held += allocation(site).weight;
        self.total.peak_held = self.total.peak_held.max(self.total.held);
        self.push(EventKind::Birth(id, allocation(site)))
    }

    fn death(&mut self, (id, site): Object) -> io::Result<()> {
        self.total.held -= allocation(site).weight;
        self.push(EventKind::Death(id))
    }

    fn collection(&mut self, proc: u32, nanos: u64) -> io::Result<()> {
        self.total.collections += 1;
        let Counters { allocated, held, peak_held, .. } = self.total;
        self.push(EventKind::Collection(Collection { proc, nanos, ..Collection::default() }))?;
        self.push(EventKind::Steal(Steal { thief: proc, victim: (proc + 1) % PROCS }))?;
        self.push(EventKind::Reading(Reading { allocated, held, highest: held, mapped: peak_held }))
    }

    fn push(&mut self, kind: EventKind) -> io::Result<()> {
        self.unwritten.push(Event { micros: self.micros, kind });
        if self.unwritten.len() == EVENTS_PER_FRAME { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.events += self.unwritten.len() as u64;
        let events = std::mem::replace(&mut self.unwritten, Vec::with_capacity(EVENTS_PER_FRAME));
        self.writer.write(&Frame::Events(Events(events)))?;
        let totals = Totals { micros: self.micros, total: self.total, ..Totals::default() };
        self.writer.write(&Frame::Totals(totals))
    }

    fn finish(mut self) -> io::Result<u64> {
        self.flush()?;
        self.writer.write(&Frame::End)?;
        Ok(self.events)
    }
}
