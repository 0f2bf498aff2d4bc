//! The twins of `escape/`: the same programs, with values kept or copied out.

use std::ops::ControlFlow::{self, Break, Continue};

use tallyheap::{Runtime, Task, Trace};

fn scope(t: &Task) {
    let (mut number, mut text) = (None, String::new());
    t.scope(|t| {
        number = Some(*t.alloc(1u64));
        text = t.alloc_str("text").as_str().to_owned();
        t.keep(())
    });
    t.scope(|t| t.keep(t.alloc(1u64)));
}

fn branch(t: &Task) {
    let (mut a, mut b) = (None, None);
    t.par(|t| t.keep(a = Some(*t.alloc(1u64))), |t| t.keep(b = Some(*t.alloc(1u64))));
    t.par(|t| t.keep(()), |t| t.keep(t.alloc(1u64)));
    t.join(|t| *t.alloc(1u64), |t| *t.alloc(2u64));
    let (sender, receiver) = std::sync::mpsc::channel();
    let older = t.alloc(1u64);
    t.join(move |_| sender.send(older).unwrap(), move |_| *receiver.recv().unwrap());
}

fn step(t: &Task) {
    let mut earlier = Vec::new();
    t.iterate(t.alloc(0u64), |t, n| {
        earlier.push(*n);
        t.keep(if *n == 9 { Break(()) } else { Continue(t.alloc(*n + 1)) })
    });
}

fn parents_object(t: &Task) {
    let older = t.alloc(1u64);
    t.scope(|t| t.keep(older));
}

fn own_task(rt: &Runtime, parent: &Task) {
    parent.scope(|t| t.keep(*t.alloc(1u64)));
    parent.iterate((), |t, ()| t.keep(ControlFlow::<u64>::Break(*t.alloc(1u64))));
    rt.run(|t| *t.alloc(1u64));
}

fn object_to_thread(t: &Task) {
    let object = t.alloc(1u64);
    std::thread::scope(|threads| threads.spawn(|| *object).join().unwrap());
}

fn drop_outside_the_heap(t: &Task) {
    #[derive(Trace)]
    struct Plain(u64);

    t.scope(|t| t.keep(String::new()));
    t.alloc_slice([Plain(1)]);
}

fn main() {
    let rt = Runtime::builder().procs(1).build().unwrap();
    let mut copied = None;
    rt.run(|t| copied = Some(*t.alloc(1u64)));
    rt.run(|t| {
        scope(t);
        branch(t);
        step(t);
        parents_object(t);
        own_task(&rt, t);
        object_to_thread(t);
        drop_outside_the_heap(t);
    });
}
