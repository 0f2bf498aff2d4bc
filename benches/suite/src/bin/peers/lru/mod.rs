//! The cache with a recency list, with reference counts and with gc-arena.

pub mod counted;
pub mod traced;
