//! A recording in the formats of other tools. The figures are those of its [`Report`](crate::Report).

mod folded;
mod pprof;
mod proto;
mod stack;
#[cfg(test)]
mod tests;

pub use folded::folded;
pub use pprof::pprof;
