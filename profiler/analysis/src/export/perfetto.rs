//! Perfetto's track events.

use std::collections::HashMap;
use std::io::{self, Write};

use prost::Message;
use tallyheap_format::{Collection, Event, EventKind, Names, Start};

use super::stack::StackFrame;
use super::track_event::{self as proto, DebugAnnotation, TracePacket, TrackEvent, Value};
use crate::wording::printable;

/// The track that all others belong to.
const PROCESS: u64 = 1;

/// Writes the events of a [`Stream`](crate::Stream) as a trace for Perfetto, one at a time.
///
/// Counters become counter tracks, collections slices, and steals instants. Births and deaths are
/// left out. The output is a whole trace after each event.
///
/// ```no_run
/// use std::fs::File;
/// use std::io::{BufWriter, Write};
/// use tallyheap_analysis::{Stream, export::Perfetto};
///
/// let mut stream = Stream::new(File::open("run.tally")?)?;
/// let mut out = BufWriter::new(File::create("run.pftrace")?);
/// let mut perfetto = Perfetto::new(stream.start(), &mut out)?;
/// while let Some(event) = stream.next().transpose()? {
///     perfetto.write(&event, stream.names())?;
/// }
/// out.flush()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Perfetto<W> {
    out: W,
    buffer: Vec<u8>,
    uuids: HashMap<Track, u64>,
    /// For each processor, when its last collection ended.
    ends: HashMap<u32, u64>,
}

/// A processor, or the whole runtime, and what is shown of it.
type Track = (Option<u32>, &'static str);

impl<W: Write> Perfetto<W> {
    /// Describes the process. `out` should have a buffer.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn new(start: &Start, out: W) -> io::Result<Self> {
        let mut this =
            Self { out, buffer: Vec::new(), uuids: HashMap::new(), ends: HashMap::new() };
        let pid = start.pid.try_into().unwrap_or(i32::MAX);
        let process = proto::ProcessDescriptor { pid, process_name: printable(&start.program) };
        let track = proto::TrackDescriptor { uuid: PROCESS, ..Default::default() };
        this.describe(proto::TrackDescriptor { process: Some(process), ..track })?;
        Ok(this)
    }

    /// Writes the stream's next event. `names` are the stream's.
    ///
    /// # Errors
    /// If the output fails.
    pub fn write(&mut self, event: &Event, names: &Names) -> io::Result<()> {
        let nanos = signed(event.micros.saturating_mul(1000)) as u64;
        match event.kind {
            EventKind::Reading(reading) => {
                self.count((None, "held"), nanos, reading.held)?;
                self.count((None, "highest held"), nanos, reading.highest)?;
                self.count((None, "mapped"), nanos, reading.mapped)?;
                self.count((None, "allocated"), nanos, reading.allocated)
            }
            EventKind::ProcReading(reading) => {
                self.count((Some(reading.proc), "held"), nanos, reading.held)?;
                self.count((Some(reading.proc), "allocated"), nanos, reading.allocated)
            }
            EventKind::Collection(collection) => self.collection(&collection, nanos, names),
            EventKind::Steal(steal) => {
                let victim = [("victim", Value::Uint(steal.victim.into()))];
                let instant = named(proto::TYPE_INSTANT, "steal", victim);
                self.event((Some(steal.thief), "steals"), nanos, instant)
            }
            EventKind::Dropped(count) => {
                let instant =
                    named(proto::TYPE_INSTANT, "dropped", [("events", Value::Uint(count))]);
                self.event((None, "dropped events"), nanos, instant)
            }
            _ => Ok(()),
        }
    }

    fn collection(&mut self, collection: &Collection, end: u64, names: &Names) -> io::Result<()> {
        // Slices that overlap would be nested, and times that are rounded can make them overlap.
        let previous = self.ends.insert(collection.proc, end).unwrap_or(0);
        let begin = end.saturating_sub(collection.nanos).max(previous);
        let scope = names.chain(collection.scope).next();
        let scope =
            scope.map_or("(no scope)".into(), |link| StackFrame::of_scope(names, link).name);
        let reason = printable(names.text(collection.reason));
        let details = [
            ("reason", Value::String(reason.clone())),
            ("scope", Value::String(scope)),
            ("young", Value::Bool(collection.young)),
            ("condemned_bytes", Value::Uint(collection.condemned)),
            ("survived_bytes", Value::Uint(collection.survived)),
        ];
        let track = (Some(collection.proc), "collections");
        self.event(track, begin, named(proto::TYPE_SLICE_BEGIN, &reason, details))?;
        self.event(track, end, named(proto::TYPE_SLICE_END, "", []))
    }

    fn count(&mut self, track: Track, nanos: u64, bytes: u64) -> io::Result<()> {
        let counter = named(proto::TYPE_COUNTER, "", []);
        self.event(track, nanos, TrackEvent { counter_value: Some(signed(bytes)), ..counter })
    }

    /// Describes `track` first, if it is new.
    fn event(&mut self, track: Track, nanos: u64, mut event: TrackEvent) -> io::Result<()> {
        let next = PROCESS + 1 + self.uuids.len() as u64;
        event.track_uuid = *self.uuids.entry(track).or_insert(next);
        if event.track_uuid == next {
            let bytes = proto::CounterDescriptor { unit: proto::UNIT_SIZE_BYTES };
            self.describe(proto::TrackDescriptor {
                uuid: next,
                name: match track {
                    (Some(proc), what) => format!("processor {proc} {what}"),
                    (None, what) => what.into(),
                },
                process: None,
                parent_uuid: Some(PROCESS),
                counter: event.counter_value.map(|_| bytes),
            })?;
        }
        let (timestamp, track_event) = (Some(nanos), Some(event));
        self.packet(TracePacket { timestamp, track_event, ..TracePacket::default() })
    }

    fn describe(&mut self, track: proto::TrackDescriptor) -> io::Result<()> {
        self.packet(TracePacket { track_descriptor: Some(track), ..TracePacket::default() })
    }

    fn packet(&mut self, packet: TracePacket) -> io::Result<()> {
        let packet = TracePacket { trusted_packet_sequence_id: 1, ..packet };
        self.buffer.clear();
        proto::Trace { packet }.encode(&mut self.buffer).map_err(io::Error::other)?;
        self.out.write_all(&self.buffer)
    }
}

fn named<const N: usize>(r#type: i32, name: &str, details: [(&str, Value); N]) -> TrackEvent {
    let annotation =
        |(name, value): (&str, _)| DebugAnnotation { name: name.into(), value: Some(value) };
    let debug_annotations = details.map(annotation).into();
    TrackEvent { r#type, name: name.into(), debug_annotations, ..TrackEvent::default() }
}

/// Perfetto keeps its times and counters as signed numbers.
fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
