//! The twins of `derive/`.
#![allow(dead_code)]

use std::sync::atomic::AtomicU64;

use tallyheap::{Gc, Str, Trace};

#[derive(Trace)]
struct Owned<'h>(Option<Gc<'h, u64>>, Vec<Gc<'h, u64>>);

#[derive(Trace)]
struct Mutable(AtomicU64);

#[derive(Trace)]
struct Texts<'h>(&'static str, Str<'h>);

#[derive(Trace)]
struct OneCovariantLifetime<'h>(Gc<'h, u64>, Gc<'h, u64>);

#[derive(Trace)]
enum Either<'h> {
    Pointer(Gc<'h, u64>),
    Number(u64),
}

#[derive(Trace)]
#[tallyheap_retype::retype(Gc<'h, u64>, u64)]
struct SameTypes<'h>(Gc<'h, u64>, u64);

fn main() {}
