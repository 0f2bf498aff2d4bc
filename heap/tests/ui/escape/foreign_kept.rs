use tallyheap::Task;

fn the_parents(t: &Task) {
    let kept = t.keep(t.alloc(1u64));
    t.scope(|_| kept);
}

fn main() {}
