//! `Strip`, and traces to give it.

mod cases;
mod naive;
mod properties;

use std::time::Duration;

use tallyheap_analysis::{Recording, Stream, Strip};
use tallyheap_format::*;

const SITES: u32 = 3;

pub fn birth(micros: u64, id: u64, site: SiteId, weight: u64) -> Event {
    let allocation = Allocation { site, size: weight / 2, weight, synthetic: false };
    Event { micros, kind: EventKind::Birth(id, allocation) }
}

pub fn death(micros: u64, id: u64) -> Event {
    Event { micros, kind: EventKind::Death(id) }
}

fn encode(frames: impl IntoIterator<Item = Frame>) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).unwrap();
    frames.into_iter().for_each(|frame| writer.write(&frame).unwrap());
    writer.into_inner()
}

/// A complete recording, with new figures after each frame of events.
pub fn file(events: &[Event], per_frame: usize) -> Vec<u8> {
    let start = Start { trace: true, procs: 2, ..Start::default() };
    let sites = (1..SITES).map(|_| Site { type_name: 1, ..Site::default() }).collect();
    let names = Names { texts: vec!["Node".into()], scopes: vec![], sites };
    let parts = events.chunks(per_frame).zip(1..).flat_map(|(part, held)| {
        let total = Counters { peak_held: held, ..Counters::default() };
        [
            Frame::Events(Events(part.to_vec())),
            Frame::Totals(Totals { total, ..Totals::default() }),
            Frame::Profile(Profile { held, ..Profile::default() }),
        ]
    });
    encode([Frame::Start(start), Frame::Names(names)].into_iter().chain(parts).chain([Frame::End]))
}

fn read(file: &[u8]) -> (Vec<Event>, Recording) {
    let mut stream = Stream::new(file).unwrap();
    (stream.by_ref().map(Result::unwrap).collect(), stream.finish().unwrap())
}

/// In microseconds.
fn strip(file: &[u8], threshold: Option<u64>, resolution: Option<(u64, Combine)>) -> Vec<u8> {
    let mut strip = Strip::new();
    if let Some(threshold) = threshold {
        strip = strip.threshold(Duration::from_micros(threshold));
    }
    if let Some((interval, combine)) = resolution {
        strip = strip.interval(Duration::from_micros(interval), combine);
    }
    let mut out = Vec::new();
    strip.read(file).unwrap().write(&mut out).unwrap();
    out
}
