use tallyheap::{At, Gc, Trace};

// The field is `Trace`, but a projection is invariant in its arguments.
#[derive(Trace)]
struct Invariant<'h>(At<'h, Gc<'static, u64>>);

fn main() {}
