//! The exported functions, called as C calls them. No address here is ever read.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::{self, null, null_mut};

use tallyheap_capi::*;

struct Counting;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const PROGRAM: u32 = TALLYHEAP_PURPOSE_PROGRAM;
const ALL: u32 = TALLYHEAP_ALL_PROCS;

fn at(address: usize) -> *const c_void {
    ptr::without_provenance(address)
}

/// Calls a function whose last argument receives its result.
fn get<T>(call: impl FnOnce(*mut T) -> tallyheap_status) -> T {
    let mut out = MaybeUninit::uninit();
    assert_eq!(call(out.as_mut_ptr()), TALLYHEAP_OK);
    // SAFETY: a call that succeeds writes its result.
    unsafe { out.assume_init() }
}

/// Runs a test on new books for two processors. Its pointers are all valid or null.
macro_rules! with_books {
    ($books:ident => $($body:tt)*) => {
        // SAFETY: see above.
        unsafe {
            let $books = get(|out| tallyheap_create(2, out));
            $($body)*
            tallyheap_destroy($books);
        }
    };
}

#[test]
fn a_bad_call_returns_its_code_and_changes_nothing() {
    with_books! { b =>
        let mut tally = tallyheap_tally::default();
        let t = &raw mut tally;
        let (start, limit) = (at(0x1000), at(0x2000));
        assert_eq!(tallyheap_commit(b, 0, at(0x1100), t), TALLYHEAP_ERROR_OUTSIDE);
        assert_eq!(tallyheap_lease(b, 0, start, limit) | tallyheap_commit(b, 0, at(0x1100), t), TALLYHEAP_OK);
        let snapshot = || {
            let moves = [0, 1, 2, 3].map(|purpose| get(|out| tallyheap_get_moves(b, ALL, purpose, out)));
            (moves, get(|out| tallyheap_get_usage(b, ALL, out)), *t)
        };
        let before = snapshot();
        let refused: [(tallyheap_status, &[tallyheap_status]); 6] = [
            (TALLYHEAP_ERROR_NULL, &[
                tallyheap_create(1, null_mut()),
                tallyheap_commit(null_mut(), 0, at(0x1200), t),
                tallyheap_commit(b, 0, null(), t),
                tallyheap_lease(b, 0, null(), limit),
                tallyheap_move(b, 0, PROGRAM, start, limit, null(), start, t),
                tallyheap_bytes_allocated(b, null_mut()),
                tallyheap_bytes_allocated(null(), &mut 0),
                tallyheap_summary(b, TALLYHEAP_FORMAT_TEXT, null_mut(), &mut 10),
                tallyheap_choose(null(), t, null(), 0, 0, null_mut()),
            ]),
            (TALLYHEAP_ERROR_PROC, &[
                tallyheap_commit(b, 2, at(0x1200), t),
                tallyheap_lease(b, ALL, start, limit),
                tallyheap_advance(b, 2, PROGRAM, start, limit, start, limit, t),
                tallyheap_reclaim(b, 2, 8),
                tallyheap_bytes_allocated_of_proc(b, 2, &mut 0),
                tallyheap_get_usage(b, 2, &mut tallyheap_usage::default()),
            ]),
            (TALLYHEAP_ERROR_OUTSIDE, &[
                tallyheap_commit(b, 0, at(0x2001), t),
                tallyheap_commit(b, 0, at(0xFFF), t),
                tallyheap_lease(b, 0, limit, start),
                tallyheap_move(b, 0, PROGRAM, start, limit, start, at(0x2001), t),
                tallyheap_move(b, 0, PROGRAM, start, limit, at(0xFFF), start, t),
                tallyheap_move(b, 0, PROGRAM, start, at(usize::MAX), start, at(usize::MAX), t),
            ]),
            (TALLYHEAP_ERROR_BACKWARD, &[
                tallyheap_commit(b, 0, at(0x10FF), t),
                tallyheap_advance(b, 0, TALLYHEAP_PURPOSE_COPIES, start, limit, limit, start, t),
            ]),
            (TALLYHEAP_ERROR_ARGUMENT, &[
                tallyheap_create(0, &mut null_mut()),
                tallyheap_create(u32::MAX, &mut null_mut()),
                tallyheap_move(b, 0, 4, start, limit, start, limit, t),
                tallyheap_collected(b, 0, 8, 16, 16, 0, t),
                tallyheap_record_size(b, 0, u64::MAX),
                tallyheap_get_histogram(b, 0, 0, f64::NAN, null_mut()),
            ]),
            (TALLYHEAP_ERROR_UNDERFLOW, &[
                tallyheap_reclaim(b, 1, 0x101),
                tallyheap_move(b, 0, PROGRAM, start, limit, limit, start, t),
                tallyheap_collected(b, 0, 0x101, 0x100, 0x100, 0, t),
            ]),
        ];
        for (code, statuses) in refused {
            assert_eq!(statuses, vec![code; statuses.len()]);
            assert_ne!(CStr::from_ptr(tallyheap_status_message(code)), c"unknown status");
        }
        assert_eq!(snapshot(), before);
        assert_eq!(tallyheap_commit(b, 0, limit, t), TALLYHEAP_OK, "the lease is intact");
        assert_eq!(tally.fresh, 0x1000);
    }
}

