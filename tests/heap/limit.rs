//! Programs that fit under a heap limit finish, and the others fail soon and cleanly.

use std::panic::catch_unwind;

use tallyheap::{AllocError, Bytes, Gc, Refusal, Runtime, Slice, Str, Task, Trace};

use crate::support::*;

const M: u64 = MIB as u64;
const LINES: usize = 64;
const LINE: usize = 1000;
const PAGE: u64 = slice_bytes(8 * LINES) + LINES as u64 * slice_bytes(LINE);
/// The pages of the steady programs. They take 32 MiB, so the limit's fixed part is the lesser.
const PAGES: usize = 512;

type Page<'h> = (usize, Slice<'h, Str<'h>>);
type Queue<'h> = Slice<'h, Page<'h>>;

fn page<'h>(t: &'h Task, number: usize) -> Page<'h> {
    let text = number.to_string().repeat(LINE);
    (number, t.alloc_slice((0..LINES).map(|_| t.alloc_str(&text[..LINE]))))
}

fn assert_page((number, lines): Page<'_>) {
    let text = number.to_string().repeat(LINE);
    assert!(lines.len() == LINES && lines.iter().all(|line| **line == text[..LINE]));
}

fn queue<'h>(t: &'h Task, len: usize) -> Queue<'h> {
    t.alloc_slice((0..len).map(|number| page(t, number)))
}

/// Drops the oldest page and adds a new one.
fn rotate<'h>(t: &'h Task, old: Queue<'h>) -> Queue<'h> {
    let new = page(t, old[old.len() - 1].0 + 1);
    t.alloc_slice((1..old.len() + 1).map(|index| old.get(index).copied().unwrap_or(new)))
}

fn assert_queue(queue: Queue<'_>, first: usize) {
    assert!(queue.iter().map(|page| page.0).eq(first..first + queue.len()));
    queue.iter().copied().for_each(assert_page);
}

/// A loop whose live data is a queue of `len` pages.
fn turn_over(t: &Task, len: usize, steps: usize) {
    t.iterate((0usize, None::<Queue>), |t, (step, old)| {
        let old = old.unwrap_or_else(|| queue(t, len));
        if step == steps {
            assert_queue(old, steps);
            return t.done(());
        }
        t.again((step + 1, Some(rotate(t, old))))
    });
}

fn limited(procs: usize, limit: u64) -> Runtime {
    Runtime::builder().procs(procs).heap_limit(limit).build().unwrap()
}

#[track_caller]
fn assert_within(rt: &Runtime, limit: u64) {
    let stats = assert_books(rt, rt.bytes_allocated().get());
    assert!(stats.peak_mapped.get() <= limit + 6 * M, "over a limit of {limit}:\n{stats}");
}

/// Runs a program that keeps [`PAGES`] pages alive under the limit that the manual advises.
fn assert_fits(program: impl Fn(&Runtime)) {
    let limit = PAGES as u64 * PAGE * 5 / 2 + 16 * M;
    for procs in PROCS {
        println!("{procs} processors");
        let rt = limited(procs, limit);
        program(&rt);
        assert!(rt.bytes_allocated().get() > 2 * limit, "too little was allocated to tell");
        assert_within(&rt, limit);
    }
}

#[test]
fn a_queue_that_turns_over_fits() {
    assert_fits(|rt| rt.run(|t| turn_over(t, PAGES, 6 * PAGES)));
}

#[test]
fn parallel_loops_fit() {
    assert_fits(|rt| rt.run(|t| t.par_for(0..8, |t, _| turn_over(t, PAGES / 8, PAGES))));
}

#[test]
fn a_persistent_state_fits() {
    assert_fits(|rt| {
        let state = rt.persistent(|t| t.keep(queue(t, PAGES)));
        for _ in 0..3 * PAGES {
            state.update(|t, old| t.keep(rotate(t, rotate(t, old))));
        }
        state.read(|_, queue| assert_queue(queue, 6 * PAGES));
    });
}

#[derive(Trace)]
enum Book<'h> {
    Leaf(Page<'h>),
    Node(Gc<'h, Book<'h>>, Gc<'h, Book<'h>>),
}

