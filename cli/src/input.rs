//! A recording that a subcommand reads.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use tallyheap_analysis::Recording;

use crate::files::{self, Identity};
use crate::message::{Failure, say};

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

    /// What no output may have in common with it.
    pub fn identity(&self) -> Option<Identity> {
        Identity::of_stream(&self.file)
    }

    /// Reads what is whole, with a warning if that is not all.
    ///
    /// # Errors
    /// If that has no figures.
    pub fn read(&self) -> Result<Recording, Failure> {
        let name = &self.name;
        let recording =
            Recording::read(BufReader::new(&self.file)).map_err(|cause| unreadable(name, cause))?;
        let has_figures = recording.totals().is_some() || recording.profile().is_some();
        match (recording.damage(), has_figures) {
            (None, true) => {}
            (None, false) => return Err(unreadable(name, "the recording has no figures")),
            (Some(damage), true) => self.warn(format_args!("{damage}; using what comes before")),
            (Some(damage), false) => {
                return Err(unreadable(name, format_args!("{damage}; no figures come before")));
            }
        }
        Ok(recording)
    }

    /// Tells the user of a flaw in it.
    pub fn warn(&self, flaw: impl Display) {
        say(format_args!("warning: {}: {flaw}", self.name));
    }
}

fn unreadable(name: &str, cause: impl Display) -> Failure {
    Failure::new(format_args!("cannot read {name}: {cause}"))
}
