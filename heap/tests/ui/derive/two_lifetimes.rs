use tallyheap::{Gc, Trace};

#[derive(Trace)]
struct Two<'a, 'b>(Gc<'a, u64>, Gc<'b, u64>);

fn main() {}
