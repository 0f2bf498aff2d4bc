//! Reads tallyheap's recordings, and explains them.
#![forbid(unsafe_code)]

mod arithmetic;
mod calibration;
mod comparison;
pub mod export;
mod page;
mod recording;
mod report;
mod wording;

pub use comparison::Comparison;
pub use recording::Recording;
pub use report::Report;
