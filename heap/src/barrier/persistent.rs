//! Keeps a heap that outlives its call from pointing into a run that does not.
//!
//! A closure that updates a persistent state can borrow objects of a run around it. Its types keep
//! them out of the new state, but not out of a slot. So whatever enters a slot there is searched
//! first. A flag in the header makes that once for each object.

use crate::object::{Locks, Object, Trace, Visitor};

/// # Panics
/// If `value` reaches an object that does not belong to `run`.
#[track_caller]
pub(super) fn check_closed(value: &impl Trace, run: u64, locks: &Locks) {
    let (mut pending, mut children) = (Vec::new(), Vec::new());

    // The flag does not say for which run it was set, so the run is tested first.
    // SAFETY: the value's pointers are valid, and so is all that they reach.
    let meet = |pending: &mut Vec<_>, object: Object| unsafe {
        let ours = object.run() == run;
        if ours && !object.is_checked() {
            pending.push((object, false));
        }
        ours
    };
    let mut closed = true;
    value.visit(&mut Visitor::new(&mut |object| closed &= meet(&mut pending, object)));
    while closed && let Some((object, children_done)) = pending.pop() {
        // SAFETY: as above. The search stops at slots, whose values were checked on their way in.
        unsafe {
            if children_done {
                // Only now, so that a parallel search never trusts one that is about to fail.
                object.set_checked();
            } else if !object.is_checked() {
                pending.push((object, true));
                object.immutable_pointers(locks, &mut children);
                children.drain(..).for_each(|child| closed &= meet(&mut pending, child));
            }
        }
    }
    assert!(closed, "a persistent state cannot hold an object of another run: copy it instead");
}
