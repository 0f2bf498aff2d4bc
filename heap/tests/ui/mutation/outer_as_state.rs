use tallyheap::{Gc, Persistent, Runtime, Task};

fn first_state(rt: &Runtime, outer: &Task) {
    let number = outer.alloc(1u64);
    rt.persistent(|t| t.keep(number));
}

fn next_state(state: &Persistent<Gc<'static, u64>>, outer: &Task) {
    let number = outer.alloc(1u64);
    state.update(|t, _| t.keep(number));
}

fn main() {}
