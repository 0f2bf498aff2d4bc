//! Readers against a cursor that advances, refills and rewinds.

use std::ptr::NonNull;

use loom::sync::mpsc;
use loom::thread;
use tallyheap_accounting::{Bytes, Ledger};
use tallyheap_chunks::{FrontierCursor, Region};

use crate::explore;

fn region(start: usize, size: usize) -> Region {
    Region::new(NonNull::without_provenance(start.try_into().unwrap()), size)
}

#[test]
fn a_reader_sees_only_true_counts_and_in_order() {
    explore(4, || {
        let (ledger, mut writers) = Ledger::new(1);
        let counter = writers.remove(0).program;
        let writer = thread::spawn(move || {
            let cursor = FrontierCursor::new(counter);
            cursor.attach(region(0x1000, 32));
            cursor.advance(24).unwrap();
            assert_eq!(cursor.advance(24), None);
            cursor.attach(region(0x2000, 64));
            cursor.advance(24).unwrap();
            cursor.rewind(0x2000);
            assert_eq!(cursor.advance(16).unwrap().addr(), 0x2000);
        });
        let first = ledger.bytes_allocated_of_proc(0).unwrap().get();
        let second = ledger.bytes_allocated().get();
        assert!(first <= second);
        assert!([first, second].iter().all(|count| [0, 24, 48, 64].contains(count)));
        writer.join().unwrap();
        assert_eq!(ledger.bytes_allocated(), Bytes::new(64));
    });
}

/// `stats` panics if it finds more reclaimed than allocated.
#[test]
fn held_is_never_negative_when_one_processor_frees_anothers_objects() {
    explore(2, || {
        let (ledger, mut writers) = Ledger::new(2);
        let (freeing, allocating) = (writers.remove(1).program, writers.remove(0).program);
        let (send, receive) = mpsc::channel();
        let threads = [
            thread::spawn(move || {
                allocating.advance(Bytes::new(24));
                send.send(()).unwrap();
            }),
            thread::spawn(move || {
                receive.recv().unwrap();
                freeing.retreat(Bytes::new(24));
            }),
        ];
        assert!([0, 24].contains(&ledger.stats().held.get()));
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(ledger.stats().held, Bytes::ZERO);
    });
}
