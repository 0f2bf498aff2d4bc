//! What is kept of a trace, gathered in one pass. Its size does not depend on the trace's length.

pub(crate) mod ranking;
pub(crate) mod timeline;
pub(crate) mod trend;

use std::collections::HashMap;
use std::io::{self, Read};

use tallyheap_format::{Allocation, Event, EventKind, Names, SiteId, TextId};

use self::ranking::{Ranking, Span};
use self::timeline::Timeline;
use crate::Stream;
use crate::alive::{Alive, Life};
use crate::arithmetic::add;

/// The classes of lifetimes: under 10 µs, and then one for each power of ten, up to 11 days or more.
pub(crate) const DECADES: usize = 13;

/// The figures of all events.
#[derive(Clone, Debug, Default)]
pub(crate) struct Digest {
    pub events: u64,
    pub dropped: u64,
    /// The time of the last event.
    pub micros: u64,
    /// The time of the last birth that was not synthetic.
    pub last_birth: u64,
    /// Its sites are positions in `origins`.
    pub timeline: Timeline,
    pub origins: Vec<OriginTally>,
    pub real: Ranking,
    pub synthetic: Ranking,
}

/// The allocations of one source line, type and label, apart from synthetic ones.
#[derive(Clone, Debug, Default)]
pub(crate) struct OriginTally {
    /// One of the sites, which differ in their scopes and columns.
    pub site: SiteId,
    /// The weight of those that were freed, by lifetime.
    pub freed: [u64; DECADES],
    /// The weight of the others.
    pub unfreed: u64,
    /// The most by which an allocation's weight exceeded its size, or `None` without allocations.
    pub excess_weight: Option<u64>,
}

impl Digest {
    /// Takes in the remaining events of `stream`.
    pub fn read(stream: &mut Stream<impl Read>) -> io::Result<Self> {
        let mut pass = Pass { alive: Alive::new(stream.start().procs), ..Pass::default() };
        while let Some(event) = stream.next().transpose()? {
            pass.take(event, stream.names());
        }
        let Pass { mut digest, alive, origin_of, .. } = pass;
        for life in alive.born(0..u64::MAX) {
            digest.tally(origin_of[life.allocation.site as usize], life, false);
        }
        digest.timeline.close();
        Ok(digest)
    }

    /// Counts an allocation that has reached its own end, or the trace's.
    #[inline]
    fn tally(&mut self, origin: usize, life: Life, freed: bool) {
        let span = Span { life, micros: self.micros - life.micros, freed };
        if life.allocation.synthetic {
            return self.synthetic.offer(span);
        }
        self.real.offer(span);
        let tally = &mut self.origins[origin];
        let decade = (span.micros.max(1).ilog10() as usize).min(DECADES - 1);
        let sum = if freed { &mut tally.freed[decade] } else { &mut tally.unfreed };
        add(sum, life.allocation.weight);
    }
}

/// The state of the pass over the events that builds a [`Digest`].
#[derive(Default)]
struct Pass {
    digest: Digest,
    alive: Alive,
    /// For each site, the position of its origin.
    origin_of: Vec<usize>,
    positions: HashMap<(TextId, u32, TextId, TextId), usize>,
}

impl Pass {
    #[inline]
    fn take(&mut self, Event { micros, kind }: Event, names: &Names) {
        let digest = &mut self.digest;
        digest.events += 1;
        digest.micros = micros;
        digest.timeline.advance(micros);
        match kind {
            EventKind::Birth(id, allocation) => {
                if let Some(replaced) = self.alive.insert(id, micros, allocation) {
                    self.end(replaced);
                }
                self.begin(allocation, names);
            }
            EventKind::Death(id) => {
                if let Some(life) = self.alive.remove(id) {
                    self.end(life);
                }
            }
            EventKind::Collection(_) => digest.timeline.count_collection(),
            EventKind::Reading(reading) => digest.timeline.read(reading),
            EventKind::Dropped(count) => add(&mut digest.dropped, count),
            _ => {}
        }
    }

    #[inline]
    fn begin(&mut self, Allocation { site, size, weight, synthetic }: Allocation, names: &Names) {
        if site as usize >= self.origin_of.len() {
            self.learn(names);
        }
        let (digest, origin) = (&mut self.digest, self.origin_of[site as usize]);
        digest.timeline.add(origin, weight, synthetic);
        if !synthetic {
            digest.last_birth = digest.micros;
            let excess_weight = &mut digest.origins[origin].excess_weight;
            *excess_weight = Some(weight.saturating_sub(size)).max(*excess_weight);
        }
    }

    #[inline]
    fn end(&mut self, life: Life) {
        let Allocation { site, weight, synthetic, .. } = life.allocation;
        let origin = self.origin_of[site as usize];
        self.digest.timeline.remove(origin, weight, synthetic);
        self.digest.tally(origin, life, true);
    }

    /// Finds the origins of the sites that are new.
    #[cold]
    fn learn(&mut self, names: &Names) {
        let origins = &mut self.digest.origins;
        for (id, site) in names.sites.iter().enumerate().skip(self.origin_of.len()) {
            let key = (site.place.file, site.place.line, site.type_name, site.label);
            self.origin_of.push(*self.positions.entry(key).or_insert_with(|| {
                origins.push(OriginTally { site: id as SiteId, ..OriginTally::default() });
                origins.len() - 1
            }));
        }
    }
}
