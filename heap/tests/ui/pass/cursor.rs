//! The twins of `cursor/`: a frontier moves through its cursor, and that counts it.

use std::ptr::NonNull;

use tallyheap_accounting::purpose::Program;
use tallyheap_accounting::{Counter, Ledger};
use tallyheap_chunks::{FrontierCursor, Region};

fn duplicate<T: Clone>() {}
fn share<T: Sync>() {}
fn send<T: Send>() {}

fn allocate(cursor: &FrontierCursor<Program>) {
    cursor.advance(24).unwrap();
}

fn main() {
    duplicate::<Ledger>();
    share::<Ledger>();
    send::<Counter<Program>>();

    let (ledger, mut writers) = Ledger::new(1);
    let cursor = FrontierCursor::new(writers.remove(0).program);
    let mut memory = [0u8; 64];
    cursor.attach(Region::new(NonNull::from(&mut memory).cast(), 64));
    allocate(&cursor);
    assert_eq!(cursor.frontier().addr() - memory.as_ptr().addr(), 24);
    assert_eq!(ledger.bytes_allocated().get(), 24);
}
