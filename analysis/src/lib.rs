//! Reads tallyheap's recordings, and explains them.
#![forbid(unsafe_code)]

mod arithmetic;
mod calibration;
mod recording;

pub use recording::Recording;