/// A fork tree whose leaves each keep a page and drop `dropped`.
fn book<'h>(t: &'h Task, depth: u32, dropped: usize) -> Gc<'h, Book<'h>> {
    if depth == 0 {
        queue(t, dropped);
        return t.alloc(Book::Leaf(page(t, dropped)));
    }
    let (left, right) =
        t.par(|t| t.keep(book(t, depth - 1, dropped)), |t| t.keep(book(t, depth - 1, dropped)));
    t.alloc(Book::Node(left, right))
}

#[test]
fn a_fork_tree_fits() {
    fn pages(book: &Book<'_>) -> usize {
        match *book {
            Book::Leaf(page) => {
                assert_page(page);
                1
            }
            Book::Node(left, right) => pages(&left) + pages(&right),
        }
    }
    assert_fits(|rt| assert_eq!(rt.run(|t| pages(&book(t, PAGES.ilog2(), 6))), PAGES));
}

#[test]
fn the_error_names_the_bytes_the_scope_and_the_site() {
    const FIRST_LINE: u32 = line!();
    fn hoard(t: &Task) {
        t.scope(|t| {
            (0..u64::MAX).for_each(|n| _ = t.alloc([n; 100]));
            t.keep(())
        })
    }
    for procs in PROCS {
        let rt = limited(procs, 8 * M);
        let error = rt.try_run(hoard).unwrap_err();
        let AllocError { cause, requested, used, site, scope, .. } = error;
        assert_eq!(cause, Refusal::HeapLimit(Bytes::new(8 * M)));
        assert_eq!(requested.get(), object_bytes(800));
        assert!((7 * M..=8 * M).contains(&used.get()), "{error}");
        assert_eq!((scope.file(), scope.line()), (file!(), FIRST_LINE + 2));
        assert_eq!((site.file(), site.line()), (file!(), FIRST_LINE + 3));
        let text = |used: &str| {
            format!(
                "cannot allocate 808 bytes at {site}, in the scope opened at {scope}: \
                 out of memory, with {used} in use under a heap limit of 8388608 B"
            )
        };
        assert_eq!(error.to_string(), text(&used.to_string()));

        // What is in use includes the runtime's tables, which the first run may have grown.
        let message = panic_message(|| rt.run(hoard));
        let (_, rest) = message.split_once("with ").unwrap();
        assert_eq!(message, text(rest.split_once(" in use").unwrap().0));

        let allocated = rt.bytes_allocated().get();
        assert!(allocated.is_multiple_of(808) && allocated > 14 * M, "{allocated}");
        assert_usable(&rt, allocated);
        assert_within(&rt, 8 * M);
    }
}

#[test]
fn a_persistent_state_outlives_a_refusal() {
    for procs in PROCS {
        let rt = limited(procs, 16 * M);
        let state = rt.persistent(|t| t.keep(queue(t, 32)));
        for round in 1..=3 {
            let error = state.try_update(|t, _| (t.keep(queue(t, 1000)), ())).unwrap_err();
            assert_eq!(error.cause, Refusal::HeapLimit(Bytes::new(16 * M)));
            state.update(|t, old| t.keep(rotate(t, old)));
            state.read(|_, queue| assert_queue(queue, round));
        }
        drop(state);
        assert_usable(&rt, rt.bytes_allocated().get());
        assert_within(&rt, 16 * M);
    }
}

#[test]
fn an_unbounded_fork_tree_fails_soon() {
    for procs in PROCS {
        let rt = limited(procs, 16 * M);
        let error = rt.try_run(|t| _ = book(t, 60, 0)).unwrap_err();
        assert_eq!(error.cause, Refusal::HeapLimit(Bytes::new(16 * M)));
        let stats = rt.stats();
        assert!((stats.allocated + stats.copied).get() < 32 * 16 * M, "{stats}");
        assert_usable(&rt, stats.allocated.get());
        assert_within(&rt, 16 * M);
    }
}

/// Checks that the collections were paid for by allocation.
#[track_caller]
fn assert_no_thrashing(rt: &Runtime, copies_per_byte: u64) {
    let stats = rt.stats();
    assert!(stats.collections <= stats.allocated.get() / DEFAULT_CHUNK as u64, "{stats}");
    assert!(stats.copied.get() <= copies_per_byte * stats.allocated.get(), "{stats}");
}

