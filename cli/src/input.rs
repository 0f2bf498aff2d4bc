//! A recording that a subcommand reads.

use std::fmt::Display;
use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read};
use std::path::Path;

use tallyheap_analysis::{Heap, Recording};

use crate::files::{self, Identity};
use crate::message::{Failure, say};
use crate::progress::Progress;

/// A file that is open for reading, or standard input.
pub struct Input {
    name: String,
    file: File,
}

impl Input {
    /// Opens `path`, where `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let (name, file) = if files::is_dash(path) {
            ("standard input".to_owned(), files::duplicate(io::stdin()))
        } else {
            (path.display().to_string(), File::open(path))
        };
        let file = file.map_err(|cause| unreadable(&name, cause))?;
        Ok(Self { name, file })
    }

    /// Opens a recording, and perhaps an earlier one to compare it with.
    pub fn with_baseline(new: &Path, old: Option<&Path>) -> Result<(Self, Option<Self>), Failure> {
        if files::is_dash(new) && old.is_some_and(files::is_dash) {
            return Err(Failure::new("FILE and --baseline cannot both be standard input"));
        }
        Ok((Self::open(new)?, old.map(Self::open).transpose()?))
    }

    /// What no output may have in common with it.
    pub fn identity(&self) -> Option<Identity> {
        Identity::of_stream(&self.file)
    }

    /// Reads what is whole, with a warning if that is not all.
    ///
    /// # Errors
    /// If that has no figures.
    pub fn read(&self) -> Result<Recording, Failure> {
        self.read_with_heap().map(|(recording, _)| recording)
    }

    /// The same, with the heap of its snapshot if it has one.
    pub fn read_with_heap(&self) -> Result<(Recording, Option<Heap>), Failure> {
        let name = &self.name;
        let (recording, heap) =
            Recording::read_with_heap(self.reader()).map_err(|cause| unreadable(name, cause))?;
        if recording.totals().is_none() && recording.profile().is_none() {
            return Err(match recording.damage() {
                None => unreadable(name, "the recording has no figures"),
                Some(damage) => unreadable(name, format_args!("{damage}; no figures come before")),
            });
        }
        self.warn_if_incomplete(&recording);
        Ok((recording, heap))
    }

    /// Its bytes. If they are many, a terminal shows the progress until this is dropped.
    pub fn reader(&self) -> impl Read {
        let metadata = self.file.metadata().ok().filter(Metadata::is_file);
        BufReader::new(Progress::new(&self.file, "reading", metadata.map(|file| file.len())))
    }

    /// Warns if `recording`, which was read from it, lacks its end.
    pub fn warn_if_incomplete(&self, recording: &Recording) {
        match recording.damage() {
            Some(damage) => self.warn_of_damage(damage),
            None if recording.is_complete() => {}
            None => self.warn("it was stripped from a recording that was cut off or damaged"),
        }
    }

    /// Warns that only the part before `damage` is used.
    pub fn warn_of_damage(&self, damage: impl Display) {
        self.warn(format_args!("{damage}; using what comes before"));
    }

    /// Says what cannot be done with it.
    pub fn failure(&self, verb: &str, cause: impl Display) -> Failure {
        Failure::new(format_args!("cannot {verb} {}: {cause}", self.name))
    }

    /// Tells the user of a flaw in it.
    pub fn warn(&self, flaw: impl Display) {
        say(format_args!("warning: {}: {flaw}", self.name));
    }
}

fn unreadable(name: &str, cause: impl Display) -> Failure {
    Failure::new(format_args!("cannot read {name}: {cause}"))
}
