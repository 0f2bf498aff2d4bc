//! Reading and writing a task's own ref.

use std::hint::black_box;

use tallyheap::{Gc, Ref, Task};
use tallyheap_workloads::timing::{Bench, runtime};

const OPERATIONS: u64 = 20_000_000;

/// Each operation is on a ref that the compiler cannot see through, so no check is hoisted.
#[inline(never)]
fn repeat<T: Copy, R>(target: T, operation: impl Fn(T) -> R) {
    for _ in 0..OPERATIONS {
        black_box(operation(black_box(target)));
    }
}

fn pointer_ref<'h>(t: &'h Task, older: bool) -> (Ref<'h, Gc<'h, u64>>, Gc<'h, u64>) {
    let value = t.alloc(1u64);
    let cell = t.new_ref(value);
    if older {
        (0..10_000u64).for_each(|i| _ = t.alloc(i));
    }
    (cell, value)
}

pub fn run() {
    let rt = runtime(2);
    let bench = |name: &str, body: &(dyn Fn(&Task) + Sync)| {
        // In a branch of a shared fork, where the run has other tasks.
        let work = || rt.run(|t| t.join(body, |_| ()).0);
        Bench { name, operations: OPERATIONS, rounds: 31, target: Some(2.0) }.alone(work);
    };
    bench("own ref, get of an integer", &|t| repeat(t.new_ref(1u64), |cell| cell.get(t)));
    bench("own ref, set of an integer", &|t| repeat(t.new_ref(1u64), |cell| cell.set(t, 2)));
    for (place, older) in [("", false), (", older chunk", true)] {
        bench(&format!("own ref, get of a pointer{place}"), &|t| {
            repeat(pointer_ref(t, older).0, |cell| cell.get(t))
        });
        bench(&format!("own ref, set of a pointer{place}"), &|t| {
            let (cell, value) = pointer_ref(t, older);
            repeat(cell, |cell| cell.set(t, value));
        });
    }
}
