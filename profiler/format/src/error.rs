//! Why a file cannot be read, or not to its end.

use std::{error, fmt, io};

use crate::VERSION;

/// Why a file cannot be read at all.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The system could not read it.
    Io(io::Error),
    /// It has no bytes.
    Empty,
    /// It is some other kind of file.
    Foreign,
    /// It has this version of the format, which is later than [`VERSION`].
    Newer(u32),
    /// Not even its first frame is whole.
    Damaged(Damage),
}

/// Why the frames of a file stop before [`Frame::End`](crate::Frame::End).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Damage {
    /// The file ends early: its writer was killed, ran out of disk, or is still at work.
    Cut {
        /// The end of the last whole frame.
        offset: u64,
    },
    /// A frame is not what was written.
    Corrupt {
        /// Where the frame begins.
        offset: u64,
        /// What is wrong with it.
        problem: &'static str,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(cause) => cause.fmt(f),
            Self::Empty => f.write_str("the file is empty"),
            Self::Foreign => f.write_str("the file is not a tallyheap recording"),
            Self::Newer(version) => write!(
                f,
                "the recording has format version {version}, and this tallyheap reads up to \
                 {VERSION}: install a newer one"
            ),
            Self::Damaged(damage) => damage.fmt(f),
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cut { offset } => write!(
                f,
                "the recording is cut off after byte {offset}: its program was killed, ran out \
                 of disk, or is still running"
            ),
            Self::Corrupt { offset, problem } => {
                write!(f, "the recording is damaged in the frame at byte {offset}: {problem}")
            }
        }
    }
}

impl error::Error for Error {}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}
