//! Reduces a trace in one pass. `docs/strip.md` gives the rules.
//!
//! Whether a birth stays is known only later, and the output begins with figures that are known
//! only at the end. So reading fills temporary files, each in the order of time, and writing merges
//! them: the kept births and deaths and each site's levels (`sieve`), and all else (`rest`).

mod error;
mod kept;
mod levels;
mod merge;
mod rest;
mod sieve;
mod spool;

use std::io::{self, Read, Write};
use std::sync::mpsc;
use std::time::Duration;
use std::{panic, thread};

use tallyheap_format::{Combine, Events, Frame, MAX_REDUCTIONS, Reduction, Writer};

pub use self::error::StripError;
use self::levels::Resolution;
use self::merge::Merge;
use self::rest::Rest;
use self::sieve::{Sieve, Sifted};
use crate::{Recording, Stream};

/// How many frames may wait between two threads.
const FRAMES_AHEAD: usize = 4;

/// What to keep of a trace. By default, that is the allocations that are alive at its end.
///
/// ```no_run
/// use std::{fs::File, time::Duration};
/// use tallyheap_analysis::Strip;
/// use tallyheap_format::Combine;
///
/// let stripped = Strip::new()
///     .threshold(Duration::from_secs(60))
///     .interval(Duration::from_secs(1), Combine::Max)
///     .read(File::open("huge.tally")?)?;
/// println!("{} allocations stay", stripped.reduction().kept.allocations);
/// stripped.write(File::create("small.tally")?)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Strip {
    threshold_micros: Option<u64>,
    resolution: Option<Resolution>,
}

impl Strip {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also keeps the allocations that lived at least this long.
    pub fn threshold(self, threshold: Duration) -> Self {
        Self { threshold_micros: Some(micros(threshold)), ..self }
    }

    /// Merges those that are not kept into synthetic ones, by site and interval. The interval is
    /// rounded up to whole microseconds, and to at least one.
    ///
    /// Without this, a trace that has synthetic allocations is merged as it was before.
    pub fn interval(self, interval: Duration, combine: Combine) -> Self {
        Self { resolution: Some(Resolution { micros: micros(interval).max(1), combine }), ..self }
    }

    /// Reads a file or a pipe once, up to its end or its first damage.
    ///
    /// Memory grows with the allocations that are alive at once. What stays waits in nameless files
    /// in [`std::env::temp_dir`]. A second thread does part of the work.
    ///
    /// # Errors
    /// If the input cannot be read or has no trace, or a temporary file fails.
    pub fn read(self, input: impl Read) -> Result<Stripped, StripError> {
        let mut stream = Stream::new(input).map_err(StripError::Input)?;
        if !stream.start().trace {
            return Err(StripError::NoTrace);
        }
        if stream.reductions().len() == MAX_REDUCTIONS {
            return Err(StripError::TooOften);
        }
        let resolution = self.resolution.or_else(|| Resolution::of(stream.reductions().last()?));
        let interval_micros = resolution.map(|resolution| resolution.micros);
        let mut sieve = Sieve::new(self.threshold_micros, resolution, stream.start().procs);
        let mut rest = Rest::new(stream.start(), interval_micros).map_err(StripError::Temporary)?;

        divide(&mut stream, &mut sieve, &mut rest)?;
        let source = stream.finish().map_err(unreadable)?;
        let sifted = sieve.finish().map_err(StripError::Temporary)?;
        let (rest, thinned) = rest.finish(source.names()).map_err(StripError::Temporary)?;
        let reduction = Reduction {
            threshold_micros: self.threshold_micros,
            interval_micros,
            combine: resolution.map(|resolution| resolution.combine).unwrap_or_default(),
            end_micros: sifted.end_micros,
            kept: sifted.kept,
            removed: sifted.removed,
            thinned,
            incomplete: !source.is_complete(),
        };
        Ok(Stripped { source, reduction, sifted, rest })
    }
}

/// A trace that a [`Strip`] has read, and that is ready to be written.
#[derive(Debug)]
pub struct Stripped {
    source: Recording,
    reduction: Reduction,
    sifted: Sifted,
    rest: std::fs::File,
}

impl Stripped {
    /// The input, without its events.
    pub fn source(&self) -> &Recording {
        &self.source
    }

    /// What stays, and what does not.
    pub fn reduction(&self) -> &Reduction {
        &self.reduction
    }

    /// Writes the stripped recording to a file or a pipe.
    ///
    /// # Errors
    /// If `out` or a temporary file fails.
    pub fn write(self, out: impl Write) -> io::Result<()> {
        let Self { source, reduction, mut sifted, rest } = self;
        let mut writer = Writer::new(out)?;
        writer.write(&Frame::Start(source.start().clone()))?;
        for reduction in source.reductions().iter().chain([&reduction]) {
            writer.write(&Frame::Reduction(*reduction))?;
        }
        writer.write_names(source.names())?;
        // The figures come first, so that they are in any part of the file that has events.
        let totals = source.totals().cloned().map(Frame::Totals);
        let profile = source.profile().cloned().map(Frame::Profile);
        totals.iter().chain(&profile).try_for_each(|frame| writer.write(frame))?;

        let (sender, frames) = mpsc::sync_channel(FRAMES_AHEAD);
        let merge = Merge::new(&mut sifted, source.names().sites.len(), sender)?;
        thread::scope(|scope| {
            let merging = scope.spawn(|| merge.run(rest));
            frames.into_iter().try_for_each(|frame| writer.write(&frame))?;
            merging.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    }
}

/// Gives each its part of the stream. The sieve, which has the most to do, works on another thread.
fn divide(
    stream: &mut Stream<impl Read>,
    sieve: &mut Sieve,
    rest: &mut Rest,
) -> Result<(), StripError> {
    thread::scope(|scope| {
        let (sender, frames) = mpsc::sync_channel::<Events>(FRAMES_AHEAD);
        let sifting = scope.spawn(|| frames.into_iter().try_for_each(|frame| sieve.take(&frame.0)));
        while let Some(frame) = stream.next_frame().map_err(unreadable)? {
            rest.take(&frame, stream.names()).map_err(StripError::Temporary)?;
            if let Frame::Events(events) = frame
                && sender.send(events).is_err()
            {
                break;
            }
        }
        drop(sender);
        let sifted = sifting.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
        sifted.map_err(StripError::Temporary)
    })
}

fn unreadable(cause: io::Error) -> StripError {
    StripError::Input(cause.into())
}

/// Rounded up.
fn micros(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1000).try_into().unwrap_or(u64::MAX)
}
