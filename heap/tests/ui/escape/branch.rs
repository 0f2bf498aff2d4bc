use tallyheap::Task;

fn captured_by_the_first(t: &Task) {
    let mut leak = None;
    t.par(|t| t.keep(leak = Some(t.alloc(1u64))), |t| t.keep(()));
}

fn captured_by_the_second(t: &Task) {
    let mut leak = None;
    t.par(|t| t.keep(()), |t| t.keep(leak = Some(t.alloc(1u64))));
}

fn not_kept(t: &Task) {
    t.par(|t| t.keep(()), |t| t.alloc(1u64));
}

fn returned_from_join(t: &Task) {
    t.join(|t| t.alloc(1u64), |t| t.alloc(2u64));
}

fn sent_to_the_sibling(t: &Task) {
    let (sender, receiver) = std::sync::mpsc::channel();
    t.join(move |t| sender.send(t.alloc(1u64)).unwrap(), move |_| *receiver.recv().unwrap());
}

fn main() {}
