//! Two pools that overflow into one store and refill from it.

use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::thread;
use tallyheap_accounting::{Bytes, Ledger};
use tallyheap_chunks::{Pool, Store};

use crate::explore;

/// Each chunk's tag is a cell, so loom reports two owners at once, and a change of owner that is
/// not ordered.
#[test]
fn a_chunk_has_one_owner_at_a_time_and_none_is_lost() {
    explore(2, || {
        let (ledger, _) = Ledger::new(0);
        let store = Arc::new(Store::<UnsafeCell<u32>>::new(4096, ledger.clone()));
        let churn = |store| {
            let mut pool = Pool::new(store);
            let chunks = [(); 3].map(|()| pool.take().unwrap());
            for chunk in chunks {
                // SAFETY: the pool keeps the store alive, and loom checks the access.
                unsafe {
                    tallyheap_chunks::tag_of::<UnsafeCell<u32>>(chunk.start())
                        .with_mut(|uses| *uses += 1)
                };
                pool.put(chunk);
            }
        };
        let other = thread::spawn({
            let store = store.clone();
            move || churn(store)
        });
        churn(store.clone());
        other.join().unwrap();
        let stats = ledger.stats();
        assert!(stats.mapped > Bytes::ZERO);
        assert_eq!(stats.mapped, stats.pooled + stats.metadata);
    });
}
