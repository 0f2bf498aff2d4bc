fn main() {
    let rt = tallyheap::Runtime::builder().build().unwrap();
    rt.run(|t| {
        t.alloc(String::new());
    });
}
