//! Memory follows live data: programs whose live data is known stay within the documented bound,
//! and fit the advised heap limit.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tallyheap::{Gc, Owned, Ref, Runtime, Task, Trace};

use crate::support::*;

const MIB: u64 = 1 << 20;

/// Runs `program`, of which at most `live` bytes are alive, with nothing set and then under the
/// advised limit. It must allocate far more than the bound, of which one `step` may come on top.
#[track_caller]
fn assert_bounded(live: u64, step: u64, program: impl Sync + Fn(&Task)) {
    let rt = runtime(2);
    rt.run(&program);
    let (stats, bound) = (rt.stats(), 4 * live + 16 * MIB + 2 * 2 * MIB + step);
    assert!(stats.allocated.get() > 2 * bound, "the program is too short to tell:\n{stats}");
    assert!((stats.peak_heap_size + stats.peak_metadata).get() <= bound, "over {bound}:\n{stats}");

    let rt = Runtime::builder().procs(2).heap_limit(live * 5 / 2 + 16 * MIB).build().unwrap();
    rt.try_run(&program).unwrap();
}

fn scatter(n: u64) -> usize {
    (n.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 20) as usize
}

#[derive(Trace, Clone, Copy)]
struct Node<'h>(Ref<'h, Option<Node<'h>>>);

/// A dead old node points to all younger ones.
#[test]
fn a_linked_queue() {
    assert_bounded(2 * object_bytes(8), 0, |t| {
        t.iterate((0u32, None::<Node>), |t, (step, tail)| {
            let node = Node(t.new_ref(None));
            tail.inspect(|tail| tail.0.set(t, Some(node)));
            if step == 4_000_000 { t.done(()) } else { t.again((step + 1, Some(node))) }
        })
    });
}

#[test]
fn lists_that_are_replaced_one_at_a_time() {
    assert_bounded(1024 * (512 * LINK + 8), 0, |t| {
        let lists = t.new_array(1024, None::<Gc<Link>>);
        repeat(t, 15_000, |t, step| lists.set(t, scatter(step) % 1024, list(t, 512)));
    });
}

#[test]
fn an_array_of_boxes_that_is_rewritten_in_each_step() {
    const LEN: u64 = 500_000;
    assert_bounded(LEN * (8 + object_bytes(8)), 0, |t| {
        let boxes = t.new_array(LEN as usize, t.alloc(0u64));
        repeat(t, 18, |t, step| t.par_for(0..boxes.len(), |t, i| boxes.set(t, i, t.alloc(step))));
        assert!((0..boxes.len()).all(|i| *boxes.get(t, i) == 17));
    });
}

#[test]
fn a_table_whose_entries_parallel_tasks_read_and_replace() {
    assert_bounded(1000 * (8 + object_bytes(128)), 0, |t| {
        let table = t.new_array(1000, t.alloc([0usize; 16]));
        t.par_for(0..1_000_000, |t, i| {
            let old = table.get(t, scatter(i as u64) % 1000);
            table.set(t, scatter(i as u64) % 1000, t.alloc([old[0] + 1; 16]));
        });
    });
}

/// The new entry keeps the old one's key, which may be a parallel task's.
#[test]
fn a_table_of_counts_under_a_reduction() {
    assert_bounded(500 * (8 + object_bytes(200) + slice_bytes(3)), 0, |t| {
        let table = t.new_array(500, t.alloc((t.alloc_str("key"), [0u64; 24])));
        let count = |t: &Task, i: usize| {
            let key = table.get(t, i % 500).0;
            let key = if i.is_multiple_of(7) { t.alloc_str(&key) } else { key };
            table.set(t, i % 500, t.alloc((key, [i as u64; 24])));
            key.len()
        };
        let letters = t.reduce(0..500_000, |t, i| t.keep(count(t, i)), |t, a, b| t.keep(a + b));
        assert_eq!(letters, Some(3 * 500_000));
    });
}

/// Scopes of `garbage` links each keep one number, except that the first `kept` keep everything.
fn scopes_in_a_row(scopes: u64, garbage: u64, kept: u64) {
    let live = scopes * (16 + object_bytes(8)) + kept * garbage * LINK;
    assert_bounded(live, 0, |t| {
        let results = t.alloc_slice((0..scopes as usize).map(|i| {
            t.scope(|t| t.keep((list(t, garbage).filter(|_| (i as u64) < kept), t.alloc(i))))
        }));
        assert!(results.iter().map(|result| *result.1).eq(0..scopes as usize));
    });
}

#[test]
fn scopes_of_any_size_that_each_keep_little() {
    for garbage in [20, 300, 1700, 30_000] {
        scopes_in_a_row(100 * MIB / (garbage * LINK), garbage, 0);
    }
}

#[test]
fn scopes_that_first_keep_everything_and_then_little() {
    scopes_in_a_row(3000, 1700, 150);
}

