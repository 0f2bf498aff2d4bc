//! The splay tree, with reference counts and with gc-arena.

pub mod counted;
pub mod traced;
