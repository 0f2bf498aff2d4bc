use tallyheap::Task;

// The bound of `std::thread::Scope::spawn`, whose own error would quote the standard library.
fn spawn<R>(_: impl FnOnce() -> R + Send) {}

fn shared(t: &Task) {
    spawn(|| *t.alloc(1u64));
}

fn main() {}
