#[derive(tallyheap::Trace)]
struct Guard(u64);

impl Drop for Guard {
    fn drop(&mut self) {}
}

fn main() {
    let rt = tallyheap::Runtime::builder().build().unwrap();
    rt.run(|t| {
        t.alloc_slice([Guard(1)]);
    });
}
