use tallyheap_accounting::Bytes;
use tallyheap_accounting::purpose::Program;
use tallyheap_chunks::{FrontierCursor, Region};

fn move_uncounted(cursor: &FrontierCursor<Program>) {
    cursor.bump_state().set_bias(std::ptr::null_mut());
    cursor.bump().0.set_limit(Bytes::new(u64::MAX));
    cursor.region.set(Region::EMPTY);
}

fn count_unmoved(cursor: &FrontierCursor<Program>) {
    cursor.counter.advance(Bytes::new(8));
}

fn main() {}