#[test]
fn steps_with_no_survivors_or_a_huge_request_go_on() {
    for (len, steps) in [(LINE, 50_000), (10 * MIB, 20)] {
        let (rt, text) = (limited(1, 32 * M), pattern(len));
        rt.run(|t| {
            t.iterate((0u64, t.alloc_str("")), |t, (step, _)| {
                if step == steps { t.done(()) } else { t.again((step + 1, t.alloc_str(&text))) }
            });
            repeat(t, steps, |t, _| _ = t.alloc_str(&text));
        });
        assert_books(&rt, slice_bytes(0) + 2 * steps * slice_bytes(len));
        assert!(rt.stats().collections <= steps);
        assert_no_thrashing(&rt, 1);
        assert_within(&rt, 32 * M);
    }
}

/// Over half of the limit there is no room to copy the live data. Failing is then allowed.
#[test]
fn live_data_near_the_limit_finishes_or_fails_without_thrashing() {
    for percent in [30, 45, 60, 80, 95] {
        let (rt, len) = (limited(1, 16 * M), (16 * M * percent / 100 / PAGE) as usize);
        let result = rt.try_run(|t| turn_over(t, len, 600));
        println!("{percent}%: {result:?}, {} copied", rt.stats().copied);
        assert!(result.is_ok() || percent > 30, "{result:?}");
        assert_no_thrashing(&rt, 16);
        assert_usable(&rt, rt.bytes_allocated().get());
        assert_within(&rt, 16 * M);
    }
}

#[test]
fn garbage_is_collected_beside_live_data_just_under_the_limit() {
    let (rt, len) = (limited(1, 32 * M), (28 * M / PAGE) as usize);
    rt.run(|t| {
        let older = queue(t, len);
        turn_over(t, 1, 2000);
        assert_queue(older, 0);
    });
    assert_no_thrashing(&rt, 2);
    assert_within(&rt, 32 * M);
}

#[test]
fn a_collection_with_no_room_for_its_copies_loses_nothing() {
    let (rt, len) = (limited(1, 16 * M), (13 * M / PAGE) as usize);
    rt.run(|t| {
        let kept = t.scope(|t| {
            t.collect_next();
            t.keep(queue(t, len))
        });
        equations(&rt.stats()).unwrap();
        t.scope(|t| t.keep(page(t, 7).0));
        assert_queue(kept, 0);
    });
    assert_eq!(rt.stats().collections, 1);
    assert_usable(&rt, (len as u64 + 1) * PAGE + slice_bytes(16 * len));
    assert_within(&rt, 16 * M);
}

/// Each stolen branch leaves a chunk with one small object. Together they are 4 times the limit.
#[test]
fn a_sparse_heap_of_nearly_empty_chunks_is_compacted() {
    let rt = limited(2, 8 * M);
    rt.run(|t| {
        let kept = t.iterate((512u64, list(t, 0)), |t, (left, next)| {
            let Some(value) = left.checked_sub(1) else { return t.done(next) };
            let link = Link { value, next };
            let ((), next) = par_apart(&rt, t, |t| t.keep(()), |t| t.keep(t.alloc(link)));
            t.again((value, Some(next)))
        });
        assert_list(kept, 512);
    });
    let stats = assert_books(&rt, 512 * LINK);
    assert!(stats.collections <= 2 * 512 && stats.copied.get() <= 8 * M, "{stats}");
    assert_within(&rt, 8 * M);
}

#[test]
fn the_limits_at_the_ends_of_the_range_work() {
    for procs in PROCS {
        let rt = limited(procs, u64::MAX);
        rt.run(|t| t.par_for(0..4, |t, _| turn_over(t, 4, 100)));
        assert_usable(&rt, 4 * (104 * PAGE + 101 * slice_bytes(16 * 4)));
    }
    limited(1, M).run(|t| assert_list(list(t, 1000), 1000));
    for limit in [0, M - 1] {
        let error = Runtime::builder().heap_limit(limit).build().unwrap_err();
        let message = format!("the heap limit must be at least 1.0 MiB, not {limit} B");
        assert_eq!(error.to_string(), message);
    }
}

