use tallyheap::{Gc, Trace};

#[derive(Trace)]
struct Borrowed<'h>(&'h u64);

#[derive(Trace)]
struct Function<'h>(fn() -> Gc<'h, u64>);

#[derive(Trace)]
struct Object<'h>(Box<dyn Send + Sync + 'h>);

fn main() {}
