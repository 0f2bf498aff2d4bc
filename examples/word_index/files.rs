//! Finds and reads the input.

use std::path::{Path, PathBuf};
use std::{error, fmt, fs, io};

use crate::encoding;

/// A path that could not be read, and why.
#[derive(Debug)]
pub struct ReadError {
    path: PathBuf,
    cause: io::Error,
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot read {}: {}", self.path.display(), self.cause)
    }
}

impl error::Error for ReadError {}

/// The text of every file in `paths` or under them. Folders are read in the order of their names.
///
/// A path that is named may be a link or a pipe. Inside a folder only folders and regular files
/// count, so the search cannot loop or block.
pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>, ReadError> {
    let mut texts = Vec::new();
    let mut pending: Vec<_> = paths.iter().rev().cloned().collect();
    while let Some(path) = pending.pop() {
        let read = if path.is_dir() {
            children(&path).map(|children| pending.extend(children.into_iter().rev()))
        } else {
            fs::read(&path).map(|bytes| texts.push(encoding::to_utf8(bytes, &path)))
        };
        read.map_err(|cause| ReadError { path, cause })?;
    }
    Ok(texts)
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut children = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if kind.is_dir() || kind.is_file() {
            children.push(entry.path());
        }
    }
    children.sort();
    Ok(children)
}
