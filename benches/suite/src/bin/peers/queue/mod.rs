//! The short linked queue, with reference counts and with gc-arena.

pub mod counted;
pub mod traced;
