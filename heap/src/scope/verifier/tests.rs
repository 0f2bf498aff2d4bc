//! Each test plants one fault in a program under stress. The verifier aborts, so the program runs
//! in a copy of this process.

use std::env;
use std::process::Command;

use crate::object::{Object, Slot, Trace, Visitor, WORD};
use crate::{Gc, Runtime, Task};

/// Runs `program` without its fault, which must pass, and then with it, which must be reported.
#[track_caller]
fn assert_caught(violation: &str, program: fn(&Task, bool)) {
    let (rt, is_faulty) =
        (Runtime::builder().procs(1).stress(true), env::var_os("PLANT_THE_FAULT").is_some());
    rt.build().unwrap().run(|t| program(t, is_faulty));
    if !is_faulty {
        let test = std::thread::current().name().unwrap().to_owned();
        let mut copy = Command::new(env::current_exe().unwrap());
        let output = copy
            .args(["--exact", &test, "--nocapture"])
            .env("PLANT_THE_FAULT", "1")
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(violation), "{message}");
    }
}

fn object_of(pointer: impl Trace) -> Object {
    let mut found = None;
    pointer.visit(&mut Visitor::new(&mut |object| found = Some(object)));
    found.unwrap()
}

#[test]
fn a_deleted_barrier() {
    assert_caught("I4: slot 0 of an older", |t, is_faulty| {
        let cell = t.new_ref(None::<Gc<u64>>);
        t.scope(|t| {
            let young = Some(t.alloc(1u64));
            match is_faulty {
                // SAFETY: this is the ref's slot. The process ends before the pointer dangles.
                true => unsafe {
                    Slot::new(object_of(cell).start().add(WORD), 0).store_private(&young)
                },
                false => cell.set(t, young),
            }
            t.keep(t.alloc(2u64))
        });
    });
}

#[test]
fn a_miscounted_byte() {
    assert_caught("I8: the range's objects take 16 B, but 17 B are counted", |t, is_faulty| {
        t.scope(|t| {
            let kept = t.alloc(1u64);
            t.processor().allocator().miscount(usize::from(is_faulty));
            t.keep(kept)
        });
    });
}

#[test]
fn a_pointer_into_the_middle_of_an_object() {
    assert_caught("where no object begins", |t, is_faulty| {
        t.scope(|t| {
            let start = object_of(t.alloc([0u64; 4])).start().as_ptr();
            let start = start.wrapping_add(if is_faulty { WORD } else { 0 });
            // SAFETY: the process ends before the faulty pointer is followed.
            let pointer = unsafe { Gc::<[u64; 4]>::new(Object::at(start)) };
            t.keep(t.alloc(pointer))
        });
    });
}

#[test]
fn an_overwritten_header() {
    assert_caught("I1: there is no header", |t, is_faulty| {
        t.scope(|t| {
            let dead = object_of(t.alloc(1u64));
            // SAFETY: the object is this task's, and is not used again.
            unsafe { dead.start().write_bytes(0, if is_faulty { WORD } else { 0 }) };
            t.keep(t.alloc(2u64))
        });
    });
}
