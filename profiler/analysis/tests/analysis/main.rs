//! Reports, comparisons and exports of recordings that the tests make up.

mod calibration;
mod comparison;
mod draft;
mod extremes;
mod leaks;
mod report;
mod snapshot;
mod stream;
mod strip;
mod trace;
