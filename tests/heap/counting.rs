//! The count of allocated bytes is exact, whatever the schedule and the collector do.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::mpsc;
use std::thread;

use tallyheap::{Runtime, Task, object_size, slice_size};

use crate::support::*;

#[test]
fn ten_small_objects_count_160_bytes() {
    let rt = runtime(1);
    rt.run(|t| {
        let objects: Vec<_> = (0..10u64).map(|n| t.alloc(n)).collect();
        assert!(objects.iter().map(|object| **object).eq(0..10));
    });
    let stats = assert_books(&rt, 160);
    assert_eq!(stats.chunk_estimate.get(), DEFAULT_CHUNK as u64);
}

#[test]
fn the_published_sizes_are_the_models() {
    let objects =
        [object_size::<()>(), object_size::<u8>(), object_size::<u64>(), object_size::<[u8; 9]>()];
    assert_eq!(objects.map(u64::from), [8, 16, 16, 24]);
    for len in 0..20 {
        assert_eq!(slice_size::<[u8; 3]>(len).get(), slice_bytes(3 * len));
        assert_eq!(slice_size::<()>(len).get(), 16);
    }
}

#[test]
fn a_fork_tree_that_allocates_nothing_counts_nothing() {
    fn leaves(t: &Task, depth: u32) -> u64 {
        if depth == 0 {
            return 1;
        }
        let (a, b) = t.join(|t| leaves(t, depth - 1), |t| leaves(t, depth - 1));
        a + b
    }
    for procs in PROCS {
        let rt = runtime(procs);
        let halves =
            rt.run(|t| par_apart(&rt, t, |t| t.keep(leaves(t, 14)), |t| t.keep(leaves(t, 14))));
        assert_eq!(halves, (1 << 14, 1 << 14));
        assert_eq!(assert_books(&rt, 0).chunk_estimate.get(), 0);
    }
}

#[test]
fn one_processor_counts_past_32_bits() {
    const ROUNDS: u64 = 45_000;
    let (small, large) = (pattern(30_001), pattern(70_001));
    let expected = ROUNDS * (slice_bytes(small.len()) + slice_bytes(large.len()));
    assert!(expected > 1 << 32);
    let rt = runtime(1);
    rt.run(|t| {
        for _ in 0..ROUNDS {
            t.scope(|t| t.keep(t.alloc_str(&small).len() + t.alloc_str(&large).len()));
        }
        // Addresses are computed from the counter, so they have to be right up here too.
        assert_list(list(t, 10_000), 10_000);
    });
    assert_books(&rt, expected + 10_000 * LINK);
}

#[test]
fn a_collection_adds_nothing_to_allocated() {
    let rt = runtime(1);
    let (live, all) = (5000 * LINK, 5000 * LINK + LITTER);
    rt.run(|t| {
        let kept = t.scope(|t| {
            let kept = list(t, 5000);
            litter(t);
            assert_eq!((rt.bytes_allocated().get(), rt.stats().collections), (all, 0));
            t.keep(kept)
        });
        let stats = rt.stats();
        assert_eq!(stats.collections, 1);
        let figures = [stats.allocated, stats.copied, stats.held, stats.reclaimed];
        assert_eq!(figures.map(u64::from), [all, live, live, LITTER]);
        assert_list(kept, 5000);
    });
    assert_books(&rt, all);
}

#[test]
fn a_program_has_one_total_on_any_number_of_processors() {
    for procs in PROCS {
        for chunk in [SMALL_CHUNK, DEFAULT_CHUNK, MIB] {
            let rt = Runtime::builder().procs(procs).chunk_size(chunk).build().unwrap();
            rt.run(|t| {
                let last = t.iterate((0u32, tree(t, 14)), |t, (round, previous)| {
                    let (next, ()) = par_apart(
                        &rt,
                        t,
                        |t| t.keep(tree(t, 14)),
                        |t| {
                            litter(t);
                            t.keep(())
                        },
                    );
                    assert_tree(previous, 14);
                    t.keep(if round == 3 { Break(next) } else { Continue((round + 1, next)) })
                });
                assert_tree(last, 14);
            });
            let stats = assert_books(&rt, 5 * tree_bytes(14) + 4 * LITTER);
            assert!(stats.collections > 0);
            assert_eq!(stats.steals > 0, procs > 1);
        }
    }
}

#[test]
fn each_processor_counts_what_it_allocated_itself() {
    let rt = runtime(3);
    let (owner, thief) = rt.run(|t| {
        let ((owner, _), (thief, _)) = par_apart(
            &rt,
            t,
            |t| t.keep((t.proc(), list(t, 7))),
            |t| t.keep((t.proc(), list(t, 5000))),
        );
        (owner, thief)
    });
    let mut expected = [Some(0), Some(0), Some(0), None];
    (expected[owner], expected[thief]) = (Some(7 * LINK), Some(5000 * LINK));
    assert_eq!([0, 1, 2, 3].map(|proc| rt.bytes_allocated_of_proc(proc).map(u64::from)), expected);
    let stats = assert_books(&rt, 5007 * LINK);
    assert_eq!((stats.steals, stats.procs[thief].steals), (1, 1));
}

#[test]
fn a_task_reads_the_exact_count_after_every_object() {
    let rt = small_chunks(2).build().unwrap();
    let text = pattern(3000);
    let total = rt.run(|t| {
        let mut expected = 0;
        for len in 0..text.len() {
            t.alloc_str(&text[..len]);
            expected += slice_bytes(len);
            assert_eq!(rt.bytes_allocated().get(), expected);
            assert_eq!(rt.bytes_allocated_of_proc(t.proc()).unwrap().get(), expected);
        }
        expected
    });
    assert_books(&rt, total);
}

#[test]
fn another_thread_reads_the_exact_count_in_mid_chunk() {
    let rt = &small_chunks(1).build().unwrap();
    thread::scope(|threads| {
        let (request, requests) = mpsc::channel();
        let (reply, replies) = mpsc::channel();
        threads.spawn(move || {
            rt.run(move |t| {
                for value in requests {
                    t.alloc(Link { value, next: None });
                    reply.send(()).unwrap();
                }
            })
        });
        for count in 1..=400 {
            request.send(count).unwrap();
            replies.recv().unwrap();
            assert_eq!(rt.bytes_allocated().get(), count * LINK);
            assert_eq!(rt.bytes_allocated_of_proc(0).unwrap().get(), count * LINK);
            assert_eq!(rt.stats().held.get(), count * LINK);
        }
    });
    assert_books(rt, 400 * LINK);
}
