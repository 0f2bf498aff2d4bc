//! Loops over a shared table, of which some steps write and most only read.

use tallyheap::{Array, Gc, Ref, Runtime, Stats, Task};

use crate::support::*;

/// Bytes in the heap now.
fn held(rt: &Runtime) -> u64 {
    rt.stats().held.get()
}

#[test]
fn a_step_that_writes_nothing_is_freed_after_one_that_wrote() {
    let rt = runtime(1);
    rt.run(|t| {
        let last = t.new_ref(None::<Gc<Link>>);
        let before = held(&rt);
        repeat(t, 1000, |t, n| {
            let made = list(t, 2);
            // The first write is an event. From the second on, the loop follows its steps.
            if n == 1 || n % 100 == 0 {
                last.set(t, made);
            }

            assert!(held(&rt) - before <= (n / 100 + 3) * 2 * LINK, "at step {n}");
        });
        assert_list(last.get(t), 2);
    });
    assert_books(&rt, object_bytes(8) + 2000 * LINK);
}

type Cell<'h> = Ref<'h, List<'h>>;

/// Each way to store a list in a cell.
const WRITES: [for<'h> fn(&'h Task, Cell<'h>, List<'h>); 3] = [
    |t, cell, value| cell.set(t, value),
    |t, cell, value| assert!(cell.compare_exchange(t, None, value).is_ok()),
    |t, cell, value| t.join(|_| (), |t| cell.set(t, value)).1,
];

#[test]
fn a_write_to_the_ref_of_an_earlier_step_stays() {
    for rt in plain_and_stressed(1) {
        for write in WRITES {
            rt.run(|t| {
                let outer = t.new_ref(None::<Cell>);
                repeat(t, 400, |t, n| match n % 4 {
                    0 => outer.set(t, Some(t.new_ref(None))),
                    1 => write(t, outer.get(t).unwrap(), list(t, 5)),
                    // This takes the place of the list, if it was freed.
                    2 => drop(t.alloc_slice([u64::MAX; 40])),
                    _ => assert_list(outer.get(t).unwrap().get(t), 5),
                });
            });
        }
    }
}

/// Runs `read` while a parallel task keeps the table's `len` objects.
fn read_beside_the_owner(
    len: usize,
    read: impl Sync + for<'h> Fn(&'h Task, Array<'h, Option<Gc<'h, u64>>>),
) -> Stats {
    let rt = runtime(2);
    let (filled, finished) = (Flag::default(), Flag::default());
    rt.run(|t| {
        let table = t.new_array(len, None);
        par_apart(
            &rt,
            t,
            |t| {
                (0..len).for_each(|i| table.set(t, i, Some(t.alloc(i as u64))));
                filled.set();
                assert!(finished.wait(t, PATIENCE));
                t.keep(())
            },
            |t| {
                assert!(filled.wait(t, PATIENCE));
                read(t, table);
                finished.set();
                t.keep(())
            },
        );
    });
    rt.stats()
}

#[test]
fn a_scope_pins_each_object_once() {
    let stats = read_beside_the_owner(1000, |t, table| {
        for i in (0..1000).cycle().take(3000) {
            assert_eq!(*table.get(t, i).unwrap(), i as u64);
        }
    });
    assert_eq!((stats.entanglements, stats.pinned.get()), (1000, 1000 * object_bytes(8)));
}

#[test]
fn a_step_that_writes_nothing_gives_up_its_pins() {
    let stats = read_beside_the_owner(100, |t, table| {
        repeat(t, 1000, |t, n| assert_eq!(*table.get(t, n as usize % 100).unwrap(), n % 100));
    });
    // A pin that was kept would serve all later reads of its object.
    assert!(stats.entanglements > 900, "{stats}");
}
