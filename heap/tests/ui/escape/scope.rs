use tallyheap::Task;

fn captured(t: &Task) {
    let mut leak = None;
    t.scope(|t| {
        leak = Some(t.alloc(1u64));
        t.keep(())
    });
}

fn captured_reference(t: &Task) {
    let mut leak = "";
    t.scope(|t| {
        leak = t.alloc_str("text").as_str();
        t.keep(())
    });
}

fn not_kept(t: &Task) {
    t.scope(|t| t.alloc(1u64));
}

fn main() {}
