//! The command as a user runs it.
#![forbid(unsafe_code)]

mod outputs;
mod reading;
mod real;
mod record;
mod signals;
mod support;
