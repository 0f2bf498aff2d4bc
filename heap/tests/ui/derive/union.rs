use tallyheap::{Gc, Trace};

#[derive(Trace)]
union Either<'h> {
    pointer: Gc<'h, u64>,
    number: u64,
}

fn main() {}
