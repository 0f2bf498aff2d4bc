//! What the Perfetto export means. `.ci/exports` checks its encoding with Perfetto's own reader.

use prost::Message;
use tallyheap_format::{Collection, Event, EventKind, Names, Reading, Start, Steal};

use super::Perfetto;
use super::track_event::TracePacket;

#[derive(Message)]
struct Trace {
    #[prost(message, repeated, tag = "1")]
    packets: Vec<TracePacket>,
}

/// The track, time, type and counter's value of each event.
fn exported(events: &[(u64, EventKind)]) -> Vec<String> {
    let mut out = Vec::new();
    let mut perfetto = Perfetto::new(&Start::default(), &mut out).unwrap();
    for &(micros, kind) in events {
        perfetto.write(&Event { micros, kind }, &Names::new()).unwrap();
    }
    let packets = Trace::decode(&out[..]).unwrap().packets;
    let describe = |packet: &TracePacket| {
        let event = packet.track_event.as_ref()?;
        let mut tracks = packets.iter().flat_map(|packet| &packet.track_descriptor);
        let track = &tracks.find(|track| track.uuid == event.track_uuid).unwrap().name;
        let kind = ["", "begins", "ends", "happens", "is"][event.r#type as usize];
        let value = event.counter_value.map(|value| format!(" {value}")).unwrap_or_default();
        Some(format!("{track} {kind}{value} at {}", packet.timestamp.unwrap()))
    };
    packets.iter().filter_map(describe).collect()
}

#[test]
fn a_collection_ends_at_its_time_and_overlaps_no_other() {
    let took =
        |proc, nanos| EventKind::Collection(Collection { proc, nanos, ..Default::default() });
    let steal = EventKind::Steal(Steal { thief: 1, victim: 0 });
    let expected = [
        "processor 0 collections begins at 7500",
        "processor 0 collections ends at 10000",
        "processor 1 collections begins at 0",
        "processor 1 collections ends at 11000",
        "processor 0 collections begins at 10000",
        "processor 0 collections ends at 12000",
        "processor 1 steals happens at 13000",
    ];
    let events = [(10, took(0, 2500)), (11, took(1, u64::MAX)), (12, took(0, 2900)), (13, steal)];
    assert_eq!(exported(&events), expected);
}

#[test]
fn counters_keep_their_zeros_and_never_turn_negative() {
    let reading = Reading { held: 0, highest: 1, mapped: 2, allocated: u64::MAX };
    let most = i64::MAX;
    let expected =
        ["held is 0", "highest held is 1", "mapped is 2", &format!("allocated is {most}")];
    let found = exported(&[(u64::MAX, EventKind::Reading(reading))]);
    assert_eq!(found, expected.map(|what| format!("{what} at {most}")));
}
