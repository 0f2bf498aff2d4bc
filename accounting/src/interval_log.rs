//! Histograms in HdrHistogram's interval-log format.

use std::io::{self, Write};
use std::time::{Instant, SystemTime};

use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{
    IntervalLogWriterBuilder, IntervalLogWriterError, Tag,
};

use crate::Histograms;

/// Writes the log that HdrHistogram's tools read and plot. It needs the `interval-log` feature.
///
/// Each interval has three lines, tagged `pauses`, `survival` and `sizes`, in the units of
/// [`Histograms`].
#[derive(Debug)]
pub struct IntervalLog<W> {
    out: W,
    start: Instant,
    interval_start: Instant,
    logged: Histograms,
}

impl<W: Write> IntervalLog<W> {
    /// Writes the log's header, and starts the first interval.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn new(mut out: W) -> io::Result<Self> {
        let (start, now) = (Instant::now(), SystemTime::now());
        IntervalLogWriterBuilder::new()
            .add_comment("[Histogram log format version 1.3]")
            .with_start_time(now)
            .with_base_time(now)
            .begin_log_with(&mut out, &mut V2DeflateSerializer::new())?;
        Ok(Self { out, start, interval_start: start, logged: Histograms::default() })
    }

    /// Ends an interval, and writes what `current` has gained since the last call.
    ///
    /// # Errors
    /// If `out` fails, or `current` is no later reading of the same histograms. The next call then
    /// covers this interval too.
    pub fn record(&mut self, current: &Histograms) -> io::Result<()> {
        let (end, mut lines, mut serializer) =
            (Instant::now(), Vec::new(), V2DeflateSerializer::new());
        let mut log =
            IntervalLogWriterBuilder::new().begin_log_with(&mut lines, &mut serializer)?;
        for (tag, now, before) in [
            ("pauses", &current.pauses, &self.logged.pauses),
            ("survival", &current.survival, &self.logged.survival),
            ("sizes", &current.sizes, &self.logged.sizes),
        ] {
            let mut gained = now.hdr.clone();
            gained.subtract(&before.hdr).map_err(|_| {
                io::Error::new(
                    io::ErrorKind::InvalidInput,
                    "these histograms lack values that were logged before",
                )
            })?;
            let (offset, length) = (self.interval_start - self.start, end - self.interval_start);
            log.write_histogram(&gained, offset, length, Tag::new(tag)).map_err(
                |error| match error {
                    IntervalLogWriterError::IoError(error) => error,
                    IntervalLogWriterError::SerializeError(error) => io::Error::other(error),
                },
            )?;
        }
        self.out.write_all(&lines)?;
        self.out.flush()?;
        (self.interval_start, self.logged) = (end, current.clone());
        Ok(())
    }
}
