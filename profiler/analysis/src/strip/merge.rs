//! Makes one trace of the kept allocations, the synthetic ones and the other events.

use std::fs::File;
use std::io;
use std::sync::mpsc::SyncSender;

use tallyheap_format::{Allocation, Event, EventKind, Events, Frame, Reader, SiteId};

use super::error::temporary;
use super::filter::Filtered;
use super::kept::{KeptEvent, KeptEvents};
use super::spill::Rows;

const EVENTS_PER_FRAME: usize = 1 << 15;

/// Puts the allocations between the other events.
pub(super) struct Merge<'a> {
    kept_events: KeptEvents<'a>,
    /// The changes in the levels of all allocations, and of the kept ones.
    changes: [Rows<'a, 3>; 2],
    sites: Vec<Site>,
    /// A site has one synthetic allocation at most, whose id is this plus the site's.
    first_id: u64,
    out: SyncSender<Frame>,
    unwritten: Vec<Event>,
}

#[derive(Clone, Default)]
struct Site {
    /// In the order of [`Merge::changes`].
    levels: [u64; 2],
    /// The weight of its synthetic allocation, or 0.
    synthetic: u64,
}

impl<'a> Merge<'a> {
    pub fn new(
        filtered: &'a mut Filtered,
        sites: usize,
        out: SyncSender<Frame>,
    ) -> io::Result<Self> {
        let Filtered { kept_events, total_levels, kept_levels, .. } = filtered;
        let [total, kept] = [total_levels, kept_levels].map(|all| all.rows().map_err(temporary));
        Ok(Self {
            first_id: kept_events.free_ids(),
            kept_events: kept_events.in_order().map_err(temporary)?,
            changes: [total?, kept?],
            sites: vec![Site::default(); sites],
            out,
            unwritten: Vec::new(),
        })
    }

    /// Sends all frames that follow the figures. `others` is the recording with the other events.
    pub fn run(mut self, others: File) -> io::Result<()> {
        let mut others = Reader::new(others).map_err(temporary)?;
        while let Some(frame) = others.next_frame().map_err(temporary)? {
            match frame {
                Frame::Events(events) => events.0.into_iter().try_for_each(|e| self.event(e))?,
                Frame::Names(_) | Frame::End => {}
                other => self.frame(other)?,
            }
        }
        others.damage().map_or(Ok(()), |damage| Err(temporary(damage)))?;
        self.allocations_through(u64::MAX)?;
        self.frame(Frame::End)
    }

    fn event(&mut self, event: Event) -> io::Result<()> {
        self.allocations_through(event.micros)?;
        self.push(event.micros, event.kind)
    }

    /// Sends a frame after the events so far.
    fn frame(&mut self, frame: Frame) -> io::Result<()> {
        self.flush()?;
        self.send(frame)
    }

    fn send(&self, frame: Frame) -> io::Result<()> {
        self.out.send(frame).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn allocations_through(&mut self, latest: u64) -> io::Result<()> {
        while let Some(boundary) = self.next_boundary().filter(|&boundary| boundary <= latest) {
            boundary.checked_sub(1).map_or(Ok(()), |before| self.kept_events_through(before))?;
            self.cross(boundary)?;
        }
        self.kept_events_through(latest)
    }

    fn kept_events_through(&mut self, latest: u64) -> io::Result<()> {
        while let Some(event) = self.kept_events.next(latest).map_err(temporary)? {
            let KeptEvent { micros, is_birth, id, allocation } = event;
            let kind =
                if is_birth { EventKind::Birth(id, allocation) } else { EventKind::Death(id) };
            self.push(micros, kind)?;
        }
        Ok(())
    }

    fn next_boundary(&self) -> Option<u64> {
        self.changes.iter().filter_map(|rows| Some(rows.peek()?[0])).min()
    }

    /// Replaces the synthetic allocations whose weights change: all deaths, and then all births.
    fn cross(&mut self, boundary: u64) -> io::Result<()> {
        let mut changed = Vec::new();
        for (which, rows) in self.changes.iter_mut().enumerate() {
            while let Some(&[_, site, level]) = rows.peek().filter(|row| row[0] == boundary) {
                self.sites[site as usize].levels[which] = level;
                changed.push(site as SiteId);
                rows.advance().map_err(temporary)?;
            }
        }
        changed.sort_unstable();
        let mut births = Vec::new();
        for site in changed {
            let Site { levels: [total, kept], synthetic } = &mut self.sites[site as usize];
            let (id, weight) = (self.first_id + u64::from(site), total.saturating_sub(*kept));
            let old = std::mem::replace(synthetic, weight);
            if old != weight && old > 0 {
                self.push(boundary, EventKind::Death(id))?;
            }
            if old != weight && weight > 0 {
                let allocation = Allocation { site, size: weight, weight, synthetic: true };
                births.push(EventKind::Birth(id, allocation));
            }
        }
        births.into_iter().try_for_each(|birth| self.push(boundary, birth))
    }

    #[inline]
    fn push(&mut self, micros: u64, kind: EventKind) -> io::Result<()> {
        self.unwritten.push(Event { micros, kind });
        if self.unwritten.len() == EVENTS_PER_FRAME { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let events = std::mem::replace(&mut self.unwritten, Vec::with_capacity(EVENTS_PER_FRAME));
        self.send(Frame::Events(Events(events)))
    }
}