/// Every chunk of the full heap holds survivors, so a collection with no room frees none of them.
#[test]
fn a_state_that_fills_the_heap_sparsely_is_compacted() {
    for (slots, garbage) in [(2000, 20_000), (200_000, 400)] {
        let rt = Runtime::builder().procs(1).heap_limit(32 << 20).build().unwrap();
        let state = rt.persistent(|t| t.keep(t.new_array(slots, None::<Gc<[usize; 8]>>)));
        let text = "~".repeat(garbage);
        // Scattered, so that copying the first few slots empties no chunk.
        let index = |n: usize| n * 7919 % slots;
        let filled = state.try_update(|t, array| {
            for n in 0..slots {
                array.set(t, index(n), Some(t.alloc([n; 8])));
                t.alloc_str(&text);
            }
            (t.keep(array), ())
        });
        assert!(filled.is_err());
        assert_eq!(rt.try_run(|t| t.alloc_slice(0..3_000_000u32).len()), Ok(3_000_000));
        state.read(|t, array| {
            let written = (0..slots)
                .map_while(|n| array.get(t, index(n)).map(|value| assert_eq!(*value, [n; 8])));
            assert!(written.count() > slots / 8);
        });
    }
}

#[test]
fn remembered_slots_count_against_the_limit() {
    let rt = Runtime::builder().procs(1).heap_limit(16 << 20).build().unwrap();
    let result = rt.try_run(|t| {
        let refs: Vec<_> = (0..600_000).map(|_| t.new_ref(None::<Gc<u64>>)).collect();
        t.scope(|t| {
            let value = Some(t.alloc(1u64));
            refs.iter().for_each(|cell| cell.set(t, value));
            t.keep(())
        });
    });
    let error = result.unwrap_err();
    assert!(error.site.file() == file!() && error.requested.get() > 16, "{error}");
    assert!(rt.stats().peak_mapped.get() <= 22 << 20, "{}", rt.stats());
}

/// Runs its closure when it is dropped.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

fn too_much(t: &Task) {
    t.alloc_slice((0..100_000_000u32).map(u64::from));
}

#[test]
fn a_destructor_may_allocate_and_write_while_a_refusal_unwinds() {
    let rt = limited(2, 16 * M);
    let result = rt.try_run(|t| {
        let (array, value) = (t.new_array(5000, None::<Gc<u64>>), Some(t.alloc(1u64)));
        let stolen = |t: &Task| {
            let _allocates = OnDrop(|| _ = t.alloc(1u64));
            too_much(t);
        };
        let fills = |t: &Task| {
            let _writes = OnDrop(|| (0..array.len()).for_each(|index| array.set(t, index, value)));
            (0..16 * M).for_each(|n| _ = t.alloc(n));
        };
        assert!(
            catch_unwind(|| par_apart(&rt, t, |t| t.keep(()), |t| (stolen(t), t.keep(())).1))
                .is_err()
        );
        t.scope(|t| (fills(t), t.keep(())).1);
    });
    assert_eq!(result.unwrap_err().requested.get(), 16);
}

#[test]
fn a_refusal_that_was_caught_does_not_fail_later_forks() {
    let rt = limited(2, 16 * M);
    rt.run(|t| {
        let caught = catch_unwind(|| too_much(t));
        let (a, b) = par_apart(&rt, t, |t| t.keep(t.alloc(1u64)), |t| t.keep(t.alloc(2u64)));
        assert_eq!((caught.is_err(), *a, *b), (true, 1, 2));
    });
}

#[test]
fn a_refused_burst_of_writes_gives_its_table_back() {
    let rt = limited(1, 16 * M);
    let state = rt.persistent(|t| {
        t.collect_next();
        t.keep(t.alloc_slice((0..450_000).map(|_| t.new_ref(None::<Gc<u64>>))))
    });
    let burst = state.try_update(|t, refs| {
        let value = Some(t.alloc(1u64));
        refs.iter().for_each(|cell| cell.set(t, value));
        (t.keep(refs), ())
    });
    assert!(burst.is_err());
    assert_eq!(rt.try_run(|t| t.alloc_slice(0..800_000u32).len()), Ok(800_000));
}
