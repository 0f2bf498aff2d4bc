//! Reads tallyheap's recordings, and explains them.
//!
//! ```no_run
//! use std::fs::{self, File};
//! use tallyheap_analysis::{Comparison, Recording, Report};
//!
//! let before = Report::new(&Recording::read(File::open("before.tally")?)?);
//! let after = Report::new(&Recording::read(File::open("after.tally")?)?);
//! print!("{after}");
//! fs::write("changes.html", Comparison::new(&after, &before).to_html())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod alive;
mod arithmetic;
mod calibration;
mod comparison;
mod explorer;
pub mod export;
mod page;
mod recording;
mod report;
pub mod snapshot;
mod stream;
mod strip;
mod trace;
mod wording;

pub use comparison::Comparison;
#[doc(hidden)]
pub use explorer::explorer_file;
pub use recording::Recording;
pub use report::Report;
pub use snapshot::Heap;
pub use stream::Stream;
pub use strip::{Strip, StripError, Stripped};
