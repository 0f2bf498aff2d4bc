//! Why a file gives no heap.

use std::{error, fmt, io};

use tallyheap_format::{Damage, Error};

/// Why a file gives no [`Heap`](super::Heap).
#[derive(Debug)]
#[non_exhaustive]
pub enum HeapError {
    /// It cannot be read as a recording.
    Unreadable(Error),
    /// It is a recording of another kind, or has this damage before its snapshot.
    NoSnapshot(Option<Damage>),
    /// Its objects contradict each other in this way.
    Inconsistent(&'static str),
    /// It has more objects or pointers than 32 bits can number.
    TooLarge,
}

impl fmt::Display for HeapError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(cause) => cause.fmt(f),
            Self::NoSnapshot(None) => f.write_str(
                "the recording has no snapshot: take one with `tallyheap snapshot` or \
                 `Runtime::snapshot`",
            ),
            Self::NoSnapshot(Some(damage)) => write!(f, "no snapshot was found, and {damage}"),
            Self::Inconsistent(problem) => write!(f, "the snapshot is damaged: {problem}"),
            Self::TooLarge => write!(
                f,
                "the snapshot has more than {} objects or pointers, which is too many to analyse",
                super::load::MOST
            ),
        }
    }
}

impl error::Error for HeapError {}

impl From<Error> for HeapError {
    fn from(cause: Error) -> Self {
        Self::Unreadable(cause)
    }
}

impl From<HeapError> for Error {
    fn from(error: HeapError) -> Self {
        match error {
            HeapError::Unreadable(cause) => cause,
            other => io::Error::new(io::ErrorKind::InvalidData, other).into(),
        }
    }
}

impl From<io::Error> for HeapError {
    fn from(cause: io::Error) -> Self {
        Self::Unreadable(cause.into())
    }
}
