use tallyheap::{Gc, Ref, Task};

fn captured(t: &Task, slot: Ref<Gc<u64>>) {
    let mut leak = None;
    t.scope(|t| {
        leak = Some(slot.get(t));
        t.keep(())
    });
}

fn returned(t: &Task) {
    let slots = t.new_array(1, t.alloc(1u64));
    t.join(|t| slots.get(t, 0), |_| ());
}

fn main() {}