#[test]
fn a_parallel_map_over_a_list_whose_calls_each_keep_little() {
    fn map<'h>(t: &'h Task, len: u64) -> List<'h> {
        let rest = len.checked_sub(1)?;
        let (head, next) =
            t.par(|t| t.keep((list(t, 1700), t.alloc(len)).1), |t| t.keep(map(t, rest)));
        Some(t.alloc(Link { value: *head, next }))
    }
    assert_bounded(2000 * (LINK + object_bytes(8)), 0, |t| {
        assert!(values(map(t, 2000)).eq((1..=2000).rev()));
    });
}

#[test]
fn old_pointers_in_an_array_cost_under_two_bytes_a_slot() {
    const LEN: usize = 1_000_000;
    let rt = runtime(2);
    rt.run(|t| {
        let colours = t.tabulate(16, |t, i| t.keep(t.alloc(i)));
        let slots = t.new_array(LEN, colours[0]);
        for pass in 0..3 {
            t.par_for(0..LEN, |t, i| slots.set(t, i, colours[(i + pass) % 16]));
        }
        assert!((0..LEN).all(|i| *slots.get(t, i) == (i + 2) % 16));
    });
    assert!(rt.stats().peak_metadata.get() < 2 * LEN as u64, "\n{}", rt.stats());
}

#[test]
fn a_pointer_as_old_as_its_ref_is_not_remembered() {
    let rt = runtime(1);
    rt.run(|t| {
        let refs: Vec<_> = (0..100_000).map(|_| t.new_ref(None::<Gc<u64>>)).collect();
        let (value, before) = (t.alloc(1u64), rt.stats().metadata);
        t.scope(|t| {
            refs.iter().for_each(|cell| cell.set(t, Some(value)));
            t.keep(())
        });
        assert!((rt.stats().peak_metadata - before).get() < 10_000, "\n{}", rt.stats());
    });
}

/// Counts the values that exist.
struct Resource(Arc<AtomicU64>);

impl Resource {
    fn open(count: &Arc<AtomicU64>) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count.clone())
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[test]
fn declared_resources_do_not_wait_for_a_large_state() {
    for is_kept_for_a_step in [false, true] {
        let (open, mut most) = (Arc::default(), 0);
        runtime(1).run(|t| {
            let first = (0u32, None::<Gc<Link>>, t.alloc_owned(Resource::open(&open), 0));
            t.iterate(first, |t, (step, data, last)| {
                most = most.max(open.load(Relaxed));
                let file = t.alloc_owned(Resource::open(&open), 64 << 10);
                let next = (
                    step + 1,
                    data.or_else(|| list(t, 1_000_000)),
                    if is_kept_for_a_step { file } else { last },
                );
                if step == 20_000 { t.done(()) } else { t.again(next) }
            });
        });
        assert!((2..=32).contains(&most), "{most} were open");
    }
}

const DROPPED: u64 = 50_000;

/// The most calls of `garbage`, which allocates 100 links, within which `DROPPED` links must be freed.
const CALLS: u64 = 128 * DROPPED / 100;

#[test]
fn data_that_a_loop_drops_is_freed_even_if_nothing_else_survives() {
    let open = Arc::default();
    runtime(1).run(|t| {
        t.iterate((0u64, None::<(List, Owned<Resource>)>), |t, (step, _)| {
            if step == 0 {
                t.collect_next();
                return t.again((
                    1u64,
                    Some((list(t, DROPPED), t.alloc_owned(Resource::open(&open), 0))),
                ));
            }
            t.scope(|t| t.keep(list(t, 100).is_some()));
            assert!(step <= CALLS, "it is still there");
            if open.load(Relaxed) == 0 {
                t.done(())
            } else {
                t.again((step + 1, None::<(List, Owned<Resource>)>))
            }
        })
    });
}

#[test]
fn data_that_a_state_drops_is_freed_by_its_own_calls_or_by_other_runs() {
    for is_called_again in [true, false] {
        let (rt, open) = (runtime(1), Arc::default());
        let state = rt.persistent(|t| {
            t.keep(Some((list(t, DROPPED), t.alloc_owned(Resource::open(&open), 0))))
        });
        state.update(|t, data| (t.collect_next(), t.keep(data)).1);
        state.update(|t, data| t.keep(data.filter(|_| false)));
        assert_eq!(open.load(Relaxed), 1);
        for _ in (0..CALLS / 10).take_while(|_| rt.stats().held.get() > 0) {
            let garbage = |t: &Task| _ = list(t, 1000);
            if is_called_again { state.read(|t, _| garbage(t)) } else { rt.run(garbage) }
        }
        assert_eq!(rt.stats().held.get(), 0);
        eventually(|| (open.load(Relaxed) == 0).then_some(()).ok_or("it is still open".into()));
    }
}
