use tallyheap_accounting::Bytes;
use tallyheap_accounting::purpose::Program;
use tallyheap_chunks::{FrontierCursor, Region};

fn move_uncounted(cursor: &FrontierCursor<Program>) {
    cursor.bias.set(std::ptr::null_mut());
    cursor.limit.set(Bytes::new(u64::MAX));
    cursor.region.set(Region::EMPTY);
}

fn count_unmoved(cursor: &FrontierCursor<Program>) {
    cursor.counter.advance(Bytes::new(8));
}

fn main() {}
