//! The heap through its public interface. The topics share one binary, which is linked once.
//!
//! Expected byte counts come from the arithmetic in [`support`], never from the library.

mod alignment;
mod bad_input;
mod budget;
mod counting;
mod derive;
mod entanglement;
mod ergonomics;
mod generic;
mod histograms;
mod idle;
mod limit;
mod mutation;
mod owned;
mod panics;
mod parallel_loops;
mod persistent;
mod policies;
mod polling;
mod profile;
mod random;
mod runs;
mod smuggling;
mod space;
mod stats;
mod support;
mod thresholds;