#[test]
fn only_the_programs_moves_are_allocation_and_none_allocates() {
    with_books! { b =>
        let mut tally = tallyheap_tally::default();
        let (start, limit) = (at(0x10_0000), at(0x20_0000));
        let allocations = ALLOCATIONS.get();
        let mut status = tallyheap_lease(b, 1, at(0x1000), at(0x2000));
        for purpose in 0..4 {
            status |= tallyheap_move(b, 1, purpose, start, limit, start, at(0x12_0000), &mut tally);
            status |= tallyheap_move(b, 0, purpose, start, limit, at(0x12_0000), at(0x11_FF00), &mut tally);
        }
        status |= tallyheap_commit(b, 1, at(0x1018), &mut tally);
        assert_eq!((status, ALLOCATIONS.get()), (TALLYHEAP_OK, allocations));

        let usage = get(|out| tallyheap_get_usage(b, ALL, out));
        assert_eq!((usage.allocated, usage.reclaimed, usage.held), (0x2_0018, 0x100, 0x1_FF18));
        assert_eq!((usage.copied, usage.peak_held, tally.fresh), (0x2_0000, 0x2_0000, 0x2_0018));
        assert_eq!(get(|out| tallyheap_bytes_allocated_of_proc(b, 0, out)), 0);
        let moves = get(|out| tallyheap_get_moves(b, 0, TALLYHEAP_PURPOSE_RUNTIME, out));
        assert_eq!(moves, tallyheap_moves { forward: 0, backward: 0x100 });
    }
}

#[test]
fn a_collection_restarts_the_tally_and_reaches_the_histograms_and_the_summary() {
    with_books! { b =>
        let mut tally = tallyheap_tally::default();
        let (start, limit) = (at(1 << 20), at(3 << 20));
        assert_eq!(tallyheap_advance(b, 0, PROGRAM, start, limit, start, limit, &mut tally), TALLYHEAP_OK);
        let levels = [0, 2 << 20].map(|used| tallyheap_level { used, footprint: used });
        let policy = tallyheap_policy { rule: TALLYHEAP_RULE_MAPLE, slack: 0.0 };
        let choose = |tally: &_| get(|out| tallyheap_choose(&policy, tally, levels.as_ptr(), 2, 0, out));
        let choice = choose(&tally);
        assert_eq!((choice.levels, choice.depth), (1, 1));
        assert_eq!(CStr::from_ptr(choice.reason.as_ptr()), c"8 times the survivors");

        assert_eq!(tallyheap_collected(b, 0, 2 << 20, 1 << 19, 1 << 20, 700, &mut tally), TALLYHEAP_OK);
        assert_eq!(tally, tallyheap_tally { fresh: 0, survived: 1 << 19, condemned: 2 << 20, footprint: 1 << 20 });
        assert_eq!((choose(&tally).levels, choose(&tally).depth), (0, 2));
        let survival = get(|out| tallyheap_get_histogram(b, 0, TALLYHEAP_HISTOGRAM_SURVIVAL, 1.0, out));
        assert_eq!((survival.count, survival.at_quantile, survival.buckets[8]), (1, 250, 1));

        let mut size = 0;
        assert_eq!(tallyheap_summary(b, TALLYHEAP_FORMAT_JSON, null_mut(), &mut size), TALLYHEAP_ERROR_BUFFER);
        let mut buffer = vec![1u8; size];
        assert_eq!(tallyheap_summary(b, TALLYHEAP_FORMAT_JSON, buffer.as_mut_ptr().cast(), &mut size), TALLYHEAP_OK);
        let json = CStr::from_bytes_with_nul(&buffer).unwrap().to_str().unwrap();
        assert!(json.starts_with(r#"{"total":{"allocated":2097152,"#), "{json}");
    }
}
