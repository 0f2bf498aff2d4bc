use tallyheap::Runtime;

fn returned(rt: &Runtime) {
    rt.run(|t| t.alloc(1u64));
}

fn returned_as_kept(rt: &Runtime) {
    rt.run(|t| t.keep(t.alloc(1u64)));
}

fn captured(rt: &Runtime) {
    let mut leak = None;
    rt.run(|t| leak = Some(t.alloc(1u64)));
}

fn thrown(rt: &Runtime) {
    rt.run(|t| {
        std::panic::panic_any(t.alloc(1u64));
    });
}

fn main() {}
