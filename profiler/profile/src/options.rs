//! What to record, and why that can fail.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::{error, fmt, io};

const INTERVALS: RangeInclusive<u64> = 64..=1 << 30;
const FACTORS: RangeInclusive<f64> = 1.01..=100.0;

/// The settings of a recording, for `Builder::record` or `Runtime::start_recording`.
///
/// The file is created, or replaces an old recording. Any other file is left alone. If another
/// runtime is writing it, or one of this process has, the recording goes to `FILE.PID` instead.
#[derive(Clone, Debug)]
#[must_use]
pub struct Recorder {
    pub(crate) path: PathBuf,
    exact: bool,
    interval: Option<u64>,
    pub(crate) peak_factor: f64,
    pub(crate) trace: bool,
    pub(crate) when_slow: WhenSlow,
}

impl Recorder {
    /// Records a sampled profile of the peak to `path`.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self {
            path: path.as_ref().to_owned(),
            exact: false,
            interval: None,
            peak_factor: 1.25,
            trace: false,
            when_slow: WhenSlow::Wait,
        }
    }

    /// Whether every object gets a site, instead of a sample of them. The profiler then needs 16
    /// bytes for each object.
    pub fn exact(mut self, on: bool) -> Self {
        self.exact = on;
        self
    }

    /// The mean bytes between samples: 64 to 2^30, rounded down to a power of two. By default it
    /// starts at 128, and grows with the bytes allocated up to 64 KiB, or 512 KiB in a trace.
    pub fn sample_interval(mut self, bytes: u64) -> Self {
        self.interval = Some(bytes);
        self
    }

    /// The growth of the heap that brings a new profile: 1.01 to 100, by default 1.25.
    pub fn peak_factor(mut self, factor: f64) -> Self {
        self.peak_factor = factor;
        self
    }

    /// Whether to record a trace as well: the births and deaths of the samples, collections, steals,
    /// and the counters over time.
    pub fn trace(mut self, on: bool) -> Self {
        self.trace = on;
        self
    }

    /// What to do when the file cannot keep up with a trace.
    pub fn when_slow(mut self, choice: WhenSlow) -> Self {
        self.when_slow = choice;
        self
    }

    /// The logarithms of the first and the last interval. Zero samples every object.
    pub(crate) fn log_intervals(&self) -> (u32, u32) {
        match self.interval {
            _ if self.exact => (0, 0),
            Some(bytes) => (bytes.ilog2(), bytes.ilog2()),
            None if self.trace => (7, 19),
            None => (7, 16),
        }
    }
}

/// Checks the ranges of the settings.
///
/// # Errors
/// For the first that is out of range.
pub fn check(recorder: &Recorder) -> Result<(), RecordError> {
    match (recorder.interval, recorder.peak_factor) {
        (Some(bytes), _) if !INTERVALS.contains(&bytes) => Err(RecordError::SampleInterval(bytes)),
        (_, factor) if !FACTORS.contains(&factor) => Err(RecordError::PeakFactor(factor)),
        _ => Ok(()),
    }
}

/// What a processor does with an event when its buffer is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenSlow {
    /// It waits, and the trace is whole.
    #[default]
    Wait,
    /// It drops the event, and the file counts that. An allocation is dropped whole or not at all.
    Drop,
}

/// Why a recording could not be made.
#[derive(Debug)]
#[non_exhaustive]
pub enum RecordError {
    /// This sample interval is out of range.
    SampleInterval(u64),
    /// This peak factor is out of range.
    PeakFactor(f64),
    /// The runtime is recording already.
    Running,
    /// It is not.
    NotRunning,
    /// The file could not be opened or written.
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The runtime was made before a `fork`, and this is the child.
    Forked,
}

impl fmt::Display for RecordError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SampleInterval(bytes) => {
                let (least, most) = INTERVALS.into_inner();
                write!(f, "the sample interval must be {least} to {most} bytes, not {bytes}")
            }
            Self::PeakFactor(factor) => {
                let (least, most) = FACTORS.into_inner();
                write!(f, "the peak factor must be {least} to {most}, not {factor}")
            }
            Self::Running => f.write_str("the runtime is recording already"),
            Self::NotRunning => f.write_str("the runtime is not recording"),
            Self::Forked => f.write_str(
                "this runtime was made before a fork(), and its threads are only in the parent \
                 process: build a new runtime in the child",
            ),
            Self::File { path, cause } => write!(f, "cannot record to {path:?}: {cause}"),
        }
    }
}

impl error::Error for RecordError {}
