//! What can go wrong, and where.

use std::{error, fmt, io};

/// A place in the source. Both count from 1, and columns count characters.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

#[derive(Debug)]
pub enum Error {
    /// The source is no program. It is `unfinished` if more text could make it one.
    Syntax { at: Position, message: String, unfinished: bool },
    /// Nothing handled a raised value.
    Raised { at: Position, function: Option<String>, message: String },
    /// `print` could not write. A program cannot handle this.
    Io(io::Error),
}

impl Error {
    pub fn syntax(at: Position, message: impl Into<String>) -> Self {
        Self::Syntax { at, message: message.into(), unfinished: false }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax { at, message, .. } => write!(f, "{at}: syntax error: {message}"),
            Self::Raised { at, function: None, message } => write!(f, "{at}: error: {message}"),
            Self::Raised { at, function: Some(name), message } => {
                write!(f, "{at}: error in {name}: {message}")
            }
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl error::Error for Error {}
