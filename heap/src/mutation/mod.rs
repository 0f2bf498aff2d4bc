//! Mutable slots, and what keeps them right while tasks collect.
//!
//! A *holder* is an object with mutable slots. Three rules cover it:
//!
//! 1. A pointer written into a holder outside the writer's range is *remembered*. The slot is a
//!    root of the writer's collections until the holder is inside the range.
//! 2. A pointer read from a slot is *pinned* if it belongs to a parallel task. Its owner leaves it,
//!    and all that it reaches without passing a slot, in place until the two have joined or the
//!    reader has freed the scope that read it.
//! 3. A holder that no parallel task can reach is *private*, and needs neither locks nor pins.
//!
//! It follows that another task can reach a range only if that range has a remembered slot. A range
//! without one is freed or collected with no synchronisation at all.

mod barrier;
pub mod gate;
mod lasting;
mod pins;
pub mod protocol;
mod remembered;
pub(crate) mod slot;
mod visibility;
mod windows;

pub(crate) use pins::{Pins, gate as gate_of};
pub(crate) use remembered::Remembered;
pub(crate) use visibility::{Run, Visibility};
pub(crate) use windows::Windows;
