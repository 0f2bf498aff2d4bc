//! Why a strip fails.

use std::{env, error, fmt, io};

use tallyheap_format::MAX_REDUCTIONS;

/// Why a recording cannot be stripped.
#[derive(Debug)]
#[non_exhaustive]
pub enum StripError {
    /// It cannot be read.
    Input(tallyheap_format::Error),
    /// It was recorded without events.
    NoTrace,
    /// It has been stripped [`MAX_REDUCTIONS`] times.
    TooOften,
    /// A temporary file has failed.
    Temporary(io::Error),
}

impl fmt::Display for StripError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(cause) => cause.fmt(f),
            Self::NoTrace => {
                f.write_str("the recording has no trace: make one with `tallyheap record --trace`")
            }
            Self::TooOften => {
                write!(f, "it has been stripped {MAX_REDUCTIONS} times, which is the limit")
            }
            Self::Temporary(cause) => temporary(cause).fmt(f),
        }
    }
}

impl error::Error for StripError {}

/// An error that cannot be mistaken for one of the output.
pub(super) fn temporary(cause: impl fmt::Display) -> io::Error {
    let folder = env::temp_dir();
    let folder = folder.display();
    io::Error::other(format!("a temporary file in {folder} failed (TMPDIR moves them): {cause}"))
}
