use std::cell::Cell;
use std::sync::{Arc, Mutex};

use tallyheap::{Gc, Trace};

#[derive(Trace)]
struct Locked<'h>(Mutex<Gc<'h, u64>>);

#[derive(Trace)]
struct Shared<'h>(Arc<Gc<'h, u64>>);

#[derive(Trace)]
struct Mutable(Cell<u64>);

fn main() {}
