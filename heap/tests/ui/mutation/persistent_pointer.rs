use tallyheap::{Gc, Persistent};

fn returned(state: &Persistent<Gc<'static, u64>>) {
    state.read(|_, number| number);
}

fn captured(state: &Persistent<Gc<'static, u64>>) {
    let mut leak = None;
    state.update(|t, number| {
        leak = Some(number);
        t.keep(number)
    });
}

fn main() {}
