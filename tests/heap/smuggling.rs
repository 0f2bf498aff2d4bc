//! `SendWrapper` gets a suspended task past the compiler, so its methods have to panic.

use std::ops::ControlFlow;

use send_wrapper::SendWrapper;
use tallyheap::{Runtime, Task};

use crate::support::*;

fn assert_suspended(task: &Task) {
    let complaint = "this task is suspended";
    assert_panics(complaint, || task.alloc(1u64));
    assert_panics(complaint, || task.alloc_slice([1u64]));
    assert_panics(complaint, || task.alloc_str("text"));
    assert_panics(complaint, || task.scope(|t| t.keep(())));
    assert_panics(complaint, || task.par(|t| t.keep(()), |t| t.keep(())));
    assert_panics(complaint, || task.join(|_| (), |_| ()));
    assert_panics(complaint, || task.iterate((), |t, ()| t.keep(ControlFlow::<()>::Break(()))));
}

/// `suspend` must call its last argument inside a child of the task, on the same thread.
fn smuggle(suspend: impl Sync + Fn(&Runtime, &Task, &(dyn Fn(&Task) + Sync))) {
    for rt in plain_and_stressed(1) {
        rt.run(|t| {
            // With room in an open chunk, it is the fast path that has to refuse.
            let older = list(t, 5);
            let parent = SendWrapper::new(t);
            suspend(&rt, t, &|child| {
                assert_suspended(&parent);
                assert_list(list(child, 6), 6);
                assert_suspended(&parent);
            });
            assert_list(list(t, 7), 7);
            assert_list(older, 5);
        });
        assert_usable(&rt, 18 * LINK);
    }
}

#[test]
fn into_a_scope() {
    smuggle(|_, t, inside| t.scope(|t| t.keep((inside(t), ()))).1);
}

#[test]
fn into_a_grandchild() {
    smuggle(|_, t, inside| t.scope(|t| t.keep(t.join(inside, |_| ()))).1);
}

#[test]
fn into_the_first_branch() {
    smuggle(|_, t, inside| t.par(|t| t.keep((inside(t), ())), |t| t.keep(())).1);
}

#[test]
fn into_the_second_branch() {
    smuggle(|_, t, inside| t.par(|t| t.keep(()), |t| t.keep((inside(t), ()))).0);
}

#[test]
fn into_a_step() {
    smuggle(|_, t, inside| {
        t.iterate((), |t, ()| {
            inside(t);
            t.keep(ControlFlow::<()>::Break(()))
        })
    });
}

#[test]
fn into_a_nested_run() {
    smuggle(|rt, _, inside| rt.run(inside));
}

#[test]
fn into_a_branch_that_the_waiting_owner_steals_back() {
    let rt = runtime(2);
    rt.run(|t| {
        let root = SendWrapper::new(t);
        par_apart(
            &rt,
            t,
            |t| t.keep(()),
            |t| {
                let on_owner = par_apart(
                    &rt,
                    t,
                    |t| t.keep(()),
                    |t| {
                        assert_suspended(&root);
                        t.keep(())
                    },
                );
                t.keep(on_owner)
            },
        );
    });
    assert_usable(&rt, 0);
}
