//! The twins of `mutation/`: the same programs, with values kept, copied or wrapped anew.

use tallyheap::{Plain, Runtime, Task};

fn read_value(t: &Task) {
    let (slot, slots) = (t.new_ref(t.alloc(1u64)), t.new_array(1, t.alloc(1u64)));
    t.scope(|t| t.keep(slot.get(t)));
    t.join(|t| *slots.get(t, 0), |_| ());
}

fn persistent(rt: &Runtime, outer: &Task) {
    let (number, mut copied) = (outer.alloc(1u64), None);
    let state = rt.persistent(|t| t.keep(t.alloc(*number)));
    state.update(|t, _| t.keep(t.alloc(*number)));
    state.read(|_, number| *number);
    state.update(|t, number| {
        copied = Some(*number);
        t.keep(number)
    });
}

fn no_hidden_pointer(t: &Task) {
    t.alloc(Plain::new(*t.alloc(1u64)));
    t.alloc_owned(vec![*t.alloc(1u64)], 0);
}

fn wrapped_anew(function: Plain<for<'a> fn(&'a u8)>) -> Plain<fn(&'static u8)> {
    Plain::new(function.into_inner())
}

fn main() {
    let rt = Runtime::builder().procs(1).build().unwrap();
    rt.run(|t| {
        read_value(t);
        persistent(&rt, t);
        no_hidden_pointer(t);
    });
    wrapped_anew(Plain::new(|_| ()))(&1);
}
