// `&'static str` is `Trace`, but this one could point into the heap.
#[derive(tallyheap::Trace)]
struct Borrowed<'h>(&'h str);

fn main() {}
